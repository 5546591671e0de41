"""A round as one seat sees it, with the other hands face down: what a bot knows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mj_common.errors import BadValue
from mj_engine.compiling.bits import has, members, size
from mj_engine.compiling.jit import blank, inner, kernel
from mj_engine.drivers.simulator.moves import USUAL, concrete_move
from mj_engine.features.rows import Rows, all_features, empty_rows, finish_rows, write_row
from mj_engine.features.view import WORKSPACE
from mj_engine.hand.hand import copies_of, kind_of
from mj_engine.hand.suit_tables import MAX_SETS
from mj_engine.hand.tiles import COPIES, NO_TILE, NORTH, TILES, UNKNOWN
from mj_engine.rules.apply import apply
from mj_engine.rules.checks import Fault, fault_of
from mj_engine.rules.describe import describe_fault
from mj_engine.rules.events import (
    CALLS,
    CHIS,
    HAND_SIZE,
    KANS,
    MOVES,
    ROUND_FACTS,
    TSUMOGIRI,
    EventType,
    event,
    event_array,
)
from mj_engine.rules.legal import legal
from mj_engine.rules.melding import own_copies, own_kinds
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import MAX_KANS, Move, Phase, Table, move_of, new_tables, next_to_draw

_WITH_A_TILE = (EventType.DEAL, EventType.DORA, *MOVES)


class Spectator:
    """Follows the play of a round. The host is the referee, so results are none of its business."""

    def __init__(self, seat: int, rules: Rules) -> None:
        if seat not in range(rules.players):
            raise BadValue(f"there is no seat {seat}")
        self.seat, self._rules = seat, rules
        self._tables, self._work = new_tables(1, rules), blank(1, WORKSPACE)
        self.events: list[int] = []  # of this round

    def follow(self, events: Sequence[int]) -> None:
        """Apply all of these, or raise BadValue and apply none. A ROUND begins afresh."""
        moves = as_seen_by(event_array(events), self.seat)
        is_new = len(moves) and moves["type"][0] == EventType.ROUND
        tables = new_tables(1, self._rules) if is_new else self._tables.copy()
        fault, at = apply_checked(tables, moves, self.seat)
        if fault != Fault.NONE:
            raise BadValue(describe_fault(tables[0], moves[at], Fault(fault), None))
        self._tables, self.events = tables, [*([] if is_new else self.events), *events]

    def on_turn(self) -> int | None:
        """The seat that has a tile to discard."""
        round = self._tables["round"][0]
        return int(round["actor"]) if round["phase"] == Phase.TURN else None

    def row(self) -> Rows | None:
        """The seat's features and legal moves, if it has a move, be that a forced one."""
        layout, events = all_features(), self.events
        if not observe_seat(self._tables, self.seat, self._work, rows := empty_rows(1, layout), 0):
            return None
        finish_rows(rows, layout, self._rules.players, lambda: ending_here(events))
        return rows

    def move(self, choice: int, tile: int) -> Move:
        """The event that a legal action other than a pass makes, as in the simulator."""
        return _concrete_move(self._tables, self.seat, choice, tile)


