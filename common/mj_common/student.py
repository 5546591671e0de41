"""Student's t, for the 95% interval of a mean of few samples."""

import math
from functools import cache


@cache
def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t."""
    from mpmath import betainc, findroot  # which torch brings along, unlike scipy

    def share_within(t: float) -> float:
        return betainc(0.5, freedom / 2, 0, t**2 / (freedom + t**2), regularized=True)

    return float(findroot(lambda t: share_within(t) - 0.95, (1.9, 2))) if freedom else math.inf
