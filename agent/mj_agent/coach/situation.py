"""A position as its seat sees it, and the facts about each move that a player would work out."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mj_agent.coach.standings import standings_of
from mj_agent.model.moves import Move
from mj_agent.model.policy import Floats
from mj_agent.search.sight import CHI_OR_PON, Sight, is_twin
from mj_common.language import msg
from mj_engine import TILE_NAMES, Choice, Yaku
from mj_engine.drivers.prospects import AS_IT_IS, prospects_of
from mj_engine.drivers.spectator import after_move
from mj_engine.hand.tiles import (
    DRAGONS,
    EAST,
    KIND_OF,
    NO_TILE,
    NORTH,
    ORPHANS,
    RANKS,
    RED_OF,
    SUITS,
    kinds_in,
)
from mj_engine.rules.decisions import CHOICE_OF_MELD, DISCARDING
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import PLACES
from mj_engine.rules.melds import KINDS_FROM_HAND
from mj_engine.rules.table import Phase

CALLS = frozenset(CHOICE_OF_MELD.values())
USUAL_HAND = 6000


@dataclass(frozen=True)
class Outlook:
    """The hand after a move. After a chi or pon, that is with its most efficient discard made."""

    name: str
    """Of the move, as a sentence would have it."""
    choice: Choice
    discard: int | None
    shanten: int
    accepted: list[int]
    """Kinds."""
    acceptance: int
    good_acceptance: int
    is_furiten: bool
    is_open: bool
    is_kan: bool
    may_riichi: bool
    """Whether `points` count on riichi."""
    has_yakuhai: bool
    dora: int
    points: float | None
    """The mean value of a ron, if tenpai is at most a draw away. With riichi, if that may come.
    It is 0 without a yaku."""
    with_yaku: float
    """The share of the winning tiles that have one."""
    yaku: dict[Yaku, float]
    """The share of those rons that has each."""
    plans: frozenset[str]
    """The yaku that the tiles point at, however far tenpai is."""
    is_twin: bool


class Opponent(NamedTuple):
    name: str
    is_dealer: bool
    is_in_riichi: bool
    record: Any
    risks: Floats
    """By kind: the chance to deal in."""


class Situation:
    """`risks` are `(opponents, 34)`."""

    def __init__(self, sight: Sight, risks: Floats, win_chance: float) -> None:
        self.sight, self.win_chance = sight, win_chance
        self.tables, self.players = sight.tables, sight.players
        self.table, self.seat = table, seat = sight.table, sight.seat
        self.standings = standings_of(table, seat)
        seats = table["round"]["seats"]
        self._own = seats[seat]
        self.held = self._own["hand"]["counts"]
        self.unseen = sight.unseen()
        winds = (seat - table["dealer"]) % self.players, table["number"] // SEATS
        self._valued = sorted({*kinds_in(DRAGONS), *(EAST + int(wind) for wind in winds)})
        self.dora = table["round"]["dora_kinds"][: table["round"]["indicators_shown"]].tolist()
        self.opponents = []
        for place, name in enumerate(PLACES[self.players][1:]):
            other = (seat + 1 + place) % self.players
            is_dealer, is_in_riichi = bool(table["dealer"] == other), bool(seats[other]["riichi"])
            self.opponents.append(
                Opponent(name, is_dealer, is_in_riichi, seats[other], risks[place])
            )
        self.unknown_rivers: Collection[str] = ()
        """The opponents whose discards a question leaves out."""
        self._outlooks: dict[Move, Outlook] = {}

    @cached_property
    def prospects(self) -> np.ndarray:
        return prospects_of(self.tables, self.seat)

    def risk(self, kind: int | None) -> float:
        return (
            0 if kind is None else 1 - float(np.prod([1 - o.risks[kind] for o in self.opponents]))
        )

    def tile_of(self, kind: int) -> str:
        """The tile that a discard of this kind takes."""
        is_red = self.held[kind] == 1 and self._own["hand"]["reds"] >> kind & 1
        return TILE_NAMES[RED_OF[kind] if is_red else kind]

    def is_kita(self, move: Move) -> bool:
        is_own_turn = self.table["round"]["phase"] == Phase.TURN
        return move == (Choice.KAN, NORTH) and self.players == 3 and bool(is_own_turn)

    def outlook(self, move: Move) -> Outlook:
        if move not in self._outlooks:
            self._outlooks[move] = self._outlook(move)
        return self._outlooks[move]

    def _outlook(self, move: Move) -> Outlook:
        choice, tile = move
        tables, prospects = self.tables, self.prospects
        five = self.sight.red_five_in(move) if is_twin(move) else None
        if is_twin(move) or choice in CALLS:
            tables = self._after(move, five)
            prospects = prospects_of(tables, self.seat)
        round = tables[0]["round"]
        own = round["seats"][self.seat]
        hand = own["hand"]
        discard = int(KIND_OF[tile]) if choice in DISCARDING else None
        if choice in CALLS and choice != Choice.KAN:
            allowed = kinds_in(int(hand["held"] & ~round["kuikae"]))
            discard = max(allowed, key=lambda each: (*_merit(prospects[each]), -self.risk(each)))
        prospect = prospects[AS_IT_IS if discard is None else discard]
        counts, river = hand["counts"].copy(), int(own["discarded"])
        if discard is not None:
            counts[discard] -= 1
            river |= 1 << discard
        shanten, ways = int(prospect["shanten"]), int(prospect["ways"])
        with_riichi = choice == Choice.RIICHI or own["riichi"] or (shanten and not hand["calls"])
        rons, total = (
            int(prospect[name][int(bool(with_riichi))]) for name in ("ron_ways", "total_points")
        )
        is_furiten = shanten == 0 and bool(river & prospect["accepted"])
        yaku = np.flatnonzero(prospect["yaku_ways"]).tolist()
        return Outlook(
            name=self._name(move),
            choice=choice,
            discard=discard,
            shanten=shanten,
            accepted=[each for each in kinds_in(int(prospect["accepted"])) if self.unseen[each]],
            acceptance=int(prospect["acceptance"]),
            good_acceptance=int(prospect["good_acceptance"]),
            is_furiten=is_furiten,
            is_open=bool(hand["calls"]),
            is_kan=choice == Choice.KAN and not self.is_kita(move),
            may_riichi=bool(with_riichi),
            has_yakuhai=bool((counts + hand["melded"])[self._valued].max() >= 3),
            dora=int(prospect["dora"]),
            points=total / max(rons, 1) if ways and not is_furiten else None,
            with_yaku=rons / max(ways, 1),
            yaku={Yaku(each): prospect["yaku_ways"][each] / max(rons, 1) for each in yaku},
            plans=self._plans(counts, hand["melded"]),
            is_twin=is_twin(move),
        )

    def _after(self, move: Move, five: int | None) -> np.ndarray:
        """The table after a call, or before a discard. The move takes `five` for a plain one."""
        tables, red = self.tables.copy(), 0 if five is None else 1 << five
        tables["round"]["seats"]["hand"]["reds"][0, self.seat] &= ~red
        if move[0] in CALLS:
            tables = after_move(tables, self.seat, *move)
            tables["round"]["seats"]["hand"]["reds"][0, self.seat] |= red
        return tables

    def _name(self, move: Move) -> str:
        choice, tiles = move[0], " ".join(self.tiles_of(move))
        if choice == Choice.RIICHI:
            return msg("riichi on {tile}", tile=tiles)
        if choice == Choice.DISCARD:
            return msg("{tile}", tile=tiles)
        word = "kita" if self.is_kita(move) else choice.name.lower().partition("_")[0]
        if choice in CHI_OR_PON and (choice != Choice.PON or self.sight.twin_of(move)):
            return msg("{call} of {tiles}", call=msg(word), tiles=tiles)
        words = {"pass": msg("passing"), "win": msg("winning now"), "abort": msg("aborting")}
        return words.get(word) or msg(word)

    def tiles_of(self, move: Move) -> list[str]:
        """The tiles that show a move."""
        (choice, tile), five = move, self.sight.red_five_in(move)
        in_play = int(self.table["round"]["tile"])
        if choice in DISCARDING and five is not None and not self.sight.twin_of(move):
            tile = in_play if self._own["riichi"] else RED_OF[five]
        if choice not in CHI_OR_PON:
            return [TILE_NAMES[tile]] if tile >= 0 else []
        offered = int(KIND_OF[in_play])
        tiles = sorted([offered, *KINDS_FROM_HAND[CHI_OR_PON[choice], offered]])
        if five is not None and tile == NO_TILE:
            tiles[tiles.index(five)] = RED_OF[five]
        return [TILE_NAMES[each] for each in dict.fromkeys(tiles)]

    def _plans(self, concealed: np.ndarray, melded: np.ndarray) -> frozenset[str]:
        table, counts, orphans = self.table, concealed + melded, kinds_in(ORPHANS)
        plans = {
            msg("yakuhai with {tile}", tile=TILE_NAMES[kind])
            for kind in self._valued
            if counts[kind] >= 2 and counts[kind] + self.unseen[kind] >= 3
        }
        may_be_simple = table["rules"]["open_tanyao"] or not melded.any()
        if may_be_simple and not melded[orphans].any() and concealed[orphans].sum() <= 1:
            plans.add(msg("tanyao"))
        suited, suited_melds = (
            each[:EAST].reshape(SUITS, RANKS).sum(1) for each in (counts, melded)
        )
        if suited.sum() - suited.max() <= 2 and suited_melds.sum() == suited_melds[suited.argmax()]:
            plans.add(msg("a flush"))
        if (counts >= 2).sum() >= 5 and not melded.any():
            plans.add(msg("chiitoitsu"))
        if (
            (counts >= 2).sum() >= 5
            and (counts >= 3).sum() >= 2
            and melded[melded > 0].min(initial=3) >= 3
        ):
            plans.add(msg("toitoi"))
        return frozenset(plans)

    def safety(self, opponent: Opponent, kind: int) -> str:
        """What a player would say of a tile: it completes the sentence "5p is …"."""
        record = opponent.record
        barred = int(record["discarded"] | record["let_pass"])
        if barred >> kind & 1:
            return msg("genbutsu")
        if record["passed_unchanged"] >> kind & 1:
            return msg("a tile that passed since that hand last changed")
        if kind >= EAST or (self.players == 3 and kind < RANKS):
            sort = msg("an honour") if kind >= EAST else msg("a terminal")
            return msg(
                "{sort} with {count} unseen", sort=sort, count=int(self.unseen[kind]) or msg("none")
            )
        steps = [step for step in (1, -1) if 0 <= kind % RANKS + 3 * step < RANKS]
        suji = [bool(barred >> kind + 3 * step & 1) for step in steps]
        wall = [not (self.unseen[kind + step] and self.unseen[kind + 2 * step]) for step in steps]
        if all(suji):
            return msg("suji")
        if all(map(max, suji, wall)):
            return msg("behind a wall")
        return msg("half suji") if any(suji) else msg("not suji")


def _merit(prospect: np.void) -> tuple[int, ...]:
    has_yaku = prospect["total_points"][0] > 0
    return -prospect["shanten"], has_yaku, prospect["acceptance"], prospect["dora"]
