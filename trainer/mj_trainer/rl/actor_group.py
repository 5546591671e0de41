"""What a learner asks of its actors: rollouts, and their shares of a trial."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.snapshot import Snapshot
from mj_engine import Rules
from mj_trainer.evaluation.trials import play_trial
from mj_trainer.rl.actor import Actor, ActorPlan, Role
from mj_trainer.rl.experience import Rollout
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.crew import Crew, Slot
from mj_trainer.run.method import Run
from mj_trainer.run.workers import on_ray, on_this_machine

_STEPS = 32  # of a table in a rollout; with more tables, a round would span more updates
# How far the learner looks past a move: to the seat's next, or with no critic to the episode's end.
_STEPS_TO_NEXT, _STEPS_OF_ROUND, _STEPS_OF_GAME = 64, 128, 1280


class ActorGroup:
    def __init__(self, run: Run, settings: RlSettings, rules: Rules, compiled: bool) -> None:
        acting, world, critic = settings.acting, run.world, settings.criticism.critic
        # With the step in the seed, a resumed run does not play the first games again.
        self.random = np.random.default_rng([settings.run.seed, world.rank, run.progress.steps])
        is_impala = run.target == "impala"
        self._overlaps = is_impala or acting.overlap == "on"
        asked = acting.actors, acting.actor_device
        workers = run.held.enter_context(
            on_ray(acting.ray, *asked, acting.actor_gpus, world.size)
            if acting.ray
            else on_this_machine(*asked, world, self._overlaps)
        )
        # Actors that share a rollout keep its moves as fresh however many they are.
        self._parts, on_gpu = 1 if is_impala else workers.count, workers.device != "cpu"
        rows, ahead = settings.update.rollout or 0, _STEPS_TO_NEXT
        steps = _STEPS if self._parts == workers.count else ahead  # then one rollout waits, not two
        tables = acting.tables or math.ceil(rows / self._parts / steps)
        if critic == "none" or settings.objective.value_weight:
            is_long = critic == "none" and settings.rewards.reward == "placement"
            ahead = _STEPS_OF_GAME if is_long else _STEPS_OF_ROUND
        self._window = 1 + math.ceil(ahead / (steps := math.ceil(rows / self._parts / tables)))
        cores = (world.cores - 1) // workers.count if on_gpu and not acting.ray else 1
        self._plan = ActorPlan(
            *(tables, steps, settings.objective.temperature, rules),
            shares=(settings.league.teacher_share, settings.league.pool_share),
            records_facts=critic == "facts",
            records_luck=critic == "facts" and settings.criticism.luck == "on",
            threads=acting.threads or max(cores, 1),
            device=workers.device,
            precision=settings.hardware.precision,
            compiled=compiled and (on_gpu or settings.hardware.compile == "on"),
        )
        self.size = self._plan.threads * (1 if workers.is_in_process else 1 + workers.count)
        """The threads that play a trial."""
        crew = Crew(workers, lambda: partial(Actor, self._plan, self._seed()))
        self._crew, self._device = run.held.enter_context(closing(crew)), str(world.device)
        crew.wait_until_ready()  # so that compiling the engine takes none of --minutes

    def gather(self, weights: Callable[[], Mapping[Role, Snapshot]]) -> list[list[Rollout]]:
        """The first rollouts that are ready, each followed by its actor's later ones."""

        def request(slot: Slot) -> None:
            has, count = slot.notes.setdefault("versions", {}), len(slot.notes.get("window", ()))
            newer = {role: one for role, one in weights().items() if has.get(role) != one.version}
            has |= {role: snapshot.version for role, snapshot in newer.items()}
            slot.pending = slot.worker.ask("call", "collect", self._window - count, newer)

        for slot in self._crew.placed():
            if slot.pending is None:
                request(slot)
        windows = []
        for _ in range(self._parts):
            slot, rollouts = self._crew.receive(request)
            windows.append(slot.notes.get("window", []) + rollouts)
            slot.notes["window"] = windows[-1][1:]
            if self._overlaps and not self._crew.launcher.is_in_process:
                request(slot)  # it plays on while the learner works
        return windows

    def trial(self, *players: Snapshot, seeds: int, show: Callable[..., None]) -> NDArray[Any]:
        """The first player's mean rank on fresh seeds. The learner plays a share too."""
        plan, launcher = self._plan, self._crew.launcher
        helpers = [] if launcher.is_in_process else self._crew.placed()
        shares = map(len, np.array_split(range(seeds), len(helpers) + 1))
        own, *others = ((players, n, self._seed(), plan.rules, plan.threads) for n in shares if n)
        asked = zip(helpers, others, strict=False)
        answers = [each.worker.ask("call", "trial", *match, plan.device) for each, match in asked]
        ranks = [play_trial(*own, self._device, show)]
        for match, answer in zip(others, answers, strict=True):
            try:
                ranks.append(answer.result())
            except launcher.deaths:  # its next request fails too, and then it is replaced
                ranks.append(play_trial(*match, self._device))
        return np.concatenate(ranks)

    def _seed(self) -> int:
        return int(self.random.integers(2**30, 2**31))
