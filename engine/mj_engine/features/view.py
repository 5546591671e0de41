"""The unpacked form of a row, with a named field for each feature, and how it is packed."""

from typing import Any

import numpy as np

from mj_engine.compiling.jit import Record, inner
from mj_engine.features.declarations import BUILT_IN, HIDDEN
from mj_engine.features.layout import Layout, shape_of
from mj_engine.features.planes import plane_packer
from mj_engine.hand.hand import HAND
from mj_engine.hand.tiles import KINDS

View = Record
Workspace = Record


def _view_type(layout: Layout) -> np.dtype:
    """A field for each feature; and over the same bytes, all planes and all scalars as arrays."""
    planes = np.dtype([(plane.name, "i1", shape_of(plane)) for plane in layout.planes])
    scalars = np.dtype([(scalar.name, "i2", shape_of(scalar)) for scalar in layout.scalars])
    fields: Any = {
        "planes": (("i1", planes.itemsize), 0),
        "scalars": (("i2", scalars.itemsize // 2), planes.itemsize),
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
    pack_planes, start = plane_packer(layout), layout.strips * KINDS
    maxima = np.array([f.maximum for f in layout.scalars for _ in range(f.seats)], np.int16)

    @inner
    def pack(view: View, row: Any) -> None:
        """Write a view into a row, each value held from 0 to its maximum, and blank the view."""
        pack_planes(view.planes, row)
        for at in range(len(view.scalars)):
            row[start + at] = min(max(view.scalars[at], np.int16(0)), maxima[at])
        view.planes[:], view.scalars[:] = 0, 0

    return pack


pack_features, pack_hidden = _packer(BUILT_IN), _packer(HIDDEN)
