"""Two operations on ragged tokens. Each is plain torch, with a compiled loop for a CPU."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mj_agent.networks.look_up import arrays, is_plain
from mj_engine.compiling.jit import kernel
from mj_engine.features.layout import Layout
from mj_engine.features.reading import read_plane
from mj_engine.hand.tiles import KINDS, RANKS, SUITS

_FULL_HAND = 14


class Tokens(NamedTuple):
    """A ragged list: one for each kind that a row holds or is offered, row after row."""

    rows: Tensor
    kinds: Tensor
    suit_share: Tensor
    """`(tokens, 1)`: how much of the hand, melds included, is in its suit or is honours like it."""


def find_tokens(packed: Tensor, layout: Layout) -> Tokens:
    slots = [layout.slots[name][0] for name in ("hand", "offered", "melds")]
    if is_plain(packed):
        hand, offered, melds = (
            packed[:, strip * KINDS : (strip + 1) * KINDS] >> shift & mask
            for strip, shift, mask in slots
        )
        rows, kinds = (hand | offered).nonzero().unbind(1)
        suits = torch.stack([suit.sum(1) for suit in (hand + melds).split(RANKS, dim=1)], dim=1)
        return Tokens(rows, kinds, suits[rows, kinds // RANKS, None] / _FULL_HAND)
    places = torch.empty(2, len(packed) * KINDS, dtype=torch.int64)
    shares = torch.empty(len(packed) * KINDS)
    count = _find_tokens(*arrays(packed, *places, shares), *slots)
    return Tokens(places[0, :count], places[1, :count], shares[:count, None])


def add_and_pool(tokens: Tensor, context: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The ReLU of each token plus its row's context, and each row's sum. It may reuse `tokens`."""
    if is_plain(tokens):
        tokens = (tokens + context.index_select(0, rows)).relu()
        return tokens, tokens.new_zeros(context.shape).index_add(0, rows, tokens)
    return _AddAndPool.apply(tokens, context, rows)


class _AddAndPool(torch.autograd.Function):
    """One pass each way. On a CPU, torch's `index_add` calls a kernel for every token."""

    @staticmethod
    def forward(saved: Any, tokens: Tensor, context: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        sums = context.new_zeros(context.shape)
        _add_and_pool(*arrays(tokens, context, rows, sums))
        saved.mark_dirty(tokens)
        saved.save_for_backward(tokens, rows)
        return tokens, sums

    @staticmethod
    def backward(saved: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        outputs, rows = saved.saved_tensors
        for_tokens, for_context = torch.empty_like(outputs), outputs.new_zeros(gradients[1].shape)
        _gradients(*arrays(outputs, *gradients, rows, for_tokens, for_context))
        return for_tokens, for_context, None


@kernel
def _find_tokens(
    packed: Any, rows: Any, kinds: Any, shares: Any, hand: Any, offered: Any, melds: Any
) -> int:
    count = 0
    for row in range(len(packed)):
        seen = packed[row]
        for suit in range(SUITS + 1):
            first, tiles = count, 0
            for kind in range(suit * RANKS, min((suit + 1) * RANKS, KINDS)):
                rows[count], kinds[count] = row, kind
                count += 1 if read_plane(seen, hand, kind) | read_plane(seen, offered, kind) else 0
                tiles += read_plane(seen, hand, kind) + read_plane(seen, melds, kind)
            shares[first:count] = tiles / _FULL_HAND
    return count


@kernel
def _add_and_pool(tokens: Any, context: Any, rows: Any, sums: Any) -> None:
    for token in range(len(rows)):
        row = np.uint64(rows[token])
        for channel in range(tokens.shape[1]):
            value = tokens[token, channel] + context[row, channel]
            value = np.float32(0) if value < 0 else value
            tokens[token, channel] = value
            sums[row, channel] += value


@kernel
def _gradients(
    outputs: Any, of_outputs: Any, of_sums: Any, rows: Any, of_tokens: Any, of_context: Any
) -> None:
    for token in range(len(rows)):
        row = np.uint64(rows[token])
        for channel in range(outputs.shape[1]):
            gradient = of_outputs[token, channel] + of_sums[row, channel]
            gradient = gradient if outputs[token, channel] > 0 else np.float32(0)
            of_tokens[token, channel] = gradient
            of_context[row, channel] += gradient
