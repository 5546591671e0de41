"""One learner's actors: keeping them busy, and replacing those that die."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_common import cli
from mj_trainer.rl.actor import ActorPlan, Role
from mj_trainer.rl.experience import Rollout
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.trials import play_trial
from mj_trainer.rl.workers import Handle, Launcher
from mj_trainer.run.stopping import Halted

Weights = Callable[[], Mapping[Role, Snapshot]]
"""Gives the weights that are to play the next rollout."""

_DEATHS_IN_A_ROW = 5  # in one slot, with no work done between them
_SECONDS_FOR_A_PLACE = 60  # with no other actor at work; enough for a node to import torch


@dataclass(eq=False)
class _Slot:
    worker: Handle
    placed: Future[None]
    """Ray lets an actor wait for ever for a free core, as after the death of a node."""
    begun: Future[None]
    versions: dict[Role, int] = field(default_factory=dict)
    """The version of the weights that the actor has for each role."""
    pending: Future[list[Rollout]] | None = None
    window: list[Rollout] = field(default_factory=list)
    """Its rollouts that were not learned from yet."""
    deaths: int = 0


class ActorGroup:
    """Each actor has only one request in hand, which bounds both memory and policy lag."""

    def __init__(self, launcher: Launcher, plan: ActorPlan, random: np.random.Generator) -> None:
        self._launcher, self._plan, self._random = launcher, plan, random
        self.size = plan.threads * (1 if launcher.is_in_process else 1 + launcher.count)
        """The threads that play a trial."""
        self._slots = [self._launch() for _ in range(launcher.count)]
        self.replaced = 0

    def wait_until_ready(self) -> None:
        wait([slot.placed for slot in self._slots], _SECONDS_FOR_A_PLACE)
        if waiting := len(self._slots) - len(self._placed()):
            cli.warn(f"The cluster has no free core for {waiting} of the actors. They join later.")
        wait([slot.begun for slot in self._placed()])

    def gather(self, count: int, weights: Weights, overlaps: bool) -> list[list[Rollout]]:
        """The first rollouts that are ready, each followed by its actor's later ones.

        With `overlaps`, their actors play on while the learner works.
        """
        windows = []
        for slot in self._placed():
            if slot.pending is None:
                self._request(slot, weights)
        for _ in range(count):
            slot = self._receive(weights)
            windows.append(slot.window)
            slot.window = slot.window[1:]
            if overlaps and not self._launcher.is_in_process:
                self._request(slot, weights)
            self._slots.remove(slot)
            self._slots.append(slot)  # so that none is passed over for ever
        return windows

    def trial(
        self,
        challenger: Snapshot,
        opponent: Snapshot,
        seeds: int,
        device: str,
        show: Callable[[int, float], None],
    ) -> NDArray[Any]:
        """The challenger's mean rank on fresh seeds. The learner plays its share on `device`."""
        helpers = [] if self._launcher.is_in_process else self._placed()
        parts, rules = np.array_split(np.arange(seeds), len(helpers) + 1), self._plan.rules
        own, *others = (
            (challenger, opponent, rules.players * len(part), int(seed), rules, self._plan.threads)
            for part, seed in zip(
                parts, self._random.integers(2**30, 2**31, len(parts)), strict=True
            )
            if len(part)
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
        return _Slot(worker, worker.ask("report_in"), worker.ask("begin", self._plan, seed))

    def _placed(self) -> list[_Slot]:
        return [slot for slot in self._slots if slot.placed.done() or not self._launcher.may_queue]

    def _at_work(self) -> list[_Slot]:
        """Those that have a place, of which there is at least one."""
        if not self._placed():
            wait([slot.placed for slot in self._slots], _SECONDS_FOR_A_PLACE, FIRST_COMPLETED)
        if not (placed := self._placed()):
            raise Halted(
                f"No actor is left, and for {_SECONDS_FOR_A_PLACE} seconds the Ray cluster has had "
                "no room for another. Bring a node back, or stop the work that holds its cores."
            )
        return placed

    def _request(self, slot: _Slot, weights: Weights) -> None:
        newer = {r: each for r, each in weights().items() if slot.versions.get(r) != each.version}
        slot.versions |= {role: snapshot.version for role, snapshot in newer.items()}
        slot.pending = slot.worker.ask("collect", self._plan.window - len(slot.window), newer)

    def _receive(self, weights: Weights) -> _Slot:
        while True:
            if not any(slot.pending for slot in self._slots):  # those that were asked have died
                self._request(self._at_work()[0], weights)
            requests = {each.pending: each for each in self._slots if each.pending is not None}
            done = wait(requests, return_when=FIRST_COMPLETED).done
            request = next(request for request in requests if request in done)
            slot = requests[request]
            try:
                slot.begun.result()
                slot.window += request.result()
            except self._launcher.deaths as death:
                if (successor := self._replace(slot, death)) in self._placed():
                    self._request(successor, weights)
            else:
                slot.pending, slot.deaths = None, 0
                return slot

    def _replace(self, dead: _Slot, death: Exception) -> _Slot:
        if dead.deaths + 1 >= _DEATHS_IN_A_ROW:
            raise Halted(
                f"An actor died {_DEATHS_IN_A_ROW} times in a row, perhaps for lack of memory: "
                f"{death}\nTry fewer --actors or --tables."
            ) from death
        cli.warn("An actor died. The others carry on, and a new one joins as soon as it can.")
        dead.worker.close()
        slot = self._slots[self._slots.index(dead)] = self._launch()
        slot.deaths = dead.deaths + 1
        self.replaced += 1
        return slot
