"""Sets of small numbers (kinds, seats, choices, yaku) held as the bits of one integer."""

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from mj_engine.compiling.jit import inner


@intrinsic
def size(_context: Any, _bits: Any) -> Any:
    """How many members a set of bits has."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@inner
def lowest(bits: int) -> int:
    """The lowest member of a set of bits that is not empty."""
    return trailing_zeros(bits)


@inner
def members(bits: int) -> Iterator[int]:
    """The members of a set of bits, lowest first."""
    while bits:
        yield lowest(bits)
        bits &= bits - 1


@inner
def has(bits: int, member: int) -> bool:
    return bits >> member & 1 != 0


@inner
def only_if(condition: bool, member: int) -> int:
    """The set of just this member if the condition holds, and else the empty set."""
    return condition << member  # without a branch, which the processor could seldom predict
