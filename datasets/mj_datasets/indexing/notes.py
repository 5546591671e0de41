"""One pass over sound games, which notes what the index says of each decision, discard and win."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_datasets.indexing.wait_shapes import wait_shape
from mj_engine.compiling.bits import has, lowest, members, only_if, size
from mj_engine.compiling.jit import Record, inner, kernel
from mj_engine.drivers.replay import Replay
from mj_engine.features.look_ahead import least_shanten
from mj_engine.features.safety import LOW_SIDES
from mj_engine.hand.hand import Hand, change_count, is_red, kind_of
from mj_engine.hand.scoring import ron_payment
from mj_engine.hand.shanten import shanten
from mj_engine.hand.tiles import COPIES, EAST, NO_TILE, RANKS
from mj_engine.rules.apply import apply
from mj_engine.rules.decisions import DISCARDING
from mj_engine.rules.events import CALLS, DECLARES_RIICHI, SEATS, TSUMOGIRI, EventType
from mj_engine.rules.game import Game
from mj_engine.rules.table import (
    Move,
    Phase,
    Table,
    deals_left,
    furiten_kinds,
    is_furiten,
    is_offering,
    move_of,
    new_tables,
    rank_of,
    seat_wind,
)
from mj_engine.rules.winning import open_dora, riichi_yaku, value_of

NO_GAP = 2**31 - 1
"""Above the first place, and below the last."""
_ZERO, _ONE = b"01"
_SUIT_LETTERS = np.array(list(b"mpsz"))
_LONGEST_TEXT = 14 + len(_SUIT_LETTERS)


def _record(**names_by_type: str) -> list[tuple[str, str]]:
    return [(name, type) for type, names in names_by_type.items() for name in names.split()]


# The fields are the tables' columns. Sets of kinds and of seats are bits.
DECISION = [
    *_record(i4="game event row gap_above gap_below", b1="in_riichi dealer_in_riichi pushes"),
    *_record(i1="length offered offered_by shanten calls wall held_dora riichi_seats"),
    *_record(i1="seat_wind place rounds_left"),
    ("hand", "u1", _LONGEST_TEXT + 2),  # as `format_tiles` writes it, then zeros
]
WIN = [
    *_record(i8="waits", i4="game event", i2="round", b1="red in_riichi"),
    *_record(i1="seat turn tile calls wait_shape unseen_waits"),
]
DISCARD = [
    *_record(i1="shanten han copies_seen against genbutsu suji hit", i4="points least_points"),
    *_record(b1="tsumogiri forced declares_riichi called furiten walled"),
    *WIN,
]


class Notes(NamedTuple):
    """Of several games, end to end."""

    actions: NDArray[np.void]
    decisions: NDArray[np.void]
    discards: NDArray[np.void]
    wins: NDArray[np.void]


def take_notes(games: Sequence[Game], replays: Sequence[Replay]) -> Notes:
    """The replays have proved the games sound."""
    events = joined([game.events for game in games])
    starts = np.cumsum([0, *(len(game.events) for game in games)])
    stops = np.concatenate([starts[at] + each.event_index for at, each in enumerate(replays)])
    counts = np.bincount(events["type"], minlength=len(EventType))
    notes = Notes(
        joined([played.decisions.actions for played in replays]),
        np.zeros(len(stops), DECISION),
        np.zeros(counts[EventType.DISCARD], DISCARD),
        np.zeros(counts[EventType.WIN], WIN),
    )
    tables = joined([new_tables(1, game.rules) for game in games])
    _take_notes(tables, events, starts, stops, stops.argsort(kind="stable"), notes)
    return notes


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """As bytes, because numpy would copy records one field at a time."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


@kernel
def _take_notes(tables: Any, events: Any, starts: Any, stops: Any, order: Any, notes: Any) -> None:
    """`stops` has the event before which each decision was made, and `order` sorts them."""
    decided = discarded = won = 0
    for game in range(len(tables)):
        table, first_row = tables[game], decided
        for at in range(starts[game], starts[game + 1]):
            move, event = move_of(events[at]), at - starts[game]
            while decided < len(order) and stops[order[decided]] == at:
                row, decided = order[decided], decided + 1
                note = notes.decisions[row]
                note.game, note.event, note.row = game, event, row - first_row
                _note_decision(table, notes.actions[row], note)
                _note_standing(table, notes.actions[row].seat, note)
            if move.type == EventType.DISCARD:
                discard, discarded = notes.discards[discarded], discarded + 1
                discard.game, discard.event = game, event
                _note_before_discard(table, move, discard)
            elif move.type in CALLS:
                notes.discards[discarded - 1].called = True
            elif move.type == EventType.WIN:
                win, won = notes.wins[won], won + 1
                win.game, win.event = game, event
                _note_win(table, move.seat, win)
                if table.round.phase == Phase.DISCARD_OFFERED:
                    notes.discards[discarded - 1].hit |= 1 << move.seat
            apply(table, move)
            if move.type == EventType.DISCARD:
                _note_after_discard(table, move.seat, notes.discards[discarded - 1])


