"""A learner's actors: asking them for rollouts and for trials, and replacing those that die."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.arena.interval import is_clear
from mj_agent.model.checkpoint import Snapshot
from mj_common import cli
from mj_engine import Rules
from mj_trainer.rl.actor import ActorPlan, Role, actor_of, collect, play_trial
from mj_trainer.rl.experience import Rollout
from mj_trainer.rl.workers import Handle, on_ray, on_this_machine
from mj_trainer.run.method import Halted, Run

_STEPS = 32  # of a table in a rollout; with more tables, a round would span more updates
# How far the learner looks past a move: to the seat's next, or with no critic to the episode's end.
_STEPS_TO_NEXT, _STEPS_OF_ROUND, _STEPS_OF_GAME = 64, 128, 1280
_SEEDS_BETWEEN_LOOKS = 256  # at a trial's result, for each thread that plays
_DEATHS_IN_A_ROW = 5  # in one slot, with no work done between them
_SECONDS_FOR_A_PLACE = 60  # with no other actor at work; enough for a node to import torch


class _Slot:
    """The learner's record of one actor, which has at most one request in hand."""

    def __init__(self, worker: Handle, plan: ActorPlan, seed: int, deaths: int) -> None:
        self.worker, self.deaths, self._task = worker, deaths, (collect, plan, seed)
        self.begun = worker.submit(*self._task, 0, {})
        self.pending: Future[list[Rollout]] | None = None
        self.ahead: list[Rollout] = []
        """The rollouts that it has played past the last one that was learned from."""
        self._versions: dict[Role, int] = {}

    def request(self, window: int, weights: Mapping[Role, Snapshot]) -> None:
        newer = {r: each for r, each in weights.items() if self._versions.get(r) != each.version}
        self._versions |= {role: each.version for role, each in newer.items()}
        self.pending = self.worker.submit(*self._task, window - len(self.ahead), newer)


