"""Search as its users hold it: a coach, a strong model's opinion, and what the places are worth."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from mj_agent.model.checkpoint import load_model
from mj_agent.model.hardware import find_device
from mj_agent.model.model import Model
from mj_agent.model.policy import Prediction
from mj_agent.model.starters import COACHES, STRONGEST
from mj_agent.search.coach import Coach, load_coach
from mj_agent.search.decision import Decision, decision_of
from mj_agent.search.effort import MOST_PLAYOUTS, Effort
from mj_agent.search.measuring import Measurer, Trial
from mj_agent.search.sight import Sight, rows_of
from mj_common import cli
from mj_engine.drivers.warm_up import SIMULATING, expect_compilation

_PACE_SHARE, _MOST_FOR_PACE = 0.1, 4096  # of the usual playouts, and for each thread
_PACE = -1  # a stage whose playouts are only timed


class Searcher(Measurer):
    def __init__(self, coach: Coach, adviser: Model, threads: int = 1) -> None:
        super().__init__(coach, threads)
        self.adviser = adviser

    def opinion(self, sights: Sequence[Sight]) -> Prediction:
        return self.adviser.predict(*rows_of(sights))

    def decisions(
        self, sights: Sequence[Sight], opinion: Prediction, worth: Sequence[float]
    ) -> list[Decision]:
        """One for each sight."""
        pairs = zip(sights, np.exp(opinion.log_policy()), strict=True)
        return [decision_of([s], chances, self.coach.estimate, worth) for s, chances in pairs]

    @contextmanager
    def spending(self, effort: Effort, usual: int, decisions: Sequence[Decision]) -> Iterator[int]:
        """Gives the playouts to spend on these, and shows their progress."""
        if budget := effort.size(usual):
            expect_compilation(*SIMULATING)
        if effort.seconds:
            budget = self._playouts_in(effort.seconds, _PACE_SHARE * budget, decisions)
        with cli.Progress("Playing out", budget, "playouts", quiet=not budget) as progress:
            self.on_playouts = progress.advance
            yield budget
        self.on_playouts = None

    def _playouts_in(self, seconds: float, least: float, decisions: Sequence[Decision]) -> int:
        """It first sees how fast they go here. On a busy machine that may take all the time."""
        if not self.playouts:
            self.run([Trial(decisions[0], {0: 1})], _PACE)  # which loads the compiled code
            self.playouts, self.seconds = 0, 0
            some = decisions[:: len(decisions) // 16 + 1]
            count = min(least, _MOST_FOR_PACE * self.threads)
            self.run([Trial(each, {0: int(count / len(some)) + 1}) for each in some], _PACE)
            seconds -= self.seconds
        fitting = max(seconds * self.playouts / self.seconds, least)
        return min(int(float(f"{fitting:.2g}")), MOST_PLAYOUTS)


def load_searcher(players: int, coach: str | None = None, device: str = "cpu") -> Searcher:
    """With the opinion of the strongest model that is included, on all cores."""
    loaded = load_coach(coach or COACHES[players], players, find_device(device))
    return Searcher(loaded, load_model(STRONGEST[players]), cli.cores())
