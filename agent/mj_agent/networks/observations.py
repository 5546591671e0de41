"""What goes into a network: a batch of decisions, as each seat saw them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_common.errors import MjError
from mj_datasets.loading.tensors import Expander
from mj_engine.features.layout import Layout

STANDING = ("round_number", "rounds_left", "dealer", "honba", "sticks", "score", "lead", "rank")
"""The features that hold all that past rounds leave behind."""


class Reader:
    """Makes `Observations` of rows that are packed in `layout`, for a network of `features`."""

    def __init__(self, layout: Layout, features: Sequence[str], device: torch.device) -> None:
        if missing := [name for name in (*features, *STANDING) if name not in layout.names]:
            raise MjError(
                f"The model reads features that the data lacks: {', '.join(missing)}. "
                "Build the shards again with this version of mjforge."
            )
        self.layout, self.device = layout, device
        self.expander = Expander(layout, features, device)
        self._standing = Expander(layout, STANDING, device)

    def __call__(
        self,
        rows: NDArray[np.uint8] | Tensor,
        wanted: Collection[str] | None = None,
        memory: Tensor | None = None,
        timeline: Tensor | None = None,
        restarts: Tensor | None = None,
    ) -> "Observations":
        return Observations(self.expander.checked(rows), self, wanted, memory, timeline, restarts)

    def standing(self, rows: NDArray[np.uint8] | Tensor) -> Tensor:
        return self._standing(rows)[1]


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
        return self.reader.standing(self.packed)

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
