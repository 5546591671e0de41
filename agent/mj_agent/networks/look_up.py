"""A linear layer on packed rows, which on a CPU need not expand their channels.

Each channel is a function of one byte. The layer's output is so the sum of one vector for each
byte, and a table of such vectors follows from the weights. Where tensor operations must do, as on
a GPU, the channels are expanded: torch would sort all bytes for that table's gradient.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from mj_engine.compiling.jit import kernel
from mj_engine.features.layout import Layout

BYTES = np.arange(256, dtype=np.uint8)
_is_brief = ContextVar("is_brief", default=False)


def is_plain(tensor: Tensor) -> bool:
    """Whether to use tensor operations, rather than the compiled loops that are for a CPU."""
    if not tensor.is_cpu or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return True
    return _is_brief.get()


@contextmanager
def briefly() -> Iterator[None]:
    """For a few rows, which tensor operations finish before the loops would be ready."""
    before = _is_brief.set(True)
    try:
        yield
    finally:
        _is_brief.reset(before)


def arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class Meaning(NamedTuple):
    """The channels that one byte holds."""

    channels: NDArray[np.int64]
    values: NDArray[np.float32]
    """`(256, channels)`."""


class Bags(NamedTuple):
    """Lists of a table's rows, end to end, as `embedding_bag` takes them."""

    codes: Tensor
    offsets: Tensor
    weights: Tensor | None = None


class LookUpLayer:
    """A token of kind k reads the byte `sources[k, place]` as `meanings[which[k, place]]`."""

    def __init__(
        self,
        meanings: Sequence[Meaning],
        sources: ArrayLike,
        which: ArrayLike,
        device: torch.device,
    ) -> None:
        self._meanings = meanings
        self._sources, self._which = (np.array(x, np.uint32, order="C") for x in (sources, which))
        self._channels = [torch.from_numpy(part).to(device) for part in self._by_channel()]

    def __call__(self, weight: Tensor, packed: Tensor, rows: Tensor, kinds: Tensor) -> Tensor:
        """`(tokens, outputs)`, for a `weight` of `(outputs, channels)`."""
        if is_plain(packed):
            sources, starts, values = self._channels
            read = packed.index_select(0, rows).gather(1, sources.index_select(0, kinds))
            return (values[starts.index_select(0, kinds) + read] @ weight.T).float()
        code_of, patterns = self._by_byte
        codes = torch.empty(len(rows) * self._sources.shape[1], dtype=torch.int32)
        offsets = codes.new_zeros(len(rows) + 1)
        # The last two are unsigned, which spares numba its check for negative indices.
        tables = code_of, self._sources, self._which * len(BYTES)
        count = _look_up(tables, *arrays(packed, rows, kinds, codes, offsets))
        table = _SumRows.apply(weight.T.contiguous(), patterns)
        return _SumRows.apply(table, Bags(codes[:count], offsets))

    def _by_channel(self) -> tuple[NDArray[Any], ...]:
        """For each kind and channel, its byte and where its 256 values begin; and those values."""
        width = 1 + max(meaning.channels.max() for meaning in self._meanings)
        sources, starts = np.zeros((2, len(self._which), width), np.int64)
        values = [np.zeros(len(BYTES), np.float32)]
        for number, meaning in enumerate(self._meanings):
            kinds, places = np.nonzero(self._which == number)
            for column in np.flatnonzero(meaning.values.any(0)):
                cells = kinds, meaning.channels[column]
                sources[cells] = self._sources[kinds, places]
                starts[cells] = len(values) * len(BYTES)
                values.append(meaning.values[:, column])
        return sources, starts, np.concatenate(values, dtype=np.float32)

    @cached_property
    def _by_byte(self) -> tuple[NDArray[np.int32], Bags]:
        """A code for each meaning and byte, and each code's channels. Code 0 has none."""
        codes, channels, weights, sizes = [], [], [], [[0]]
        for meaning in self._meanings:
            patterns, pattern_of_byte = np.unique(meaning.values, axis=0, return_inverse=True)
            numbers = sum(map(len, sizes)) + np.arange(len(patterns))
            codes.append(np.where(patterns.any(1), numbers, 0)[pattern_of_byte.flatten()])
            channels.append(meaning.channels[patterns.nonzero()[1]])
            weights.append(patterns[patterns != 0])
            sizes.append(np.count_nonzero(patterns, axis=1).tolist())
        bags = (
            np.concatenate(channels, dtype=np.int32),
            np.concatenate([[0], *sizes]).cumsum(dtype=np.int32),
            np.concatenate(weights, dtype=np.float32),
        )
        return np.concatenate(codes, dtype=np.int32), Bags(*map(torch.from_numpy, bags))


class ScalarLayer:
    """Gives what a linear layer would on the scalar channels of the features `names`."""

    def __init__(self, layout: Layout, names: Sequence[str], device: torch.device) -> None:
        scalars = layout.scalar_channels(names)
        values, sources = scalars.values(), np.unique(scalars.byte)
        by_byte = (np.flatnonzero(scalars.byte == source) for source in sources)
        meanings = [Meaning(channels, values[:, channels]) for channels in by_byte]
        self.channel_count = len(scalars.byte)
        self._layer = LookUpLayer(meanings, [sources], [np.arange(len(sources))], device)

    def __call__(self, layer: nn.Linear, packed: Tensor) -> Tensor:
        rows = torch.arange(len(packed), device=packed.device)
        return self._layer(layer.weight, packed, rows, torch.zeros_like(rows)) + layer.bias


class _SumRows(torch.autograd.Function):
    """torch's own backward pass sorts the codes first, which takes longer than all the rest."""

    @staticmethod
    def forward(saved: Any, table: Tensor, bags: Bags) -> Tensor:
        saved.bags, saved.shape = bags, table.shape
        ways: dict[str, Any] = {"include_last_offset": True, "per_sample_weights": bags.weights}
        return embedding_bag(bags.codes, table.detach(), bags.offsets, mode="sum", **ways)

    @staticmethod
    def backward(saved: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        codes, offsets, weights = saved.bags
        for_table = gradients[0].new_zeros(saved.shape)
        factors = None if weights is None else weights.numpy()
        _scatter(factors, *arrays(gradients[0], codes, offsets, for_table))
        return for_table, None


@kernel
def _look_up(tables: Any, packed: Any, rows: Any, kinds: Any, codes: Any, offsets: Any) -> int:
    code_of, sources, starts = tables
    count = 0
    for token in range(len(rows)):
        row, kind = rows[token], kinds[token]
        for place in range(sources.shape[1]):
            code = code_of[starts[kind, place] + packed[row, sources[kind, place]]]
            codes[np.uint64(count)] = code
            count += 1 if code else 0  # so the next code overwrites a 0, which would add nothing
        offsets[token + 1] = count
    return count


@kernel
def _scatter(weights: Any, of_sums: Any, codes: Any, offsets: Any, of_table: Any) -> None:
    for bag in range(len(of_sums)):
        for place in range(np.uint32(offsets[bag]), np.uint32(offsets[bag + 1])):
            weight = np.float32(1) if weights is None else weights[place]
            code = np.uint32(codes[place])
            for channel in range(of_sums.shape[1]):
                of_table[code, channel] += weight * of_sums[bag, channel]
