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
        choice = move[0]
        if choice in DISCARDING:
            return ("riichi on " if choice == Choice.RIICHI else "") + self.tiles_of(move)[0]
        if choice in CHI_OR_PON and (choice != Choice.PON or self.sight.twin_of(move)):
            return f"{choice.name.lower()[:3]} of {' '.join(self.tiles_of(move))}"
        words = {Choice.PASS: "passing", Choice.WIN: "winning", Choice.ABORT: "aborting"}
        return "kita" if self.is_kita(move) else words.get(choice, choice.name.lower())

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
        winds = (self.seat - table["dealer"]) % self.players, table["number"] // SEATS
        valued = {*kinds_in(DRAGONS), *(EAST + int(wind) for wind in winds)}
        plans = {
            f"yakuhai with {TILE_NAMES[kind]}"
            for kind in valued
            if counts[kind] >= 2 and counts[kind] + self.unseen[kind] >= 3
        }
        may_be_simple = table["rules"]["open_tanyao"] or not melded.any()
        if may_be_simple and not melded[orphans].any() and concealed[orphans].sum() <= 1:
            plans.add("tanyao")
        suited, suited_melds = (
            each[:EAST].reshape(SUITS, RANKS).sum(1) for each in (counts, melded)
        )
        if suited.sum() - suited.max() <= 2 and suited_melds.sum() == suited_melds[suited.argmax()]:
            plans.add("a flush")
        return frozenset(plans)

    def safety(self, opponent: Opponent, kind: int) -> str:
        """What a player would say of a tile: it completes the sentence "5p is …"."""
        record = opponent.record
        barred = int(record["discarded"] | record["let_pass"])
        if barred >> kind & 1:
            return "genbutsu"
        if record["passed_unchanged"] >> kind & 1:
            return "a tile that passed since that hand last changed"
        if kind >= EAST or (self.players == 3 and kind < RANKS):
            sort = "an honour" if kind >= EAST else "a terminal"
            return f"{sort} with {self.unseen[kind] or 'none'} unseen"
        steps = [step for step in (1, -1) if 0 <= kind % RANKS + 3 * step < RANKS]
        suji = [bool(barred >> kind + 3 * step & 1) for step in steps]
        wall = [not (self.unseen[kind + step] and self.unseen[kind + 2 * step]) for step in steps]
        if all(suji):
            return "suji"
        if all(map(max, suji, wall)):
            return "behind a wall"
        return "half suji" if any(suji) else "not suji"


def _merit(prospect: np.void) -> tuple[int, ...]:
    has_yaku = prospect["total_points"][0] > 0
    return -prospect["shanten"], has_yaku, prospect["acceptance"], prospect["dora"]
