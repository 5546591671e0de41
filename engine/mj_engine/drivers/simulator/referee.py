"""One table's game, from a decision to the next: dealing, drawing, and whose claim stands.

The referee knows no rule of play or payment. It makes events, in the order in which Tenhou logs
them, and `apply` does the rest.
"""

from typing import Any

import numpy as np

from mj_engine.compiling.bits import has, lowest, members, only_if, size
from mj_engine.compiling.jit import Record, as_int, inner
from mj_engine.drivers.simulator import walls
from mj_engine.drivers.simulator.luck import LUCK_SHAPE, tally_luck
from mj_engine.drivers.simulator.moves import USUAL, concrete_move
from mj_engine.drivers.simulator.reports import STANDING
from mj_engine.hand.tiles import TILES, dora_of
from mj_engine.rules.apply import apply
from mj_engine.rules.decisions import DISCARDING, Choice
from mj_engine.rules.endings import STANDINGS_FIELDS, forced_ending, next_round, write_standings
from mj_engine.rules.events import EVENT, HAND_SIZE, ROUND_ENDS, SEATS, Ending, EventType
from mj_engine.rules.legal import CHI_CHOICES, is_decision, legal
from mj_engine.rules.results import NOBODY, RESULT
from mj_engine.rules.table import (
    TABLE,
    WALL_SIZE,
    Move,
    Phase,
    indicators_after,
    indicators_at_replacement,
    is_replacement_due,
    is_round_over,
    next_to_draw,
    seat_after,
    uras_due,
)

MAX_WINNERS = 3
_MAX_EVENTS = 256  # 60 open a round; then at most 70 draws, 86 discards, 20 melds and 12 others
_DORA_OF = np.array([[dora_of(tile, players) for tile in range(TILES)] for players in range(5)])

Match = Record
MATCH = np.dtype(
    [
        ("table", TABLE),
        ("game", "i8"),
        ("seed", "i8"),
        ("stride", "i8"),  # what the next game adds to both
        ("pause", "i8"),
        ("deals_next", "?"),
        ("deciders", "i8"),  # a set of seats; empty between rounds
        ("asking", "i8"),  # those of them that have yet to answer
        ("has_asked", "?"),  # the first of those
        ("legal", "i8", (SEATS, 4)),  # each decider's Legal
        ("answers", "i8", (SEATS, 3)),  # and its choice, tile and flags
        ("serials", "i8", SEATS),  # decisions made in this game
        ("wall", "i1", WALL_SIZE[SEATS]),
        ("is_wall_given", "?"),
        ("opening", STANDING),  # of this round
        ("tallies_luck", "?"),
        ("luck", "f4", LUCK_SHAPE),
        ("event_count", "i8"),
        ("events", EVENT, _MAX_EVENTS),  # of this round
        # Once the round is over:
        ("result_count", "i8"),
        ("results", RESULT, MAX_WINNERS),
        ("next_number", "i8"),
        ("next_dealer", "i8"),
        ("next_honba", "i8"),
        *STANDINGS_FIELDS,
    ],
    align=True,
)


