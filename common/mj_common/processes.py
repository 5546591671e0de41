"""Processes that work: children of this one or a Ray cluster, and how they keep their memory."""

import ctypes
import logging
import mmap
import multiprocessing
import os
import platform
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

from mj_common import cli
from mj_common.errors import MjError, need_extra

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MADV_HUGEPAGE = 14  # from mman.h
_BLOCK = 30 << 20  # small enough to come from the heap
_MOST_ON_WINDOWS = 61  # the executor refuses more


def run_now(task: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """An executor's `submit` that stays in this process."""
    future: Future[Any] = Future()
    future.set_result(task(*arguments))
    return future


def child_processes(count: int) -> ProcessPoolExecutor:
    """They leave Ctrl-C to this process, and end with it even if it is killed."""
    if sys.platform == "win32":
        count = min(count, _MOST_ON_WINDOWS)
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_parent)


def _serve_parent() -> None:
    def follow() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    cli.collect_garbage_rarely()
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def joined_ray(address: str) -> Iterator[ModuleType]:
    """The module `ray`, connected to a cluster. Its errors leave the block as ours."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    need_extra("ray", "--ray", "ray")
    import ray

    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.WARNING)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise MjError(
            f"Cannot join a Ray cluster at {address}: {error}\nStart one with: ray start --head"
        ) from error
    try:
        yield ray
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, MjError | OSError):
            raise cause from error
        raise MjError(
            f"Ray could not finish a task: {error}\nEvery node needs this version of mjforge. "
            "Run the command again to carry on."
        ) from error
    finally:
        ray.shutdown()


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the kernel, and faulting it in again.

    This holds for the whole process, so it is for commands to call, not for libraries.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
    libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    # Looking up small pages is slow on a virtual machine. Until it is used, this is address space.
    libc.malloc.restype = ctypes.c_void_p
    blocks = [libc.malloc(_BLOCK) for _ in range(24)]
    for block in filter(None, blocks):
        page = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(page, _BLOCK + mmap.PAGESIZE, _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
