"""Choosing a device and a precision, and making the CPU fast."""

import ctypes
import mmap
import platform
from functools import cache

import torch
from torch import Tensor

from mj_common.errors import UsageError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MADV_HUGEPAGE = 14  # from mman.h
_BLOCK = 30 << 20  # small enough to come from the heap


def find_device(name: str = "auto") -> torch.device:
    """`auto` is a CUDA GPU if there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise UsageError(f"The device {name} cannot be used: {cause}. Try --device cpu.") from error
    return device


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def padded(rows: Tensor, bf16: bool) -> Tensor:
    """With blank rows added in bf16 on a CPU, which builds and keeps kernels for each new size."""
    if not (bf16 and rows.is_cpu):
        return rows
    step = max(1 << len(rows).bit_length() >> 5, 8)  # wastes under a sixteenth of a large batch
    return torch.cat([rows, rows.new_zeros(-len(rows) % step, *rows.shape[1:])])


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, and faulting it in again.

    This holds for the whole process, so it is for commands to call, not for libraries.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        _grow_heap_in_huge_pages(libc)


def _grow_heap_in_huge_pages(libc: ctypes.CDLL) -> None:
    """Address space only, until it is used. Looking up small pages is slow on a virtual machine."""
    libc.malloc.restype = ctypes.c_void_p
    blocks = [libc.malloc(_BLOCK) for _ in range(24)]
    for block in filter(None, blocks):
        page = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(page, _BLOCK + mmap.PAGESIZE, _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
