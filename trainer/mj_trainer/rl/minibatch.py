"""A batch of episodes on the learner's device, and the targets and losses that follow from it."""

import numpy as np
import torch
from torch import Tensor

from mj_agent.model.policy import Floats, members
from mj_engine.hand.tiles import KINDS
from mj_trainer.rl import objectives, targets
from mj_trainer.rl.actions import HEADS, Policy, deciding_heads, legal_sets, picks
from mj_trainer.rl.experience import Episodes, timeline
from mj_trainer.rl.settings import ObjectiveSettings
from mj_trainer.run.feeding import Send

_MOST_WEIGHT = 50


def thinned(probabilities: Floats, certainty: float, random: np.random.Generator) -> Floats:
    """Weights that leave out most of the moves that were all but certain, and add no bias.

    Such a move's gradient is in proportion to 1 − p, and so is its chance to be kept.
    """
    if certainty == 1:
        return np.ones_like(probabilities)
    kept = ((1 - probabilities) / (1 - certainty)).clip(1 / _MOST_WEIGHT, 1)
    return (random.random(len(kept)) < kept) / kept


class Minibatch:
    """The critic learns from every row. The policy sees only `rows`."""

    def __init__(
        self,
        episodes: Episodes,
        settings: ObjectiveSettings,
        sent: Send,
        random: np.random.Generator,
        *,
        discards_only: bool = False,
        every_row: bool = False,
    ) -> None:
        self._settings, deciding = settings, deciding_heads(episodes.actions)
        learning = deciding & [not discards_only or head == "discard" for head in HEADS]
        old_log_probs = (episodes.log_probs * learning).sum(1)
        weights = learning.any(1) * thinned(np.exp(old_log_probs), settings.certainty, random)
        is_seen = (weights > 0) | every_row
        is_seen[0] = True  # under torchrun, every rank must have a gradient to share
        rows = np.flatnonzero(is_seen)

        self.features, self.hidden = sent(episodes.features), sent(episodes.hidden)
        self.facts, self.luck = sent(episodes.facts), sent(episodes.luck)
        self.choice = sent(episodes.actions["choice"].astype(np.int64))
        times = timeline(episodes.ends_episode)
        # Time passes only from one decision that learns to the next.
        discounts = np.where(np.roll(learning.any(1), -1), np.float32(settings.discount), 1)
        self._times, self._is_real = sent(times), sent(times >= 0)
        self._places = sent(times.flatten().argsort(kind="stable")[-len(episodes) :])
        self._rewards = sent(episodes.rewards)
        self._discounts = sent(np.where(episodes.ends_episode, 0, discounts)[times] * (times >= 0))

        actions = episodes.actions.take(rows)
        self.rows = sent(rows)
        self.legal, self.picked = sent(members(legal_sets(actions), KINDS)), sent(picks(actions))
        self.deciding = sent(deciding[rows])
        """`(policy rows, heads)`: the head had a say in the move."""
        self.learning = sent(learning[rows])
        """The same, for the heads that rewards teach."""
        self.old_log_probs = sent(old_log_probs[rows])
        """Of those heads' picks together, under the weights that acted."""
        self._weights = sent(weights[rows].astype(np.float32))

    def log_probs(self, policy: Policy) -> Tensor:
        """What `old_log_probs` is, under `policy`."""
        return (policy.of_picks(self.picked) * self.learning).sum(1)

    def advantages(self, values: Tensor, luck: Tensor) -> Tensor:
        """GAE, for every row. With the values, that makes the TD(λ) return."""
        return self._by_row(targets.gae(*self._sequences(values, luck), self._settings.trace))

    def ppo_losses(self, log_probs: Tensor, advantages: Tensor) -> Tensor:
        advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-6)
        rest = self.old_log_probs, advantages[self.rows], self._settings.clip_ratio
        return objectives.clipped_loss(log_probs, *rest) * self._weights

    def impala_losses(self, log_probs: Tensor, values: Tensor, luck: Tensor) -> Tensor:
        settings, sequences = self._settings, self._sequences(values, luck)
        ratios = torch.ones_like(values)  # a move that was all but certain still is
        ratios[self.rows] = (log_probs.detach() - self.old_log_probs).exp()
        weights = self._by_row(
            targets.vtrace_advantages(*sequences, ratios[self._times], settings.vtrace_trace)
        )
        if settings.upgo_weight:
            upgo = self._by_row(targets.upgo_returns(*sequences, settings.trace)) - values.detach()
            weights = weights + settings.upgo_weight * ratios.clamp(max=1) * upgo
        return -log_probs * weights[self.rows] * self._weights

    def satori_losses(self, log_probs: Tensor) -> Tensor:
        rest = self.old_log_probs, self.returns()[self.rows], self._settings.clip_ratio
        return objectives.satori_loss(log_probs, *rest) * self._weights

    def returns(self) -> Tensor:
        """What each row's seat went on to earn."""
        rewards = self._by_time(self._rewards)
        return self._by_row(targets.discounted_returns(rewards, self._discounts))

    def _sequences(self, values: Tensor, luck: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        by_time = self._by_time(values.detach())
        values = torch.cat([by_time, torch.zeros_like(by_time[:1])])
        return self._by_time(self._rewards - luck.detach()), self._discounts, values

    def _by_time(self, by_row: Tensor) -> Tensor:
        """`(time, episodes)`, with zeros after each episode's end."""
        return by_row[self._times] * self._is_real

    def _by_row(self, by_time: Tensor) -> Tensor:
        return by_time.flatten()[self._places]
