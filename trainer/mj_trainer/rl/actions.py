"""The two-level policy: a choice, and then for three of the choices a tile."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_agent.model.policy import LEGAL_KINDS, MASKED, TILE_CHOICES
from mj_agent.networks.network import Outputs
from mj_agent.players.player import members
from mj_engine.hand.tiles import KINDS, NO_TILE
from mj_engine.rules.decisions import CHOICES

HEADS = ("choice", "discard", "riichi", "kan")
"""Each is a distribution. Whatever has a value for each head has them in this order."""


def legal_moves(actions: NDArray[np.void]) -> NDArray[np.bool_]:
    """`(rows, heads, 34)`. The ten choices are padded, so that all heads have one shape."""
    sets = np.stack([actions[name] for name in ("legal_choices", *LEGAL_KINDS)], axis=1)
    return members(sets, KINDS).reshape(len(actions), len(HEADS), KINDS)


def deciding_heads(actions: NDArray[np.void]) -> NDArray[np.bool_]:
    """`(rows, heads)`: the head had a say in the move made, and more than one way to go."""
    reached = [np.ones(len(actions), bool), *(actions["choice"] == c.value for c in TILE_CHOICES)]
    return np.stack(reached, axis=1) & (legal_moves(actions).sum(-1) > 1)


def picks(actions: NDArray[np.void]) -> NDArray[np.int64]:
    """`(rows, heads)`: what each head picked, if it was asked."""
    tile = actions["tile"].clip(min=0)
    return np.stack([actions["choice"], *[tile] * len(TILE_CHOICES)], axis=1).astype(np.int64)


def moves_of(picked: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The choice and tile that the heads' picks amount to."""
    choices = picked[:, 0]
    names_tile = [choices == choice.value for choice in TILE_CHOICES]
    return choices, np.select(names_tile, list(picked[:, 1:].T), NO_TILE)


class Policy(NamedTuple):
    chances: Tensor
    """`(rows, heads, 34)` logarithms; an illegal move's is finite, and far below any other."""

    @classmethod
    def of(cls, outputs: Outputs, legal: Tensor) -> Self:
        choices = torch.nn.functional.pad(outputs.choices, (0, KINDS - CHOICES))
        logits = torch.cat([choices[:, None], outputs.tiles], dim=1)
        return cls(logits.masked_fill(~legal, MASKED).log_softmax(-1))

    def of_picks(self, picked: Tensor) -> Tensor:
        """`(rows, heads)`: the logarithm of each pick's chance."""
        return self.chances.gather(-1, picked[..., None])[..., 0]
