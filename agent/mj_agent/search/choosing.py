"""Which move is best: the model's own, until playouts show enough against it.

What is believed of a move's cost begins as the learned estimate, a mixture of normal distributions.
Playouts go to the moves that might yet overtake the leader, and stop when none might.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch

from mj_agent.search.decision import Decision
from mj_agent.search.estimate import HARMS
from mj_agent.search.measuring import Measurer, Playouts, Trial

ROUNDS = 3
MODELS_ERROR = 0.012
"""In places: how far any number of playouts may be off, since a model plays and deals them."""

_HEAD_START = 0.008  # places; advice that left the model for less would change with every sample
_FEWEST_PAIRS = 32
_WORTH_A_LOOK = 0.0005  # the places that knowing a move's true cost is expected to gain


class Belief:
    """Of each move's cost beside the model's own."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self._parts = decision.guesses[:, None] * HARMS
        """For each move, the means of the mixture's parts."""
        self._weights = np.full(self._parts.shape, 1 / len(HARMS))
        self._variances = decision.doubts.astype(np.float64) ** 2
        self._lags = np.where(np.arange(len(self._parts)), _HEAD_START, 0)
        self._pairs: dict[int, list[tuple[Playouts, Playouts]]] = {}

    @property
    def means(self) -> np.ndarray:
        return (self._weights * self._parts).sum(1)

    @property
    def best(self) -> int:
        return int(np.where(self.decision.may_be_best, self.means + self._lags, np.inf).argmin())

    def learn(self, playouts: dict[int, Playouts], measurer: Measurer) -> None:
        for move in playouts.keys() - {0}:
            pairs = self._pairs.setdefault(move, [])
            pairs.append((playouts[move], playouts[0][: len(playouts[move])]))
            own, models = map(np.concatenate, zip(*pairs, strict=True))
            mean, error = measurer.difference(own, models, self.decision.worth)
            surprises = mean - self.decision.guesses[move] * HARMS
            before = self.decision.doubts[move] ** 2
            total = before + error**2 + MODELS_ERROR**2
            likelihoods = np.exp(((surprises**2).min() - surprises**2) / total / 2)
            self._weights[move] = likelihoods / likelihoods.sum()
            self._parts[move] = mean - (1 - before / total) * surprises
            self._variances[move] = before * (1 - before / total)

    def chance_to_cost(self, move: int, places: float) -> float:
        """More than that, beside the best."""
        doubt = max(math.sqrt(self._variances[[move, self.best]].sum()), 1e-6)
        short = places - self._parts[move] + self.means[self.best]
        return float(self._weights[move] @ _above(short / doubt))

    def gains(self) -> np.ndarray:
        """What endless playouts of each move against the best are expected to gain."""
        before, best = self.decision.doubts**2, self.best
        left = (self._variances - before * MODELS_ERROR**2 / (before + MODELS_ERROR**2)).clip(0)
        spread = np.sqrt(left + left[best]).clip(1e-6)
        lags = self._lags - self._lags[best] - self.means[best]
        behind = (self._parts + lags[:, None]) / spread[:, None]
        gains = np.exp(-(behind**2) / 2) / math.sqrt(2 * math.pi) - behind * _above(behind)
        is_rival = self.decision.may_be_best & (np.arange(len(gains)) != best)
        return np.where(is_rival, spread * (self._weights * gains).sum(1), 0)


def _above(deviations: np.ndarray) -> np.ndarray:
    """The normal distribution's upper tail."""
    return torch.special.ndtr(torch.from_numpy(-deviations)).numpy()


def choose(groups: Sequence[Sequence[Belief]], budget: int, measurer: Measurer) -> None:
    """The decisions of a group share `budget` playouts."""
    for stage in range(ROUNDS):
        planned = [each for group in groups for each in _plan(group, budget // ROUNDS)]
        played = measurer.run([trial for _, trial in planned], stage)
        for (belief, _), playouts in zip(planned, played, strict=True):
            belief.learn(playouts, measurer)


def _plan(beliefs: Sequence[Belief], budget: int) -> list[tuple[Belief, Trial]]:
    rivals = sorted(
        (-gain, at, move)
        for at, belief in enumerate(beliefs)
        for move, gain in enumerate(belief.gains().tolist())
        if gain > _WORTH_A_LOOK
    )
    # The most promising come first, until the least would get too few.
    shares: dict[int, dict[int, float]] = {}
    total = 0.0
    for minus_gain, at, move in rivals:
        share, own = math.sqrt(-minus_gain), shares.get(at, {})
        added = dict.fromkeys({0, beliefs[at].best, move} - own.keys(), share)
        if budget * share < _FEWEST_PAIRS * (total + sum(added.values())) and shares:
            break
        shares[at], total = own | added, total + sum(added.values())
    planned = []
    for at, own in shares.items():
        counts = {move: int(budget * share / total) for move, share in own.items()}
        if min(counts.values()):
            planned.append((beliefs[at], Trial(beliefs[at].decision, counts)))
    return planned
