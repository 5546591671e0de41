"""Operations on a *plane*, a byte for each tile kind, that take a few vector instructions.

numba leaves loops this short to go a byte at a time, so these are written as LLVM's own code. Each
docstring gives the loop that it stands for.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mj_engine.hand.tiles import KINDS

BYTE, WORD = ir.IntType(8), ir.IntType(64)


class Part:
    """Some lanes of a vector that is longer than a register, and the code that reaches them."""

    def __init__(self, builder: ir.IRBuilder, first: int, lanes: int) -> None:
        self.builder, self.first, self.lanes = builder, first, lanes

    def load(self, start: ir.Value, offset: int = 0, lane: ir.IntType = BYTE) -> ir.Value:
        return self.builder.load(self._pointer(start, offset, lane), align=1)

    def store(self, values: ir.Value, start: ir.Value, offset: int = 0) -> None:
        self.builder.store(values, self._pointer(start, offset, values.type.element), align=1)

    def constant(self, values: int | list[int], lane: ir.IntType = BYTE) -> ir.Value:
        every = [values] * self.lanes if isinstance(values, int) else values[self.first :]
        return ir.Constant(ir.VectorType(lane, self.lanes), every[: self.lanes])

    def repeated(self, value: ir.Value) -> ir.Value:
        """The lowest byte of an integer, in every lane."""
        blank, zeros = self.constant(0), self.constant(0, ir.IntType(32))
        first = self.builder.insert_element(blank, self.builder.trunc(value, BYTE), WORD(0))
        return self.builder.shuffle_vector(first, blank, zeros)

    def only(self, kinds: ir.Value, values: ir.Value) -> ir.Value:
        """`values` in the lanes of a kind set, and 0 in the others."""
        builder = self.builder
        bits = builder.trunc(builder.lshr(kinds, WORD(self.first)), ir.IntType(self.lanes))
        chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), self.lanes))
        return builder.select(chosen, values, self.constant(0))

    def _pointer(self, start: ir.Value, offset: int, lane: ir.IntType) -> ir.Value:
        pointer = ir.VectorType(lane, self.lanes).as_pointer()
        offset += self.first * lane.width // 8
        return cgutils.pointer_add(self.builder, start, offset, pointer)


def parts(builder: ir.IRBuilder, lanes: int = KINDS) -> Iterator[Part]:
    """Parts whose sizes are powers of two, which every processor's code generator handles well."""
    first = 0
    while first < lanes:
        size = min(32, 1 << (lanes - first).bit_length() - 1)
        yield Part(builder, first, size)
        first += size


def lowered(result: Any, arguments: tuple[Any, ...], generate: Callable[..., Any]) -> Any:
    """What an intrinsic returns. `generate` gets the builder, then arrays as their addresses."""
    wide = [types.int64 if isinstance(each, types.Integer) else each for each in arguments]

    def lower(context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> Any:
        plain = [
            context.make_array(type)(context, builder, value).data
            if isinstance(type, types.Array)
            else value
            for type, value in zip(wide, values, strict=True)
        ]
        return generate(builder, *plain)

    return result(*wide), lower


@intrinsic
def mark(_context: Any, plane: Any, kinds: Any, amount: Any) -> Any:
    """`for kind in members(kinds): plane[kind] += amount`"""

    def generate(builder: Any, plane: Any, kinds: Any, amount: Any) -> None:
        for part in parts(builder):
            added = part.only(kinds, part.repeated(amount))
            part.store(builder.add(part.load(plane), added), plane)

    return lowered(types.void, (plane, kinds, amount), generate)


@intrinsic
def add_plane(_context: Any, plane: Any, other: Any, times: Any) -> Any:
    """`for kind in range(KINDS): plane[kind] += times * other[kind]`"""

    def generate(builder: Any, plane: Any, other: Any, times: Any) -> None:
        for part in parts(builder):
            added = builder.mul(part.load(other), part.repeated(times))
            part.store(builder.add(part.load(plane), added), plane)

    return lowered(types.void, (plane, other, times), generate)


@intrinsic
def kinds_with_bit(_context: Any, plane: Any, bit: Any) -> Any:
    """`sum(1 << kind for kind in range(KINDS) if plane[kind] & bit)`"""

    def generate(builder: Any, plane: Any, bit: Any) -> Any:
        kinds = WORD(0)
        for part in parts(builder):
            masked = builder.and_(part.load(plane), part.repeated(bit))
            found = builder.icmp_unsigned("!=", masked, part.constant(0))
            bits = builder.zext(builder.bitcast(found, ir.IntType(part.lanes)), WORD)
            kinds = builder.or_(kinds, builder.shl(bits, WORD(part.first)))
        return kinds

    return lowered(types.int64, (plane, bit), generate)


@intrinsic
def total(_context: Any, plane: Any, kinds: Any) -> Any:
    """`sum(plane[kind] for kind in members(kinds))`, which must be under 256."""

    def generate(builder: Any, plane: Any, kinds: Any) -> Any:
        summed = BYTE(0)
        for part in parts(builder):
            values = part.only(kinds, part.load(plane))
            add_up = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(BYTE, [values.type]),
                f"llvm.vector.reduce.add.v{part.lanes}i8",
            )
            summed = builder.add(summed, builder.call(add_up, [values]))
        return builder.zext(summed, WORD)

    return lowered(types.int64, (plane, kinds), generate)
