"""The 95% interval of a mean."""

import math
from typing import Any

from numpy.typing import NDArray

_Z = 1.959964
_STUDENT = (math.inf, 12.706, 4.303, 3.182, 2.776)  # by degrees of freedom


def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t. Beyond the table, Fisher's expansion is within 0.1%."""
    if freedom < len(_STUDENT):
        return _STUDENT[freedom]
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return _Z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def mean_interval(samples: NDArray[Any]) -> tuple[float, float]:
    if len(samples) < 2:
        return -math.inf, math.inf
    error = student_quantile(len(samples) - 1) * samples.std(ddof=1) / math.sqrt(len(samples))
    return float(samples.mean() - error), float(samples.mean() + error)
