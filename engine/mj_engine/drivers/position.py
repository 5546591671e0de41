"""A position that is set up rather than played to, as in a book of problems."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from mj_engine.compiling.jit import blank
from mj_engine.drivers.simulator.walls import tile_set
from mj_engine.drivers.spectator import apply_trusted, ending_here, observe_seat
from mj_engine.features.rows import Rows, all_features, empty_rows, finish_rows
from mj_engine.features.view import WORKSPACE
from mj_engine.hand.suit_tables import MAX_SETS
from mj_engine.hand.tiles import (
    COPIES,
    FIRST_RED_FIVE,
    KIND_OF,
    KINDS,
    NORTH,
    NOT_FOR_THREE,
    TILE_NAMES,
    UNKNOWN,
    format_tiles,
)
from mj_engine.rules.events import (
    CALLS,
    CHIS,
    HAND_SIZE,
    SEATS,
    USES_RED,
    EventType,
    event,
    event_array,
    indicator_event,
    round_start,
)
from mj_engine.rules.game import MAX_COUNTERS, round_name
from mj_engine.rules.melds import meld_type
from mj_engine.rules.results import NOBODY
from mj_engine.rules.ruleset import MAX_SCORE, Rules
from mj_engine.rules.table import LIVE_DRAWS, MAX_KANS, NORTH_FOUR, Phase, new_tables

MAX_RIVER = 24


class Meld(NamedTuple):
    tiles: Sequence[int]
    closed: bool = False
    """Of a kan."""


class Discard(NamedTuple):
    tile: int
    flags: int = 0


@dataclass(frozen=True)
class Position:
    """Seat 0 is to discard, or is offered a tile. Rivers leave out those that were called."""

    hand: Sequence[int]
    """The drawn tile is the last."""
    indicators: Sequence[int] = ()
    melds: Sequence[Sequence[Meld]] = ((),) * SEATS
    rivers: Sequence[Sequence[Discard]] = ((),) * SEATS
    dealer: int = 0
    number: int = 0
    """0 for East 1, 4 for South 1."""
    honba: int = 0
    sticks: int = 0
    scores: Sequence[int] = (Rules.starting_score,) * SEATS
    wall: int = LIVE_DRAWS[SEATS] - 1
    rules: Rules = Rules()
    norths: Sequence[int] = (0,) * SEATS
    """How many each seat has set aside."""
    offered: tuple[int, int] | None = None
    """A seat, and the tile that it has just discarded, which its river leaves out."""

    def tiles(self) -> list[int]:
        """All that seat 0 can see."""
        melded = [tile for melds in self.melds for meld in melds for tile in meld.tiles]
        discarded = [discard.tile for river in self.rivers for discard in river]
        discarded += self.offered[1:] if self.offered else ()
        return [*self.hand, *self.indicators, *melded, *discarded, *[NORTH] * sum(self.norths)]

    def unseen(self) -> np.ndarray:
        """The other copies of each kind."""
        in_set = np.bincount(KIND_OF[tile_set(self.rules)], minlength=KINDS)
        return in_set - np.bincount(KIND_OF[self.tiles()], minlength=KINDS)

    def check(self) -> None:
        """Raises a ValueError that names the tile or count that no game can have."""
        kans = [len(meld.tiles) for melds in self.melds for meld in melds].count(COPIES)
        if max(map(len, self.melds)) > MAX_SETS or kans > MAX_KANS:
            raise ValueError("a hand has at most four melds, and a round at most four kans")
        for melds in self.melds:
            for meld in melds:
                _meld_type(meld)
        needed = HAND_SIZE + (not self.offered) - 3 * len(self.melds[0])
        if len(self.hand) != needed:
            beside = " beside its melds" if self.melds[0] else ""
            aim = "to call a tile" if self.offered else "to discard from"
            raise ValueError(
                f"the hand has {len(self.hand)} tiles, and needs {needed}{beside} {aim}"
            )
        self._check_rules()
        self._check_copies()
        if len(self.indicators) > 1 + MAX_KANS:
            raise ValueError(f"there are {len(self.indicators)} dora; a round has at most 5")
        if max(map(len, self.rivers)) > MAX_RIVER:
            raise ValueError(f"a river has more than {MAX_RIVER} tiles")
        is_round = 0 <= self.number <= NORTH_FOUR and self.number % SEATS < self.rules.players
        if not (is_round and 0 <= self.wall < LIVE_DRAWS[self.rules.players]):
            raise ValueError(f"there is no {round_name(self.number)} with {self.wall} draws left")
        if max(map(abs, self.scores)) > MAX_SCORE or max(self.honba, self.sticks) > MAX_COUNTERS:
            raise ValueError(
                f"a score is over {MAX_SCORE:,}, or honba or sticks over {MAX_COUNTERS:,}"
            )

    def _check_rules(self) -> None:
        if not self.rules.red_fives and max(self.tiles(), default=0) >= FIRST_RED_FIVE:
            raise ValueError("these rules have no red fives")
        if self.rules.players == SEATS:
            if any(self.norths):
                raise ValueError("only three players set norths aside")
            return
        if absent := [tile for tile in self.tiles() if NOT_FOR_THREE >> int(KIND_OF[tile]) & 1]:
            raise ValueError(f"three players have no {TILE_NAMES[absent[0]]}")
        if any(_meld_type(meld) in CHIS for melds in self.melds for meld in melds):
            raise ValueError("three players make no chi")

    def _check_copies(self) -> None:
        tiles = self.tiles()
        for kind, count in Counter(KIND_OF[tiles].tolist()).items():
            if count > COPIES:
                name, is_indicator = TILE_NAMES[kind], kind in KIND_OF[list(self.indicators)]
                indicator = ", counting the dora indicator" if is_indicator else ""
                raise ValueError(f"{name} appears {count} times{indicator}, and there are only 4")
        for tile, count in Counter(tiles).items():
            if tile >= FIRST_RED_FIVE and count > 1:
                name = TILE_NAMES[tile]
                raise ValueError(f"the red five {name} appears {count} times, and there is only 1")


def observe_positions(positions: Sequence[Position]) -> Rows:
    """The row that each position would be in a game. `hidden` means nothing."""
    layout = all_features()
    rows, work = empty_rows(len(positions), layout), blank(1, WORKSPACE)
    for index, position in enumerate(positions):
        if not observe_seat(table_of(position), 0, work, rows, index):
            raise ValueError("this hand can neither call that tile nor win on it")
        row = Rows(*(part[index : index + 1] for part in rows))
        finish_rows(row, layout, position.rules.players, partial(_made_up_past, position))
    return rows


def _made_up_past(position: Position) -> tuple[np.ndarray, np.ndarray]:
    """As if the hand had been dealt as it is, and the melds had come before all discards."""
    players = position.rules.players
    counters = position.number, position.honba, position.sticks, position.dealer
    hands = [sorted(_dealt(position)), *[[]] * (players - 1)]
    return ending_here(
        [
            *round_start(*counters, position.scores[:players], hands, indicator=0)[:-1],
            *(indicator_event(tile, players=players) for tile in position.indicators),
            *(_meld_event(s, meld) for s, melds in enumerate(position.melds) for meld in melds),
            *_discards(position),
            *_last_turn(position),
        ]
    )


def table_of(position: Position) -> np.ndarray:
    """An array of one TABLE."""
    position.check()
    # A question says which tile was drawn, whatever the rules.
    tables = new_tables(1, replace(position.rules, dealer_gets_fourteen=False))
    seats = range(position.rules.players)
    round = tables["round"]

    def play(events: list[int]) -> None:
        apply_trusted(tables, event_array(events))

    # Seat 0's hand too lies face down until the melds and rivers are in place.
    play([event(EventType.ROUND, position.dealer, value=position.number)])
    play([event(EventType.DEAL, seat, UNKNOWN) for seat in seats])
    round["seats"]["hand"]["norths"] = position.norths
    round["visible"][0, NORTH], round["interrupted"] = sum(position.norths), any(position.norths)
    play([_meld_event(seat, meld) for seat, melds in enumerate(position.melds) for meld in melds])
    for meld in (meld for melds in position.melds for meld in melds if not meld.closed):
        round["visible"][0, KIND_OF[list(meld.tiles)].min()] += 1  # the called one
    round["seats"]["liable"] = NOBODY  # a meld does not say whose tile it took
    play(_discards(position))
    own = round["seats"][0, 0]
    own["unknown"], own["hand"]["size"], own["hand"]["reds"] = False, 0, 0
    play([event(EventType.DEAL, 0, tile) for tile in _dealt(position)])
    round["phase"] = Phase.DEALING if not any(position.rivers) else round["phase"]
    play(_last_turn(position))
    own["let_pass"] = 0  # the rivers do not say what passed since its last discard
    round["indicators_due"] = len(position.indicators)
    play([indicator_event(tile, players=len(seats)) for tile in position.indicators])
    round["wall"], tables["scores"][0, : len(seats)] = position.wall, position.scores[: len(seats)]
    tables["honba"], tables["sticks"] = position.honba, position.sticks
    return tables


def _dealt(position: Position) -> Sequence[int]:
    return position.hand if position.offered else position.hand[:-1]


def _last_turn(position: Position) -> list[int]:
    if not position.offered:
        return [event(EventType.DRAW, 0, position.hand[-1])]
    seat, tile = position.offered
    return [event(EventType.DRAW, seat, UNKNOWN), event(EventType.DISCARD, seat, tile)]


def _discards(position: Position) -> list[int]:
    """In turn, so that seat 0 comes next. Each follows a draw, at which the last one has passed."""
    backwards = [reversed(river) for river in reversed(position.rivers)]
    events: list[int] = []
    for go_round in zip_longest(*backwards):
        for seat, discard in zip(reversed(range(SEATS)), go_round, strict=True):
            if discard:
                events += (
                    event(EventType.DISCARD, seat, *discard),
                    event(EventType.DRAW, seat, UNKNOWN),
                )
    return events[::-1]


def _meld_type(meld: Meld) -> EventType:
    """A chi is taken to be called on its lowest tile."""
    kinds = sorted(KIND_OF[list(meld.tiles)].tolist())
    type = meld_type(kinds[0], kinds if meld.closed else kinds[1:]) if kinds else None
    if type is not None and type in ((EventType.CLOSED_KAN,) if meld.closed else CALLS):
        return type
    sort = "a kan" if meld.closed else "a run, a triplet or a kan"
    raise ValueError(f"{format_tiles(meld.tiles)} is not {sort}")


def _meld_event(seat: int, meld: Meld) -> int:
    flags = USES_RED if max(meld.tiles) >= FIRST_RED_FIVE else 0
    kind = int(KIND_OF[list(meld.tiles)].min())
    called = max(meld.tiles) if flags and KIND_OF[max(meld.tiles)] == kind else kind
    return event(_meld_type(meld), seat, called, flags)
