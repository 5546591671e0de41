"""The 24 finishing orders. Predicting those makes the probabilities add up by seat and by place."""

import torch
from torch import Tensor

from mj_agent.networks.contract import ORDERS

_PLACES = torch.tensor(ORDERS)


def order_of(final_ranks: Tensor) -> Tensor:
    """The class of each row of four ranks, 1 being first."""
    return (final_ranks[:, None] - 1 == _PLACES.to(final_ranks.device)).sum(-1).argmax(-1)


def placements(logits: Tensor) -> Tensor:
    """`[row, seat, place]` is a probability; seats count from the viewer."""
    places = torch.nn.functional.one_hot(_PLACES).to(logits)
    return torch.einsum("bo,osp->bsp", logits.softmax(-1), places)
