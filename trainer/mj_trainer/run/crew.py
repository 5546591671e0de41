"""One learner's actors: waiting for their places and their answers, and replacing the dead."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from mj_common import cli
from mj_trainer.run.stopping import Halted
from mj_trainer.run.workers import Launcher

_DEATHS_IN_A_ROW = 5  # in one slot, with no work done between them
_SECONDS_FOR_A_PLACE = 60  # with no other actor at work; enough for a node to import torch


class Slot:
    def __init__(self, launcher: Launcher, make: Callable[[], object], deaths: int = 0) -> None:
        self.worker, self.deaths = launcher.launch(), deaths
        self.placed = self.worker.ask("report_in")
        """Ray lets an actor wait for ever for a free core, as after the death of a node."""
        self.begun = self.worker.ask("begin", make)
        self.pending: Future[Any] | None = None
        self.notes: dict[str, Any] = {}
        """What the learner keeps for as long as this actor lives."""


class Crew:
    """`recipe()` gives what makes the next actor. Each has at most one request in hand."""

    def __init__(self, launcher: Launcher, recipe: Callable[[], Callable[[], object]]) -> None:
        self.launcher, self._recipe = launcher, recipe
        self._slots = [Slot(launcher, recipe()) for _ in range(launcher.count)]

    def wait_until_ready(self) -> None:
        wait([slot.placed for slot in self._slots], _SECONDS_FOR_A_PLACE)
        if waiting := len(self._slots) - len(self.placed()):
            cli.warn(f"The cluster has no free core for {waiting} of the actors. They join later.")
        wait([slot.begun for slot in self.placed()])

    def placed(self) -> list[Slot]:
        return [slot for slot in self._slots if slot.placed.done() or not self.launcher.may_queue]

    def receive(self, request: Callable[[Slot], None]) -> tuple[Slot, Any]:
        """The first answer. `request` sets a slot's `pending`, if those that were asked die."""
        while True:
            if not any(slot.pending for slot in self._slots):
                request(self._at_work())
            asked = {each.pending: each for each in self._slots if each.pending is not None}
            done = wait(asked, return_when=FIRST_COMPLETED).done
            future, slot = next(pair for pair in asked.items() if pair[0] in done)
            self._slots.remove(slot)
            self._slots.append(slot)  # last, so that none is passed over for ever
            try:
                slot.begun.result()
                slot.pending, answer, slot.deaths = None, future.result(), 0
                return slot, answer
            except self.launcher.deaths as death:
                self._slots[-1] = self._successor(slot, death)
                if self._slots[-1] in self.placed():
                    request(self._slots[-1])

    def close(self) -> None:
        for slot in self._slots:
            slot.worker.close()

    def _at_work(self) -> Slot:
        if not self.placed():
            wait([slot.placed for slot in self._slots], _SECONDS_FOR_A_PLACE, FIRST_COMPLETED)
        if not (placed := self.placed()):
            raise Halted(
                f"No actor is left, and for {_SECONDS_FOR_A_PLACE} seconds the Ray cluster has had "
                "no room for another. Bring a node back, or stop the work that holds its cores."
            )
        return placed[0]

    def _successor(self, dead: Slot, death: Exception) -> Slot:
        if dead.deaths + 1 >= _DEATHS_IN_A_ROW:
            raise Halted(
                f"An actor died {_DEATHS_IN_A_ROW} times in a row, perhaps for lack of memory: "
                f"{death}\nTry fewer --actors or --tables."
            ) from death
        cli.warn("An actor died. The others carry on, and a new one joins as soon as it can.")
        dead.worker.close()
        return Slot(self.launcher, self._recipe(), dead.deaths + 1)
