"""Operations on a *plane*: a byte for each tile kind.

numba runs loops this short a byte at a time, so these take the first 32 kinds as one LLVM vector.
A vector of all 34 would be three times as slow on processors whose registers hold only 32.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mj_engine.compiling.bits import only_if
from mj_engine.compiling.jit import inlined
from mj_engine.features.layout import Layout, Slot
from mj_engine.hand.tiles import KINDS

_LANES = 32
_BYTE = ir.IntType(8)
_VECTOR = ir.VectorType(_BYTE, _LANES)
_BITS = ir.Constant(_VECTOR, [1 << kind % 8 for kind in range(_LANES)])


@inlined
def mark(plane: Any, kinds: int, amount: int) -> None:
    """`for kind in members(kinds): plane[kind] += amount`"""
    _mark(plane, kinds, amount)
    for kind in range(_LANES, KINDS):
        plane[kind] += amount * (kinds >> kind & 1)


@inlined
def add_plane(plane: Any, other: Any, times: int) -> None:
    """`plane += times * other`"""
    _add_plane(plane, other, times)
    for kind in range(_LANES, KINDS):
        plane[kind] += times * other[kind]


@inlined
def kinds_with_bit(plane: Any, bit: int) -> int:
    kinds = _kinds_with_bit(plane, bit)
    for kind in range(_LANES, KINDS):
        kinds |= only_if(plane[kind] & bit != 0, kind)
    return kinds


@inlined
def read_plane(row: Any, slot: Slot, kind: int) -> int:
    """From a packed row, for compiled code, which cannot call `Layout.unpack`."""
    return row[np.uint64(slot.strip * KINDS + kind)] >> slot.shift & slot.mask


def plane_packer(layout: Layout) -> Any:
    """A function `(planes, row)` that fills a row's strips, each value held from 0 to its maximum.

    Its code is written out plane by plane, for the first 32 kinds and then for the last 32.
    """
    slots = [(slot, plane.maximum) for plane in layout.planes for slot in layout.slots[plane.name]]

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        in_planes = partial(_address, context, builder, signature.args[0], arguments[0])
        in_row = partial(_address, context, builder, signature.args[1], arguments[1])
        for first in (0, KINDS - _LANES):
            strips = [_VECTOR(0)] * layout.strips
            for index, ((strip, shift, _), maximum) in enumerate(slots):
                values = builder.load(in_planes(index * KINDS + first), align=1)
                for beyond, limit in ("<", _VECTOR(0)), (">", _VECTOR(maximum)):
                    is_beyond = builder.icmp_signed(beyond, values, limit)
                    values = builder.select(is_beyond, limit, values)
                strips[strip] = builder.or_(strips[strip], builder.shl(values, _VECTOR(shift)))
            for strip, values in enumerate(strips):
                builder.store(values, in_row(strip * KINDS + first), align=1)

    return intrinsic(lambda _context, planes, row: (types.void(planes, row), lower))


@intrinsic
def _mark(_context: Any, plane: Any, _kinds: Any, _amount: Any) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> None:
        bits = builder.and_(_spread(builder, arguments[1], lambda kind: kind // 8), _BITS)
        ones = builder.zext(builder.icmp_unsigned("==", bits, _BITS), _VECTOR)
        _add(builder, _address(context, builder, plane, arguments[0]), ones, arguments[2])

    return types.void(plane, types.int64, types.int64), lower


@intrinsic
def _add_plane(_context: Any, plane: Any, other: Any, _times: Any) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> None:
        values = builder.load(_address(context, builder, other, arguments[1]), align=1)
        _add(builder, _address(context, builder, plane, arguments[0]), values, arguments[2])

    return types.void(plane, other, types.int64), lower


@intrinsic
def _kinds_with_bit(_context: Any, plane: Any, _bit: Any) -> Any:
    def lower(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, plane, arguments[0]), align=1)
        bit = _spread(builder, arguments[1], lambda _: 0)
        is_set = builder.icmp_unsigned("==", builder.and_(values, bit), bit)
        return builder.zext(builder.bitcast(is_set, ir.IntType(_LANES)), ir.IntType(64))

    return types.int64(plane, types.int64), lower


def _address(context: Any, builder: ir.IRBuilder, type: Any, plane: Any, at: int = 0) -> Any:
    data = context.make_array(type)(context, builder, plane).data
    return builder.bitcast(builder.gep(data, [ir.IntType(64)(at)]), _VECTOR.as_pointer())


def _spread(builder: ir.IRBuilder, word: Any, byte_of: Any) -> Any:
    """A vector in which each kind has one of a word's eight bytes."""
    eight = builder.bitcast(word, ir.VectorType(_BYTE, 8))
    places = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), list(map(byte_of, range(_LANES))))
    return builder.shuffle_vector(eight, eight, places)


def _add(builder: ir.IRBuilder, address: Any, values: Any, times: Any) -> None:
    added = builder.mul(values, _spread(builder, times, lambda _: 0))
    builder.store(builder.add(builder.load(address, align=1), added), address, align=1)
