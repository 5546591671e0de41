"""What both environments share: observations and rewards."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from mj_agent.networks.contract import VALUE_UNIT
from mj_datasets.loading.tensors import Expander
from mj_engine import FEATURES

Reward = Literal["place", "points"]


class Encoding:
    """An observation is a packed row, or the channels that our networks read, in one vector."""

    def __init__(self, packed: bool, reward: Reward, players: int) -> None:
        if reward not in ("place", "points"):
            raise ValueError(f"reward must be 'place' or 'points', not {reward!r}")
        self._expander = None if packed else Expander(FEATURES)
        self._reward, self._even_place = reward, (players + 1) / 2

    def observation_space(self) -> spaces.Box:
        (blank,) = self.observations(np.zeros((1, FEATURES.width), np.uint8))
        return spaces.Box(0, 1 if self._expander else 255, blank.shape, blank.dtype)

    def observations(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        if not self._expander:
            return rows.copy()
        planes, scalars = self._expander(rows)
        return np.hstack([planes.flatten(1).numpy(), scalars.numpy()])

    def rewards(self, gains: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
        """`places` are 0 while a game goes on."""
        if self._reward == "points":
            return gains / VALUE_UNIT
        return np.where(places > 0, self._even_place - places, 0)
