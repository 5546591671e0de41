"""How the engine is compiled: its decorators, and tables that are built once and then kept."""

import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import intrinsic

from mj_engine.compiling import cache

Record = Any  # one element of a structured array, whose fields compiled code reads as attributes
F = TypeVar("F", bound=Callable[..., Any])

_links: list[Callable[[], object]] = []  # to call before any compiled code is loaded


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL."""
    return cast(F, _compile(function))


def inner(function: F) -> F:
    """Compile a function that only compiled code may call, and that allocates nothing.

    Leaving out the Python wrapper and reference counting shortens compilation and every call.
    """
    return _inner(function, forceinline=False)


def inlined(function: F) -> F:
    """An `inner` function that is copied into its callers, so that they can share its work."""
    return _inner(function, forceinline=True)


def _inner(function: F, forceinline: bool) -> F:
    options = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": forceinline}
    dispatcher = _compile(function, pipeline_class=_Deferring, **options)
    resolve = dispatcher.get_call_template
    # numba would compile a copy for each width of integer, enum and constant that is passed.
    dispatcher.get_call_template = lambda args, kwargs: resolve(tuple(map(_widen, args)), kwargs)
    return cast(F, dispatcher)


def shared(build: Callable[[], np.ndarray]) -> Callable[[], Record]:
    """Let compiled code read the one record that `build()` makes, however large it is.

    numba would copy a constant into every function that reads it, and cache none over 1 MB. This
    one is kept in a file beside the compiled code, which finds it by name as it would C's data.
    """
    symbol = f"{build.__module__}.{build.__name__}"

    @functools.cache
    def linked() -> np.ndarray:
        record = cache.cached_array(symbol, build)
        binding.add_symbol(symbol, record.ctypes.data)
        return record

    def address(context: Any, builder: ir.IRBuilder, signature: Any, _arguments: Any) -> Any:
        if symbol not in builder.module.globals:
            data = context.get_data_type(signature.return_type)
            ir.GlobalVariable(builder.module, data, symbol).global_constant = True
        return builder.module.globals[symbol]

    _links.append(linked)
    return intrinsic(lambda _context: (numba.from_dtype(linked().dtype)(), address))


def blank(count: int, record: np.dtype) -> np.ndarray:
    """`np.zeros`, without its slow walk through every nested field."""
    return np.frombuffer(bytearray(count * record.itemsize), record)


def lookup(mapping: Mapping[Any, int]) -> np.ndarray:
    """A mapping from small numbers, as an array that compiled code can index."""
    return np.array([mapping.get(key, 0) for key in range(max(mapping) + 1)], np.int64)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    # numba cannot link a new caller to a generator that came from its cache.
    if not inspect.isgeneratorfunction(function):
        dispatcher._cache = _Cache(function)
    compile_or_load = dispatcher.compile

    def link_first(signature: Any) -> Any:
        with global_compiler_lock:
            for link in _links:
                link()
            return compile_or_load(signature)

    dispatcher.compile = link_first
    return dispatcher


class _ForLinking(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Only what nothing reads goes, such as addresses that would forbid caching."""
        passes = binding.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy, which callers get
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM emits no code for these
        super()._finalize_final_module()


class _Deferring(Compiler):
    """Leaves optimisation and machine code to a function's callers.

    numba makes both for every function, together with all that it calls. So a rule at the bottom of
    the engine would be compiled again at each level above it, which more than doubles the wait.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _ForLinking(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Cache(FunctionCache):
    """numba's, but in the engine's folder, with checksums, and quicker to start.

    Each compiled form has a file of its own: two processes at once can garble numba's index.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache.cache_folder())
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = usual_folder
        self._function, self._cache_file = function, self

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all of its compiler: a fifth of a second that loading can spare.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def load(self, key: Any) -> Any:
        data = cache.read_entry(self._path(key))
        return data and pickle.loads(data)

    def save(self, key: Any, compiled: Any) -> None:
        cache.write_entry(self._path(key), dumps(compiled))

    def _path(self, key: Any) -> Path:
        function, code = self._function, self._function.__code__
        digest = hashlib.sha256(repr([key, code.co_firstlineno, sys.version]).encode()).hexdigest()
        name = f"{function.__module__}.{function.__name__}.{digest[:16]}.code"
        return cache.folder_for(Path(code.co_filename)) / name


def _widen(argument: Any) -> Any:
    if isinstance(argument, types.Integer | types.IntEnumMember):
        return types.int64
    return types.unliteral(argument)


@inner
def as_int(number: int) -> int:
    """An integer of any width as 64 bits: numba's `int` would keep its width."""
    return number
