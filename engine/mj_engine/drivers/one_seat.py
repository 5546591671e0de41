"""Replay of a log that hides some seats' tiles, as a live client or an editor saves it."""

from typing import Any

import numpy as np

from mj_engine.compiling.jit import blank, kernel
from mj_engine.drivers.replay import Replay, ReplayError, write_decisions
from mj_engine.drivers.spectator import as_seen_by, fault_as_seen
from mj_engine.features.rows import Rows, all_features, empty_rows, finish_rows
from mj_engine.features.view import WORKSPACE
from mj_engine.rules.apply import apply
from mj_engine.rules.checks import Fault
from mj_engine.rules.decisions import OUTCOME, Decisions
from mj_engine.rules.describe import describe_fault
from mj_engine.rules.events import CONNECTIONS, PLAYS, ROUND_ENDS, Ending, EventType
from mj_engine.rules.game import HONBA_SHARE, Game
from mj_engine.rules.results import NOBODY, RESULT, UNSTATED
from mj_engine.rules.table import Phase, move_of, new_tables


def replay_seat(game: Game, seat: int) -> Replay:
    """The seat's decisions. Their `hidden` and `outcomes` mean nothing, so they cannot train.

    The other hands cannot be scored, so `results` have only who won what, as the log states it.
    A win whose payment is not stated has 0 points.
    """
    events, work, layout = as_seen_by(game.events, seat), blank(1, WORKSPACE), all_features()
    rows, event_index = empty_rows(len(events), layout), np.empty(len(events), np.int32)
    starts = np.flatnonzero(events["type"] == EventType.ROUND).tolist()
    count = 0
    for round, (start, end) in enumerate(zip(starts, [*starts[1:], len(events)], strict=True)):
        tables, first = new_tables(1, game.rules), count
        tables["absent"] = ~(1 << seat)
        fault, at, count = _follow(
            tables, events[:end], start, seat, work, rows, event_index, first
        )
        if fault != Fault.NONE:
            raise ReplayError(describe_fault(tables[0], events[at], Fault(fault), None), round, at)
        rows.actions["round"][first:count] = round
    rows = Rows(*(part[:count] for part in rows))
    finish_rows(rows, layout, game.rules.players, lambda: (events, event_index[:count]))
    decisions = Decisions(*rows, blank(count, OUTCOME))
    return Replay(decisions, event_index[:count], _stated_results(game), False, (), ())


@kernel
def _follow(
    tables: Any,
    events: Any,
    start: int,
    viewer: int,
    workspaces: Any,
    rows: Rows,
    event_index: Any,
    row: int,
) -> tuple[int, int, int]:
    """To the round's end. Returns the first fault, if any, its event, and the next row."""
    table = tables[0]
    for at in range(start, len(events)):
        move = move_of(events[at])
        if move.type == EventType.URA or move.type in CONNECTIONS:
            continue
        is_end = move.type in ROUND_ENDS
        fault = Fault.NONE if is_end else fault_as_seen(table, move, viewer)
        if fault != Fault.NONE:
            return fault.value, at, row
        if move.type in PLAYS and table.round.phase != Phase.DEALING:
            first, row = row, write_decisions(table, events, at, workspaces[0], rows, row)
            event_index[first:row] = at
        if is_end:
            break
        apply(table, move)
    return Fault.NONE.value, 0, row


def _stated_results(game: Game) -> np.ndarray:
    types = game.events["type"]
    is_end = np.isin(types, ROUND_ENDS)
    ends, results = game.events[is_end], blank(int(is_end.sum()), RESULT)
    is_win = ends["type"] == EventType.WIN
    results["round"] = (np.cumsum(types == EventType.ROUND) - 1)[is_end]
    results["winner"] = np.where(is_win, ends["seat"], NOBODY)
    results["source"] = np.where(is_win, ends["value"], NOBODY)
    how = np.where(ends["seat"] == ends["value"], Ending.TSUMO, Ending.RON)
    results["ending"] = np.where(is_win, how, ends["value"])
    if len(game.claims) == len(ends):
        changes = game.claims["changes"][:, : game.rules.players]
        honba = game.events["value"][types == EventType.HONBA][results["round"]]
        is_first = np.diff(results["round"], prepend=-1) > 0
        bonus = np.where(is_first, honba * HONBA_SHARE * (game.rules.players - 1), 0)
        paid = -changes.clip(max=0).sum(axis=1)
        results["changes"][:, : game.rules.players] = np.where(changes == UNSTATED, 0, changes)
        results["points"] = np.where(is_win & (changes[:, 0] != UNSTATED), paid - bonus, 0)
    return results
