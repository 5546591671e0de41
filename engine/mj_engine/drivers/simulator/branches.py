"""Games that go on from copies of a simulator's tables: the same wall, and another move."""

import numpy as np
from numpy.typing import NDArray

from mj_engine.drivers.simulator.pausing import Pausable
from mj_engine.drivers.simulator.referee import MATCH
from mj_engine.drivers.simulator.simulator import Integers, Simulator
from mj_engine.rules.ruleset import Rules


def copy_tables(simulator: Simulator, tables: Integers) -> NDArray[np.uint8]:
    """A row of bytes for each, since numpy copies nested records one field at a time."""
    return simulator._matches.view(np.uint8).reshape(-1, MATCH.itemsize)[tables]


class Branches(Pausable):
    """Table i goes on from `copies[i]`, which it takes over, and is game i. Luck starts at 0."""

    def __init__(self, copies: NDArray[np.uint8], rules: Rules) -> None:
        self.stopped = np.zeros(len(copies), bool)
        """A table that is set here is asked nothing after the next step."""
        super().__init__((), tables=1, rules=rules)
        self._matches, tables = copies.view(MATCH)[:, 0], np.arange(len(copies))
        self._matches["game"], self._matches["luck"] = tables, 0
        self._matches["tallies_luck"] = True
        self.ask_only(tables)

    def _ask(self, row_counts: Integers) -> None:
        goes_on = ~self.stopped[self._tables]
        self._tables = self._tables[goes_on]
        super()._ask(row_counts[goes_on])
