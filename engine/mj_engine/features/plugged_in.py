"""Features that a plug-in declares. They follow the built-in ones in every row.

Each is a function of what the seat has seen and of nothing else, so it cannot leak.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_common.errors import MjError
from mj_engine.features.declarations import FEATURES
from mj_engine.features.history import pack_history
from mj_engine.features.layout import Feature, Layout, shape_of

History = Callable[[], NDArray[np.void]]


class Seen:
    """Some decisions, each as its seat saw it."""

    def __init__(self, rows: NDArray[np.uint8], layout: Layout, history: History) -> None:
        self._rows, self._layout, self._history = rows, layout, history

    def __len__(self) -> int:
        return len(self._rows)

    def feature(self, name: str) -> NDArray[np.int64]:
        """A plane `(rows, 34)` or a scalar `(rows,)`, with a second axis if it has seats."""
        return self._layout.unpack(self._rows, name).astype(np.int64)

    @cached_property
    def history(self) -> NDArray[np.void]:
        """`(rows, longest)` events of the round so far, padded with the type -1."""
        return self._history()


Compute = TypeVar("Compute", bound=Callable[[Seen], ArrayLike])
_FUNCTIONS: dict[str, Callable[[Seen], ArrayLike]] = {}


def register_feature(feature: Feature) -> Callable[[Compute], Compute]:
    """The function takes `Seen`, and returns whole numbers in the shape that `feature` has."""

    def add(compute: Compute) -> Compute:
        FEATURES.add(feature)
        _FUNCTIONS[feature.name] = compute
        return compute

    return add


def fill_added(rows: NDArray[np.uint8], layout: Layout, history: History) -> None:
    """Work out the plug-ins' features and the history, in rows that have the built-in ones."""
    if layout.is_built_in or not len(rows):
        return
    rows[:, layout.built_in_width :] = 0
    seen = Seen(rows, layout, history)
    if layout.has_history:
        rows[:, layout.history_start :] = pack_history(seen.history)
    for name in layout.added:
        feature, values = layout.features[name], np.asarray(_FUNCTIONS[name](seen))
        shape = len(rows), *shape_of(feature)
        if values.shape != shape or values.dtype.kind not in "biu":
            raise MjError(
                f"The plug-in's feature {name} must be whole numbers of the shape {shape}, and is "
                f"{values.dtype} of {values.shape}."
            )
        layout.pack(rows, name, values.astype(np.int64).clip(0, feature.maximum).astype(np.uint8))
