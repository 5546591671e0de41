"""The self-play loop: play, learn, and at the end of each iteration hold trials."""

import math
import time
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from mj_agent.model.checkpoint import describe, save_model
from mj_common import cli
from mj_common.errors import MjError
from mj_trainer.metrics import Metrics
from mj_trainer.rl.actions import HEADS
from mj_trainer.rl.actor import Role, Rollout
from mj_trainer.rl.controls import EntropyControl, ReturnScale, entropy_target, extreme_return
from mj_trainer.rl.experience import Episodes
from mj_trainer.rl.fleet import Fleet
from mj_trainer.rl.learner import Learner, Pace
from mj_trainer.rl.settings import Method, RlSettings
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.tournament import Tournament
from mj_trainer.runs import Length, Progress, Run, State
from mj_trainer.stopping import StopRequest, stop_requests
from mj_trainer.world import World


@dataclass
class Schedules:
    """What a run keeps beside its weights and its league."""

    entropy: EntropyControl
    scale: ReturnScale = field(default_factory=ReturnScale)
    games: int = 0
    replaced_actors: int = 0

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Schedules":
        entropy, scale = EntropyControl(**saved["entropy"]), ReturnScale(**saved["scale"])
        return cls(entropy, scale, saved["games"], saved["replaced_actors"])


