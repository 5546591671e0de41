"""The unpacked form of a row, with a named field for each feature, and how it is packed."""

from typing import Any

import numpy as np

from mj_engine.bits import members
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.layout import Feature, Layout
from mj_engine.hand import HAND
from mj_engine.jit import Record, inner
from mj_engine.tiles import KINDS

View = Record
Workspace = Record
_WORDS = 5  # a plane is padded to five 64-bit words, so that packing moves eight kinds at a time
_PADDED = 8 * _WORDS


def _view_type(layout: Layout) -> np.dtype:
    """The named fields, and over the same bytes the arrays that `pack` walks."""
    planes = sum(plane.seats for plane in layout.planes)
    scalars = sum(scalar.seats for scalar in layout.scalars)

    def seats(feature: Feature) -> tuple[int, ...]:
        return (feature.seats,) if feature.seats > 1 else ()

    named = np.dtype(
        [(plane.name, "i1", (*seats(plane), _PADDED)) for plane in layout.planes]
        + [(scalar.name, "i8", seats(scalar)) for scalar in layout.scalars]
    )
    fields: Any = dict(named.fields or {})
    fields["plane_bytes"] = ("i1", (planes, _PADDED)), 0
    fields["plane_words"] = ("i8", (planes, _WORDS)), 0
    fields["scalars"] = ("i8", (scalars,)), planes * _PADDED
    fields["strip_words"] = ("i8", (layout.strips, _WORDS)), named.itemsize
    fields["strip_bytes"] = ("u1", (layout.strips, _PADDED)), named.itemsize
    return np.dtype(fields)


def _plan(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Each plane's strip, shift, maximum and bits beyond its mask; each scalar's maximum."""
    planes = [
        (slot.strip, slot.shift, plane.maximum, int.from_bytes([255 ^ slot.mask] * 8, signed=True))
        for plane in layout.planes
        for slot in layout.slots[plane.name]
    ]
    scalars = [scalar.maximum for scalar in layout.scalars for _ in range(scalar.seats)]
    return np.array(planes), np.array(scalars)


WORKSPACE = np.dtype(
    [
        ("features", _view_type(FEATURES)),
        ("hidden", _view_type(HIDDEN)),
        ("hand", HAND),  # a copy to try discards and calls on
        ("accepted_after", "i8", KINDS),  # by discard
        ("regular_acceptance", "i8", KINDS),
    ]
)
_FEATURE_PLANES, _FEATURE_SCALARS = _plan(FEATURES)
_HIDDEN_PLANES, _HIDDEN_SCALARS = _plan(HIDDEN)


@inner
def mark(plane: Any, kinds: int, value: int) -> None:
    for kind in members(kinds):
        plane[kind] = value


@inner
def pack_features(view: View, row: Any) -> None:
    _pack(view, _FEATURE_PLANES, _FEATURE_SCALARS, row)


@inner
def pack_hidden(view: View, row: Any) -> None:
    _pack(view, _HIDDEN_PLANES, _HIDDEN_SCALARS, row)


@inner
def _pack(view: View, planes: Any, scalar_maxima: Any, row: Any) -> None:
    """Write the view into `row`, and leave it blank for the next."""
    words, strips = view.plane_words, view.strip_words
    for plane in range(len(planes)):
        strip, shift = np.uint64(planes[plane, 0]), planes[plane, 1]
        bits = 0
        for word in range(_WORDS):
            bits |= words[plane, word]
        if bits & planes[plane, 3]:
            for kind in range(KINDS):
                view.plane_bytes[plane, kind] = min(view.plane_bytes[plane, kind], planes[plane, 2])
        for word in range(_WORDS):
            strips[strip, word] |= words[plane, word] << shift
            words[plane, word] = 0
    for index in range(len(strips)):
        for kind in range(KINDS):
            row[np.uint64(index * KINDS + kind)] = view.strip_bytes[index, kind]
        for word in range(_WORDS):
            strips[index, word] = 0
    for index in range(len(scalar_maxima)):
        value = min(max(view.scalars[index], 0), scalar_maxima[index])
        row[np.uint64(len(strips) * KINDS + index)] = value
        view.scalars[index] = 0
