"""SplitMix64: a random generator that needs no seeding, as its nth number is `mix(n * GAMMA)`."""

from typing import Any

import numpy as np

GAMMA = np.uint64(0x9E3779B97F4A7C15)


def mix(bits: Any) -> Any:
    """Scramble a uint64, or an array of them."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
