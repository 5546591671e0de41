"""Walls: the order of a round's tiles, and the shuffle that a seed stands for."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import as_int, inner, kernel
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
from mj_engine.rules.events import HAND_SIZE
from mj_engine.rules.ruleset import Rules, usual_rules
from mj_engine.rules.table import DEAD_WALL, MAX_KANS, Table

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


@inner
def replacement_place(earlier: int) -> int:
    """Three players may need eight. The later ones are the live draws that the earlier cut off."""
    return FIRST_REPLACEMENT + (earlier if earlier < MAX_KANS else MAX_KANS - 1 - earlier)


_TILE_SETS = np.array(
    [
        np.resize(tile_set(replace(usual_rules(players), red_fives=red_fives)), KINDS * COPIES)
        for players in (3, 4)
        for red_fives in (False, True)
    ]
).reshape(2, 2, -1)


@inner
def shuffle_wall(wall: Any, table: Table, seed: int, number: int, honba: int) -> None:
    """It follows from the seed, round number and honba. No two rounds of a game share those."""
    for place in range(table.wall_size):
        wall[place] = _unshuffled(table, place)
    _shuffle(wall[: table.wall_size], seed, number << 32 | honba)


@inner
def shuffle_rest(wall: Any, table: Table, seed: int) -> None:
    """For a round in progress: put the tiles that are left into the places that are left."""
    round, size, count = table.round, table.wall_size, 0
    for tile in range(TILES):
        copies = -as_int(round.used[tile])
        for place in range(size):
            copies += 1 if _unshuffled(table, place) == tile else 0
        for _ in range(copies):
            wall[count], count = tile, count + 1
    _shuffle(wall[:count], seed, 0)
    for place in range(-1, -size - 1, -1):  # from the end, so none is overwritten too soon
        is_taken = 0 <= place - FIRST_INDICATOR < round.indicators_named
        for earlier in range(round.replacements):
            is_taken |= place == replacement_place(earlier)
        if count and not is_taken:
            count -= 1
            wall[size + place] = wall[count]


@inner
def sort_hands(wall: Any, players: int) -> None:
    for place in range(players * HAND_SIZE):
        while place % HAND_SIZE and wall[place - 1] > wall[place]:
            wall[place - 1], wall[place] = wall[place], wall[place - 1]
            place -= 1


@inner
def _unshuffled(table: Table, place: int) -> int:
    return as_int(_TILE_SETS[table.players - 3, table.rules.red_fives, place])


@inner
def _shuffle(tiles: Any, seed: int, key: int) -> None:
    state = _mix(_mix(np.uint64(seed) + GAMMA) ^ np.uint64(key))
    for last in range(len(tiles) - 1, 0, -1):  # Fisher and Yates
        state += GAMMA
        other = (_mix(state) >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)
        tiles[last], tiles[other] = tiles[other], tiles[last]
