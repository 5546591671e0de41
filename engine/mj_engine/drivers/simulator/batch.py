"""The compiled calls that step many tables. Threads may run them on separate tables at once.

`tables` indexes `matches`. The rows of `tables[i]` begin at `first_rows[i]`, in seat order.
"""

from typing import Any

from mj_engine.compiling.bits import members, size
from mj_engine.compiling.jit import kernel
from mj_engine.drivers.simulator.moves import is_allowed
from mj_engine.drivers.simulator.referee import deal, play_on, resolve
from mj_engine.features.rows import Rows, write_row
from mj_engine.rules.legal import Legal

ALL_LEGAL = -1


@kernel
def first_illegal(matches: Any, table_of_row: Any, actions: Any, answers: Any) -> int:
    for row in range(len(actions)):
        table = matches[table_of_row[row]].table
        if not is_allowed(table, actions[row], answers[0, row], answers[1, row], answers[2, row]):
            return row
    return ALL_LEGAL


@kernel
def advance(matches: Any, tables: Any, first_rows: Any, row_counts: Any, answers: Any) -> None:
    """Play each table to its next decision, and count its deciders: none at the end of a round.

    A table that is between rounds is dealt.
    """
    for index in range(len(tables)):
        match, row = matches[tables[index]], first_rows[index]
        for seat in members(match.deciders):
            for part in range(len(answers)):
                match.answers[seat, part] = answers[part, row]
            match.serials[seat] += 1
            row += 1
        if match.deciders:
            resolve(match)
        else:
            deal(match)
        play_on(match)
        row_counts[index] = size(match.deciders)


@kernel
def write_rows(
    matches: Any, tables: Any, first_rows: Any, workspaces: Any, rows: Rows, places: Any
) -> None:
    """Describe each decision; `places` gets its table, game and serial."""
    for index in range(len(tables)):
        match, row = matches[tables[index]], first_rows[index]
        for seat in members(match.deciders):
            kept = match.legal[seat]
            moves = Legal(kept[0], kept[1], kept[2], kept[3])
            write_row(match.table, seat, moves, workspaces[0], rows, row)
            places[0, row], places[1, row] = tables[index], match.game
            places[2, row] = match.serials[seat]
            row += 1
