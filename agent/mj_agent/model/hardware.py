"""Choosing a device and a precision."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from llvmlite import binding
from torch import Tensor

from mj_common.errors import UsageError


def find_device(name: str = "auto", local_rank: int | None = None) -> torch.device:
    """`auto` is a CUDA GPU if there is one, else Apple's, else the CPU.

    A CUDA GPU becomes the current one. The ranks of a machine take those from the named one on.
    """
    if name == "auto":
        has_mps = torch.backends.mps.is_available() and local_rank is None  # ranks cannot share it
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    try:
        device = torch.device(name)
        if device.type == "cuda":
            first = device.index
            if first is None:
                first = torch.cuda.current_device() if local_rank is None else 0
            name = f"cuda:{first + (local_rank or 0)}"
            torch.cuda.set_device(device := torch.device(name))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, AttributeError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise UsageError(f"The device {name} cannot be used: {cause}. Try --device cpu.") from error
    return device


@cache
def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return device.type == "cpu" and binding.get_host_cpu_features().get("avx512bf16", False)


def in_bf16(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    """Without autocast's cache of weights, which a CUDA graph would replay when they are stale."""
    return torch.autocast(device.type, torch.bfloat16, True, False) if enabled else nullcontext()


def allow_tf32(device: torch.device, precision: str) -> None:
    """Let what stays in 32 bits use the tensor cores too, unless fp32 itself was asked for."""
    if device.type == "cuda":
        torch.set_float32_matmul_precision("highest" if precision == "fp32" else "high")


def padded(rows: Tensor, bf16: bool) -> Tensor:
    """With blank rows, so that few sizes occur. A GPU keeps a graph for each, and in bf16 a CPU
    builds kernels for each."""
    if rows.is_cpu and not bf16:
        return rows
    step = 1 << len(rows).bit_length() >> (5 if rows.is_cpu else 2)  # a 16th or a half, at most
    blanks = -len(rows) % max(step, 8)
    return torch.cat([rows, rows.new_zeros(blanks, *rows.shape[1:])]) if blanks else rows
