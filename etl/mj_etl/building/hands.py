"""The tiles of many packed rows at once, for the index: each hand as text, and the offered tile."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.bits import lowest, members
from mj_engine.compiling.jit import inner, kernel
from mj_engine.features.declarations import FEATURES
from mj_engine.features.layout import Slot
from mj_engine.features.planes import kinds_with_bit
from mj_engine.hand.tiles import HONOURS, KINDS, MAN, NO_TILE, PIN, RANKS, SOU

_ZERO, _ONE = b"01"
_SUIT_LETTERS, _SUITS = np.array(list(b"mpsz")), np.array([MAN, PIN, SOU, HONOURS])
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
    text = np.empty(rows * _LONGEST_TEXT, np.uint8)
    lengths, offered = np.empty(rows, np.int32), np.empty(rows, np.int8)
    end = _read_hands(features, text, lengths, offered)
    return Hands(text[:end], lengths, offered)


@kernel
def _read_hands(features: Any, text: Any, lengths: Any, offered: Any) -> int:
    end = 0
    for place in range(len(features)):
        row, start = features[place], end
        end = _spell(row, text, start)
        lengths[place] = end - start
        offer = _kinds_in(row, _OFFERED)
        offered[place] = lowest(offer) if offer else NO_TILE
    return end


@inner
def _spell(row: Any, text: Any, end: int) -> int:
    """Append the row's hand to `text`, and return the new end."""
    held = _kinds_in(row, _HAND)
    for suit in range(len(_SUITS)):
        for kind in members(held & _SUITS[suit]):
            copies = _value(row, _HAND, kind)
            for copy in range(copies):
                text[end + copy] = _ONE + kind % RANKS
            if _value(row, _RED_FIVE, kind):
                text[end] = _ZERO
            end += copies
        if held & _SUITS[suit]:
            text[end] = _SUIT_LETTERS[suit]
            end += 1
    return end


@inner
def _kinds_in(row: Any, slot: Slot) -> int:
    return kinds_with_bit(row[slot.strip * KINDS :], slot.mask << slot.shift)


@inner
def _value(row: Any, slot: Slot, kind: int) -> int:
    return row[slot.strip * KINDS + kind] >> slot.shift & slot.mask
