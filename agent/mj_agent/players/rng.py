"""Random numbers that are computed from a key, so that none depends on how games are batched."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_engine.drivers.simulator.splitmix import GAMMA, mix

Keys = NDArray[np.uint64]

_BITS = 23  # float32 holds these and the half that keeps a number off 0 and 1


def keys(first: ArrayLike, *others: ArrayLike) -> Keys:
    """A well-mixed key for each tuple of integers; the arguments broadcast."""
    state = np.zeros(1, np.uint64)
    for part in first, *others:
        state = mix((state ^ np.asarray(part).astype(np.uint64)) + GAMMA)
    return state


def uniform(row_keys: Keys, count: int) -> NDArray[np.float32]:
    """`(rows, count)` numbers strictly between 0 and 1: the start of each key's SplitMix64."""
    bits = mix(row_keys[:, None] + np.arange(1, count + 1, dtype=np.uint64) * GAMMA)
    return ((bits >> np.uint64(64 - _BITS)).astype(np.float32) + 0.5) / 2**_BITS


def normal(row_keys: Keys, count: int) -> NDArray[np.float32]:
    radius, angle = np.split(uniform(row_keys, 2 * count), 2, axis=1)  # Box and Muller
    return np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
