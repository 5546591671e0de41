"""The 12 symmetries of the game: six orders of the suits, each with and without ranks mirrored.

Only all-green breaks them. Each function returns a row for each symmetry, the identity first and
the mirrored ones last.
"""

from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import EAST, KINDS, RANKS, SUITS
from mj_engine.rules.decisions import CHOICES, Choice

SUIT_ORDERS = 6
SYMMETRIES = 2 * SUIT_ORDERS


def kind_images() -> NDArray[np.int64]:
    """`[s, k]` is the kind that symmetry s turns kind k into."""
    suits = np.arange(EAST).reshape(SUITS, RANKS)
    return np.array(
        [
            [*suits[list(order), ::direction].flat, *range(EAST, KINDS)]
            for direction in (1, -1)
            for order in permutations(range(SUITS))
        ]
    )


def choice_images() -> NDArray[np.int64]:
    """`[s, c]` is the choice that symmetry s turns choice c into. Each row is its own inverse."""
    images = np.tile(np.arange(CHOICES), (SYMMETRIES, 1))
    images[SUIT_ORDERS:, [Choice.CHI_LOW, Choice.CHI_HIGH]] = Choice.CHI_HIGH, Choice.CHI_LOW
    return images


def byte_sources(layout: Layout) -> NDArray[np.int64]:
    """`row[sources[s]]` is a packed row under symmetry s."""
    sources = np.tile(np.arange(layout.width), (SYMMETRIES, 1))
    kind_sources = np.argsort(kind_images())
    starts = {slot.strip * KINDS for slots in layout.slots.values() for slot in slots}
    for start in starts | ({layout.history_start} if layout.has_history else set()):
        sources[:, start : start + KINDS] = start + kind_sources
    for scalar in layout.scalars:
        if scalar.mirror:
            places = layout.scalar_bytes
            sources[SUIT_ORDERS:, places[scalar.name]] = places[scalar.mirror]
    return sources
