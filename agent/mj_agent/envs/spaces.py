"""What both environments share: observations, actions and rewards."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from mj_agent.model.moves import MOVES
from mj_agent.networks.contract import VALUE_UNIT
from mj_datasets.loading.tensors import Expander
from mj_engine import FEATURES
from mj_engine.hand.tiles import KINDS

Reward = Literal["place", "points"]


class Observer:
    """Gives packed rows as they are, or as the channels that our networks read, in one vector."""

    def __init__(self, packed: bool) -> None:
        self._expander = None if packed else Expander(FEATURES)

    def space(self) -> spaces.Box:
        if not self._expander:
            return spaces.Box(0, 255, (FEATURES.width,), np.uint8)
        size = KINDS * self._expander.plane_count + self._expander.scalar_count
        return spaces.Box(0, 1, (size,), np.float32)

    def __call__(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        if not self._expander:
            return rows.copy()
        planes, scalars = self._expander(rows)
        return np.hstack([planes.flatten(1).numpy(), scalars.numpy()])


def action_space() -> spaces.Discrete:
    return spaces.Discrete(len(MOVES))


def checked_reward(reward: Reward) -> Reward:
    if reward not in ("place", "points"):
        raise ValueError(f"reward must be 'place' or 'points', not {reward!r}")
    return reward


def rewards_of(reward: Reward, gains: NDArray[Any], places: NDArray[Any], players: int) -> Any:
    """`places` are 0 while a game goes on."""
    if reward == "points":
        return gains / VALUE_UNIT
    return np.where(places > 0, (players + 1) / 2 - places, 0)
