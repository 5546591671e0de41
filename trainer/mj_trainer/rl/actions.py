"""The two-level policy: a choice, and then for three of the choices a tile."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_agent.model.policy import LEGAL_KINDS, MASKED, TILE_CHOICES, Floats
from mj_agent.networks.contract import Outputs
from mj_agent.players.player import Integers
from mj_engine.compiling.bits import members
from mj_engine.compiling.jit import kernel
from mj_engine.hand.tiles import KINDS, NO_TILE
from mj_engine.rules.decisions import CHOICES

HEADS = ("choice", "discard", "riichi", "kan")
"""Each is a distribution. Whatever has a value for each head has them in this order."""


def legal_sets(actions: NDArray[np.void]) -> Integers:
    """`(rows, heads)`: what each head may pick, as bits."""
    return np.stack([actions[name] for name in ("legal_choices", *LEGAL_KINDS)], axis=1)


def deciding_heads(actions: NDArray[np.void]) -> NDArray[np.bool_]:
    """`(rows, heads)`: the head had a say in the move made, and more than one way to go."""
    reached = [np.ones(len(actions), bool), *(actions["choice"] == c.value for c in TILE_CHOICES)]
    return np.stack(reached, axis=1) & (np.bitwise_count(legal_sets(actions)) > 1)


def picks(actions: NDArray[np.void]) -> Integers:
    """`(rows, heads)`: what each head picked, if it was asked."""
    tile = actions["tile"].clip(min=0)
    return np.stack([actions["choice"], *[tile] * len(TILE_CHOICES)], axis=1).astype(np.int64)


def moves_of(picked: Integers) -> tuple[Integers, NDArray[Any]]:
    """The choice and tile that the heads' picks amount to."""
    choices = picked[:, 0]
    names_tile = [choices == choice.value for choice in TILE_CHOICES]
    return choices, np.select(names_tile, list(picked[:, 1:].T), NO_TILE)


def logits_by_head(outputs: Outputs, temperature: float) -> Tensor:
    """`(rows, heads, 34)`. The ten choices are padded, so that all heads have one shape."""
    choices = torch.nn.functional.pad(outputs.choices, (0, KINDS - CHOICES))
    return torch.cat([choices[:, None], outputs.tiles], dim=1).div_(temperature)


class Policy(NamedTuple):
    log_probs: Tensor
    """`(rows, heads, 34)`. An illegal move's is finite, and far below any other."""

    @classmethod
    def of(cls, logits: Tensor, legal: Tensor) -> Self:
        return cls(torch.where(legal, logits, MASKED).log_softmax(-1))

    def of_picks(self, picked: Tensor) -> Tensor:
        """`(rows, heads)`."""
        return self.log_probs.gather(-1, picked[..., None])[..., 0]


class Samples(NamedTuple):
    picked: Integers
    log_probs: Floats
    """`(rows, heads)`, of the picks."""
    probabilities: Floats
    """`(rows, heads, 34)`."""


def sample(logits: Floats, actions: NDArray[np.void], random: np.random.Generator) -> Samples:
    """A pick for every head, from the distribution that `Policy` gives."""
    shape = len(actions), len(HEADS)
    samples = Samples(np.zeros(shape, np.int64), np.zeros(shape, np.float32), np.zeros_like(logits))
    _sample(logits, legal_sets(actions), random.random(shape), *samples)
    if not np.isfinite(samples.log_probs).all():
        raise FloatingPointError("the network's outputs have overflowed")
    return samples


@kernel
def _sample(
    logits: Any, legal: Any, draws: Any, picked: Any, log_probs: Any, probabilities: Any
) -> None:
    """It visits only what is legal: a dozen of a row's 136 logits."""
    for row in range(len(legal)):
        for head in range(legal.shape[1]):
            top, total = -np.inf, 0.0
            for move in members(legal[row, head]):
                top = max(top, logits[row, head, move])
            for move in members(legal[row, head]):
                probabilities[row, head, move] = np.exp(np.float32(logits[row, head, move] - top))
                total += probabilities[row, head, move]
            left = draws[row, head]
            for move in members(legal[row, head]):
                probabilities[row, head, move] /= total
                if left >= 0 and probabilities[row, head, move] != 0:
                    picked[row, head] = move
                    left -= probabilities[row, head, move]
            if legal[row, head]:
                log_probs[row, head] = np.log(probabilities[row, head, picked[row, head]])
