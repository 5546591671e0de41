"""What goes into a network: a batch of decisions, as each seat saw them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_common.errors import MjError
from mj_datasets.loading.tensors import Expander
from mj_engine import EventType
from mj_engine.features.history import FLAGS_UNIT, SEAT_UNIT
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS

STANDING = ("round_number", "rounds_left", "dealer", "honba", "sticks", "score", "lead", "rank")
"""The features that hold all that past rounds leave behind."""

_LOW, _HIGH = EventType.CHI_LOW.value, EventType.CHI_HIGH.value


class History(NamedTuple):
    events: Tensor
    """`(rows, 128, 4)`: each one's `EventType`, seat from the viewer, kind and flags."""
    mask: Tensor
    """`(rows, 128)`: true for the events, and false for the zeros that follow them."""


def unpack_history(packed: Tensor) -> History:
    """From the bytes that `pack_history` wrote, under whichever symmetry they have been through."""
    sources, first, second = packed[:, :KINDS], packed[:, KINDS::2], packed[:, KINDS + 1 :: 2]
    sources, first, second = sources.long(), first.long(), second.long()
    kinds = torch.arange(KINDS, device=packed.device).expand_as(sources)
    images = torch.zeros_like(sources).scatter(1, sources, kinds)
    type = first % FLAGS_UNIT
    is_turned = (sources[:, :1] > sources[:, 1:2]) & ((type == _LOW) | (type == _HIGH))
    type = torch.where(is_turned, _LOW + _HIGH - type, type)
    kind = images.gather(1, second % SEAT_UNIT) * (first > 0)
    events = torch.stack([type, second // SEAT_UNIT, kind, first // FLAGS_UNIT], dim=2)
    # A blank row, which pads a batch, would otherwise leave attention nothing to attend to.
    is_first = torch.arange(first.shape[1], device=packed.device) == 0
    return History(events, (first > 0) | is_first)


class Reader:
    """Makes `Observations` of rows that are packed in `layout`, for a network of `features`."""

    def __init__(
        self, layout: Layout, features: Sequence[str], device: torch.device, history: bool = False
    ) -> None:
        if history and not layout.has_history:
            raise MjError(
                "The network reads the history, which these rows lack. Define its class before "
                "you open a dataset or start a simulator."
            )
        if missing := [name for name in (*features, *STANDING) if name not in layout.names]:
            raise MjError(
                f"The model reads features that the data lacks: {', '.join(missing)}. "
                "Build the shards again with this version of mjforge."
            )
        self.layout, self.device, self.gives_history = layout, device, history
        self.expander = Expander(layout, features, device)
        self.standing = Expander(layout, STANDING, device)

    def __call__(
        self,
        rows: NDArray[np.uint8] | Tensor,
        wanted: Collection[str] | None = None,
        memory: Tensor | None = None,
        timeline: Tensor | None = None,
        restarts: Tensor | None = None,
    ) -> "Observations":
        return Observations(self.expander.checked(rows), self, wanted, memory, timeline, restarts)


@dataclass(frozen=True, eq=False)
class Observations:
    """Channels are expanded each time that they are read, so what a network ignores is free."""

    packed: Tensor
    """`(rows, bytes)`: the rows as they are stored, on the network's device."""
    reader: Reader
    wanted: Collection[str] | None = None
    """The optional outputs that the caller will read; None for all."""
    memory: Tensor | None = None
    """What each row's seat remembers; by default nothing."""
    timeline: Tensor | None = None
    """If rows go on from each other's memory: a column of rows for each run, then -1s."""
    restarts: Tensor | None = None
    """With a `timeline`: the rows that take their `memory`, and go on from no other row."""

    def __len__(self) -> int:
        return len(self.packed)

    @property
    def layout(self) -> Layout:
        """Says where each feature lies in `packed`. It may differ from one dataset to another."""
        return self.reader.layout

    @property
    def planes(self) -> Tensor:
        """`(rows, 34, channels)`, from 0 to 1."""
        return self.reader.expander.planes(self.packed)

    @property
    def scalars(self) -> Tensor:
        """`(rows, channels)`, from 0 to 1."""
        return self.reader.expander.scalars(self.packed)

    @property
    def standing(self) -> Tensor:
        """The channels of the scores and the round alone."""
        return self.reader.standing.scalars(self.packed)

    @property
    def history(self) -> History:
        """The events that the seat has seen in this round, and their mask."""
        if not self.reader.gives_history:
            raise MjError("To read observations.history, set reads_history = True in the class.")
        return unpack_history(self.packed[:, self.layout.history_start :])

    def feature(self, name: str) -> Tensor:
        """One feature in whole numbers: `(rows, 34)` or `(rows,)`, with a second axis for seats."""
        if places := self.layout.scalar_bytes.get(name):
            values = [self.packed[:, byte] for byte in places]
        else:
            values = [
                self.packed[:, strip * KINDS : (strip + 1) * KINDS] >> shift & mask
                for strip, shift, mask in self.layout.slots[name]
            ]
        return (torch.stack(values, dim=1) if len(values) > 1 else values[0]).long()

    def recur(
        self, cell: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, shape: Sequence[int]
    ) -> Tensor:
        """Each row's next memory, `cell(inputs, memory)`, in play and over whole rounds alike."""
        given = self.memory
        if given is None:
            given = inputs.new_zeros(len(inputs), *shape, dtype=torch.float32)
        if self.timeline is None:
            return cell(inputs, given)
        memories = [given[self.timeline[0]]]
        for rows, step in zip(self.timeline.unbind(), inputs[self.timeline].unbind(), strict=True):
            memory = memories[-1]
            if self.restarts is not None:
                restarts = self.restarts[rows].view(-1, *[1] * len(shape))
                memory = torch.where(restarts, given[rows], memory)
            memories.append(cell(step, memory))
        place_of_row = self.timeline.flatten().argsort()[-len(inputs) :]
        return torch.cat(memories[1:])[place_of_row]
