"""Three operations on ragged tokens. Each is plain torch, with a compiled loop for a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from mj_engine.compiling.jit import kernel


def _is_plain(tensor: Tensor) -> bool:
    return not tensor.is_cpu or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu")


def look_up(
    packed: Tensor, rows: Tensor, kinds: Tensor, sources: Tensor, starts: Tensor, table: Tensor
) -> Tensor:
    """`[token, place]`: `table[starts[kind, place] + packed[row, sources[kind, place]]]`."""
    if _is_plain(packed):
        return table[starts[kinds] + packed[rows[:, None], sources[kinds]]]
    codes = table.new_empty(len(rows), sources.shape[1])
    # Unsigned indices spare numba its check for negative ones.
    indices = (each.numpy().view(np.uint32) for each in (sources, starts))
    arrays = (each.contiguous().numpy() for each in (packed, rows, kinds, table, codes))
    _look_up(*arrays, *indices)
    return codes


def sum_rows(table: Tensor, codes: Tensor, weights: Tensor | None = None) -> Tensor:
    """For each row of `codes`, the sum of those rows of `table`, times `weights` if given."""
    if _is_plain(table):
        return embedding_bag(codes, table, mode="sum", per_sample_weights=weights)
    return _SumRows.apply(table, codes, weights)


class _SumRows(torch.autograd.Function):
    """torch's own backward pass sorts the codes first, which takes longer than all the rest."""

    @staticmethod
    def forward(saved: Any, table: Tensor, codes: Tensor, weights: Tensor | None) -> Tensor:
        saved.save_for_backward(codes, weights)
        saved.shape = table.shape
        return embedding_bag(codes, table.detach(), mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(saved: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        codes, weights = saved.saved_tensors
        for_table = gradients[0].new_zeros(saved.shape)
        factors = None if weights is None else weights.numpy()
        _scatter(factors, *_arrays(gradients[0], codes, for_table))
        return for_table, None, None


def add_and_pool(tokens: Tensor, context: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The ReLU of each token plus its row's context, and the sum of those for each row."""
    if _is_plain(tokens):
        tokens = (tokens + context[rows]).relu()
        return tokens, tokens.new_zeros(context.shape).index_add(0, rows, tokens)
    return _AddAndPool.apply(tokens, context, rows)


class _AddAndPool(torch.autograd.Function):
    """One pass each way. On a CPU, torch's `index_add` calls a kernel for every token."""

    @staticmethod
    def forward(saved: Any, tokens: Tensor, context: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        outputs, sums = tokens.new_empty(tokens.shape), context.new_zeros(context.shape)
        _add_and_pool(*_arrays(tokens, context, rows, outputs, sums))
        saved.save_for_backward(outputs, rows)
        return outputs, sums

    @staticmethod
    def backward(saved: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        outputs, rows = saved.saved_tensors
        for_tokens, for_context = torch.empty_like(outputs), outputs.new_zeros(gradients[1].shape)
        _gradients(*_arrays(outputs, *gradients, rows, for_tokens, for_context))
        return for_tokens, for_context, None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@kernel
def _look_up(
    packed: Any, rows: Any, kinds: Any, table: Any, codes: Any, sources: Any, starts: Any
) -> None:
    for token in range(len(rows)):
        row, kind = rows[token], kinds[token]
        for place in range(codes.shape[1]):
            byte = packed[row, sources[kind, place]]
            codes[token, place] = table[starts[kind, place] + byte]


@kernel
def _scatter(weights: Any, of_sums: Any, codes: Any, of_table: Any) -> None:
    for row in range(len(codes)):
        for place in range(codes.shape[1]):
            weight = np.float32(1) if weights is None else weights[row, place]
            code = np.uint32(codes[row, place])
            for channel in range(of_sums.shape[1]):
                of_table[code, channel] += weight * of_sums[row, channel]


@kernel
def _add_and_pool(tokens: Any, context: Any, rows: Any, outputs: Any, sums: Any) -> None:
    for token in range(len(rows)):
        row = np.uint64(rows[token])
        for channel in range(tokens.shape[1]):
            value = tokens[token, channel] + context[row, channel]
            value = np.float32(0) if value < 0 else value
            outputs[token, channel] = value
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
