"""The rank predictor: from the scores and the round to each seat's chance of each place."""

from itertools import permutations

import torch
from torch import Tensor, nn

from mj_engine.rules.events import SEATS

STANDING = ("round_number", "rounds_left", "dealer", "honba", "sticks", "score", "lead", "rank")
"""The features that it reads. They hold all that past rounds leave, so it needs no memory."""

_WIDTH = 64


class RankPredictor(nn.Module):
    """Classifies the 24 finishing orders, so that the chances add up by seat and by place."""

    orders: Tensor

    def __init__(self, scalars: int) -> None:
        super().__init__()
        orders = torch.tensor(list(permutations(range(SEATS))))
        self.register_buffer("orders", orders, persistent=False)
        self.layers = nn.Sequential(
            nn.Linear(scalars, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, len(orders)),
        )

    def forward(self, standing: Tensor) -> Tensor:
        return self.layers(standing)

    def order_of(self, final_ranks: Tensor) -> Tensor:
        """The class of each row of four ranks, 1 being first."""
        return (final_ranks[:, None] - 1 == self.orders).sum(-1).argmax(-1)

    def placements(self, logits: Tensor) -> Tensor:
        """`[row, seat, place]` is a probability; seats count from the viewer."""
        places = nn.functional.one_hot(self.orders).to(logits)
        return torch.einsum("bo,osp->bsp", logits.softmax(-1), places)
