"""One batch of episodes on the learner's device, and what each method makes of it."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_trainer.rl import objectives, targets
from mj_trainer.rl.actions import HEADS, Policy, deciding_heads, legal_moves, picks
from mj_trainer.rl.experience import Episodes, timeline
from mj_trainer.rl.settings import Method, RlSettings


@dataclass(frozen=True, eq=False)
class Lesson:
    settings: RlSettings
    legal: Tensor
    picked: Tensor
    deciding: Tensor
    """`(rows, heads)`: the head had a say in the move."""
    learning: Tensor
    """The same, for the heads that rewards teach."""
    acted: Tensor
    """The logarithm of the chance that the actor gave those heads' picks together."""
    times: Tensor
    """`(time, episodes)`: their rows, and then -1s."""
    rewards: Tensor
    discounts: Tensor
    """Like `rewards`, laid out as `times`."""

    @classmethod
    def of(cls, episodes: Episodes, settings: RlSettings, device: torch.device) -> Self:
        def sent(values: NDArray[Any]) -> Tensor:
            return torch.from_numpy(values).to(device)

        actions = episodes.actions
        deciding, times = sent(deciding_heads(actions)), sent(timeline(episodes.ends_episode))
        taught = [settings.learn == "all" or head == "discard" for head in HEADS]
        learning = deciding & torch.tensor(taught, device=device)
        # Time passes only from one taught decision to the next.
        discounts = torch.where(learning.any(1).roll(-1), settings.discount, 1.0)
        return cls(
            settings,
            legal=sent(legal_moves(actions)),
            picked=sent(picks(actions)),
            deciding=deciding,
            learning=learning,
            acted=(sent(episodes.acted) * learning).sum(1),
            times=times,
            rewards=sent(episodes.rewards)[times] * (times >= 0),
            discounts=(discounts * ~sent(episodes.ends_episode))[times] * (times >= 0),
        )

    def chances(self, policy: Policy) -> Tensor:
        """What `acted` is, under `policy`."""
        return (policy.of_picks(self.picked) * self.learning).sum(1)

    def value_targets(self, values: Tensor) -> Tensor:
        return self._by_row(targets.td_lambda(*self._sequences(values), self.settings.trace))

    def policy_losses(self, method: Method, chances: Tensor, values: Tensor | None) -> Tensor:
        """A loss for each row. With no critic's `values`, it is Satori's."""
        settings, is_taught = self.settings, self.learning.any(1)
        if values is None:
            returns = self._by_row(targets.discounted_returns(self.rewards, self.discounts))
            losses = objectives.satori_loss(chances, self.acted, returns, settings.clip_ratio)
        elif method == "ppo":
            advantages = self._by_row(targets.gae(*self._sequences(values), settings.trace))
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-6)
            losses = objectives.clipped_loss(chances, self.acted, advantages, settings.clip_ratio)
        else:
            sequences, ratios = self._sequences(values), (chances.detach() - self.acted).exp()
            vtrace = self._by_row(targets.vtrace_advantages(*sequences, ratios[self.times]))
            upgo = self._by_row(targets.upgo_returns(*sequences, settings.trace)) - values.detach()
            losses = -chances * (vtrace + settings.upgo_weight * ratios.clamp(max=1) * upgo)
        return losses * is_taught

    def _sequences(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        by_time = values.detach()[self.times] * (self.times >= 0)
        return self.rewards, self.discounts, torch.cat([by_time, torch.zeros_like(by_time[:1])])

    def _by_row(self, by_time: Tensor) -> Tensor:
        return by_time.T[self.times.T >= 0]