@inner
def _note_moment(table: Table, seat: int, tile: int, note: Record) -> None:
    player = table.round.seats[seat]
    note.round, note.seat, note.turn = table.rounds - 1, seat, player.discards + 1
    note.tile, note.red, note.calls = kind_of(tile), is_red(tile), player.hand.calls
    note.in_riichi = player.riichi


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
    note.rounds_left = deals_left(table)
    note.gap_above = note.gap_below = NO_GAP
    for other in range(table.players):
        lead = table.scores[seat] - table.scores[other]
        if lead < 0 or (lead == 0 and rank_of(table, other) < rank):
            note.gap_above = min(note.gap_above, -lead)
        elif other != seat:
            note.gap_below = min(note.gap_below, lead)


@inner
def _spell(hand: Hand, text: Any) -> int:
    """Writes too much and steps back, which is quicker than branches that go either way."""
    end, last_suit = 0, -1
    for kind in members(hand.held):
        suit, rank = divmod(kind, RANKS)
        end -= suit == last_suit  # over the letter
        for copy in range(COPIES):
            text[end + copy] = _ONE + rank
        text[end] = _ZERO if has(hand.reds, kind) else _ONE + rank
        end, last_suit = end + hand.counts[kind] + 1, suit
        text[end - 1] = _SUIT_LETTERS[suit]
    text[end] = text[end + 1] = 0  # over spare digits, for which the field has two more bytes
    return end


@inner
def _unseen(table: Table, hand: Hand, kind: int) -> int:
    return COPIES - table.round.visible[kind] - hand.counts[kind]


@inner
def _note_before_discard(table: Table, move: Move, note: Record) -> None:
    player, kind = table.round.seats[move.seat], kind_of(move.tile)
    hand = player.hand
    _note_moment(table, move.seat, move.tile, note)
    note.tsumogiri = move.flags & TSUMOGIRI != 0
    note.declares_riichi = move.flags & DECLARES_RIICHI != 0
    has_no_choice = player.riichi or size(hand.held & ~table.round.kuikae) == 1
    note.forced = has_no_choice or has(table.absent, move.seat)
    note.copies_seen = COPIES - 1 - _unseen(table, hand, kind)
    # The two-sided waits on it: by the two tiles above it, and by the two below.
    above, below = has(LOW_SIDES, kind), has(LOW_SIDES << 3, kind)
    is_open = above and min(_unseen(table, hand, kind + 1), _unseen(table, hand, kind + 2)) > 0
    is_open |= below and min(_unseen(table, hand, kind - 1), _unseen(table, hand, kind - 2)) > 0
    note.walled = (above or below) and not is_open
    other_ends = only_if(above, kind + 3) | only_if(below, kind) >> 3
    for seat in range(table.players):
        barred = furiten_kinds(table.round.seats[seat])
        note.against |= only_if(seat != move.seat and table.round.seats[seat].riichi, seat)
        note.genbutsu |= only_if(has(barred, kind), seat)
        note.suji |= only_if(other_ends != 0 and barred & other_ends == other_ends, seat)


@inner
def _note_waits(table: Table, player: Record, note: Record) -> None:
    note.waits, note.wait_shape = player.waits, wait_shape(player.hand, player.waits)
    for wait in members(player.waits):
        note.unseen_waits += _unseen(table, player.hand, wait)


@inner
def _note_after_discard(table: Table, seat: int, note: Record) -> None:
    player = table.round.seats[seat]
    hand = player.hand
    note.shanten, note.furiten = shanten(hand), is_furiten(player)
    _note_waits(table, player, note)
    for wait in members(player.waits):
        value = value_of(table, seat, hand, wait, False, riichi_yaku(table, seat), 0)
        points = ron_payment(value.base, seat == table.dealer)
        is_first = wait == lowest(player.waits)
        note.least_points = points if is_first else min(note.least_points, points)
        note.points, note.han = max(note.points, points), max(note.han, value.han)


@inner
def _note_win(table: Table, seat: int, note: Record) -> None:
    player, kind = table.round.seats[seat], kind_of(table.round.tile)
    hand = player.hand
    _note_moment(table, seat, table.round.tile, note)
    drawn = 0 if is_offering(table) else 1
    change_count(hand, kind, -drawn)
    note.unseen_waits = 1 - drawn
    _note_waits(table, player, note)
    change_count(hand, kind, drawn)