@inner
def deal(match: Match) -> None:
    """Begin the next round, from `match.wall` if that is given."""
    table = match.table
    if not match.is_wall_given:
        walls.shuffle_wall(match.wall, table, match.seed, match.next_number, match.next_honba)
    walls.sort_hands(match.wall, table.players)
    match.event_count, match.is_wall_given = 0, False
    emit(match, Move(EventType.ROUND.value, match.next_dealer, 0, 0, match.next_number))
    emit(match, Move(EventType.HONBA.value, 0, 0, 0, match.next_honba))
    emit(match, Move(EventType.STICKS.value, 0, 0, 0, table.sticks))
    for seat in range(table.players):
        emit(match, Move(EventType.SCORE.value, seat, 0, 0, table.scores[seat]))
    for place in range(table.players * HAND_SIZE):
        emit(match, Move(EventType.DEAL.value, place // HAND_SIZE, as_int(match.wall[place]), 0, 0))
    _name_indicators(match, 1)


@inner
def resolve(match: Match) -> None:
    """Carry out the strongest of the deciders' answers: ron, then pon or kan, then chi."""
    winners, mover = 0, NOBODY
    for seat in members(match.deciders):
        choice = match.answers[seat, 0]
        if choice == Choice.WIN:
            winners |= 1 << seat
        elif choice != Choice.PASS and (mover == NOBODY or not has(CHI_CHOICES, choice)):
            mover = seat
    if winners:
        _declare_wins(match, winners)
    elif mover == NOBODY:
        _draw_or_end(match)
    else:
        answer = match.answers[mover]
        _play(match, mover, answer[0], answer[1], answer[2])


@inner
def play_on(match: Match) -> None:
    """Make every forced move, until some seat must decide or the round is over."""
    table = match.table
    match.deciders = 0
    while not is_round_over(table):
        for seat in range(table.players):
            moves = legal(table, seat)
            kept = match.legal[seat]
            kept[0], kept[1], kept[2], kept[3] = moves
            match.deciders |= only_if(is_decision(moves), seat)
        if match.deciders:
            return
        if table.round.phase == Phase.TURN:
            only_kind = lowest(match.legal[table.round.actor, 1])
            _play(match, table.round.actor, Choice.DISCARD.value, only_kind, USUAL)
        else:
            _draw_or_end(match)
    match.next_number, match.next_dealer, match.next_honba = next_round(table)
    write_standings(table, match)


@inner
def emit(match: Match, move: Move) -> None:
    apply(match.table, move)
    event = match.events[match.event_count]
    event.type, event.seat, event.tile, event.flags, event.value = move
    match.event_count += 1
    if move.type in ROUND_ENDS:
        results: Any = match.results[match.result_count : match.result_count + 1]
        results[0] = match.table.result
        match.result_count += 1


@inner
def _play(match: Match, seat: int, choice: int, tile: int, flags: int) -> None:
    if choice in DISCARDING:
        _name_indicators(match, indicators_after(match.table, match.table.round.kans))
    emit(match, concrete_move(match.table, seat, choice, tile, flags))


@inner
def _draw_or_end(match: Match) -> None:
    """Nobody claims the tile, if one is offered: the next draw, or the end of the round."""
    round = match.table.round
    ending = forced_ending(match.table)
    if ending != Ending.UNSTATED:
        emit(match, Move(EventType.RYUUKYOKU.value, 0, 0, 0, ending))
        return
    drawer = next_to_draw(match.table)
    place = walls.FIRST_REPLACEMENT - round.wall - round.replacements
    if is_replacement_due(match.table):
        _name_indicators(match, indicators_at_replacement(match.table))
        place = walls.replacement_place(round.replacements)
    tile = as_int(match.wall[match.table.wall_size + place])
    if match.tallies_luck and round.wall < match.table.live_draws:  # the first is part of the deal
        tally_luck(round, drawer, tile, match.luck)
    emit(match, Move(EventType.DRAW.value, drawer, tile, 0, 0))


@inner
def _name_indicators(match: Match, count: int) -> None:
    for index in range(match.table.round.indicators_named, count):
        _name(match, EventType.DORA.value, walls.FIRST_INDICATOR + index)


@inner
def _name(match: Match, type: int, place: int) -> None:
    tile = as_int(match.wall[match.table.wall_size + place])
    emit(match, Move(type, 0, tile, 0, _DORA_OF[match.table.players, tile]))


@inner
def _declare_wins(match: Match, claimants: int) -> None:
    table = match.table
    round = table.round
    if size(claimants) == 3 and table.rules.ron_winners == 2:
        emit(match, Move(EventType.RYUUKYOKU.value, 0, 0, 0, Ending.TRIPLE_RON.value))
        return
    winners = 0
    for steps in range(table.players):
        seat = seat_after(table, round.actor, steps)
        if has(claimants, seat) and size(winners) < table.rules.ron_winners:
            winners |= 1 << seat
            for index in range(round.uras_named, uras_due(table)):
                if round.seats[seat].riichi:
                    _name(match, EventType.URA.value, walls.FIRST_URA + index)
    for steps in range(table.players):
        seat = seat_after(table, round.actor, steps)
        if has(winners, seat):
            emit(match, Move(EventType.WIN.value, seat, 0, 0, round.actor))
