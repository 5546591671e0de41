"""Losses on a policy, one for each sample. `old_log_probs` are those of the policy that acted."""

import torch
from torch import Tensor


def clipped_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: float
) -> Tensor:
    """PPO (Schulman et al. 2017): −min(ρA, clamp(ρ, 1−ε, 1+ε)·A)."""
    ratios = (log_probs - old_log_probs).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def satori_loss(log_probs: Tensor, old_log_probs: Tensor, returns: Tensor, clip: float) -> Tensor:
    """−clamp(ρ, 1−ε, 1+ε)·u·log π. The clamp caps a sample's weight but keeps its gradient."""
    return (
        -(log_probs - old_log_probs).detach().exp().clamp(1 - clip, 1 + clip) * returns * log_probs
    )


def entropy(log_probs: Tensor) -> Tensor:
    """Of each distribution along the last axis. A ruled-out move's logarithm must be finite."""
    return -(log_probs.softmax(-1) * log_probs).sum(-1)  # `exp` is slow on ruled-out moves
