"""Reading packed rows in compiled code, which cannot call `Layout.unpack`."""

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.jit import inlined
from mj_engine.features.layout import Slot
from mj_engine.hand.tiles import KINDS


@inlined
def read_plane(row: NDArray[np.uint8], slot: Slot, kind: int) -> int:
    return row[np.uint64(slot.strip * KINDS + kind)] >> slot.shift & slot.mask
