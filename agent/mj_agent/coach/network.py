"""The cost network: several small ones side by side, whose disagreement is the uncertainty."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mj_engine.drivers.simulator.luck import LUCK_SHAPE

OUTCOMES = ("place", "points", "won", "dealt_in")
UNITS = (0.25, 3000.0, 0.3, 0.3)
"""Of each outcome: about how far two playouts of one position lie apart."""

_LUCK = LUCK_SHAPE[0] * LUCK_SHAPE[1]
_UNNAMED = 3  # further things that a move may change, which only the place shows
_TERMS = len(OUTCOMES) - 1 + _UNNAMED


class Estimates(NamedTuple):
    """In UNITS. Each begins with an axis of members, and one of positions."""

    values: Tensor
    """`(moves, outcomes)`. Only the differences between a position's moves mean something."""
    luck_worth: Tensor
    """`(moves, outcomes, luck)`: what each tally of luck adds to a playout."""
    log_variance: Tensor
    """`(outcomes,)`: of a playout."""
    outlook: Tensor
    """What the tiles add to the place that the scores alone predict."""


class _Layers(nn.Module):
    """A linear layer for each member."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(gain * torch.randn(members, inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = torch.baddbmm(self.bias, inputs.flatten(1, -2), self.weight)
        return outputs.unflatten(1, inputs.shape[1:-1])


class _Standardise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("deviation", torch.ones(inputs))

    def fit(self, sample: Tensor) -> None:
        deviation = sample.std(0)
        self.mean, self.deviation = sample.mean(0), deviation.where(deviation > 1e-3, 1e4)

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.mean) / self.deviation).clip(-8, 8)


class CostNetwork(nn.Module):
    """The place is what a move does to the round, times what the situation stakes on each thing."""

    def __init__(self, situation_inputs: int, move_inputs: int, members: int, width: int) -> None:
        super().__init__()
        self.shape = situation_inputs, move_inputs, members, width
        self.members = members
        self.standard_situation = _Standardise(situation_inputs)
        self.standard_move = _Standardise(move_inputs)
        self.situation = _Layers(members, situation_inputs, width, 0.5)
        self.context = _Layers(members, width, 2 * width, 0.3)
        self.move = _Layers(members, move_inputs, width, 0.5)
        self.second = _Layers(members, width, width)
        self.terms = _Layers(members, width, _TERMS, 0.05)
        self.luck = _Layers(members, width, len(OUTCOMES) * _LUCK, 0)
        self.of_situation = _Layers(members, width, _TERMS + len(OUTCOMES) + 1, 0.05)
        self.usual_stakes = nn.Parameter(torch.tensor([-0.6, 0, 0, *[0.2] * _UNNAMED]))

    @staticmethod
    def fewest_weights(situation_inputs: int, move_inputs: int, members: int, width: int) -> int:
        sizes = abs(situation_inputs) + abs(move_inputs) + abs(width) + 1
        return max(abs(members), 1) * max(abs(width), 1) * sizes

    def forward(self, situations: Tensor, moves: Tensor) -> Estimates:
        """Takes `(members, positions, inputs)` and `(members, positions, moves, inputs)`."""
        situation = self.situation(self.standard_situation(situations)).relu()
        shift, gain = self.context(situation)[:, :, None].chunk(2, -1)
        first = (self.move(self.standard_move(moves)) + shift).relu()
        second = (first + self.second(first).relu()) * (1 + gain)
        terms = self.terms(second)
        stakes, log_variance, outlook = self.of_situation(situation).split(
            [_TERMS, len(OUTCOMES), 1], -1
        )
        place = (terms * (self.usual_stakes + stakes)[:, :, None]).sum(-1, keepdim=True)
        return Estimates(
            torch.cat([place, terms[..., :-_UNNAMED]], -1),
            self.luck(second).unflatten(-1, (len(OUTCOMES), _LUCK)),
            log_variance,
            outlook[..., 0],
        )
