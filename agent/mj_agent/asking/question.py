"""What the asker knows of a position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mj_agent.asking.notation import read_round, read_tiles, read_wind
from mj_engine.drivers.position import MAX_RIVER, Discard, Meld, Position
from mj_engine.hand.tiles import KIND_OF, KINDS, TILE_NAMES, dora_of
from mj_engine.rules.events import DECLARES_RIICHI, HAND_SIZE, SEATS
from mj_engine.rules.game import MAX_SCORE, RIICHI_STICK, STARTING_SCORE
from mj_engine.rules.table import LIVE_DRAWS

PLACES = ("self", "right", "across", "left")
_OTHER_NAMES = ("me own 自家", "shimocha 下家", "toimen opposite 対面", "kamicha 上家")
_INDICATOR_OF = {dora_of(kind): kind for kind in range(KINDS)}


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
    scores: Sequence[int] | None = None,
    honba: int = 0,
    melds: Mapping[str, Sequence[str]] | None = None,
    rivers: Mapping[str, str] | None = None,
    riichi: Sequence[str] = (),
) -> Question:
    """Raises a ValueError that says what cannot be. `ask` describes the arguments."""
    wind = read_wind(seat or "south")
    tiles = sorted(read_tiles(hand))
    seat_melds: list[list[Meld]] = [[] for _ in range(SEATS)]
    for name, texts in (melds or {}).items():
        seat_melds[_place(name, wind)] += map(_meld, [texts] if isinstance(texts, str) else texts)
    given = {_place(name, wind): _river(text) for name, text in (rivers or {}).items()}
    if len(given) < len(rivers or {}):
        raise ValueError("one seat is given two rivers")
    declared = {_place(name, wind) for name in ([riichi] if isinstance(riichi, str) else riichi)}
    declared |= {place for place, river in given.items() if any(tile.flags for tile in river)}
    if 0 in declared:
        raise ValueError("a hand in riichi has no discard to choose")
    if any(not meld.closed for place in declared for meld in seat_melds[place]):
        raise ValueError("a seat with an open meld cannot be in riichi")
    if turn is None and given:
        turns = {
            place: len(river) if plays_earlier(place, wind) else len(river) + 1
            for place, river in given.items()
        }
        turn = turns.get(0) or max(1, *turns.values())
    if turn is not None and not 1 <= turn <= MAX_RIVER:
        raise ValueError(f"the turn must be from 1 to {MAX_RIVER}, not {turn}")
    if not 0 <= honba <= 100:
        raise ValueError(f"there cannot be {honba} honba")
    known = Position(
        hand=_drawn_last(tiles, drawn, len(seat_melds[0])),
        indicators=_indicators(dora, indicator),
        melds=seat_melds,
        rivers=[given.get(place, []) for place in range(SEATS)],
        dealer=-wind % SEATS,
        number=read_round(round or "east"),
        honba=honba,
        sticks=len(declared),
        scores=_scores(scores, wind, declared),
        wall=LIVE_DRAWS - 1,
    )
    known.check()
    return Question(known, frozenset(given), frozenset(declared), turn, drawn is not None)


def plays_earlier(place: int, own_wind: int) -> bool:
    """Whether the seat at `place`, counted from the asker, has had this turn already."""
    return (own_wind + place) % SEATS < own_wind


def _place(name: str, own_wind: int) -> int:
    word = name.strip().lower()
    for place, others in enumerate(_OTHER_NAMES):
        if word in (PLACES[place], *others.split()):
            return place
    try:
        return (read_wind(name) - own_wind) % SEATS
    except ValueError:
        raise ValueError(f"{name!r} is not a seat: name a wind, or {', '.join(PLACES)}") from None


def _meld(text: str) -> Meld:
    """A closed kan stands in brackets."""
    inner = text.strip().strip("[]()")
    if not (tiles := read_tiles(inner)):
        raise ValueError("a meld has no tiles")
    return Meld(tiles, closed=inner != text.strip())


def _river(text: str) -> list[Discard]:
    """A star follows the tile that declared riichi."""
    before, star, after = text.replace("＊", "*").partition("*")
    river = [Discard(tile) for tile in read_tiles(before)]
    if star and not river:
        raise ValueError("a star stands after the tile that declared riichi")
    if star:
        river[-1] = Discard(river[-1].tile, DECLARES_RIICHI)
    return river + [Discard(tile) for tile in read_tiles(after)]


def _drawn_last(tiles: list[int], drawn: str | None, melds: int) -> list[int]:
    """The drawn tile may or may not be written in the hand as well."""
    if drawn is None:
        return tiles
    if len(named := read_tiles(drawn)) != 1:
        raise ValueError(f"the drawn tile is one tile, not {drawn!r}")
    if len(tiles) + 3 * melds > HAND_SIZE:
        if named[0] not in tiles:
            raise ValueError(
                f"the hand is full, and does not hold the drawn {TILE_NAMES[named[0]]}"
            )
        tiles.remove(named[0])
    return tiles + named


def _indicators(dora: str | None, indicator: str | None) -> list[int]:
    shown = read_tiles(indicator or "")
    meant = [_INDICATOR_OF[int(KIND_OF[tile])] for tile in read_tiles(dora or "")]
    if shown and meant and sorted(KIND_OF[shown].tolist()) != sorted(meant):
        raise ValueError(f"the indicator {indicator} does not point at the dora {dora}")
    return shown or meant


def _scores(by_wind: Sequence[int] | None, wind: int, riichi: set[int]) -> list[int]:
    if by_wind is None:
        after_deposit = STARTING_SCORE - RIICHI_STICK
        return [after_deposit if place in riichi else STARTING_SCORE for place in range(SEATS)]
    if len(by_wind) != SEATS or not all(0 <= score <= MAX_SCORE for score in by_wind):
        raise ValueError("scores are four numbers of points, east's first, none below 0")
    return [by_wind[(wind + place) % SEATS] for place in range(SEATS)]
