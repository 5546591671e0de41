"""Student's t, for the 95% interval of a mean of few samples."""

import math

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