@dataclass
class Loop:
    """Every rank runs it, and acts only on what all have agreed, so that none waits for ever."""

    method: Method
    settings: RlSettings
    world: World
    run: Run
    learner: Learner
    fleet: Fleet
    tournament: Tournament
    metrics: Metrics | None
    """The first rank's."""
    length: Length
    progress: Progress
    schedules: Schedules
    random: np.random.Generator

    def __post_init__(self) -> None:
        self._saved_step = self.progress.steps
        self._saved_pool = len(self.tournament.league.pool) if self.progress.steps else 0

    def train(self) -> None:
        with stop_requests() as request:
            stopped = self._take_steps(request)
            self._save()  # the last trials are long, and a signal ends them at once
        if stopped:
            raise self.run.stopped(self.progress.steps)
        self._hold_trials_if_due()
        self._save()
        start = time.monotonic()
        self.tournament.name_best(self._trial_games())
        self.progress.seconds += time.monotonic() - start
        self.progress.finished = True
        self._save()

    def _take_steps(self, request: StopRequest) -> bool:
        """Returns whether a stop was asked for."""
        progress, quiet = self.progress, not self.world.is_first
        origin, saved_at = time.monotonic() - progress.seconds, progress.seconds
        with cli.Progress(
            "Self-play", None, "decisions", done=progress.samples, quiet=quiet
        ) as bar:
            while self._share() < 1:
                self._hold_trials_if_due()
                progress.finished = False
                note = ", ".join(filter(None, [self._step(), self.tournament.news]))
                clock = time.monotonic() - origin if self.world.is_first else 0
                progress.seconds, stop = self.world.total(clock, request.made)
                bar.advance(progress.samples - bar.done, fraction=self._share(), note=note)
                if stop:
                    return True
                if progress.seconds - saved_at >= self.settings.checkpoint_seconds:
                    self._save()
                    saved_at = progress.seconds
        return False

    def _share(self) -> float:
        return self.length.share(self.progress.steps, self.progress.seconds)

    def _step(self) -> str:
        """Learn from one rollout. Returns a note for the console."""
        settings, start = self.settings, time.monotonic()
        gather = self.fleet.all_at_once if self.method == "ppo" else self.fleet.first_ready
        newest = Snapshot.of(self.learner.model, self.progress.steps)
        try:
            rollouts = gather(settings.rollout, lambda: self._cast(newest))
        except FloatingPointError as error:
            raise self._diverged("The policy is") from error
        waited = time.monotonic() - start
        episodes = self._scaled(Episodes.joined([rollout.episodes for rollout in rollouts]))

        is_warming = settings.has_critic and self._share() < settings.critic_warmup
        rate = 0 if is_warming else settings.learning_rate * (1 - self._share())
        if rate and not self.learner.updates:
            self.learner.become_teacher()  # the same policy, and now a critic worth following
        pace, sums = Pace(rate, self.schedules.entropy.bonuses), Counter[str]()
        for _ in range(settings.passes if self.method == "ppo" else 1):
            # Every rank must take as many updates, whatever the size of its rollout.
            for rows in episodes.shuffled(-(-settings.rollout // settings.batch_size), self.random):
                sums.update(self.learner.update(episodes.take(rows), pace, self.random))
                sums["count/rows"] += len(rows)
        own = {name: float(value) for name, value in sums.items()}
        own |= self._tally(rollouts, episodes) | {"count/waited": waited}
        totals = Counter[str]()
        for each in self.world.gather(own):
            totals.update(each)
        return self._conclude_step(totals, rate, time.monotonic() - start)

    def _cast(self, newest: Snapshot) -> dict[Role, Snapshot]:
        league = self.tournament.league
        rival = league.pool[self.random.integers(len(league.pool))]
        return {Role.LEARNER: newest, Role.TEACHER: league.teacher, Role.RIVAL: rival}

    def _scaled(self, episodes: Episodes) -> Episodes:
        if self.settings.scale_returns == "off":
            return episodes
        (extremes,) = self.world.total(extreme_return(episodes.returns()))
        self.schedules.scale.observe(extremes / self.world.size)
        return replace(episodes, rewards=self.schedules.scale.apply(episodes.rewards))

    def _tally(self, rollouts: list[Rollout], episodes: Episodes) -> dict[str, float]:
        replaced, self.fleet.replaced = self.fleet.replaced, 0
        return {
            "count/decisions": len(episodes),
            "count/games": sum(rollout.games for rollout in rollouts),
            "count/acting": sum(rollout.seconds for rollout in rollouts),
            "count/network": sum(rollout.network_seconds for rollout in rollouts),
            "count/lag": float((self.progress.steps - episodes.versions).sum()),
            "count/replaced": replaced,
        }

    def _conclude_step(self, totals: Counter[str], rate: float, seconds: float) -> str:
        count = {name[6:]: value for name, value in totals.items() if name.startswith("count/")}
        per_row = ("training_loss/", "policy_change/")
        values = {name: totals[name] / count["rows"] for name in totals if name.startswith(per_row)}
        if not all(map(math.isfinite, values.values())):
            raise self._diverged("The loss is")
        for head in HEADS:
            if count[head]:
                values |= self._steer(head, totals[f"entropy/{head}"] / count[head], rate)
        values["learning_rate/rate"] = rate
        values["speed/decisions_per_second"] = count["decisions"] / seconds
        values["policy_lag/steps"] = lag = count["lag"] / count["decisions"]
        values["time_share/waiting_for_actors"] = count["waited"] / seconds / self.world.size
        values["time_share/actors_outside_the_network"] = 1 - count["network"] / count["acting"]
        self.progress.steps += 1
        self.progress.samples += int(count["decisions"])
        self.schedules.games += int(count["games"])
        self.schedules.replaced_actors += int(count["replaced"])
        if self.metrics:
            self.metrics.log(self.progress.steps, values)
        return f"step {self.progress.steps:,}, lag {lag:.1f}" + ("" if rate else ", critic warming")

    def _steer(self, head: str, entropy: float, rate: float) -> dict[str, float]:
        settings, control = self.settings, self.schedules.entropy
        values = {f"entropy/{head}": entropy}
        if rate and settings.adapt_entropy == "on":
            shape = settings.iterations, settings.entropy_fall, settings.entropy_reset
            share = entropy_target(self._share(), *shape)
            values[f"entropy_target/{head}"] = control.steer(head, entropy, share)
        return values | {f"entropy_bonus/{head}": control.bonuses[head]}

    def _hold_trials_if_due(self) -> None:
        pool, steps = self.tournament.league.pool, self.progress.steps
        due_at = min(len(pool) / self.settings.iterations, 1)
        if steps > pool[-1].version and self._share() >= due_at:
            self._check_weights()
            start = time.monotonic()
            newcomer = Snapshot.of(self.learner.average, steps)
            if self.tournament.try_out(newcomer, self._trial_games()):
                self.learner.become_teacher()
            if self._share() >= 1:  # else the next step reads the clock
                self.progress.seconds += time.monotonic() - start

    def _trial_games(self) -> int:
        """A third of an iteration's games, so that trials take about a sixth of a run."""
        iterations_done = max(min(self._share(), 1) * self.settings.iterations, 1)
        usual = max(round(self.schedules.games / iterations_done / 3), 8)
        return self.settings.trial_games or usual

    def _save(self) -> None:
        self._check_weights()
        self.world.on_first(self._write)
        self._saved_step, self._saved_pool = self.progress.steps, len(self.tournament.league.pool)

    def _write(self) -> None:
        learner, progress, tournament = self.learner, self.progress, self.tournament
        record = learner.average.history[-1]
        record.update(vars(progress), games=self.schedules.games, **tournament.report())
        method = {
            "league": tournament.league.save(self.run.folder, self._saved_pool),
            "schedules": asdict(self.schedules),
            "updates": learner.updates,
        }
        stream = learner.cloning.stream.state_dict() if learner.cloning else {}
        # The state goes before the model: a model with no state beside it could not be resumed.
        self.run.save(State(progress, stream, describe(learner.average), learner.tensors(), method))
        save_model(learner.average, self.run.checkpoint)
        if self.metrics:
            self.metrics.draw()

    def _check_weights(self) -> None:
        if not self.learner.is_finite():
            raise self._diverged("The weights are")

    def _diverged(self, subject: str) -> MjError:
        return self.run.diverged(subject, self.progress.steps, self._saved_step)
