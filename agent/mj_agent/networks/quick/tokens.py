"""From packed rows to a first layer, without expanding any channel.

A token's channels are functions of some thirty bytes of its row. A linear layer's output is so
the sum of one vector for each of those bytes, and a table of such vectors follows from the weights.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mj_agent.networks.quick.operations import look_up, sum_rows
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import EAST, KINDS, RANKS, SUITS

_BYTES = np.arange(256, dtype=np.uint8)
_KIND = np.arange(KINDS)
_RANK, _IS_SUITED = _KIND % RANKS, _KIND < EAST
_MIDDLE = RANKS // 2
_INWARDS = np.where(_RANK > _MIDDLE, -1, 1)
_FIRST_DRAGON = EAST + 4
_NEIGHBOURS = [
    # A feature, which of its channels a token sees in its suit, and at which distances.
    ("hand", (0, 1, 2), (1, 2)),
    ("hand", (0,), (3, 4)),
    ("unseen", (0, 2), (1, 2)),
    ("dora", (0,), (1, 2)),
    ("offered", (0,), (1, 2)),
    ("river", (0,), (1, 2)),  # the viewer's own, for furiten
]
_SORTS = np.stack(
    [
        *(_IS_SUITED & (np.minimum(_RANK, RANKS - 1 - _RANK) == n) for n in range(_MIDDLE + 1)),
        _IS_SUITED & (_RANK > _MIDDLE),
        _KIND >= _FIRST_DRAGON,
    ],
    axis=1,
)
"""`(34, channels)`: how far a kind is from its suit's end, on which side, or if it is a dragon."""


class FirstLayer:
    """Applies a linear layer to the channels of tokens, which have these `names` of features.

    With `neighbours` a token also sees along its suit, mirrored about the 5.
    """

    def __init__(
        self, layout: Layout, names: Sequence[str], device: torch.device, *, neighbours: bool
    ) -> None:
        channels = list(_channels(layout, names, neighbours))
        self.channel_count = len(channels) + _SORTS.shape[1]
        by_byte: dict[tuple[int, int], np.ndarray] = defaultdict(self._blank)
        for channel, (strip, step, values) in enumerate(channels):
            by_byte[strip, step][:, channel] = values
        sorts = self._blank()[:KINDS]
        sorts[:, len(channels) :] = _SORTS

        # Each distinct pattern of channels gets a code. The first is the pattern of no channel.
        stacked = np.concatenate([self._blank(), *by_byte.values(), sorts])
        keys = stacked.view(f"V{stacked[0].nbytes}")[:, 0]
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        patterns = stacked[first]
        used = np.argsort(patterns == 0, kind="stable")[:, : np.count_nonzero(patterns, 1).max()]
        codes = np.concatenate([codes[:-KINDS], codes[-KINDS:].repeat(len(_BYTES))])

        sources, lines = [np.zeros(KINDS)], [1 + len(by_byte) + _KIND]  # any byte gives the sort
        for line, (strip, step) in enumerate(by_byte, 1):
            rank = _RANK + step * _INWARDS
            is_there = (step == 0) | (_IS_SUITED & (rank >= 0) & (rank < RANKS))
            sources.append(np.where(is_there, strip * KINDS + _KIND + step * _INWARDS, 0))
            lines.append(np.where(is_there, line, 0))

        def sent(values: np.ndarray, dtype: type = np.int32) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(device)

        self._look_up = sent(np.transpose(sources)), sent(np.transpose(lines) * 256), sent(codes)
        self._patterns = sent(used), sent(np.take_along_axis(patterns, used, 1), np.float32)

    def __call__(self, weight: Tensor, packed: Tensor, rows: Tensor, kinds: Tensor) -> Tensor:
        """`(tokens, outputs)`, for a `weight` of `(outputs, channels)`."""
        table = sum_rows(weight.T.contiguous(), *self._patterns)
        return sum_rows(table, look_up(packed, rows, kinds, *self._look_up))

    def _blank(self) -> np.ndarray:
        return np.zeros((len(_BYTES), self.channel_count), np.float32)


def _channels(
    layout: Layout, names: Sequence[str], neighbours: bool
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each one's strip, its steps towards the 5 from the token's kind, and its value by byte."""

    def own(features: Sequence[str]) -> list[tuple[int, np.ndarray]]:
        terms = zip(*layout.plane_channels(features), strict=True)
        return [(s, ((_BYTES & bits) * gain + bias).clip(0, 1)) for s, bits, gain, bias in terms]

    yield from ((strip, 0, values) for strip, values in own(names))
    for name, chosen, distances in _NEIGHBOURS:
        if neighbours and name in names:
            for strip, values in (own([name])[channel] for channel in chosen):
                yield from ((strip, way * far, values) for far in distances for way in (1, -1))


class Tokens(NamedTuple):
    """A ragged list: one for each kind that a row holds or is offered, row after row."""

    rows: Tensor
    kinds: Tensor
    suit_share: Tensor
    """`(tokens, 1)`: how much of the hand, melds included, is in its suit or is honours like it."""


class TokenFinder:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        self._slots = [layout.slots[name][0] for name in ("hand", "offered", "melds")]
        suit = torch.arange(KINDS, device=device) // RANKS
        self._suit, self._members = suit, torch.nn.functional.one_hot(suit, SUITS + 1) / 14

    def __call__(self, packed: Tensor) -> Tokens:
        hand, offered, melds = (
            packed[:, strip * KINDS : (strip + 1) * KINDS].contiguous() >> shift & mask
            for strip, shift, mask in self._slots
        )
        places = (hand | offered).flatten().nonzero()[:, 0]
        rows = places // KINDS
        kinds = places - rows * KINDS
        shares = ((hand + melds).float() @ self._members).flatten()
        suits = rows * (SUITS + 1) + self._suit.index_select(0, kinds)
        return Tokens(rows, kinds, shares.index_select(0, suits)[:, None])
