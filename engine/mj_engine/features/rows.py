"""Writing a decision down as a row, the same for replay and the simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mj_common.plugins import load_plugins
from mj_engine.compiling.jit import inner
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.history import Rounds
from mj_engine.features.layout import Layout
from mj_engine.features.observe import observe, observe_hidden
from mj_engine.features.plugged_in import fill_added
from mj_engine.features.view import Workspace
from mj_engine.hand.tiles import NO_TILE
from mj_engine.rules.decisions import ACTION
from mj_engine.rules.legal import Legal
from mj_engine.rules.table import Table

NO_CHOICE = -1


class Rows(NamedTuple):
    features: Any
    actions: Any
    hidden: Any


def all_features() -> Layout:
    load_plugins()
    return FEATURES


def empty_rows(count: int, layout: Layout | None = FEATURES) -> Rows:
    """With no `layout`, they take only the legal moves, which is ten times as fast."""
    return Rows(
        np.empty((count, layout.width if layout else 0), np.uint8),
        np.empty(count, ACTION),
        np.empty((count, HIDDEN.width if layout else 0), np.uint8),
    )


def finish_rows(
    rows: Rows, layout: Layout, players: int, past: Callable[[], tuple[Any, Any]]
) -> None:
    """Add the plug-ins' features. `past` gives some events, and where each row lies in them."""

    def history() -> np.ndarray:
        events, stops = past()
        return Rounds(events, players).histories(stops, rows.actions["seat"], rows.features, layout)

    fill_added(rows.features, layout, history)


@inner
def write_row(table: Table, seat: int, moves: Legal, work: Workspace, rows: Rows, row: int) -> None:
    """Everything but the move that the seat goes on to make."""
    if rows.features.shape[1]:
        observe(table, seat, moves, work, rows.features[row])
        observe_hidden(table, seat, work, rows.hidden[row])
    action = rows.actions[row]
    action.legal_choices, action.legal_discards, action.legal_riichis, action.legal_kans = moves
    action.round, action.seat = table.rounds - 1, seat
    action.turn = table.round.seats[seat].discards + 1
    action.choice, action.tile = NO_CHOICE, NO_TILE
