"""Replay of a log that hides some seats' tiles, as a live client or an editor saves it."""

from typing import Any

import numpy as np

from mj_engine.compiling.jit import blank, kernel
from mj_engine.drivers.replay import Replay, ReplayError, write_decisions
from mj_engine.drivers.spectator import apply_checked, as_seen_by
from mj_engine.features.rows import Rows, all_features, empty_rows, finish_rows
from mj_engine.features.view import WORKSPACE
from mj_engine.rules.checks import Fault
from mj_engine.rules.decisions import OUTCOME, Decisions
from mj_engine.rules.describe import describe_fault
from mj_engine.rules.events import CONNECTIONS, PLAYS, ROUND_ENDS, Ending, EventType
from mj_engine.rules.game import HONBA_SHARE, Game
from mj_engine.rules.results import NOBODY, RESULT, UNSTATED
from mj_engine.rules.table import TABLE, Phase, new_tables


def replay_seat(game: Game, seat: int) -> Replay:
    """The seat's decisions. Their `hidden` and `outcomes` mean nothing, so they cannot train.

    The other hands cannot be scored, so `results` have only who won what, as the log states it.
    A win whose payment is not stated has 0 points.
    """
    events, work, layout = as_seen_by(game.events, seat), blank(1, WORKSPACE), all_features()
    rows, event_index = empty_rows(len(events), layout), np.empty(len(events), np.int32)
    round, count, is_over = -1, 0, True
    for at, type in enumerate(events["type"].tolist()):
        if type == EventType.ROUND:
            round, is_over, tables = round + 1, False, new_tables(1, game.rules)
            tables["absent"] = ~(1 << seat)
        if is_over or type in (EventType.URA, *CONNECTIONS):
            continue
        before, is_over = tables.view(np.uint8).copy().view(TABLE), type in ROUND_ENDS
        if not is_over and (fault := Fault(apply_checked(tables, events[at : at + 1], seat)[0])):
            raise ReplayError(describe_fault(tables[0], events[at], fault, None), round, at)
        if type in PLAYS and before["round"]["phase"] != Phase.DEALING:
            first, count = count, _write_decisions(before, events, at, work, rows, count)
            event_index[first:count], rows.actions["round"][first:count] = at, round
    rows = Rows(*(part[:count] for part in rows))
    finish_rows(rows, layout, game.rules.players, lambda: (events, event_index[:count]))
    decisions = Decisions(*rows, blank(count, OUTCOME))
    return Replay(decisions, event_index[:count], _stated_results(game), False, (), ())


@kernel
def _write_decisions(tables: Any, events: Any, at: int, work: Any, rows: Rows, row: int) -> int:
    return write_decisions(tables[0], events, at, work[0], rows, row)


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
