"""A batch's tokens, one for each kind that a row holds or is offered, in two forms.

A CPU takes a ragged list and compiled loops. Anything else takes 14 slots for each row and tensor
operations: their shapes are fixed, so nothing waits to learn how many tokens there are.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mj_agent.networks.look_up import arrays, is_plain
from mj_agent.networks.ragged.tokens import GROUPS
from mj_datasets.loading.packed import plane
from mj_engine.compiling.jit import kernel
from mj_engine.features.layout import Layout
from mj_engine.features.planes import read_plane
from mj_engine.hand.tiles import KINDS, RANKS, SUITS

_FULL_HAND = 14
_READ = "hand", "offered", "melds"


class Tokens:
    """A ragged list, row after row. Whatever has a value for each token is `(tokens, channels)`."""

    rows: Tensor
    kinds: Tensor
    suit_share: Tensor
    """`(tokens, 1)`: how much of the hand, melds included, is in its suit or is honours like it."""

    def __init__(self, packed: Tensor, layout: Layout) -> None:
        places = torch.empty(2, len(packed) * KINDS, dtype=torch.int64)
        shares, self._size = torch.empty(len(packed) * KINDS), len(packed)
        slots = [layout.slots[name][0] for name in _READ]
        count = _find_tokens(*arrays(packed, *places, shares), *slots)
        (self.rows, self.kinds), self.suit_share = places[:, :count], shares[:count, None]

    def add_and_pool(self, tokens: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The ReLU of each token plus its context, and the sums of those. It may reuse `tokens`.

        `context` and the sums are `(rows, channels)`, or by suit `(rows, 4, channels)`.
        """
        owners = self.rows if context.ndim == 2 else self.rows * GROUPS + self.kinds // RANKS
        tokens, sums = _AddAndPool.apply(tokens, context.flatten(0, -2), owners)
        return tokens, sums.view(context.shape)

    def spread(self, by_row: Tensor) -> Tensor:
        return by_row.index_select(0, self.rows)

    def sum(self, tokens: Tensor) -> Tensor:
        return tokens.new_zeros(self._size, tokens.shape[1]).index_add(0, self.rows, tokens)

    def by_kind(self, tokens: Tensor) -> Tensor:
        """`(rows, channels, 34)`, with 0 for the kinds that have no token."""
        width = tokens.shape[1]
        cells = (self.rows * width * KINDS + self.kinds)[:, None] + KINDS * torch.arange(width)
        spread = tokens.new_zeros(self._size * width * KINDS)
        return spread.scatter(0, cells.flatten(), tokens.flatten()).view(-1, width, KINDS)

    def logits(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        return layer(inputs)


class Slots(Tokens):
    """A slot that is left over has a token that nothing reads."""

    def __init__(self, packed: Tensor, layout: Layout) -> None:
        hand, offered, melds = (plane(packed, layout, name) for name in _READ)
        count, device = packed.shape[0], packed.device
        self._has_token = (hand | offered) > 0
        counted, slots = self._has_token.long().cumsum(1), torch.arange(_FULL_HAND, device=device)
        kinds = (counted[:, None] <= slots[:, None]).long().sum(2)
        self._slot_of_kind = (counted - 1).clamp(0, _FULL_HAND - 1)
        groups = torch.where(kinds < KINDS, kinds // RANKS, GROUPS)
        self._members = (groups[..., None] == torch.arange(GROUPS, device=device))[..., None]
        self._is_real = (kinds < KINDS)[..., None, None]
        held = pad((hand + melds).float(), (0, GROUPS * RANKS - KINDS)).view(count, GROUPS, RANKS)
        kinds = kinds.clamp(max=KINDS - 1)
        self.suit_share = held.sum(2).gather(1, kinds // RANKS).view(-1, 1) / _FULL_HAND
        self.rows = torch.arange(count * _FULL_HAND, device=device) // _FULL_HAND
        self.kinds = kinds.flatten()

    def add_and_pool(self, tokens: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        members = self._is_real if context.ndim == 2 else self._members
        by_owner = context.reshape(context.shape[0], 1, -1, context.shape[-1])
        tokens = (self._by_slot(tokens) + (members * by_owner).sum(2)).relu()
        return tokens.flatten(0, 1), (members * tokens[:, :, None]).sum(1).view(context.shape)

    def spread(self, by_row: Tensor) -> Tensor:
        return by_row[:, None].expand(-1, _FULL_HAND, -1).flatten(0, 1)

    def sum(self, tokens: Tensor) -> Tensor:
        return (self._by_slot(tokens) * self._is_real[:, :, 0]).sum(1)

    def by_kind(self, tokens: Tensor) -> Tensor:
        slots = self._slot_of_kind[:, None].expand(-1, tokens.shape[1], -1)
        return self._by_slot(tokens).mT.gather(2, slots) * self._has_token[:, None]

    def logits(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        """In 32 bits, even under autocast: bfloat16 would round a large logit by a tenth."""
        logits = (inputs.float()[:, None] * layer.weight).sum(2)
        return logits if layer.bias is None else logits + layer.bias

    def _by_slot(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(0, (-1, _FULL_HAND))


def find_tokens(packed: Tensor, layout: Layout) -> Tokens:
    return Slots(packed, layout) if is_plain(packed) else Tokens(packed, layout)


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
