"""The unpacked form of a row, with a named field for each feature, and how it is packed."""

from typing import Any, NamedTuple

import numpy as np

from mj_engine.compiling.jit import Record, inlined
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.layout import Feature, Layout
from mj_engine.features.planes import add_plane
from mj_engine.hand.hand import HAND
from mj_engine.hand.tiles import KINDS

View = Record
Workspace = Record


def _view_type(layout: Layout) -> np.dtype:
    """A field for each feature, and over the same bytes, all `planes` and all `scalars`."""

    def seats(feature: Feature) -> tuple[int, ...]:
        return (feature.seats,) if feature.seats > 1 else ()

    planes = np.dtype([(plane.name, "i1", (*seats(plane), KINDS)) for plane in layout.planes])
    scalars = np.dtype([(scalar.name, "i2", seats(scalar)) for scalar in layout.scalars])
    fields: Any = {
        "planes": (("i1", (planes.itemsize // KINDS, KINDS)), 0),
        "plane_bytes": (("i1", planes.itemsize), 0),
        "scalars": (("i2", scalars.itemsize // 2), planes.itemsize),
    }
    for part, start in (planes, 0), (scalars, planes.itemsize):
        fields |= {name: (type, start + at) for name, (type, at, *_) in (part.fields or {}).items()}
    return np.dtype(fields)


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


class Packing(NamedTuple):
    """A layout as arrays, in the order of its view."""

    slots: np.ndarray
    plane_maxima: np.ndarray  # of each byte
    scalar_maxima: np.ndarray


def _packing(layout: Layout) -> Packing:
    return Packing(
        np.array([slot for plane in layout.planes for slot in layout.slots[plane.name]], np.uint8),
        np.array([f.maximum for f in layout.planes for _ in range(f.seats * KINDS)], np.int8),
        np.array([f.maximum for f in layout.scalars for _ in range(f.seats)], np.int16),
    )


FEATURES_PACKING, HIDDEN_PACKING = _packing(FEATURES), _packing(HIDDEN)


@inlined
def pack(view: View, packing: Packing, row: Any) -> None:
    """Write a view into a row, each value held between 0 and its maximum, and blank the view."""
    values, scalars = view.plane_bytes, view.scalars
    for at in range(len(values)):
        values[at] = min(max(values[at], np.int8(0)), packing.plane_maxima[at])
    row[:] = 0
    for index in range(len(view.planes)):
        start, shift = packing.slots[index, 0] * KINDS, packing.slots[index, 1]
        add_plane(row[start : start + KINDS], view.planes[index], 1 << shift)
    scalar_bytes = row[len(row) - len(scalars) :]
    for at in range(len(scalars)):
        scalar_bytes[at] = min(max(scalars[at], np.int16(0)), packing.scalar_maxima[at])
    values[:], scalars[:] = 0, 0
