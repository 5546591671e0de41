"""Walls: the order of a round's tiles, and the shuffle that a seed stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import kernel
from mj_engine.drivers.simulator.splitmix import GAMMA, mix
from mj_engine.hand.tiles import (
    COPIES,
    FIRST_RED_FIVE,
    KIND_OF,
    KINDS,
    NOT_FOR_THREE,
    TILES,
    kinds_in,
)
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import DEAD_WALL, MAX_KANS

# A wall holds the deals, seat 0's first, then the live draws, and then the dead wall. Counted from
# the wall's end, that has the following, each in the order of use:
FIRST_REPLACEMENT = -DEAD_WALL
FIRST_INDICATOR = FIRST_REPLACEMENT + MAX_KANS
FIRST_URA = FIRST_INDICATOR + 1 + MAX_KANS

_mix = kernel(mix)  # numpy's generators would take longer to seed than to use


def tile_set(rules: Rules) -> NDArray[np.int8]:
    tiles = np.repeat(np.arange(KINDS, dtype=np.int8), COPIES)
    if rules.red_fives:
        tiles[COPIES * KIND_OF[FIRST_RED_FIVE:].astype(int)] = range(FIRST_RED_FIVE, TILES)
    return tiles if rules.players == 4 else tiles[~np.isin(KIND_OF[tiles], kinds_in(NOT_FOR_THREE))]


def replacement_place(earlier: int) -> int:
    """Three players may need eight. The later ones are the live draws that the earlier cut off."""
    return FIRST_REPLACEMENT + (earlier if earlier < MAX_KANS else MAX_KANS - 1 - earlier)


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
        for last in range(len(wall) - 1, 0, -1):  # Fisher and Yates
            state += GAMMA
            other = (_mix(state) >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)
            wall[last], wall[other] = wall[other], wall[last]
