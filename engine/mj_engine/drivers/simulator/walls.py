"""Walls: the order of a round's 136 tiles, and the shuffle that a seed stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import kernel
from mj_engine.drivers.simulator.splitmix import GAMMA, mix
from mj_engine.hand.tiles import COPIES, FIRST_RED_FIVE, KIND_OF, KINDS, TILES
from mj_engine.rules.events import HAND_SIZE, SEATS
from mj_engine.rules.table import LIVE_DRAWS, MAX_KANS

# A wall holds the four deals, seat 0's first, and then, each in the order of use:
FIRST_DRAW = SEATS * HAND_SIZE
FIRST_REPLACEMENT = FIRST_DRAW + LIVE_DRAWS
FIRST_INDICATOR = FIRST_REPLACEMENT + MAX_KANS
FIRST_URA = FIRST_INDICATOR + 1 + MAX_KANS
WALL_SIZE = KINDS * COPIES

_mix = kernel(mix)  # numpy's generators would take longer to seed than to use


def tile_set(red_fives: bool) -> NDArray[np.int8]:
    tiles = np.repeat(np.arange(KINDS, dtype=np.int8), COPIES)
    if red_fives:
        tiles[COPIES * KIND_OF[FIRST_RED_FIVE:].astype(int)] = range(FIRST_RED_FIVE, TILES)
    return tiles


def shuffled_walls(
    tiles: NDArray[np.int8], seeds: NDArray[Any], numbers: NDArray[Any], honbas: NDArray[Any]
) -> NDArray[np.int8]:
    """A wall for each seed, round number and honba. No two rounds of a game share the last two."""
    walls = np.tile(tiles, (len(seeds), 1))
    _shuffle(walls, seeds.astype(np.uint64), (numbers << 32 | honbas).astype(np.uint64))
    return walls


@kernel
def _shuffle(walls: Any, seeds: Any, rounds: Any) -> None:
    for index in range(len(walls)):
        wall, state = walls[index], _mix(_mix(seeds[index] + GAMMA) ^ rounds[index])
        for last in range(WALL_SIZE - 1, 0, -1):  # Fisher and Yates
            state += GAMMA
            other = (_mix(state) >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)
            wall[last], wall[other] = wall[other], wall[last]
