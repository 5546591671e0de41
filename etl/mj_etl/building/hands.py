"""The tiles of many packed rows at once, for the index: each hand as text, and the offered tile."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.features.declarations import FEATURES
from mj_engine.features.layout import Slot
from mj_engine.jit import inner, kernel
from mj_engine.tiles import COPIES, FIVE, KINDS, NO_TILE, RANKS

_ZERO = ord("0")
_SUIT_LETTERS = tuple(b"mpsz")
_LONGEST_TEXT = 14 + len(_SUIT_LETTERS)
_HAND, _RED_FIVE, _OFFERED = (FEATURES.slots[name][0] for name in ("hand", "red_five", "offered"))


class Hands(NamedTuple):
    text: NDArray[np.uint8]
    """Each hand as `format_tiles` writes it, one after another."""
    lengths: NDArray[np.int32]
    offered: NDArray[np.int8]
    """A kind, or NO_TILE."""


def read_hands(features: NDArray[np.uint8]) -> Hands:
    rows = len(features)
    text = np.empty(rows * _LONGEST_TEXT + COPIES, np.uint8)
    lengths, offered = np.empty(rows, np.int32), np.empty(rows, np.int8)
    end = _read_hands(features, text, lengths, offered)
    return Hands(text[:end], lengths, offered)


@kernel
def _read_hands(features: Any, text: Any, lengths: Any, offered: Any) -> int:
    end = 0
    for place in range(len(features)):
        row, start = features[place], end
        for suit in range(len(_SUIT_LETTERS)):
            end = _spell_suit(row, suit, text, end)
        lengths[place] = end - start
        offer = NO_TILE
        for kind in range(KINDS):
            offer += (kind - NO_TILE) * _value(row, _OFFERED, kind)
        offered[place] = offer
    return end


@inner
def _spell_suit(row: Any, suit: int, text: Any, start: int) -> int:
    # Writing four copies and keeping as many as are held is three times faster than branching.
    end = start
    for rank in range(min(RANKS, KINDS - suit * RANKS)):
        kind = suit * RANKS + rank
        for copy in range(COPIES):
            text[end + copy] = _ZERO + 1 + rank
        if rank == FIVE:
            text[end] -= (1 + FIVE) * _value(row, _RED_FIVE, kind)
        end += _value(row, _HAND, kind)
    text[end] = _SUIT_LETTERS[suit]
    return end + (end > start)


@inner
def _value(row: Any, slot: Slot, kind: int) -> int:
    return row[slot.strip * KINDS + kind] >> slot.shift & slot.mask
