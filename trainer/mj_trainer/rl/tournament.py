"""Trials of the learner against its league, and the choice of the best checkpoint."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from mj_agent.model.checkpoint import save_model
from mj_common import cli
from mj_engine.rules.events import SEATS
from mj_trainer.metrics import HIGH, LOW, Metrics
from mj_trainer.rl.fleet import Fleet
from mj_trainer.rl.league import League
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.trials import Verdict
from mj_trainer.runs import Run
from mj_trainer.world import World

BEST_FILE = "best.safetensors"
_CONFIRMATION = 2  # times a trial's games


@dataclass
class Tournament:
    """Every rank plays a share of each trial."""

    league: League
    fleet: Fleet
    world: World
    run: Run
    metrics: Metrics | None
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """Of the last trials, by opponent."""
    best: dict[str, Any] | None = None

    @property
    def news(self) -> str:
        trials = self.league.against_start
        return f"rank {trials[-1].mean_rank:.2f} against the start" if trials else ""

    def try_out(self, newcomer: Snapshot, games: int) -> bool:
        """Play it against each opponent, and admit it. Returns whether it is the new teacher."""
        league = self.league
        opponents = {"start": league.start, "teacher": league.teacher}
        ranks = {
            each: self._play(newcomer, each, games) for each in dict.fromkeys(opponents.values())
        }
        self.verdicts = {name: Verdict.of(ranks[opponent]) for name, opponent in opponents.items()}
        # Each of the pool counts alike, and games that were just played count again.
        share = -(-games // (SEATS * len(league.pool)))
        for each in league.pool:
            if each not in ranks:
                ranks[each] = self._play(newcomer, each, SEATS * share)
        self.verdicts["pool"] = Verdict.of(np.concatenate([r[:share] for r in ranks.values()]))
        promoted = league.admit(newcomer, self.verdicts)
        self._announce(newcomer.version, promoted)
        return promoted

    def name_best(self, games: int) -> None:
        """Choosing the best of several trials flatters it, so it must win again on fresh seeds."""
        favourite = self.league.favourite()
        verdict = Verdict.of(self._play(favourite, self.league.start, _CONFIRMATION * games))
        self.best = {"step": favourite.version, "confirmed": verdict.is_win, **asdict(verdict)}
        best = favourite if verdict.is_win else self.league.start

        def write() -> None:
            model = best.model()
            model.history[-1].update(steps=best.version, best=self.best)
            save_model(model, self.run.folder / BEST_FILE)

        self.world.on_first(write)

    def report(self) -> dict[str, Any]:
        trials = {name: asdict(verdict) for name, verdict in self.verdicts.items()}
        return {"trials": trials, "best": self.best}

    def _play(self, challenger: Snapshot, opponent: Snapshot, games: int) -> Any:
        seeds = -(-games // (SEATS * self.world.size))
        own = self.fleet.trial(challenger, opponent, seeds, str(self.world.device))
        return np.concatenate(self.world.gather(own))

    def _announce(self, step: int, promoted: bool) -> None:
        if not self.metrics:
            return
        values: dict[str, float] = {}
        for name, verdict in self.verdicts.items():
            cli.warn(f"Step {step:,}: mean rank against the {name} {verdict}.")
            ends = {"": verdict.mean_rank, LOW: verdict.low, HIGH: verdict.high}
            values |= {f"mean_rank/{name}{end}": value for end, value in ends.items()}
        if promoted:
            cli.warn(f"Step {step:,} is the new teacher.")
        self.metrics.log(step, values)
