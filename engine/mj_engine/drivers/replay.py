"""Replay: check a logged game against the rules, event by event, and gather its decisions."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.bits import has, members, only_if
from mj_engine.compiling.jit import Record, blank, inner, kernel
from mj_engine.features.layout import Layout
from mj_engine.features.rows import Rows, all_features, empty_rows, finish_rows, write_row
from mj_engine.features.view import WORKSPACE, Workspace
from mj_engine.hand.hand import kind_of
from mj_engine.hand.tiles import NO_TILE
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN
from mj_engine.rules.apply import apply, ending_of
from mj_engine.rules.checks import Fault, choice_of, fault_of
from mj_engine.rules.decisions import NAMING_A_TILE, OUTCOME, Choice, Decisions
from mj_engine.rules.describe import describe_fault
from mj_engine.rules.endings import STANDINGS_FIELDS, write_standings
from mj_engine.rules.events import (
    CONNECTIONS,
    EVENT,
    MAX_EVENTS,
    PLAYS,
    ROUND_ENDS,
    SEATS,
    Ending,
    EventType,
    seat_order,
)
from mj_engine.rules.game import RIICHI_STICK, Game
from mj_engine.rules.legal import CALL_CHOICES, CHI_CHOICES, is_decision, legal
from mj_engine.rules.results import NOBODY, RESULT, UNSTATED
from mj_engine.rules.table import (
    Move,
    Phase,
    Table,
    is_round_over,
    move_of,
    new_tables,
    steps_between,
)

_ALL_SEATS = (1 << SEATS) - 1
_PROGRESS = np.dtype(
    [("event", "i8"), ("rows", "i8"), ("results", "i8"), *STANDINGS_FIELDS], align=True
)
_NO_ROWS = empty_rows(0)
_NO_DECISIONS = Decisions(*_NO_ROWS, np.empty(0, OUTCOME))
_SEAT_ORDERS = {players: seat_order(players) for players in (3, 4)}


class ReplayError(ValueError):
    """A game disagrees with the rules."""

    def __init__(self, message: str, round: int = 0, event: int = 0) -> None:
        super().__init__(message)
        self.round = round
        """Counted from 0 in the game."""
        self.event = event
        """An index into the game's events."""


class WrongEnd(ReplayError):
    """Every event is legal, but the rules do not end the game with its final scores."""


@dataclass(frozen=True, eq=False)
class Replay:
    decisions: Decisions
    """Ordered by round, then seat, then time."""
    event_index: NDArray[np.int32]
    """For each decision, the event just before which it was observed."""
    results: NDArray[np.void]
    """A RESULT for each WIN and RYUUKYOKU."""
    finished: bool
    """Whether the rules end the game where its events end."""
    scores: tuple[int, ...]
    """With the leftover sticks, if it is finished."""
    ranks: tuple[int, ...]
    """1 is first."""


def replay_game(game: Game, decisions: bool = True) -> Replay:
    """Raises ReplayError at the first event, or stated result, that the rules do not allow."""
    return replay(game, all_features() if decisions else None, decisions)


def replay(game: Game, layout: Layout | None, decisions: bool = True) -> Replay:
    """With no `layout`, the decisions have no features and no hidden labels."""
    events = np.require(game.events, EVENT, ["C", "W"])
    if len(events) > MAX_EVENTS:
        raise ReplayError(f"the game has more than {MAX_EVENTS:,} events", 0, MAX_EVENTS)
    types = events["type"].tobytes()  # which count sooner than an array
    results = blank(sum(map(types.count, ROUND_ENDS)), RESULT)
    rows = _NO_ROWS
    if decisions:
        # A discard or kan is itself one decision and prompts at most three; a round's end is one.
        rows = empty_rows(SEATS * (len(types) - types.count(EventType.DRAW)), layout)
    event_index = np.empty(len(rows.actions), np.int32)
    tables, progress = new_tables(1, game.rules), blank(1, _PROGRESS)
    claims = np.require(game.claims, RESULT, ["C", "W"])
    work = blank(1, WORKSPACE)

    fault = _replay(tables, events, claims, work, rows, event_index, results, progress)
    at, row_count, result_count, finished, scores, ranks = progress.item()
    last_round = max(int(tables["rounds"][0]) - 1, 0)
    if fault != Fault.NONE:
        claim = claims[result_count - 1] if fault == Fault.WRONG_RESULT else None
        round = tables["rounds"][0] if types[at] == EventType.ROUND else last_round
        message = describe_fault(tables[0], events[at], Fault(fault), claim)
        raise ReplayError(message, int(round), at)
    scores, ranks = (tuple(each[: game.rules.players].tolist()) for each in (scores, ranks))
    if game.final_scores is not None and (not finished or scores != tuple(game.final_scores)):
        rules_say = f"end it with {scores}" if finished else "go on"
        message = f"the log ends the game with {game.final_scores}, but the rules {rules_say}"
        raise WrongEnd(message, last_round, max(len(events) - 1, 0))

    if not decisions:
        return Replay(_NO_DECISIONS, event_index, results, finished, scores, ranks)
    actions = rows.actions[:row_count]
    order = np.argsort(actions["round"] * SEATS + actions["seat"], kind="stable")
    rows, stops = Rows(*(array.take(order, axis=0) for array in rows)), event_index.take(order)
    if layout:
        finish_rows(rows, layout, game.rules.players, lambda: (events, stops))
    outcomes = blank(row_count, OUTCOME)
    _fill_outcomes(results, progress, _SEAT_ORDERS[game.rules.players], rows.actions, outcomes)
    return Replay(Decisions(*rows, outcomes), stops, results, finished, scores, ranks)


