"""Packed rows as tensors: moved to the device while small, then augmented and expanded there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from mj_common.plugins import load_plugins
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.packed import (
    action_fields,
    as_packed,
    as_tensor,
    bit_masks,
    outcome_fields,
)
from mj_engine.features import symmetry
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS, NO_TILE
from mj_engine.rules.decisions import CHOICES, TILE_MASKS

if TYPE_CHECKING:
    from mj_datasets.loading.stream import Stream

Device = torch.device | str


class Expander:
    """Turns rows packed as `layout` into the channels of the features `names`, by default all."""

    def __init__(
        self,
        layout: Layout,
        names: Sequence[str] | None = None,
        device: Device = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        names = layout.names if names is None else names
        self.layout, self.device, self.dtype = layout, device, dtype
        planes, scalars = layout.plane_channels(names), layout.scalar_channels(names)
        self.plane_count, self.scalar_count = len(planes.strip), len(scalars.byte)
        self._strips = int(planes.strip.max(initial=0)) + 1 if self.plane_count else 0
        self._strip = as_tensor(planes.strip, device)
        self._scalar = as_tensor(scalars.byte - layout.strips * KINDS, device)
        self._plane_terms = [as_tensor(term, device)[:, None] for term in planes[1:]]
        self._scalar_table = as_tensor(scalars.values().T, device).to(dtype)

    def __call__(self, rows: Tensor | NDArray[np.uint8]) -> tuple[Tensor, Tensor]:
        """Planes `(rows, 34, channels)` and scalars `(rows, channels)`."""
        packed = self.checked(rows)
        return self.planes(packed), self.scalars(packed)

    def checked(self, rows: Tensor | NDArray[np.uint8]) -> Tensor:
        """The rows on the device, still packed."""
        packed = as_tensor(rows, self.device)
        if packed.ndim != 2 or packed.shape[1] != self.layout.width:
            shape = tuple(packed.shape)
            raise ValueError(f"expected rows of {self.layout.width} bytes, not the shape {shape}")
        return packed

    def scalars(self, packed: Tensor) -> Tensor:
        scalars = packed[:, self.layout.strips * KINDS : self.layout.history_start]
        lines = scalars.T.contiguous().index_select(0, self._scalar)
        return self._scalar_table.gather(1, lines.long()).T

    def planes(self, packed: Tensor) -> Tensor:
        # Channels come first here, so that each step runs along long contiguous lines, which on a
        # CPU is several times faster. A linear layer takes the transposed result without a copy.
        size, strips = packed.shape[0], self._strips
        by_strip = packed[:, : strips * KINDS].reshape(size, strips, KINDS).transpose(0, 1)
        lines = by_strip.reshape(strips, size * KINDS).index_select(0, self._strip)
        bits, gain, bias = self._plane_terms
        channels = lines.bitwise_and_(bits).float().mul_(gain).add_(bias).clamp_(0, 1)
        return channels.to(self.dtype).view(self.plane_count, size, KINDS).permute(1, 2, 0)


@dataclass(frozen=True, eq=False)
class Tensors:
    """A batch on a device. `features` and `hidden` are still packed: see `Expander`."""

    features: Tensor
    legal_choices: Tensor
    legal_discards: Tensor
    legal_riichis: Tensor
    legal_kans: Tensor
    choice: Tensor
    tile: Tensor
    """A kind, or NO_TILE."""
    weights: Tensor
    games: Tensor
    hidden: Tensor | None = None
    round_change: Tensor | None = None
    final_rank: Tensor | None = None
    won: Tensor | None = None
    dealt_in: Tensor | None = None

    @classmethod
    def of(cls, batch: Batch, device: Device = "cpu") -> Self:
        return cls.unpacked({name: each.to(device) for name, each in as_packed(batch).items()})

    @classmethod
    def unpacked(cls, batch: Mapping[str, Tensor]) -> Self:
        """From `as_packed`, on the device where that lies."""
        actions = action_fields(batch["actions"])
        labels = {name: actions[name] for name in ("choice", "tile")}
        if "outcomes" in batch:
            labels |= outcome_fields(batch["outcomes"])
        return cls(
            features=batch["features"],
            legal_choices=bit_masks(actions["legal_choices"], CHOICES),
            **{name: bit_masks(actions[name], KINDS) for name in TILE_MASKS.values()},
            weights=batch["weights"],
            games=batch["games"],
            hidden=batch.get("hidden"),
            **{name: values.long() for name, values in labels.items()},
        )

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, **{name: change(t) for name, t in vars(self).items() if t is not None})

    def __len__(self) -> int:
        return len(self.choice)


class Augmenter:
    """Relabels each row by a symmetry of the game: features, masks, labels and hidden hands."""

    def __init__(
        self, layout: Layout, hidden_layout: Layout | None = None, device: Device = "cpu"
    ) -> None:
        kinds = symmetry.kind_images()
        self._kind_images = as_tensor(kinds, device)
        self._kind_sources = as_tensor(np.argsort(kinds), device)
        self._choice_images = as_tensor(symmetry.choice_images(), device)
        self._feature_sources = as_tensor(symmetry.byte_sources(layout), device)
        self._hidden_sources = (
            as_tensor(symmetry.byte_sources(hidden_layout), device) if hidden_layout else None
        )

    def __call__(self, batch: Tensors, symmetries: Tensor) -> Tensors:
        """`symmetries` has a number below `SYMMETRIES` for each row; 0 changes nothing."""
        symmetries = symmetries.to(batch.features.device)

        def permute(values: Tensor, sources: Tensor) -> Tensor:
            return values.gather(1, sources.index_select(0, symmetries))

        hidden = batch.hidden
        if hidden is not None:
            if self._hidden_sources is None:
                raise ValueError("a batch with hidden labels needs an Augmenter with their layout")
            hidden = permute(hidden, self._hidden_sources)
        tile = self._kind_images[symmetries, batch.tile]
        return replace(
            batch,
            features=permute(batch.features, self._feature_sources),
            hidden=hidden,
            legal_choices=permute(batch.legal_choices, self._choice_images),
            legal_discards=permute(batch.legal_discards, self._kind_sources),
            legal_riichis=permute(batch.legal_riichis, self._kind_sources),
            legal_kans=permute(batch.legal_kans, self._kind_sources),
            choice=self._choice_images[symmetries, batch.choice],
            tile=torch.where(batch.tile == NO_TILE, NO_TILE, tile),
        )


class WorkerStream(IterableDataset[Batch]):
    """A stream for `DataLoader(..., batch_size=None, num_workers=n)`: workers share its rows.

    Workers read copies, so the stream's own position stays. To go on where a loader stopped, give
    the number of batches that it had handed out as `done`, and use as many workers.
    """

    def __init__(self, stream: "Stream", done: int = 0) -> None:
        self.stream, self.done = stream, done

    def __iter__(self) -> Iterator[Batch]:
        load_plugins()  # a worker that was spawned has imported none of them
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        # A DataLoader asks its workers in turn, so this one's first batch has that number.
        rounds, share = divmod(self.done + worker, workers)
        stream = self.stream.for_worker(share, workers)
        stream.position = stream.position_after(rounds)
        return iter(stream)
