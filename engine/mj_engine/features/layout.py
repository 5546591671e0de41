"""How declared features are packed into bytes, and how those bytes become a network's input.

A packed row is some *strips* of 34 bytes, one byte for each tile kind, then one byte for each
scalar. Planes share a strip, each in as few bits as its maximum needs. Everything follows from the
list of names, so a dataset or checkpoint that stores its names can always be read.

Features that plug-ins have *added* follow in the same form, so that they move no built-in one.
Last comes the seat's history, if a network reads it: see `history.py`.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import KINDS


@dataclass(frozen=True)
class Plane:
    """A number from 0 to `maximum` for each tile kind."""

    name: str
    meaning: str
    maximum: int = 1
    seats: int = 1
    """4 for one of each seat, the viewer's first; 3 for each opponent, the next to play first."""
    steps: tuple[int, ...] = (1,)
    """The network gets a channel `value >= step` for each."""
    scale: int = 0
    """If set, it also gets the channel `min(value / scale, 1)`."""


@dataclass(frozen=True)
class Scalar:
    """A number from 0 to `maximum`. The network gets it scaled, and binned to one-hot."""

    name: str
    meaning: str
    maximum: int = 1
    seats: int = 1
    bins: tuple[int, ...] = ()
    """The lowest value of each bin; values below the first set no bin."""
    mirror: str | None = None
    """The scalar that it changes places with when ranks are mirrored."""


Feature = Plane | Scalar
HISTORY_LENGTH = 128  # events, of two bytes each
_MOST = {Plane: 127, Scalar: 255}  # a plane is worked out in signed bytes


def shape_of(feature: Feature) -> tuple[int, ...]:
    """Of its values in one row."""
    seats = (feature.seats,) if feature.seats > 1 else ()
    return (*seats, KINDS) if isinstance(feature, Plane) else seats


class Slot(NamedTuple):
    """Where one seat's plane lies: `row[strip * 34 + kind] >> shift & mask`."""

    strip: int
    shift: int
    mask: int


class PlaneChannels(NamedTuple):
    """A channel of kind k is `clip((row[strip * 34 + k] & bits) * gain + bias, 0, 1)`."""

    strip: NDArray[np.int64]
    bits: NDArray[np.uint8]
    gain: NDArray[np.float32]
    bias: NDArray[np.float32]


class ScalarChannels(NamedTuple):
    """With `v = row[byte]`, a channel is `(low <= v <= high) * (v * gain + bias)`."""

    byte: NDArray[np.int64]
    low: NDArray[np.uint8]
    high: NDArray[np.uint8]
    gain: NDArray[np.float32]
    bias: NDArray[np.float32]

    def values(self) -> NDArray[np.float32]:
        """`(256, channels)`: each channel, for every value of its byte."""
        value = np.arange(256, dtype=np.float32)[:, None]
        is_inside = (self.low <= value) & (value <= self.high)
        return np.where(is_inside, value * self.gain + self.bias, 0)


