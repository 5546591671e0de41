"""How the engine is compiled: two decorators, and tables that are built only when compiling."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from platformdirs import user_cache_path

Record = Any  # one element of a structured array, whose fields compiled code reads as attributes
F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL."""
    return cast(F, _compile(function))


def inner(function: F) -> F:
    """Compile a function that only compiled code may call, and that allocates nothing.

    Leaving out the Python wrapper and reference counting shortens compilation and every call.
    """
    dispatcher = _compile(function, no_cpython_wrapper=True, _nrt=False)
    resolve = dispatcher.get_call_template
    # numba would compile a copy for each width of integer, enum and constant that is passed.
    dispatcher.get_call_template = lambda args, kwargs: resolve(tuple(map(_widen, args)), kwargs)
    return cast(F, dispatcher)


def frozen(build: F) -> F:
    """Make `build()` a constant array of compiled code; it runs only when that is compiled.

    The array must stay under 1 MB, or numba stops caching whatever uses it.
    """

    def constant(_context: Any) -> Any:
        array = build()
        array_type = numba.typeof(array).copy(readonly=True)
        return array_type(), lambda context, builder, *_: context.make_constant_array(
            builder, array_type, array
        )

    return cast(F, intrinsic(constant))


def blank(count: int, record: np.dtype) -> np.ndarray:
    """`np.zeros`, without its slow walk through every nested field."""
    return np.frombuffer(bytearray(count * record.itemsize), record)


def is_compiled(module: str) -> bool:
    """Whether the kernels of one of the engine's modules have been compiled here before."""
    return any(_cache_folder().glob(f"*/{module}.*.nbi"))


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    # numba cannot link a new caller to a generator that came from its cache.
    options["cache"] = not inspect.isgeneratorfunction(function)
    usual_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder())
    try:
        return numba.njit(
            function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
        )
    finally:
        numba.config.CACHE_DIR = usual_folder


@cache
def _cache_folder() -> Path:
    # numba's own cache misses an edit to a callee in another file, and a change of bounds checks.
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = Path(numba.config.CACHE_DIR or user_cache_path("mjforge"))
    return root / f"engine-{digest.hexdigest()[:16]}"


def _widen(argument: Any) -> Any:
    if isinstance(argument, types.Integer | types.IntEnumMember):
        return types.int64
    return types.unliteral(argument)
