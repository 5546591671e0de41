"""Many hands in players' notation at once, for the index."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mj_engine.jit import kernel
from mj_engine.tiles import KINDS, RANKS

_ZERO = ord("0")
_SUIT_LETTERS = tuple(b"mpsz")


def hand_texts(copies: NDArray[np.uint8], reds: NDArray[np.uint8]) -> pa.Array:
    """`format_tiles` of each row of two `(rows, 34)` planes."""
    text = np.empty(int(copies.sum()) + len(copies) * len(_SUIT_LETTERS), np.uint8)
    ends = np.zeros(len(copies) + 1, np.int32)
    _spell(copies, reds, text, ends)
    return pa.StringArray.from_buffers(len(copies), pa.py_buffer(ends), pa.py_buffer(text))


@kernel
def _spell(
    copies: NDArray[np.uint8],
    reds: NDArray[np.uint8],
    text: NDArray[np.uint8],
    ends: NDArray[np.int32],
) -> None:
    end = 0
    for row in range(len(copies)):
        for suit, letter in enumerate(_SUIT_LETTERS):
            start = end
            for kind in range(suit * RANKS, min((suit + 1) * RANKS, KINDS)):
                for copy in range(copies[row, kind]):
                    text[end] = _ZERO if copy < reds[row, kind] else _ZERO + 1 + kind - suit * RANKS
                    end += 1
            if end > start:
                text[end] = letter
                end += 1
        ends[row + 1] = end