def ending_here(events: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The past of one row, as `finish_rows` takes it."""
    return event_array(events), np.array([len(events)])


def as_seen_by(events: np.ndarray, seat: int) -> np.ndarray:
    """A copy, with the tiles that the others are dealt and draw face down."""
    seen = events.copy()
    is_taken = np.isin(seen["type"], (EventType.DEAL.value, EventType.DRAW.value))
    seen["tile"][is_taken & (seen["seat"] != seat)] = UNKNOWN
    return seen


def after_move(tables: np.ndarray, seat: int, choice: int, tile: int) -> np.ndarray:
    """A copy, in which the seat has made a legal discard or meld."""
    move = _concrete_move(tables, seat, int(choice), tile)
    apply_trusted(after := tables.copy(), event_array([event(*move)]))
    return after


@kernel
def apply_trusted(tables: Any, events: Any) -> None:
    for at in range(len(events)):
        apply(tables[0], move_of(events[at]))


@kernel
def apply_checked(tables: Any, events: Any, viewer: int) -> tuple[int, int]:
    """Returns the first fault, if any, and its event."""
    for at in range(len(events)):
        move = move_of(events[at])
        fault = _fault_as_seen(tables[0], move, viewer)
        if fault != Fault.NONE:
            return fault.value, at
        apply(tables[0], move)
    return Fault.NONE.value, 0


@kernel
def observe_seat(tables: Any, seat: int, workspaces: Any, rows: Rows, row: int) -> bool:
    moves = legal(tables[0], seat)
    if moves.choices:
        write_row(tables[0], seat, moves, workspaces[0], rows, row)
    return moves.choices != 0


@kernel
def _concrete_move(tables: Any, seat: int, choice: int, tile: int) -> Move:
    return concrete_move(tables[0], seat, choice, tile, USUAL)


@inner
def _fault_as_seen(table: Table, move: Move, viewer: int) -> Fault:
    """Only turn order and tile counts are checked: a host's other rules may not be Tenhou's."""
    if move.type == EventType.ROUND and table.rounds:
        return Fault.OUT_OF_TURN
    if move.type == EventType.ROUND or move.type in ROUND_FACTS:
        return fault_of(table, move)
    is_taken = move.type in (EventType.DEAL, EventType.DRAW)
    if move.type not in _WITH_A_TILE or not 0 <= move.seat < table.players:
        return Fault.MALFORMED
    if not (move.tile == UNKNOWN if is_taken and move.seat != viewer else 0 <= move.tile < TILES):
        return Fault.MALFORMED
    if not _is_in_turn(table, move):
        return Fault.OUT_OF_TURN
    if move.tile == UNKNOWN:
        return Fault.NONE
    if is_taken or move.type == EventType.DORA:
        return _supply_fault(table, viewer, 1 << kind_of(move.tile), 1)
    return _hand_fault(table, move, viewer)


@inner
def _is_in_turn(table: Table, move: Move) -> bool:
    round = table.round
    hand = round.seats[move.seat].hand
    if move.type == EventType.DEAL:
        return round.phase == Phase.DEALING and hand.size < HAND_SIZE
    if round.phase == Phase.NEW_GAME:
        return False
    if move.type == EventType.DORA:
        return round.indicators_named <= round.kans and 0 <= move.value < len(round.visible)
    if move.type == EventType.DRAW:
        is_dealt = hand.size + 3 * hand.melds == HAND_SIZE
        is_next = round.phase != Phase.TURN and move.seat == next_to_draw(table)
        return is_dealt and is_next and round.wall > 0
    if move.type in KANS and (round.kans == MAX_KANS or round.tile == NO_TILE):
        return False
    if move.type == EventType.KITA and (table.players != 3 or move.tile != NORTH):
        return False
    if move.type in CALLS:
        is_offered = round.phase == Phase.DISCARD_OFFERED and move.tile == round.tile
        return is_offered and move.seat != round.actor and hand.melds < MAX_SETS
    return round.phase == Phase.TURN and move.seat == round.actor


@inner
def _hand_fault(table: Table, move: Move, viewer: int) -> Fault:
    """Whether the tiles that a discard or meld takes from a hand can be there."""
    hand, kind = table.round.seats[move.seat].hand, kind_of(move.tile)
    kinds, copies = 1 << kind, 1
    if move.type in CHIS and not own_kinds(move.type, kind):
        return Fault.MALFORMED
    if move.type == EventType.ADDED_KAN and not has(hand.pons, kind):
        return Fault.ILLEGAL
    if move.type not in (EventType.DISCARD, EventType.KITA):
        kinds, copies = own_kinds(move.type, kind), own_copies(move.type)
    if size(kinds) * copies >= hand.size:
        return Fault.NOT_HELD
    if move.seat != viewer:
        return _supply_fault(table, viewer, kinds, copies)
    is_held = True
    for each in members(kinds):
        is_held &= hand.counts[each] >= copies
    if move.type == EventType.DISCARD:
        is_held = copies_of(hand, move.tile) > 0
        is_held &= not move.flags & TSUMOGIRI or move.tile == table.round.tile
    return Fault.NONE if is_held else Fault.NOT_HELD


@inner
def _supply_fault(table: Table, viewer: int, kinds: int, copies: int) -> Fault:
    round = table.round
    for kind in members(kinds):
        if round.visible[kind] + round.seats[viewer].hand.counts[kind] + copies > COPIES:
            return Fault.TOO_MANY_COPIES
    return Fault.NONE