def of_seats(played: Replay, seats: Collection[int]) -> Replay:
    """With the decisions of these seats alone."""
    if len(seats) == len(played.scores):
        return played
    kept = np.isin(played.decisions.actions["seat"], list(seats))
    decisions = Decisions(**{name: rows[kept] for name, rows in vars(played.decisions).items()})
    return replace(played, decisions=decisions, event_index=played.event_index[kept])


@kernel
def _replay(
    tables: Any,
    events: Any,
    claims: Any,
    workspaces: Any,
    rows: Rows,
    event_index: Any,
    results: Any,
    progresses: Any,
) -> int:
    table, progress = tables[0], progresses[0]
    for at in range(len(events)):
        progress.event = at
        move = move_of(events[at])
        fault = fault_of(table, move)
        if fault != Fault.NONE:
            return fault.value
        if len(event_index) and move.type in PLAYS and not is_round_over(table):
            first_row = progress.rows
            progress.rows = write_decisions(table, events, at, workspaces[0], rows, first_row)
            event_index[first_row : progress.rows] = at
        apply(table, move)
        if move.type in ROUND_ENDS:
            index = progress.results
            results[index] = table.result
            progress.results += 1
            if index < len(claims) and not _agrees(claims[index], table):
                return Fault.WRONG_RESULT.value
    write_standings(table, progress)
    return Fault.NONE.value


@inner
def write_decisions(
    table: Table, events: Any, at: int, work: Workspace, rows: Rows, row: int
) -> int:
    """Add a row for each seat whose decision the event at `at` reveals; return the next row."""
    move = move_of(events[at])
    movers = _movers(table, events, at)
    actor = 1 << table.round.actor
    asked = actor if table.round.phase == Phase.TURN else _ALL_SEATS & ~actor
    for seat in members(asked & ~table.absent):
        moves = legal(table, seat)
        if not is_decision(moves):
            continue
        choice = choice_of(table, move) if has(movers, seat) else Choice.PASS.value
        if choice == Choice.PASS and movers and moves.choices & _outranked(table, seat, move):
            continue
        write_row(table, seat, moves, work, rows, row)
        rows.actions[row].choice = choice
        rows.actions[row].tile = kind_of(move.tile) if choice in NAMING_A_TILE else NO_TILE
        row += 1
    return row


@inner
def _movers(table: Table, events: Any, at: int) -> int:
    """The seats that chose the event at `at`, and the later winners on the same tile."""
    move = move_of(events[at])
    if table.round.phase == Phase.TURN:
        return 1 << table.round.actor
    if move.type == EventType.RYUUKYOKU:
        return _ALL_SEATS if ending_of(table, move) == Ending.TRIPLE_RON else 0
    movers = 0 if move.type == EventType.DRAW else 1 << move.seat
    for later in range(at + 1, len(events) if move.type == EventType.WIN else 0):
        if events[later].type == EventType.WIN:
            movers |= 1 << events[later].seat % SEATS
        elif events[later].type not in CONNECTIONS:
            break
    return movers


@inner
def _outranked(table: Table, seat: int, move: Move) -> int:
    """The choices that a seat may have made without a trace, since another made `move`."""
    if move.type == EventType.WIN:
        actor = table.round.actor
        is_behind = steps_between(table, actor, seat) > steps_between(table, actor, move.seat)
        return CALL_CHOICES | only_if(is_behind and table.rules.ron_winners == 1, Choice.WIN)
    return CHI_CHOICES if move.type in (EventType.PON, EventType.OPEN_KAN) else 0


@inner
def _agrees(claim: Record, table: Table) -> bool:
    result = table.result
    is_yakuman = False
    agrees = True
    for yaku in range(YAKU_COUNT):
        is_yakuman |= result.yaku[yaku] == YAKUMAN_HAN
        agrees &= _fits(claim.yaku[yaku], result.yaku[yaku])
    wall_ran_out = result.ending in (Ending.EXHAUSTED, Ending.NAGASHI)
    may_go_unnamed = claim.liable == NOBODY and result.liable == result.source  # as on Tenhou
    for seat in range(table.players):
        agrees &= _fits(claim.changes[seat], result.changes[seat])
        agrees &= not wall_ran_out or _fits(claim.tenpai[seat], result.tenpai[seat])
    return (
        agrees
        and _fits(claim.points, result.points)
        and _fits(claim.han, result.han)
        and (may_go_unnamed or _fits(claim.liable, result.liable))
        and (is_yakuman or _fits(claim.fu, result.fu))
    )


@inner
def _fits(claimed: int, computed: int) -> bool:
    return claimed in (UNSTATED, computed)


@kernel
def _fill_outcomes(results: Any, progresses: Any, seats: Any, actions: Any, outcomes: Any) -> None:
    progress = progresses[0]
    first = 0
    for row in range(len(actions)):
        seat, outcome = actions[row].seat, outcomes[row]
        while first < len(results) and results[first].round < actions[row].round:
            first += 1
        if progress.finished:
            for place in range(SEATS):
                outcome.final_rank[place] = progress.ranks[seats[seat, place]]
        for index in range(first, len(results)):
            result = results[index]
            if result.round != actions[row].round:
                break
            outcome.won |= result.winner == seat
            outcome.dealt_in |= result.source == seat and result.winner != seat
            for place in range(SEATS):
                other = seats[seat, place]
                stick = RIICHI_STICK * result.sticks_paid[other] if index == first else 0
                outcome.round_change[place] += (result.changes[other] - stick) // 100
