"""Returns and advantages, as pure functions of sequences that have time first.

`rewards[t]` and `discounts[t]` follow action t, and a discount of 0 ends an episode. `values` has
one step more than they: the last is where a sequence that was cut short goes on from.
"""

from collections.abc import Callable

import torch
from torch import Tensor


def discounted_returns(rewards: Tensor, discounts: Tensor) -> Tensor:
    """Gₜ = rₜ + γₜGₜ₊₁, with nothing after the last step."""
    _check(rewards, discounts)
    return _backwards(
        lambda t, later: rewards[t] + discounts[t] * later,
        len(rewards),
        torch.zeros_like(rewards[0]),
    )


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
