"""A simulator whose tables can wait while others go on."""

import numpy as np

from mj_engine.drivers.simulator.simulator import Integers, Simulator
from mj_engine.rules.events import SEATS


class Pausable(Simulator):
    @property
    def scores(self) -> Integers:
        """By table and seat."""
        return self._matches["table"]["scores"]

    def ask_only(self, tables: Integers) -> None:
        """`pending` and `step` are now of these tables, which must ascend and have a game."""
        self._tables = tables
        self._ask((self._matches["deciders"][tables, None] >> np.arange(SEATS) & 1).sum(1))
