"""The look-up tables behind shanten and acceptance, built with numpy once and kept in the cache.

A suit's *pattern* is its count of each rank. A *goal* is a number of sets, 0 to 4, with or without
the pair, and a pattern's *distance* to a goal is how many tiles it lacks. Patterns that agree in
every distance form a *family*. There are only 130, so merging two families, which shares the goals
between two suits in the best way, is one look-up, and so is a whole hand's distance.

A draw lowers the shanten just if it brings its suit nearer to one of the *best goals*: those that
the suit has in any best sharing. A discard keeps the shanten just if one of those can spare it. So
each pattern lists the ranks that it needs and can spare for each goal, and no tile need be tried.
"""

from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import COPIES, EAST, KINDS, RANKS, SUITS

MAX_SETS = 4
MAX_TILES = 14
_GOALS = list(product(range(MAX_SETS + 1), (0, 1)))
_FAR = 50
_BASE = COPIES + 1
_FIRST_BITS = 1 << RANKS * np.arange(MAX_SETS + 1)

# A suit's key holds its pattern as two base-5 numbers: the four lowest ranks, and the rest.
_LOW_RANKS = 4
LOW_BITS = 10
KEY_STEP = np.array(
    [
        _BASE**rank if rank < _LOW_RANKS else _BASE ** (rank - _LOW_RANKS) << LOW_BITS
        for rank in (kind % RANKS for kind in range(KINDS))
    ]
)


def suit_tables() -> NDArray[np.void]:
    """One record, with a field for each table."""
    low_order = np.argsort(_tile_totals(_LOW_RANKS), kind="stable")
    suited_starts, suited = _numbered_patterns(RANKS, low_order)
    honour_starts, honours = _numbered_patterns(KINDS - EAST, low_order)
    high_starts = np.zeros((SUITS + 1, len(suited_starts)), np.int32)
    high_starts[:SUITS] = suited_starts
    high_starts[SUITS, : len(honour_starts)] = len(suited) + honour_starts

    described = _describe(suited, RANKS), _describe(honours, KINDS - EAST)
    by_pattern, needs, spares = map(np.concatenate, zip(*described, strict=True))
    distances, families = _distinct_rows(by_pattern)
    merged_distances, merged = _close_under_merging(distances)
    shares = np.stack([_shares(merged_distances, distances, (n, 1)) for n in range(MAX_SETS + 1)])
    least = shares.min(axis=-1, keepdims=True)
    is_best = (shares == least).reshape(*shares.shape[:-1], MAX_SETS + 1, 2)
    is_member = np.arange(2 ** (MAX_SETS + 1))[:, None] >> np.arange(MAX_SETS + 1) & 1
    return _record(
        # Only 405,350 of a suit's 1,953,125 patterns can occur. Numbering just those, as
        # `high_starts[suit, high] + low_places[low]`, keeps the common ones close together.
        high_starts=high_starts,
        low_places=np.argsort(low_order).astype(np.int16),
        # By pattern number. The last two have a word for the goals without the pair and one for
        # those with it; in a word, each number of sets has nine bits for the ranks.
        families=families,
        needs=needs,
        spares=spares,
        merged=merged,  # by two families
        # By sets needed, three suits' merged family and the fourth's:
        shanten=least[..., 0] - np.int8(1),
        best_goals=np.packbits(is_best, axis=-2, bitorder="little")[..., 0, :],
        # By a byte of `best_goals`: its bits in a word of `needs` or `spares`.
        goal_bits=is_member @ (_FIRST_BITS * (2**RANKS - 1)),
    )


def _record(**tables: NDArray[Any]) -> NDArray[np.void]:
    fields = [(name, table.dtype, table.shape) for name, table in tables.items()]
    return np.array([tuple(tables.values())], np.dtype(fields, align=True))


def _describe(patterns: np.ndarray, ranks: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pattern's distances, and its words of needed and of spare ranks."""
    distances = _distances(ranks)
    own = distances[patterns]
    needed, spare = np.zeros((2, *own.shape), np.int16)
    for rank in range(ranks):
        step, bit = _BASE**rank, np.int16(1 << rank)
        count = patterns // step % _BASE
        with_one_more = distances[np.where(count < COPIES, patterns + step, patterns)]
        with_one_less = distances[np.where(count > 0, patterns - step, patterns)]
        needed |= np.where(with_one_more < own, bit, 0)
        spare |= np.where((with_one_less == own) & (count > 0)[:, None], bit, 0)
    needs, spares = (_FIRST_BITS @ each.reshape(len(own), -1, 2) for each in (needed, spare))
    return own, needs, spares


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


def _shares(first: np.ndarray, second: np.ndarray, goal: tuple[int, int]) -> NDArray[np.int8]:
    """`[a, b, share]`: the distance to `goal` if family b takes that goal, and a the remainder."""
    shares = np.full((len(first), len(second), len(_GOALS)), 2 * _FAR, np.int8)
    for share, (sets, pair) in enumerate(_GOALS):
        if (remainder := (goal[0] - sets, goal[1] - pair)) in _GOALS:
            shares[..., share] = first[:, None, _GOALS.index(remainder)] + second[None, :, share]
    return shares


def _close_under_merging(families: np.ndarray) -> tuple[np.ndarray, NDArray[np.uint8]]:
    """The families, with all that merging adds to them, and the table of merges."""
    while True:
        merges = np.stack([_shares(families, families, goal).min(-1) for goal in _GOALS], axis=-1)
        grown, numbers = _distinct_rows(np.concatenate([families, merges.reshape(-1, len(_GOALS))]))
        if len(grown) == len(families):
            return families, numbers[len(grown) :].reshape(len(grown), -1)
        families = grown
