"""Writing a decision down as a row, the same for replay and the simulator."""

from typing import Any, NamedTuple

import numpy as np

from mj_engine.compiling.jit import inner
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.observe import observe, observe_hidden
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


def empty_rows(count: int) -> Rows:
    return Rows(
        np.empty((count, FEATURES.width), np.uint8),
        np.empty(count, ACTION),
        np.empty((count, HIDDEN.width), np.uint8),
    )


@inner
def write_row(table: Table, seat: int, moves: Legal, work: Workspace, rows: Rows, row: int) -> None:
    """Everything but the move that the seat goes on to make."""
    observe(table, seat, moves, work, rows.features[row])
    observe_hidden(table, seat, work, rows.hidden[row])
    action = rows.actions[row]
    action.legal_choices, action.legal_discards, action.legal_riichis, action.legal_kans = moves
    action.round, action.seat = table.rounds - 1, seat
    action.turn = table.round.seats[seat].discards + 1
    action.choice, action.tile = NO_CHOICE, NO_TILE
