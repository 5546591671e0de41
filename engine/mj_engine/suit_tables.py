"""The look-up tables behind shanten and acceptance, built with numpy when the engine is compiled.

A suit's *pattern* is its count of each rank. A *goal* is a number of sets, 0 to 4, with or without
the pair, and a pattern's *distance* to a goal is how many tiles it lacks. Patterns that agree in
every distance form a *family*. There are only 130, so merging two families, which shares the goals
between two suits in the best way, is one look-up, and so is a whole hand's distance.
"""

from functools import cache
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.tiles import COPIES, EAST, KINDS, RANKS, SUITS

MAX_SETS = 4
MAX_TILES = 14
_GOALS = list(product(range(MAX_SETS + 1), (0, 1)))
_FAR = 50
_BASE = COPIES + 1

# A suit's key holds its pattern as two base-5 numbers: the four lowest ranks, and the rest.
_LOW_RANKS = 4
LOW_BITS = 10
KEY_STEP = np.array(
    [
        _BASE**rank if rank < _LOW_RANKS else _BASE ** (rank - _LOW_RANKS) << LOW_BITS
        for rank in (kind % RANKS for kind in range(KINDS))
    ]
)


class SuitTables(NamedTuple):
    # Only 405,350 of a suit's 1,953,125 patterns can occur. Numbering just those, as
    # `high_starts[suit, high] + low_places[low]`, keeps every table small.
    high_starts: NDArray[np.int32]
    low_places: NDArray[np.int16]
    families: NDArray[np.uint8]  # by pattern number
    merged: NDArray[np.uint8]  # by two families
    shanten: NDArray[np.int8]  # by sets needed, three suits' merged family and the fourth's


@cache
def suit_tables() -> SuitTables:
    low_order = np.argsort(_tile_totals(_LOW_RANKS), kind="stable")
    suited_starts, suited = _numbered_patterns(RANKS, low_order)
    honour_starts, honours = _numbered_patterns(KINDS - EAST, low_order)
    high_starts = np.zeros((SUITS + 1, len(suited_starts)), np.int32)
    high_starts[:SUITS] = suited_starts
    high_starts[SUITS, : len(honour_starts)] = len(suited) + honour_starts

    distances, families = _distinct_rows(
        np.concatenate([_distances(RANKS)[suited], _distances(KINDS - EAST)[honours]])
    )
    merged_distances, merged = _close_under_merging(distances)
    whole_hand = [_merge(merged_distances, distances, (sets, 1)) for sets in range(MAX_SETS + 1)]
    return SuitTables(
        high_starts,
        np.argsort(low_order).astype(np.int16),
        families,
        merged,
        np.stack(whole_hand) - np.int8(1),
    )


def _tile_totals(ranks: int) -> NDArray[np.int64]:
    return np.indices((_BASE,) * ranks).sum(axis=0).ravel()


def _numbered_patterns(ranks: int, low_order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each high part's numbers start, and each number's pattern in base 5."""
    fits = _tile_totals(ranks - _LOW_RANKS)[:, None] + _tile_totals(_LOW_RANKS)[low_order]
    highs, places = np.nonzero(fits <= MAX_TILES)
    starts = np.searchsorted(highs, np.arange(len(fits)))
    return starts, highs * _BASE**_LOW_RANKS + low_order[places]


def _distances(ranks: int) -> NDArray[np.int8]:
    """By pattern and goal: 0 at each complete pattern, then spread along one rank at a time."""
    single = np.eye(ranks, dtype=np.int64)
    runs = [single[rank : rank + 3].sum(axis=0) for rank in range(ranks - 2) if ranks == RANKS]
    sets = np.array([*(3 * single), *runs])
    distances = np.full((_BASE**ranks, len(_GOALS)), _FAR, np.int8)
    for goal, (set_count, pair) in enumerate(_GOALS):
        chosen = np.array(list(combinations_with_replacement(range(len(sets)), set_count)), int)
        complete = (sets[chosen].sum(axis=1)[:, None] + 2 * pair * single).reshape(-1, ranks)
        distances[complete[complete.max(axis=1) <= COPIES] @ _BASE ** np.arange(ranks), goal] = 0
    for rank in range(ranks):
        by_count = distances.reshape(_BASE**rank, _BASE, -1).swapaxes(0, 1)
        for count in range(COPIES):  # a spare tile costs nothing
            np.minimum(by_count[count + 1], by_count[count], out=by_count[count + 1])
        for count in reversed(range(COPIES)):  # a missing tile costs one
            np.minimum(by_count[count], by_count[count + 1] + 1, out=by_count[count])
    return distances


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, NDArray[np.uint8]]:
    """The distinct rows in order of first appearance, and each row's place among them."""
    places: dict[bytes, int] = {}
    numbers = np.array([places.setdefault(row.tobytes(), len(places)) for row in rows], np.uint8)
    return np.frombuffer(b"".join(places), rows.dtype).reshape(len(places), -1), numbers


def _merge(first: np.ndarray, second: np.ndarray, goal: tuple[int, int]) -> NDArray[np.int8]:
    """`[a, b]`: the distance to `goal` when families a and b share it in the best way."""
    return np.minimum.reduce(
        [
            first[:, None, _GOALS.index(remainder)] + second[None, :, share]
            for share, (sets, pair) in enumerate(_GOALS)
            if (remainder := (goal[0] - sets, goal[1] - pair)) in _GOALS
        ]
    )


def _close_under_merging(families: np.ndarray) -> tuple[np.ndarray, NDArray[np.uint8]]:
    """The families, with all that merging adds to them, and the table of merges."""
    while True:
        merges = np.stack([_merge(families, families, goal) for goal in _GOALS], axis=-1)
        grown, numbers = _distinct_rows(np.concatenate([families, merges.reshape(-1, len(_GOALS))]))
        if len(grown) == len(families):
            return families, numbers[len(grown) :].reshape(len(grown), -1)
        families = grown
