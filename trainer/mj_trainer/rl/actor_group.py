"""One learner's actors: keeping them busy, and replacing those that die."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_common import cli
from mj_common.errors import MjError
from mj_trainer.rl.actor import ActorPlan, Role, Rollout
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.trials import play_trial
from mj_trainer.rl.workers import Handle, Launcher

Weights = Callable[[], Mapping[Role, Snapshot]]
"""Gives the weights that are to play the next rollout."""

_DEATHS_IN_A_ROW = 5  # in one slot, with no work done between them


@dataclass(eq=False)
class _Slot:
    worker: Handle
    begun: Future[None]
    versions: dict[Role, int] = field(default_factory=dict)
    """The version of the weights that the actor has for each role."""
    pending: Future[Rollout] | None = None
    deaths: int = 0


class ActorGroup:
    """Each actor has at most one rollout in hand, which bounds both memory and policy lag."""

    def __init__(self, launcher: Launcher, plan: ActorPlan, random: np.random.Generator) -> None:
        self._launcher, self._plan, self._random = launcher, plan, random
        self.size = 1 if launcher.is_in_process else 1 + launcher.count
        """The processes that play a trial."""
        self._slots = [self._launch() for _ in range(launcher.count)]
        self.replaced = 0

    def wait_until_ready(self) -> None:
        wait([slot.begun for slot in self._slots])

    def all_at_once(self, rows: int, weights: Weights) -> list[Rollout]:
        """Have every actor play its share of `rows` with the newest weights, and wait for all."""
        share = -(-rows // len(self._slots))
        rollouts: list[Rollout] = []
        for slot in self._slots:
            self._request(slot, share, weights)
        while len(rollouts) < len(self._slots):
            rollouts.append(self._receive(share, weights)[1])
        return rollouts

    def first_ready(self, rows: int, weights: Weights, count: int = 1) -> list[Rollout]:
        """Take `rows` in `count` rollouts, whose actors play on while the learner works."""
        share, rollouts = -(-rows // count), []
        for slot in self._slots:
            if slot.pending is None:
                self._request(slot, share, weights)
        for _ in range(count):
            slot, rollout = self._receive(share, weights)
            rollouts.append(rollout)
            if not self._launcher.is_in_process:
                self._request(slot, share, weights)
            self._slots.remove(slot)
            self._slots.append(slot)  # so that none is passed over for ever
        return rollouts

    def trial(
        self,
        challenger: Snapshot,
        opponent: Snapshot,
        seeds: int,
        device: str,
        show: Callable[[int, float], None],
    ) -> NDArray[Any]:
        """The challenger's mean rank on fresh seeds. The learner plays its share on `device`."""
        helpers = [] if self._launcher.is_in_process else self._slots
        shares = [len(part) for part in np.array_split(np.arange(seeds), len(helpers) + 1)]
        rules = self._plan.rules
        own, *others = (
            (
                challenger,
                opponent,
                rules.players * share,
                int(self._random.integers(2**30, 2**31)),
                rules,
            )
            for share in shares
            if share
        )
        asked = [
            (match, helper.worker.ask("trial", *match, self._plan.device))
            for helper, match in zip(helpers, others, strict=False)
        ]
        ranks = [play_trial(*own, device, show)]
        for match, answer in asked:
            try:
                ranks.append(answer.result())
            except self._launcher.deaths:  # its next request fails too, and then it is replaced
                ranks.append(play_trial(*match, device))
        return np.concatenate(ranks)

    def close(self) -> None:
        for slot in self._slots:
            slot.worker.close()

    def _launch(self) -> _Slot:
        worker, seed = self._launcher.launch(), int(self._random.integers(2**63))
        return _Slot(worker, worker.ask("begin", self._plan, seed))

    def _request(self, slot: _Slot, rows: int, weights: Weights) -> None:
        newer = {r: each for r, each in weights().items() if slot.versions.get(r) != each.version}
        slot.versions |= {role: snapshot.version for role, snapshot in newer.items()}
        slot.pending = slot.worker.ask("collect", rows, newer)

    def _receive(self, rows: int, weights: Weights) -> tuple[_Slot, Rollout]:
        while True:
            requests = {each.pending: each for each in self._slots if each.pending is not None}
            done = wait(requests, return_when=FIRST_COMPLETED).done
            request = next(request for request in requests if request in done)
            slot = requests[request]
            try:
                slot.begun.result()
                rollout = request.result()
            except self._launcher.deaths as death:
                self._request(self._replace(slot, death), rows, weights)
            else:
                slot.pending, slot.deaths = None, 0
                return slot, rollout

    def _replace(self, dead: _Slot, death: Exception) -> _Slot:
        if dead.deaths + 1 >= _DEATHS_IN_A_ROW:
            raise MjError(
                f"An actor died {_DEATHS_IN_A_ROW} times in a row, perhaps for lack of memory: "
                f"{death}\nRun the command again to carry on, with fewer --actors or --tables."
            ) from death
        cli.warn("An actor died. Starting another in its place.")
        dead.worker.close()
        slot = self._slots[self._slots.index(dead)] = self._launch()
        slot.deaths = dead.deaths + 1
        self.replaced += 1
        return slot
