"""Two numbers that steer themselves: the scale of returns, and each head's entropy bonus."""

import math
from dataclasses import dataclass, field

HEADS = ("choice", "discard", "riichi", "kan")
"""The policy's distributions, in the order of `Policy.entropy`."""
RETURN_LIMIT = 5.0
_USUAL_EXTREME = 100  # hundreds of points
_LEAST_BONUS, _MOST_BONUS = 1e-5, 0.1
_BONUS_PACE = 0.1  # the logarithm of a step's change, at most


@dataclass
class ReturnScale:
    """Brings all but the rarest returns within ±5, by a running mean of the extreme ones."""

    extreme: float = 0
    batches: int = 0

    def observe(self, extreme: float) -> None:
        self.batches += 1
        self.extreme += (extreme - self.extreme) / min(self.batches, 100)

    def factor(self) -> float:
        return RETURN_LIMIT / (self.extreme or _USUAL_EXTREME)


def entropy_target(progress: float, iterations: int, fall: float, reset: float) -> float:
    """As a share of the first entropy. It loses `fall` of itself in each iteration of a run, and
    begins the next at `reset` times where it began the last."""
    iteration = min(int(progress * iterations), iterations - 1)
    return reset**iteration * (1 - fall * min(progress * iterations - iteration, 1))


@dataclass
class EntropyControl:
    """A head's bonus rises while its entropy is below the target, and falls while it is above."""

    bonuses: dict[str, float]
    first: dict[str, float] = field(default_factory=dict)
    """Each head's entropy when it was first measured."""

    def steer(self, head: str, entropy: float, share: float) -> float:
        """Returns the target, which is `share` of the head's first entropy."""
        target = share * self.first.setdefault(head, entropy)
        shortfall = (target - entropy) / max(target, 1e-6)
        change = math.exp(_BONUS_PACE * min(max(10 * shortfall, -1), 1))
        self.bonuses[head] = min(max(self.bonuses[head] * change, _LEAST_BONUS), _MOST_BONUS)
        return target
