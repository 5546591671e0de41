"""One pass over a sound game, which notes what the index says of each decision, discard and win."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_datasets.indexing.wait_shapes import wait_shape
from mj_engine.compiling.bits import has, lowest, members, only_if, size
from mj_engine.compiling.jit import Record, blank, inner, kernel
from mj_engine.features.look_ahead import least_shanten
from mj_engine.features.safety import LOW_SIDES
from mj_engine.hand.hand import Hand, change_count, is_red, kind_of
from mj_engine.hand.scoring import ron_payment
from mj_engine.hand.shanten import shanten
from mj_engine.hand.tiles import COPIES, EAST, HONOURS, MAN, NO_TILE, PIN, RANKS, SOU
from mj_engine.rules.apply import apply
from mj_engine.rules.decisions import DISCARDING
from mj_engine.rules.events import CALLS, DECLARES_RIICHI, EVENT, SEATS, TSUMOGIRI, EventType
from mj_engine.rules.game import Game
from mj_engine.rules.results import RESULT
from mj_engine.rules.table import (
    Move,
    Phase,
    Table,
    deals_before,
    furiten_kinds,
    is_furiten,
    is_offering,
    move_of,
    new_tables,
    players_at,
    rank_of,
    seat_wind,
)
from mj_engine.rules.winning import open_dora, riichi_yaku, value_of

NO_GAP = 2**31 - 1
"""Above the first place, and below the last."""
_ZERO, _ONE = b"01"
_SUIT_LETTERS, _SUITS = np.array(list(b"mpsz")), np.array([MAN, PIN, SOU, HONOURS])
_LONGEST_TEXT = 14 + len(_SUIT_LETTERS)


def _record(**names_by_type: str) -> list[tuple[str, str]]:
    return [(name, type) for type, names in names_by_type.items() for name in names.split()]


# The fields are the tables' columns. Sets of kinds and of seats are bits.
DECISION = np.dtype(
    [
        ("hand", "u1", _LONGEST_TEXT),  # as `format_tiles` writes it, then zeros
        *_record(
            i1="length offered offered_by shanten calls wall held_dora riichi_seats",
            b1="in_riichi dealer_in_riichi pushes",
            i4="event gap_above gap_below",
        ),
        *_record(i1="seat_wind place rounds_left"),
    ],
    align=True,
)
_MOMENT = _record(
    i8="waits", i4="event", i2="round", i1="seat turn tile calls wait_shape", b1="red"
)
DISCARD = np.dtype(
    _MOMENT
    + _record(
        i4="points least_points",
        i1="shanten han unseen_waits copies_seen against genbutsu suji hit",
        b1="tsumogiri forced declares_riichi in_riichi called dealt_in furiten walled",
    ),
    align=True,
)
WIN = np.dtype(_MOMENT + _record(i1="unseen_waits", b1="in_riichi"), align=True)


class Notes(NamedTuple):
    actions: NDArray[np.void]
    decisions: NDArray[np.void]
    discards: NDArray[np.void]
    wins: NDArray[np.void]
    results: NDArray[np.void]
    """A RESULT for each win."""


def take_notes(game: Game, actions: NDArray[np.void], event_index: NDArray[np.int32]) -> Notes:
    """`actions` and `event_index` are those of a replay, which has proved the game sound."""
    events = np.require(game.events, EVENT, ["C", "W"])
    counts = np.bincount(events["type"], minlength=len(EventType)).tolist()
    notes = Notes(
        actions,
        blank(len(actions), DECISION),
        blank(counts[EventType.DISCARD], DISCARD),
        blank(counts[EventType.WIN], WIN),
        blank(counts[EventType.WIN], RESULT),
    )
    in_time = event_index.argsort(kind="stable")
    _take_notes(new_tables(1, game.rules), events, event_index, in_time, *notes)
    return notes


@kernel
def _take_notes(
    tables: Any,
    events: Any,
    event_index: Any,
    in_time: Any,
    actions: Any,
    decisions: Any,
    discards: Any,
    wins: Any,
    results: Any,
) -> None:
    table, decided, discarded, won = tables[0], 0, 0, 0
    for at in range(len(events)):
        move = move_of(events[at])
        while decided < len(in_time) and event_index[in_time[decided]] == at:
            action, note = actions[in_time[decided]], decisions[in_time[decided]]
            _note_decision(table, action, note)
            _note_standing(table, action.seat, note)
            note.event, decided = at, decided + 1
        if move.type == EventType.DISCARD:
            _note_before_discard(table, move, discards[discarded])
        elif move.type in CALLS:
            discards[discarded - 1].called = True
        elif move.type == EventType.WIN:
            _note_win(table, move.seat, wins[won])
            if table.round.phase == Phase.DISCARD_OFFERED:
                discards[discarded - 1].dealt_in = True
                discards[discarded - 1].hit |= 1 << move.seat
        apply(table, move)
        if move.type == EventType.DISCARD:
            _note_after_discard(table, move.seat, discards[discarded])
            discards[discarded].event, discarded = at, discarded + 1
        elif move.type == EventType.WIN:
            results[won] = table.result
            wins[won].event, won = at, won + 1


@inner
def _note_decision(table: Table, action: Record, note: Record) -> None:
    round = table.round
    player = round.seats[action.seat]
    note.length = _spell(player.hand, note.hand)
    note.offered_by, note.held_dora = round.actor, open_dora(table, player.hand)
    if is_offering(table):
        note.offered, note.shanten = kind_of(round.tile), shanten(player.hand)
    else:
        note.offered, note.shanten = NO_TILE, least_shanten(player.hand, action.legal_discards)[0]
    note.calls, note.wall, note.in_riichi = player.hand.calls, round.wall, player.riichi
    for seat in range(SEATS):
        if round.seats[seat].riichi and seat != action.seat:
            note.riichi_seats |= 1 << seat
            note.dealer_in_riichi |= seat == table.dealer
            if action.choice in DISCARDING:
                note.pushes |= not has(furiten_kinds(round.seats[seat]), action.tile)


@inner
def _note_standing(table: Table, seat: int, note: Record) -> None:
    rank = rank_of(table, seat)
    note.seat_wind, note.place = seat_wind(table, seat) - EAST, 1 + rank
    left = deals_before(table, table.last_number) - deals_before(table, table.number)
    note.rounds_left = max(left, 0)
    note.gap_above = note.gap_below = NO_GAP
    for other in range(players_at(table)):
        lead = table.scores[seat] - table.scores[other]
        if lead < 0 or (lead == 0 and rank_of(table, other) < rank):
            note.gap_above = min(note.gap_above, -lead)
        elif other != seat:
            note.gap_below = min(note.gap_below, lead)


@inner
def _spell(hand: Hand, text: Any) -> int:
    end = 0
    for suit in range(len(_SUITS)):
        for kind in members(hand.held & _SUITS[suit]):
            for copy in range(hand.counts[kind]):
                text[end + copy] = _ONE + kind % RANKS
            if has(hand.reds, kind):
                text[end] = _ZERO
            end += hand.counts[kind]
        if hand.held & _SUITS[suit]:
            text[end] = _SUIT_LETTERS[suit]
            end += 1
    return end


@inner
def _unseen(table: Table, hand: Hand, kind: int) -> int:
    return COPIES - table.round.visible[kind] - hand.counts[kind]


@inner
def _note_before_discard(table: Table, move: Move, note: Record) -> None:
    player, kind = table.round.seats[move.seat], kind_of(move.tile)
    hand = player.hand
    note.round, note.seat, note.turn = table.rounds - 1, move.seat, player.discards + 1
    note.tile, note.red, note.calls = kind, is_red(move.tile), hand.calls
    note.tsumogiri = move.flags & TSUMOGIRI != 0
    note.declares_riichi, note.in_riichi = move.flags & DECLARES_RIICHI != 0, player.riichi
    has_no_choice = player.riichi or size(hand.held & ~table.round.kuikae) == 1
    note.forced = has_no_choice or has(table.absent, move.seat)
    note.copies_seen = COPIES - 1 - _unseen(table, hand, kind)
    # The two-sided waits on it: by the two tiles above it, and by the two below.
    above, below = has(LOW_SIDES, kind), has(LOW_SIDES << 3, kind)
    is_open = above and min(_unseen(table, hand, kind + 1), _unseen(table, hand, kind + 2)) > 0
    is_open |= below and min(_unseen(table, hand, kind - 1), _unseen(table, hand, kind - 2)) > 0
    note.walled = (above or below) and not is_open
    other_ends = only_if(above, kind + 3) | only_if(below, kind) >> 3
    for seat in range(players_at(table)):
        barred = furiten_kinds(table.round.seats[seat])
        note.against |= only_if(seat != move.seat and table.round.seats[seat].riichi, seat)
        note.genbutsu |= only_if(has(barred, kind), seat)
        note.suji |= only_if(other_ends != 0 and barred & other_ends == other_ends, seat)


@inner
def _note_after_discard(table: Table, seat: int, note: Record) -> None:
    player = table.round.seats[seat]
    hand = player.hand
    note.shanten, note.waits, note.furiten = shanten(hand), player.waits, is_furiten(player)
    note.wait_shape = wait_shape(hand, player.waits)
    for wait in members(player.waits):
        value = value_of(table, seat, hand, wait, False, riichi_yaku(table, seat), 0)
        points = ron_payment(value.base, seat == table.dealer)
        is_first = wait == lowest(player.waits)
        note.least_points = points if is_first else min(note.least_points, points)
        note.points, note.han = max(note.points, points), max(note.han, value.han)
        note.unseen_waits += _unseen(table, hand, wait)


@inner
def _note_win(table: Table, seat: int, note: Record) -> None:
    player, kind = table.round.seats[seat], kind_of(table.round.tile)
    hand = player.hand
    note.round, note.seat, note.turn = table.rounds - 1, seat, player.discards + 1
    note.tile, note.red, note.calls = kind, is_red(table.round.tile), hand.calls
    note.waits, note.in_riichi = player.waits, player.riichi
    drawn = 0 if is_offering(table) else 1
    change_count(hand, kind, -drawn)
    note.wait_shape, note.unseen_waits = wait_shape(hand, player.waits), 1 - drawn
    for wait in members(player.waits):
        note.unseen_waits += _unseen(table, hand, wait)
    change_count(hand, kind, drawn)
