"""Operations on a *plane*: a byte for each tile kind.

numba runs loops this short a byte at a time, so `mark` and `add_plane` take eight kinds at once as
one 64-bit word. No sum may leave the range 0 to 255, or it would carry into its neighbour.
"""

from typing import Any

import numpy as np

from mj_engine.compiling.bits import only_if
from mj_engine.compiling.jit import inlined
from mj_engine.hand.tiles import KINDS

_WORDS = KINDS // 8
_REST = 8 * _WORDS  # the first kind that no word holds
# For each set of eight kinds, the word that has a 1 in each member's byte.
_ONES = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.int8).view(np.int64).ravel()


@inlined
def mark(plane: Any, kinds: int, amount: int) -> None:
    """`for kind in members(kinds): plane[kind] += amount`"""
    words = plane[:_REST].view(np.int64)
    for index in range(_WORDS):
        words[index] += amount * _ONES[kinds >> 8 * index & 255]
    for kind in range(_REST, KINDS):
        plane[kind] += amount * (kinds >> kind & 1)


@inlined
def add_plane(plane: Any, other: Any, times: int) -> None:
    """`plane += times * other`"""
    words, others = plane[:_REST].view(np.int64), other[:_REST].view(np.int64)
    for index in range(_WORDS):
        words[index] += times * others[index]
    for kind in range(_REST, KINDS):
        plane[kind] += times * other[kind]


@inlined
def kinds_with_bit(plane: Any, bit: int) -> int:
    kinds = 0
    for kind in range(KINDS):
        kinds |= only_if(plane[kind] & bit != 0, kind)
    return kinds
