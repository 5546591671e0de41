"""The 24 finishing orders. Predicting those makes the probabilities add up by seat and by place."""

import torch
from torch import Tensor

from mj_agent.model.graphs import constant
from mj_agent.networks.contract import ORDERS
from mj_engine.rules.events import SEATS


def order_of(final_ranks: Tensor) -> Tensor:
    """The class of each row of four ranks, 1 being first."""
    return (final_ranks[:, None] - 1 == constant(ORDERS, final_ranks.device)).sum(-1).argmax(-1)


def placements(logits: Tensor) -> Tensor:
    """`[row, seat, place]` is a probability; seats count from the viewer."""
    places = torch.nn.functional.one_hot(constant(ORDERS, logits.device), SEATS).to(logits)
    return torch.einsum("bo,osp->bsp", logits.softmax(-1), places)
