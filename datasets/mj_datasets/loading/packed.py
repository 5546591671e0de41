"""Packed rows and records as tensors of bytes, and reading them on whichever device they lie."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_datasets.loading.batch import Batch
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import ACTION, OUTCOME


def as_tensor(values: Tensor | NDArray[Any], device: torch.device | str = "cpu") -> Tensor:
    """Records become rows of bytes, which `Fields` reads."""
    if isinstance(values, np.ndarray):
        if values.dtype.names:
            values = np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize)
        # torch takes neither the strides of a record's field nor a read-only buffer.
        whole_steps = all(step % values.itemsize == 0 for step in values.strides)
        usable = whole_steps and values.flags.carray
        values = torch.from_numpy(values if usable else values.copy())
    return values.to(device)


def as_packed(batch: Batch) -> dict[str, Tensor]:
    """Its arrays as they are: the least that must cross to a device."""
    names = "features", "actions", "weights", "games", "hidden", "outcomes", "stakes"
    return {name: as_tensor(each) for name in names if (each := getattr(batch, name)) is not None}


class Fields:
    """Gives views of the fields, by name, of records whose bytes lie along a tensor's last axis."""

    def __init__(self, record: np.dtype[Any], start: int = 0) -> None:
        self._inner: dict[str, Fields] = {}
        self._places: dict[str, tuple[torch.dtype, int, int, tuple[int, ...]]] = {}
        for name, (sort, offset, *_) in (record.fields or {}).items():
            if sort.names:
                self._inner[name] = Fields(sort, start + offset)
            else:
                first, size = (start + offset) // sort.base.itemsize, math.prod(sort.shape)
                self._places[name] = getattr(torch, sort.base.name), first, size, sort.shape

    def __call__(self, records: Tensor) -> dict[str, Any]:
        views: dict[str, Any] = {name: inner(records) for name, inner in self._inner.items()}
        for name, (dtype, first, size, shape) in self._places.items():
            values = records.view(dtype)[..., first : first + size]
            views[name] = values.unflatten(-1, shape) if shape else values[..., 0]
        return views


action_fields, outcome_fields = Fields(ACTION), Fields(OUTCOME)


def plane(rows: Tensor, layout: Layout, name: str) -> Tensor:
    """`(rows, 34)`: the values of a feature."""
    strip, shift, mask = layout.slots[name][0]
    return rows[:, strip * KINDS : (strip + 1) * KINDS] >> shift & mask


def bit_masks(sets: Tensor, width: int) -> Tensor:
    """With an axis added, along which `[b]` says whether bit b is set."""
    return (sets[..., None] & (1 << torch.arange(width, device=sets.device))).bool()
