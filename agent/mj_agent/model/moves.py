"""Every move as one number: a kind for each choice that names a tile, and then the choices.

Needs no torch.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_engine.hand.tiles import KINDS, NO_TILE
from mj_engine.rules.decisions import CHOICES, TILE_MASKS, Choice

Move = tuple[Choice, int]
"""A choice, and its kind or NO_TILE."""

TILE_CHOICES = tuple(TILE_MASKS)
"""The choices that go on to name a tile, in the order of the tile logits."""
LEGAL_KINDS = tuple(TILE_MASKS.values())
"""The field of an ACTION record that masks each."""

MOVES: tuple[Move, ...] = (
    *((choice, kind) for choice in TILE_CHOICES for kind in range(KINDS)),
    *((choice, NO_TILE) for choice in Choice if choice not in TILE_CHOICES),
)
CHOICE_OF, KIND_OF_MOVE = np.array(MOVES).T

NUMBERS = tuple(
    tuple(MOVES.index((c, kind if c in TILE_CHOICES else NO_TILE)) for kind in range(KINDS))
    for c in Choice
)
"""By choice and kind."""
_NUMBERS = np.array(NUMBERS)


def move_numbers(choices: ArrayLike, kinds: ArrayLike) -> NDArray[np.int64]:
    return _NUMBERS[np.asarray(choices), np.asarray(kinds)]


def answers(moves: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The choices and tiles that the tables take."""
    return CHOICE_OF[moves], KIND_OF_MOVE[moves]


def members(sets: NDArray[np.integer], count: int) -> NDArray[np.bool_]:
    """With an axis of `count` added: the lowest bits of each set of choices or kinds."""
    octets = sets.astype("<i8")[..., None].view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little").view(np.bool_)


def legal_mask(actions: NDArray[np.void]) -> NDArray[np.bool_]:
    """`(rows, moves)`, of ACTION records."""
    mask = members(actions["legal_choices"], CHOICES)[:, CHOICE_OF]
    kinds = np.hstack([members(actions[name], KINDS) for name in LEGAL_KINDS])
    mask[:, : kinds.shape[1]] &= kinds
    return mask
