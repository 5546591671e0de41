"""What the asker knows of a position."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from mj_agent.asking import notation
from mj_common.language import msg
from mj_engine.drivers.position import MAX_RIVER, Discard, Meld, Position
from mj_engine.hand.tiles import COPIES, KIND_OF, KINDS, NOT_FOR_THREE, TILE_NAMES, dora_of
from mj_engine.rules.events import DECLARES_RIICHI, HAND_SIZE, SEATS
from mj_engine.rules.game import PLACES, RIICHI_STICK
from mj_engine.rules.ruleset import MAX_SCORE, Rules
from mj_engine.rules.table import LIVE_DRAWS

Reader = Callable[[str], list[int]]

_OTHER_NAMES = {
    "self": "me own 自家",
    "right": "shimocha 下家",
    "across": "toimen opposite 対面 对面 对家",
    "left": "kamicha 上家",
}


@dataclass(frozen=True)
class Question:
    known: Position
    """With empty rivers where none was given, and any tile as the drawn one."""
    rivers_given: frozenset[int]
    riichi: frozenset[int]
    """Seats, counted from the asker."""
    turn: int | None
    knows_drawn: bool


def read_question(
    hand: str,
    *,
    dora: str | None = None,
    indicator: str | None = None,
    drawn: str | None = None,
    seat: str | None = None,
    round: str | None = None,
    turn: int | None = None,
    scores: Sequence[float] | None = None,
    honba: int = 0,
    melds: Mapping[str, Sequence[str]] | None = None,
    rivers: Mapping[str, str] | None = None,
    riichi: Sequence[str] = (),
    kita: Mapping[str, int] | None = None,
    offered: str | None = None,
    rules: Rules = Rules(),
) -> Question:
    """Raises a ValueError that says what cannot be. `ask` describes the arguments."""
    wind, players = notation.read_wind(seat or "south"), rules.players
    if wind >= players:
        raise ValueError(msg("three players have no north seat"))
    (concealed, own_melds), japanese = notation.split_hand(hand), notation.is_japanese(hand)
    read = partial(notation.read_tiles, japanese=japanese)
    tiles = read(concealed)
    if drawn is None and notation.is_address(hand) and tiles and not offered:
        drawn = TILE_NAMES[tiles[-1]]
    seat_melds: list[list[Meld]] = [[] for _ in range(SEATS)]
    for name, texts in [("self", own_melds), *(melds or {}).items()]:
        seat_melds[place_of(name, wind, players)] += (
            Meld(*notation.read_meld(text, japanese=japanese))
            for text in ([texts] if isinstance(texts, str) else texts)
        )
    given = {
        place_of(name, wind, players): _river(text, read) for name, text in (rivers or {}).items()
    }
    if len(given) < len(rivers or {}):
        raise ValueError(msg("one seat is given two rivers"))
    declared = {
        place_of(name, wind, players) for name in ([riichi] if isinstance(riichi, str) else riichi)
    }
    declared |= {place for place, river in given.items() if any(tile.flags for tile in river)}
    if 0 in declared:
        raise ValueError(msg("a hand in riichi has no discard to choose"))
    if any(not meld.closed for place in declared for meld in seat_melds[place]):
        raise ValueError(msg("a seat with an open meld cannot be in riichi"))
    offer = _offer(offered, wind, players, read) if offered else None
    if offer and drawn is not None:
        raise ValueError(msg("a hand that is offered a tile has not drawn one"))
    if turn is None and given:
        turns = {
            place: len(river) if plays_earlier(place, wind, players) else len(river) + 1
            for place, river in given.items()
        }
        turn = turns.get(0) or max(1, *turns.values())
    if turn is not None and not 1 <= turn <= MAX_RIVER:
        raise ValueError(
            msg("the turn must be from 1 to {most}, not {turn}", most=MAX_RIVER, turn=turn)
        )
    norths = [0] * SEATS
    for name, count in (kita or {}).items():
        if not 0 <= count <= COPIES:
            raise ValueError(msg("a seat cannot set {count} norths aside", count=count))
        norths[place_of(name, wind, players)] += count
    known = Position(
        hand=_drawn_last(sorted(tiles), drawn, len(seat_melds[0]), read),
        indicators=read_indicators(dora, indicator, players, read),
        melds=seat_melds,
        rivers=[given.get(place, []) for place in range(SEATS)],
        dealer=-wind % players,
        number=notation.read_round(round or "east"),
        honba=read_honba(honba),
        scores=(points := read_scores(scores, wind, declared, rules)),
        sticks=max((players * rules.starting_score - sum(points)) // RIICHI_STICK, 0),
        wall=LIVE_DRAWS[players] - 1,
        rules=rules,
        norths=norths,
        offered=offer,
    )
    known.check()
    return Question(known, frozenset(given), frozenset(declared), turn, bool(drawn or offer))


def plays_earlier(place: int, own_wind: int, players: int) -> bool:
    """Whether the seat at `place`, counted from the asker, has had this turn already."""
    return (own_wind + place) % players < own_wind


def place_of(name: str, own_wind: int, players: int) -> int:
    word = name.strip().lower()
    for place, own_name in enumerate(PLACES[players]):
        if word in (own_name, *_OTHER_NAMES[own_name].split()):
            return place
    with suppress(ValueError):
        if (wind := notation.read_wind(name)) < players:
            return (wind - own_wind) % players
    seats = ", ".join(PLACES[players])
    raise ValueError(
        msg("{name} is not a seat: name a wind, or {seats}", name=repr(name), seats=seats)
    )


def _offer(text: str, wind: int, players: int, read: Reader) -> tuple[int, int]:
    """`[SEAT:]TILE`, by default from the left."""
    seat, _, tile = text.replace("：", ":").rpartition(":")
    if len(tiles := read(tile)) != 1:
        raise ValueError(msg("the offered tile is one tile, not {text}", text=repr(tile)))
    if not (place := place_of(seat or "left", wind, players)):
        raise ValueError(msg("a seat cannot call its own discard"))
    return place, tiles[0]


def _river(text: str, read: Reader) -> list[Discard]:
    """A star follows the tile that declared riichi."""
    before, star, after = text.replace("＊", "*").partition("*")
    river = [Discard(tile) for tile in read(before)]
    if star and not river:
        raise ValueError(msg("a star stands after the tile that declared riichi"))
    if star:
        river[-1] = Discard(river[-1].tile, DECLARES_RIICHI)
    return river + [Discard(tile) for tile in read(after)]


def _drawn_last(tiles: list[int], drawn: str | None, melds: int, read: Reader) -> list[int]:
    """The drawn tile may or may not be written in the hand as well."""
    if drawn is None:
        return tiles
    if len(named := read(drawn)) != 1:
        raise ValueError(msg("the drawn tile is one tile, not {text}", text=repr(drawn)))
    if len(tiles) + 3 * melds > HAND_SIZE:
        if named[0] not in tiles:
            raise ValueError(
                msg("the hand is full, and does not hold the drawn {tile}", tile=drawn)
            )
        tiles.remove(named[0])
    return tiles + named


def read_indicators(
    dora: str | None, indicator: str | None, players: int, read: Reader
) -> list[int]:
    in_set = (kind for kind in range(KINDS) if players == 4 or not NOT_FOR_THREE >> kind & 1)
    indicator_of = {dora_of(kind, players): kind for kind in in_set}
    shown = read(indicator or "")
    meant = [indicator_of.get(kind, kind) for kind in KIND_OF[read(dora or "")].tolist()]
    if shown and meant and sorted(KIND_OF[shown].tolist()) != sorted(meant):
        raise ValueError(
            msg("the indicator {tile} does not point at the dora {dora}", tile=indicator, dora=dora)
        )
    return shown or meant


def read_honba(count: int) -> int:
    if not 0 <= count <= 100:
        raise ValueError(msg("there cannot be {count} honba", count=count))
    return count


def read_scores(
    by_wind: Sequence[float] | None, wind: int, riichi: set[int], rules: Rules
) -> list[int]:
    places, least = range(rules.players), 0 if rules.bankruptcy else -MAX_SCORE
    if by_wind is None:
        return [rules.starting_score - (RIICHI_STICK if p in riichi else 0) for p in places]
    if len(by_wind) != len(places) or not all(least <= score <= MAX_SCORE for score in by_wind):
        slots = {"count": msg("four") if rules.players == 4 else msg("three"), "least": least}
        raise ValueError(
            msg("scores are {count} numbers of points, east's first, none below {least}", **slots)
        )
    unit = _unit(by_wind, rules.players * rules.starting_score)
    return [round(unit * by_wind[(wind + place) % rules.players]) for place in places]


def _unit(scores: Sequence[float], at_start: int) -> int:
    """People leave out two or three zeros, and the total shows how many."""
    total = sum(scores)
    unit = next((unit for unit in (100, 1000) if 0.9 <= unit * total / at_start <= 1.2), 1)
    points = [round(unit * score) for score in scores]
    missing = at_start - sum(points)
    if missing >= at_start / 2 or missing % RIICHI_STICK or any(each % 100 for each in points):
        raise ValueError(
            msg(
                "the scores {scores} are no table's, which has {total} points less its riichi "
                "sticks. Give them all in points, in hundreds or in thousands",
                scores=" ".join(f"{score:g}" for score in scores),
                total=f"{at_start:,}",
            )
        )
    return unit
