"""95% intervals that hold for few samples: Student's for a mean, and Wilson's for a share."""

import math
from functools import cache

Z95 = 1.96


@cache
def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t."""
    from mpmath import betainc, findroot  # which torch brings along, unlike scipy

    def share_within(t: float) -> float:
        return betainc(0.5, freedom / 2, 0, t**2 / (freedom + t**2), regularized=True)

    return float(findroot(lambda t: share_within(t) - 0.95, (1.9, 2))) if freedom else math.inf


def wilson_interval(right: int, n: int) -> list[float]:
    middle = (right + Z95**2 / 2) / (n + Z95**2)
    margin = Z95 * math.sqrt(right * (n - right) / n + Z95**2 / 4) / (n + Z95**2)
    return [max(middle - margin, 0), min(middle + margin, 1)]