class Layout:
    def __init__(
        self, features: Iterable[Feature], added: Collection[str] = (), history: bool = False
    ) -> None:
        self.has_history = history
        self._lay_out({feature.name: feature for feature in features}, added)

    def add(self, feature: Feature) -> None:
        if feature.name in self.features or not re.fullmatch("[a-z][a-z0-9_]*", feature.name):
            raise ValueError(f"a feature needs a new name in lower case, not {feature.name!r}")
        self._lay_out(self.features | {feature.name: feature}, (*self.added, feature.name))

    def add_history(self) -> None:
        self.has_history = True
        self._lay_out(self.features, self.added)

    def _lay_out(self, features: dict[str, Feature], added: Collection[str]) -> None:
        for feature in features.values():
            if not 1 <= feature.maximum <= (most := _MOST[type(feature)]):
                raise ValueError(f"the maximum of {feature.name} must be from 1 to {most}")
        self.features, self.names = features, tuple(features)
        self.added = tuple(name for name in features if name in added)
        self.planes = [f for f in features.values() if isinstance(f, Plane)]
        self.scalars = [f for f in features.values() if isinstance(f, Scalar)]
        self.slots: dict[str, list[Slot]] = {}
        self.scalar_bytes: dict[str, range] = {}
        self.width = 0
        self.strips = self._append(set(features) - set(added))
        """Those of the built-in planes."""
        self.built_in_width = self.width
        self._append(added)
        self.history_start = self.width
        self.width += (KINDS + 2 * HISTORY_LENGTH) if self.has_history else 0

    @property
    def is_built_in(self) -> bool:
        """Whether the engine's own pass fills the whole row."""
        return self.width == self.built_in_width

    def _append(self, names: Collection[str]) -> int:
        """Lay these out at the row's end, and return the number of strips up to their scalars."""
        bits_used = [8] * -(-self.width // KINDS)
        for plane in (plane for plane in self.planes if plane.name in names):
            slots = [_first_fit(bits_used, plane.maximum) for _ in range(plane.seats)]
            self.slots[plane.name], self.width = slots, len(bits_used) * KINDS
        for scalar in (scalar for scalar in self.scalars if scalar.name in names):
            self.scalar_bytes[scalar.name] = range(self.width, self.width + scalar.seats)
            self.width += scalar.seats
        return len(bits_used)

    def of(self, names: Sequence[str]) -> "Layout":
        """The layout of rows that were stored with just these features."""
        return Layout(self._select(names), self.added, self.has_history)

    def with_history(self, history: bool) -> "Layout":
        return Layout(self.features.values(), self.added, history)

    def unpack(self, rows: NDArray[np.uint8], name: str) -> NDArray[np.uint8]:
        """One feature of packed rows: `(..., 34)` or `(...)`, with a seat axis if it has seats."""
        (feature,) = self._select([name])
        if isinstance(feature, Scalar):
            values = [rows[..., byte] for byte in self.scalar_bytes[name]]
        else:
            values = [
                rows[..., strip * KINDS : (strip + 1) * KINDS] >> np.uint8(shift) & np.uint8(mask)
                for strip, shift, mask in self.slots[name]
            ]
        return values[0] if feature.seats == 1 else np.stack(values, axis=rows.ndim - 1)

    def pack(self, rows: NDArray[np.uint8], name: str, values: NDArray[np.uint8]) -> None:
        """The reverse of `unpack`, into bits that are blank."""
        by_seat = values.reshape(len(rows), self.features[name].seats, -1).swapaxes(0, 1)
        for byte, each in zip(self.scalar_bytes.get(name, ()), by_seat, strict=False):
            rows[:, byte] = each[:, 0]
        for (strip, shift, _), each in zip(self.slots.get(name, ()), by_seat, strict=False):
            rows[:, strip * KINDS : (strip + 1) * KINDS] |= each << np.uint8(shift)

    def plane_channels(self, names: Sequence[str]) -> PlaneChannels:
        """The input channels of the planes among `names`, in that order."""
        channels = []
        for plane in self._select(names):
            if isinstance(plane, Plane):
                ramps = [(1.0, 1.0 - step) for step in plane.steps]
                ramps += [(1 / plane.scale, 0.0)] if plane.scale else []
                channels += [
                    (strip, mask << shift, gain / (1 << shift), bias)
                    for strip, shift, mask in self.slots[plane.name]
                    for gain, bias in ramps
                ]
        return PlaneChannels(*_columns(channels, "i8,u1,f4,f4"))

    def scalar_channels(self, names: Sequence[str]) -> ScalarChannels:
        """The input channels of the scalars among `names`, in that order."""
        channels = []
        for scalar in self._select(names):
            if isinstance(scalar, Scalar):
                edges = pairwise((*scalar.bins, scalar.maximum + 1))
                parts = [(0, scalar.maximum, 1 / scalar.maximum, 0.0)]
                parts += [(low, end - 1, 0.0, 1.0) for low, end in edges]
                channels += [(b, *part) for b in self.scalar_bytes[scalar.name] for part in parts]
        return ScalarChannels(*_columns(channels, "i8,u1,u1,f4,f4"))

    def _select(self, names: Sequence[str]) -> list[Feature]:
        if missing := [name for name in names if name not in self.features]:
            raise ValueError(f"there is no feature named {', '.join(missing)}")
        return [self.features[name] for name in names]


def _first_fit(bits_used: list[int], maximum: int) -> Slot:
    bits = maximum.bit_length()
    strip = next((i for i, used in enumerate(bits_used) if used + bits <= 8), len(bits_used))
    if strip == len(bits_used):
        bits_used.append(0)
    bits_used[strip] += bits
    return Slot(strip, bits_used[strip] - bits, (1 << bits) - 1)


def _columns(rows: Sequence[tuple[float, ...]], types: str) -> list[np.ndarray]:
    table = np.array(rows, types)
    return [table[name].copy() for name in table.dtype.names or ()]
