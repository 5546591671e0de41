"""Carrying a network's memory from each of a seat's decisions to its next in the same round."""

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.policy import Floats, Prediction
from mj_agent.players import rng
from mj_agent.players.player import Integers, Questions
from mj_engine.rules.events import SEATS


class SeatMemories:
    """The memory of every seat that one model plays. Without a `shape` it keeps nothing."""

    def __init__(self, shape: tuple[int, ...] | None) -> None:
        self._shape = shape
        self._states = np.zeros((0, *(shape or ())), np.float32)
        self._awaited = np.zeros(0, np.uint64)  # the key of the decision that a state is for

    def states(self, questions: Questions) -> Floats | None:
        """What each row's seat remembers: nothing at its first decision of a round."""
        if not self._shape:
            return None
        slots = self._slots(questions)
        goes_on = self._awaited[slots] == _keys(questions, questions.serial)
        return (self._states[slots].T * goes_on).T

    def keep(self, questions: Questions, states: Floats | None) -> None:
        if states is not None:
            slots = self._slots(questions)
            self._states[slots] = states
            self._awaited[slots] = _keys(questions, questions.serial + 1)

    def _slots(self, questions: Questions) -> Integers:
        slots = questions.table * SEATS + questions.actions["seat"]
        if (lacking := slots.max(initial=-1) + 1 - len(self._states)) > 0:
            self._states = np.pad(self._states, [(0, lacking)] + [(0, 0)] * (self._states.ndim - 1))
            self._awaited = np.pad(self._awaited, (0, lacking))
        return slots


def _keys(questions: Questions, serial: Integers) -> rng.Keys:
    return rng.keys(questions.stream, questions.actions["round"], serial)


def predict_in_order(
    model: Model, features: NDArray[np.uint8], actions: NDArray[np.void], symmetries: int
) -> Prediction:
    """Judge all of one seat's decisions in a game, remembering what it would have in play."""
    if not (model.network.memory_shape and len(actions)):
        return model.predict(features, actions, symmetries=symmetries)
    parts: list[Prediction] = []
    for row in range(len(actions)):
        goes_on = row and actions["round"][row] == actions["round"][row - 1]
        memory, one = parts[-1].memory if goes_on else None, slice(row, row + 1)
        parts.append(
            model.predict(features[one], actions[one], symmetries=symmetries, memory=memory)
        )
    return Prediction.joined(parts)
