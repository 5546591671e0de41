"""The unpacked form of a row, with a named field for each feature, and how it is packed."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mj_engine.compiling.jit import Record
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.layout import Feature, Layout
from mj_engine.hand.hand import HAND
from mj_engine.hand.tiles import KINDS
from mj_engine.hand.vectors import BYTE, Part, lowered, parts

View = Record
Workspace = Record
_SCALAR = ir.IntType(16)


def _view_type(layout: Layout) -> np.dtype:
    def seats(feature: Feature) -> tuple[int, ...]:
        return (feature.seats,) if feature.seats > 1 else ()

    return np.dtype(
        [(plane.name, "i1", (*seats(plane), KINDS)) for plane in layout.planes]
        + [(scalar.name, "i2", seats(scalar)) for scalar in layout.scalars]
    )


WORKSPACE = np.dtype(
    [
        ("features", _view_type(FEATURES)),
        ("hidden", _view_type(HIDDEN)),
        ("hand", HAND),  # a copy to try discards and calls on
        ("accepted_after", "i8", KINDS),  # by discard
        ("good_after", "i8", KINDS),
        ("regular_acceptance", "i8", KINDS),
    ],
    align=True,
)


def _packer(layout: Layout) -> Any:
    """`pack(view, row)` writes a view into a row, and leaves it blank for the next.

    It is straight-line vector code, made from the layout.
    """
    fields: Any = _view_type(layout).fields

    def generate(builder: ir.IRBuilder, view: ir.Value, row: ir.Value) -> None:
        for part in parts(builder):
            strips = [part.constant(0)] * layout.strips
            for plane in layout.planes:
                for seat, (strip, shift, _) in enumerate(layout.slots[plane.name]):
                    values = _take(part, view, fields[plane.name][1] + seat * KINDS, plane.maximum)
                    shifted = builder.shl(values, part.constant(shift))
                    strips[strip] = builder.or_(strips[strip], shifted)
            for strip, values in enumerate(strips):
                part.store(values, row, strip * KINDS)
        maxima = [scalar.maximum for scalar in layout.scalars for _ in range(scalar.seats)]
        for part in parts(builder, len(maxima)):
            values = _take(part, view, fields[layout.scalars[0].name][1], maxima, _SCALAR)
            part.store(builder.trunc(values, part.constant(0).type), row, layout.strips * KINDS)

    def pack(_context: Any, view: Any, row: Any) -> Any:
        return lowered(types.void, (view, row), generate)

    return intrinsic(pack)


def _take(
    part: Part, view: ir.Value, offset: int, maxima: int | list[int], lane: ir.IntType = BYTE
) -> ir.Value:
    """Values from the view, held between 0 and their maxima. Zeros take their place."""
    builder, values = part.builder, part.load(view, offset, lane)
    least, most = part.constant(0, lane), part.constant(maxima, lane)
    part.store(least, view, offset)
    values = builder.select(builder.icmp_signed("<", values, least), least, values)
    return builder.select(builder.icmp_signed(">", values, most), most, values)


pack_features, pack_hidden = _packer(FEATURES), _packer(HIDDEN)
