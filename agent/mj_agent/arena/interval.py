"""95% intervals of a mean: for a fixed number of games, and for a match that may stop early."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_common.intervals import student_quantile

_ODDS = 2 / 0.05  # each end of an interval may be wrong once in 40
_BETS = 0.8 / 2 ** np.arange(9)  # each is sharpest at four times the samples of the one before
_LEAST_SPREAD = 0.4  # of a seed's mean rank, between players that differ; a few seeds may show less


def even_rank(players: int) -> float:
    """The mean rank of one of so many equal players."""
    return (1 + players) / 2


def mean_interval(ranks: NDArray[Any], players: int = 4) -> tuple[float, float]:
    if len(ranks) < 2:
        return -math.inf, math.inf
    # Equal players make every seed even. Seeds that agree on any other rank do so by chance,
    # and get the spread that they would have if one of them were off by a place.
    is_chance = ranks.min() == ranks.max() != even_rank(players)
    spread = 1 / math.sqrt(len(ranks)) if is_chance else ranks.std(ddof=1)
    error = student_quantile(len(ranks) - 1) * spread / math.sqrt(len(ranks))
    return float(ranks.mean() - error), float(ranks.mean() + error)


def anytime_interval(ranks: NDArray[Any], players: int = 4) -> tuple[float, float]:
    """For a mean rank. With probability 95% it is right after every sample, all at once.

    So a match may stop whenever it likes. This is an empirical-Bernstein confidence sequence
    (Howard et al. 2021), which assumes only that ranks lie from 1 to `players`.
    """
    if not len(ranks):
        return -math.inf, math.inf
    half_range = even_rank(players) - 1
    squares = float(np.square((ranks - even_rank(players)) / half_range).sum())
    costs = (-np.log1p(-_BETS) - _BETS) * squares
    # The sum's distance from its mean at which a mixture of bets has multiplied its stake by 40.
    low, high = 0.0, float(((math.log(_ODDS * len(_BETS)) + costs) / _BETS).min())
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (
            (low, middle) if np.exp(_BETS * middle - costs).mean() > _ODDS else (middle, high)
        )
    error = half_range * high / len(ranks)
    return float(ranks.mean() - error), float(ranks.mean() + error)


def is_clear(ranks: NDArray[Any], players: int = 4) -> bool:
    low, high = anytime_interval(ranks, players)
    return not low <= even_rank(players) <= high


def seeds_to_tell(ranks: NDArray[Any], difference: float) -> int:
    """About how many seeds like these a fresh match needs to show that difference from even."""
    # Four times in five, at a fixed size: 1.96 for the interval, and 0.84 for that power.
    spread = max(float(ranks.std()), _LEAST_SPREAD)
    return math.ceil((2.8 * spread / difference) ** 2)
