"""Every move as one number: a kind for each choice that names a tile, and then the choices."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_agent.model.policy import MASKED, TILE_CHOICES, Floats, Prediction
from mj_engine.hand.tiles import KINDS, NO_TILE
from mj_engine.rules.decisions import CHOICES, Choice

Move = tuple[Choice, int]
"""A choice, and its kind or NO_TILE."""

MOVES: tuple[Move, ...] = (
    *((choice, kind) for choice in TILE_CHOICES for kind in range(KINDS)),
    *((choice, NO_TILE) for choice in Choice if choice not in TILE_CHOICES),
)
CHOICE_OF, KIND_OF_MOVE = np.array(MOVES).T
NO_MOVE = -1

_NUMBERS = np.array(
    [
        [
            MOVES.index((choice, kind if choice in TILE_CHOICES else NO_TILE))
            for kind in range(KINDS)
        ]
        for choice in map(Choice, range(CHOICES))
    ]
)


def move_numbers(choices: ArrayLike, kinds: ArrayLike) -> NDArray[np.int64]:
    return _NUMBERS[np.asarray(choices), np.asarray(kinds)]


def log_policy(prediction: Prediction) -> Floats:
    """`(rows, moves)`, with -inf for what is illegal."""
    logs = _log_softmax(prediction.choice_logits)[:, CHOICE_OF]
    tiles = _log_softmax(prediction.tile_logits).reshape(len(logs), len(TILE_CHOICES) * KINDS)
    logs[:, : tiles.shape[1]] += tiles
    return np.where(logs > MASKED / 2, logs, -np.inf)


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
