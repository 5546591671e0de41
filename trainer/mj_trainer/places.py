"""A guess at the final places from the gaps in points, on which the reward `rank` rests."""

import torch
from torch import Tensor

_SWING = 4500  # points: the scale of the logistic curve for overtaking a seat in one round


def leads_of(scores: Tensor) -> Tensor:
    """`(rows, players, players - 1)`: each seat's lead over those that follow it."""
    return torch.stack([scores - scores.roll(-step, 1) for step in range(1, scores.shape[1])], 2)


def holding(leads: Tensor, deals_left: Tensor) -> Tensor:
    """How each lead will end, from -1 if it is sure to be lost to 1 if it is sure to hold."""
    return (leads / (2 * _SWING * deals_left.clamp(min=1).sqrt()[:, None, None])).tanh()
