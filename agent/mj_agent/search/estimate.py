"""What a move is likely to cost beside the model's own, before any playout. It is learned.

It only says where playouts are worth their time, and how much they must show to overrule the model.
A cost has two parts. The harm that the model sees in the move is above 0, and now and then large.
What the model misses is normal about 0, so that is the only way for the move to be the better one.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor, nn

from mj_agent.model.moves import Move
from mj_agent.model.policy import Floats
from mj_agent.search.playouts import LUCKS
from mj_agent.search.sight import Sight, is_twin
from mj_engine.features.declarations import BUILT_IN
from mj_engine.hand.tiles import KIND_OF
from mj_engine.rules.decisions import DISCARDING, Choice

_HARMS = np.exp([0.8 * NormalDist().inv_cdf((at + 0.5) / 16) for at in range(16)])
HARMS = _HARMS / _HARMS.mean()
"""Multiples of the mean harm that are equally likely: a log-normal distribution."""

_TRAITS = 13
_USUAL = 0.02  # places


class Estimate(nn.Module):
    luck_worth: Tensor
    """The places that each of a playout's lucks adds, over all positions."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2, _TRAITS))
        self.register_buffer("luck_worth", torch.zeros(LUCKS))

    def forward(self, traits: Tensor) -> Tensor:
        """The costs' means, and the deviations of what the model misses."""
        return _USUAL * (self.weight @ traits.T).exp()


def traits_of(sight: Sight, moves: Sequence[Move], chances: Floats) -> Floats:
    """A row for each move. The first is the model's own."""
    choices, tiles = np.array(moves).T
    is_discard, kinds = np.isin(choices, DISCARDING), KIND_OF[tiles]

    def seen(name: str) -> np.ndarray:
        return BUILT_IN.unpack(sight.features[0], name).astype(np.float32)

    def beside_first(values: np.ndarray) -> np.ndarray:
        return np.where(is_discard & is_discard[0], values[kinds] - values[kinds[0]], 0)

    def differs(*among: int) -> np.ndarray:
        return np.isin(choices, among) != (choices[0] in among)

    gaps = np.log(chances[0] / chances.clip(1e-5)).clip(0)
    traits = [
        *(1, np.log(gaps + 0.3), gaps / 5, [is_twin(move) for move in moves]),
        *(seen("riichi_count") > 0, seen("wall") / 35 - 1, seen("shanten").clip(max=3) / 2),
        *(seen("rounds_left") == 0, abs(beside_first(seen("keeps_shanten")))),
        abs(beside_first(seen("riichi_danger"))) / 3,
        *(differs(Choice.RIICHI), differs(Choice.PASS, Choice.KAN), differs(Choice.WIN)),
    ]
    return np.stack(np.broadcast_arrays(*traits), 1, dtype=np.float32)
