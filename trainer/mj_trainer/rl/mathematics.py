"""Returns, advantages and losses, as pure functions.

Sequences have time first. `rewards[t]` and `discounts[t]` follow action t, and a discount of 0
ends an episode. `values` has one step more than they, from which a sequence that was cut goes on.
"""

from collections.abc import Callable

import torch
from torch import Tensor

_MOST_WEIGHT, _MOST_RATIO = 50, 4


def discounted_returns(rewards: Tensor, discounts: Tensor) -> Tensor:
    """Gₜ = rₜ + γₜGₜ₊₁, with nothing after the last step."""
    _check(rewards, discounts)
    last = torch.zeros_like(rewards[0])
    return _backwards(lambda t, later: rewards[t].addcmul(discounts[t], later), len(rewards), last)


def gae(rewards: Tensor, discounts: Tensor, values: Tensor, trace: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al. 2016): Aₜ = δₜ + γₜλAₜ₊₁.

    Aₜ + Vₜ is the λ-return (Sutton 1988), which the critic learns.
    """
    _check(rewards, discounts, values=values)
    td_errors = rewards + discounts * values[1:] - values[:-1]
    return discounted_returns(td_errors, trace * discounts)


def upgo_returns(rewards: Tensor, discounts: Tensor, values: Tensor, trace: float) -> Tensor:
    """Returns that follow an episode only while it goes better than expected (Vinyals et al. 2019).

    Uₜ = rₜ + γₜ·max(Vₜ₊₁, (1−λ)Vₜ₊₁ + λUₜ₊₁).
    """
    _check(rewards, discounts, values=values)

    def step(t: int, later: Tensor) -> Tensor:
        expected = values[t + 1]
        return rewards[t] + discounts[t] * expected.maximum(expected.lerp(later, trace))

    return _backwards(step, len(rewards), values[-1])


def vtrace_advantages(
    rewards: Tensor, discounts: Tensor, values: Tensor, ratios: Tensor, trace: float = 1
) -> Tensor:
    """vₜ − Vₜ = ρ̄ₜδₜ + γₜcₜ(vₜ₊₁ − Vₜ₊₁), with ρ̄ = min(1, ρ) and c = λρ̄ (Espeholt et al. 2018).

    At λ = 1 that is the paper's advantage, ρ̄ₜ(rₜ + γₜvₜ₊₁ − Vₜ), where v is V-trace's value.
    """
    _check(rewards, discounts, ratios, values=values)
    capped = ratios.clamp(max=1)
    td_errors = rewards + discounts * values[1:] - values[:-1]
    return discounted_returns(capped * td_errors, trace * capped * discounts)


def clipped_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: float
) -> Tensor:
    """PPO (Schulman et al. 2017): −min(ρA, clamp(ρ, 1−ε, 1+ε)·A)."""
    ratios = (log_probs - old_log_probs).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def satori_loss(log_probs: Tensor, old_log_probs: Tensor, returns: Tensor, clip: float) -> Tensor:
    """−clamp(ρ, 1−ε, 1+ε)·u·log π. The clamp caps a sample's weight but keeps its gradient."""
    ratios = (log_probs - old_log_probs).detach().exp()
    return -ratios.clamp(1 - clip, 1 + clip) * returns * log_probs


def value_loss(
    log_probs: Tensor, old_log_probs: Tensor, entropies: Tensor, advantages: Tensor, heat: float
) -> Tensor:
    """½ρ(Q − V − A)², where Q − V is the move's logit less the policy's mean (Wang et al. 2016).

    The policy is that at the temperature `heat`, and the advantages are in logits. Older weights
    made the moves, so without the ratio ρ the logits would move to make up for the critic's errors.
    """
    ratios = (log_probs - old_log_probs).detach().exp().clamp(max=_MOST_RATIO)
    return ratios * (heat * (log_probs + entropies.detach()) - advantages).square() / 2


def extreme(returns: Tensor) -> Tensor:
    """The size that only one in 200 exceeds."""
    return returns.abs().topk(len(returns) // 200 + 1, sorted=False).values.min()


def standardised(values: Tensor, counts: Tensor) -> Tensor:
    """To a mean of 0 and a deviation of 1, among those that count."""
    size = counts.sum().clamp(min=1)
    centred = values - (values * counts).sum() / size
    return centred / (((centred.square() * counts).sum() / size).sqrt() + 1e-6)


def thinned(chances: Tensor, counts: Tensor, certainty: float, size: int) -> tuple[Tensor, Tensor]:
    """`size` moves in a random order, and weights by which they stand for all that count.

    A move's gradient is in proportion to 1 − p, and past `certainty` so is its chance to be picked.
    This is priority sampling (Duffield et al. 2007), whose size is fixed.
    """
    doubts = ((1 - chances) / (1 - certainty)).clamp(1 / _MOST_WEIGHT, 1) if certainty < 1 else 1
    keys = torch.rand_like(chances) / doubts + ~counts * _MOST_WEIGHT
    lowest, picked = keys.topk(size, largest=False, sorted=False)
    picked = picked[torch.randperm(size, device=picked.device)]
    return picked, (counts / (doubts * lowest.max()).clamp(max=1))[picked]


def _backwards(step: Callable[[int, Tensor], Tensor], length: int, last: Tensor) -> Tensor:
    results = [last]
    for t in reversed(range(length)):
        results.append(step(t, results[-1]))
    return torch.stack(results[:0:-1])


def _check(rewards: Tensor, *alike: Tensor, values: Tensor | None = None) -> None:
    if any(other.shape != rewards.shape for other in alike):
        raise ValueError(f"every sequence must have the rewards' shape, {tuple(rewards.shape)}")
    if values is not None and values[1:].shape != rewards.shape:
        raise ValueError("values must have one step more than the rewards")
