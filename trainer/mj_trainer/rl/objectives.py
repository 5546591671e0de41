"""Losses on a policy, one for each sample. Chances are given as their logarithms."""

import torch
from torch import Tensor


def clipped_loss(chances: Tensor, acted: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO (Schulman et al. 2017): −min(ρA, clamp(ρ, 1−ε, 1+ε)·A)."""
    ratios = (chances - acted).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def satori_loss(chances: Tensor, acted: Tensor, returns: Tensor, clip: float) -> Tensor:
    """−clamp(ρ, 1−ε, 1+ε)·u·log π. The clamp caps a sample's weight but keeps its gradient."""
    return -(chances - acted).detach().exp().clamp(1 - clip, 1 + clip) * returns * chances


def entropy(chances: Tensor) -> Tensor:
    """Of each distribution along the last axis. A ruled-out move's logarithm must be finite."""
    return -(chances.exp() * chances).sum(-1)


def divergence(teacher: Tensor, learner: Tensor) -> Tensor:
    """KL(teacher‖learner) along the last axis."""
    return (teacher.exp() * (teacher - learner)).sum(-1)
