"""What both environments share: observations, masks, rewards and seeds."""

from collections.abc import Iterator
from itertools import count
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from mj_agent.model.moves import CHOICE_OF, MOVES
from mj_agent.model.policy import LEGAL_KINDS, members
from mj_agent.networks.contract import VALUE_UNIT
from mj_datasets.loading.tensors import Expander
from mj_engine import FEATURES
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES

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


def action_masks(actions: NDArray[np.void]) -> NDArray[np.int8]:
    masks = members(actions["legal_choices"], CHOICES)[:, CHOICE_OF]
    kinds = np.hstack([members(actions[name], KINDS) for name in LEGAL_KINDS])
    masks[:, : kinds.shape[1]] &= kinds
    return masks.astype(np.int8)


def checked_reward(reward: Reward) -> Reward:
    if reward not in ("place", "points"):
        raise ValueError(f"reward must be 'place' or 'points', not {reward!r}")
    return reward


def rewards_of(reward: Reward, gains: NDArray[Any], places: NDArray[Any], players: int) -> Any:
    """`places` are 0 while a game goes on."""
    if reward == "points":
        return gains / VALUE_UNIT
    return np.where(places > 0, (players + 1) / 2 - places, 0)


def seeds_from(random: np.random.Generator) -> Iterator[int]:
    return count(int(random.integers(2**62)))