class ActorGroup:
    def __init__(self, run: Run, rules: Rules) -> None:
        settings, world, critic = run.settings, run.world, run.settings.critic
        # With the step in the seed, a resumed run does not play the first games again.
        self.random = np.random.default_rng([settings.seed, world.rank, run.progress.steps])
        self._world, self._overlaps = world, settings.overlaps
        self._workers = workers = on_ray(run) if settings.ray else on_this_machine(run)
        # Actors that share a rollout keep its moves as fresh however many they are.
        self._parts = 1 if settings.target == "impala" else workers.actors
        rows, ahead = settings.rollout / self._parts, _STEPS_TO_NEXT
        steps = _STEPS if self._parts == workers.actors else ahead  # so only one rollout waits
        tables = settings.tables or math.ceil(rows / steps)
        if critic == "none" or settings.value_weight:
            is_long = critic == "none" and settings.reward == "placement"
            ahead = _STEPS_OF_GAME if is_long else _STEPS_OF_ROUND
        self._window = 1 + math.ceil(ahead / (steps := math.ceil(rows / tables)))
        on_gpu = workers.device != "cpu"
        cores = (world.cores - 1) // workers.actors if on_gpu and not settings.ray else 1
        self._plan = ActorPlan(
            *(tables, steps, settings.temperature, rules),
            shares=(settings.teacher_share, settings.pool_share),
            records_facts=critic == "facts",
            records_luck=critic == "facts" and settings.luck == "on",
            threads=settings.threads or max(cores, 1),
            device=workers.device,
            precision=settings.precision,
            compiled=run.compiles and (on_gpu or settings.compile == "on"),
        )
        self._slots = [self._new_slot() for _ in range(workers.actors)]
        run.held.callback(self._close)
        wait([slot.worker.placed for slot in self._slots], _SECONDS_FOR_A_PLACE)
        if waiting := workers.actors - len(self._placed()):
            cli.warn(f"The cluster has no free core for {waiting} of the actors. They join later.")
        wait([slot.begun for slot in self._placed()])  # so that this takes none of --minutes

    def gather(self, weights: Callable[[], Mapping[Role, Snapshot]]) -> list[list[Rollout]]:
        """The first rollouts that are ready, each followed by its actor's later ones."""
        for slot in self._placed():
            if slot.pending is None:
                slot.request(self._window, weights())
        windows: list[list[Rollout]] = []
        while len(windows) < self._parts:
            if not any(slot.pending for slot in self._slots):  # those that were asked have died
                self._first_placed().request(self._window, weights())
            asked = {slot.pending: slot for slot in self._slots if slot.pending}
            done = wait(asked, return_when=FIRST_COMPLETED).done
            future, slot = next(pair for pair in asked.items() if pair[0] in done)
            self._slots.remove(slot)
            self._slots.append(slot)  # last, so that none is passed over for ever
            try:
                slot.worker.placed.result()
                windows.append(slot.ahead + future.result())
                slot.pending, slot.ahead, slot.deaths = None, windows[-1][1:], 0
                plays_on = self._overlaps and not self._workers.is_in_process
            except self._workers.deaths as death:
                slot = self._slots[-1] = self._successor(slot, death)
                plays_on = slot.worker.placed.done()
            if plays_on:
                slot.request(self._window, weights())
        return windows

    def trial(self, challenger: Snapshot, opponent: Snapshot, games: int) -> NDArray[Any]:
        """The challenger's mean rank on fresh seeds, from all ranks. It stops once it is clear."""
        world, seats, ranks = self._world, self._plan.rules.players, np.zeros(0)
        title = f"Trial against step {opponent.version:,}" if opponent.version else "Trial"
        processes = 1 if self._workers.is_in_process else 1 + self._workers.actors
        most = _SEEDS_BETWEEN_LOOKS * self._plan.threads * processes
        with cli.Progress(title, games, quiet=not world.is_first) as bar:

            def show(_: int, share: float) -> None:
                done = seats * (len(ranks) + int(share * seeds * world.size))
                bar.advance(min(done, games) - bar.done)

            while (left := games - seats * len(ranks)) > 0 and not is_clear(ranks, seats):
                seeds = min(math.ceil(left / (seats * world.size)), most)
                own = self._share_out([challenger, opponent], seeds, show)
                ranks = np.concatenate([ranks, *world.gather(own)])
        return ranks

    def _share_out(self, players: Sequence[Snapshot], seeds: int, show: Any) -> NDArray[Any]:
        """Between the actors and the learner, which also plays the share of one that dies."""
        helpers = [] if self._workers.is_in_process else self._placed()
        shares = map(len, np.array_split(range(seeds), len(helpers) + 1))
        own, *others = ((players, share, self._seed()) for share in shares if share)
        asked = zip(helpers, others, strict=False)
        answers = [slot.worker.submit(play_trial, self._plan, *match) for slot, match in asked]
        here = replace(self._plan, device=str(self._world.device))
        ranks = [play_trial(here, *own, on_progress=show)]
        for match, answer in zip(others, answers, strict=True):
            try:
                ranks.append(answer.result())
            except self._workers.deaths:  # its next request fails too, and then it is replaced
                ranks.append(play_trial(here, *match))
        return np.concatenate(ranks)

    def _seed(self) -> int:
        return int(self.random.integers(2**30, 2**31))

    def _new_slot(self, deaths: int = 0) -> _Slot:
        return _Slot(self._workers.launch(), self._plan, self._seed(), deaths)

    def _placed(self) -> list[_Slot]:
        return [slot for slot in self._slots if slot.worker.placed.done()]

    def _first_placed(self) -> _Slot:
        wait([slot.worker.placed for slot in self._slots], _SECONDS_FOR_A_PLACE, FIRST_COMPLETED)
        if not self._placed():
            raise Halted(
                f"No actor is left, and for {_SECONDS_FOR_A_PLACE} seconds the Ray cluster has had "
                "no room for another. Bring a node back, or stop the work that holds its cores."
            )
        return self._placed()[0]

    def _successor(self, dead: _Slot, death: Exception) -> _Slot:
        if dead.deaths + 1 >= _DEATHS_IN_A_ROW:
            raise Halted(
                f"An actor died {_DEATHS_IN_A_ROW} times in a row, perhaps for lack of memory: "
                f"{death}\nTry fewer --actors or --tables."
            ) from death
        cli.warn("An actor died. The others carry on, and a new one joins as soon as it can.")
        dead.worker.close()
        return self._new_slot(dead.deaths + 1)

    def _close(self) -> None:
        actor_of.cache_clear()
        for slot in self._slots:
            slot.worker.close()
