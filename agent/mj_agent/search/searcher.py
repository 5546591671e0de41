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
from mj_agent.search.sight import Sight
from mj_common import cli
from mj_engine.drivers.warm_up import SIMULATING, expect_compilation

_PACE_SHARE, _MOST_FOR_PACE = 0.1, 4096  # of the playouts, and for each thread
_PACE = -1  # a stage whose playouts are only timed


class Searcher(Measurer):
    def __init__(self, coach: Coach, adviser: Model, threads: int = 1) -> None:
        super().__init__(coach, threads)
        self.adviser = adviser

    def opinion(self, sights: Sequence[Sight]) -> Prediction:
        features = np.concatenate([sight.features for sight in sights])
        return self.adviser.predict(features, np.concatenate([sight.actions for sight in sights]))

    def decisions(
        self, sights: Sequence[Sight], opinion: Prediction, worth: Sequence[float]
    ) -> list[Decision]:
        """One for each sight."""
        pairs = zip(sights, np.exp(opinion.log_policy()), strict=True)
        return [decision_of([s], chances, self.coach.estimate, worth) for s, chances in pairs]

    def budget(self, effort: Effort, usual: int, decisions: Sequence[Decision]) -> int:
        """The playouts to spend. For a time, it first sees how fast they go on this machine."""
        if effort.size(usual):
            expect_compilation(*SIMULATING)
        if not effort.seconds:
            return effort.size(usual)
        before = self.seconds
        if not self.playouts:
            self.run([Trial(decisions[0], {0: 1})], _PACE)  # which loads the compiled code
            self.playouts, self.seconds, before = 0, 0, 0
            some = decisions[:: len(decisions) // 16 + 1]
            count = min(_PACE_SHARE * effort.size(usual), _MOST_FOR_PACE * self.threads)
            self.run([Trial(each, {0: int(count / len(some)) + 1}) for each in some], _PACE)
        left = max(effort.seconds - (self.seconds - before), 0)
        return min(int(float(f"{left * self.playouts / self.seconds:.2g}")), MOST_PLAYOUTS)

    @contextmanager
    def showing_progress(self, budget: int) -> Iterator[None]:
        with cli.Progress("Playing out", budget, "playouts", quiet=not budget) as progress:
            self.on_playouts = progress.advance
            yield
        self.on_playouts = None


def load_searcher(players: int, coach: str | None = None, device: str = "cpu") -> Searcher:
    """With the opinion of the strongest model that is included, on all cores."""
    loaded = load_coach(coach or COACHES[players], players, find_device(device))
    return Searcher(loaded, load_model(STRONGEST[players]), cli.cores())
