"""The unpacked form of a row, with a named field for each feature, and how it is packed."""

from typing import Any

import numpy as np

from mj_engine.compiling.jit import Record, inner
from mj_engine.features.declarations import BUILT_IN, HIDDEN
from mj_engine.features.layout import Feature, Layout
from mj_engine.features.planes import add_plane
from mj_engine.hand.hand import HAND
from mj_engine.hand.tiles import KINDS

View = Record
Workspace = Record


def _view_type(layout: Layout) -> np.dtype:
    """A field for each feature; over the same bytes, all of them as arrays; and room to pack."""

    def seats(feature: Feature) -> tuple[int, ...]:
        return (feature.seats,) if feature.seats > 1 else ()

    planes = np.dtype([(plane.name, "i1", (*seats(plane), KINDS)) for plane in layout.planes])
    scalars = np.dtype([(scalar.name, "i2", seats(scalar)) for scalar in layout.scalars])
    end = planes.itemsize + scalars.itemsize
    fields: Any = {
        "planes": (("i1", (planes.itemsize // KINDS, KINDS)), 0),
        "plane_bytes": (("i1", planes.itemsize), 0),
        "scalars": (("i2", scalars.itemsize // 2), planes.itemsize),
        "strips": (("u1", (layout.strips, KINDS)), end),
        "strip_bytes": (("u1", layout.strips * KINDS), end),
    }
    for part, start in (planes, 0), (scalars, planes.itemsize):
        fields |= {name: (type, start + at) for name, (type, at, *_) in (part.fields or {}).items()}
    return np.dtype(fields)


WORKSPACE = np.dtype(
    [
        ("features", _view_type(BUILT_IN)),
        ("hidden", _view_type(HIDDEN)),
        ("hand", HAND),  # a copy to try discards and calls on
        ("accepted_after", "i8", KINDS),  # by discard
        ("good_after", "i8", KINDS),
        ("regular_acceptance", "i8", KINDS),
    ],
    align=True,
)


def scalar_index(name: str) -> int:
    """Where one of BUILT_IN lies in a view's `scalars`."""
    return BUILT_IN.scalar_bytes[name].start - BUILT_IN.strips * KINDS


def _packer(layout: Layout) -> Any:
    slots = np.array([slot for f in layout.planes for slot in layout.slots[f.name]], np.uint8)
    maxima = np.array([f.maximum for f in layout.planes for _ in range(f.seats * KINDS)], np.int8)
    scalar_maxima = np.array([f.maximum for f in layout.scalars for _ in range(f.seats)], np.int16)

    @inner
    def pack(view: View, row: Any) -> None:
        """Write a view into a row, each value held from 0 to its maximum, and blank the view."""
        values, scalars, packed = view.plane_bytes, view.scalars, view.strip_bytes
        for at in range(len(values)):
            values[at] = min(max(values[at], np.int8(0)), maxima[at])
        for index in range(len(view.planes)):
            strip, shift = slots[index, 0], slots[index, 1]
            add_plane(view.strips[strip], view.planes[index], 1 << shift)
        for at in range(len(packed)):
            row[at] = packed[at]
        for at in range(len(scalars)):
            row[len(packed) + at] = min(max(scalars[at], np.int16(0)), scalar_maxima[at])
        values[:], scalars[:], packed[:] = 0, 0, 0

    return pack


pack_features, pack_hidden = _packer(BUILT_IN), _packer(HIDDEN)
