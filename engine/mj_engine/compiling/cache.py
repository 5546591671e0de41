"""The folder that keeps the compiled engine and its tables: all that the engine has on disk."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
import numpy as np
from platformdirs import user_cache_path

from mj_common import cli

_ENGINE = Path(__file__).parents[1]


@cache
def cache_folder() -> Path:
    root = Path(numba.config.CACHE_DIR or user_cache_path("mjforge"))
    folder = root / f"engine-{_digest(_ENGINE)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = _temporary_folder(root) / folder.name
        folder.mkdir()
    return folder


def folder_for(source: Path) -> Path:
    """Where a file's functions are kept. Outside the engine, they may call their neighbours too."""
    return cache_folder() / ("" if source.is_relative_to(_ENGINE) else _digest(source.parent))


def announce_compilation(*modules: str) -> bool:
    """Say so if the first use of these modules of the engine is about to compile them."""
    is_due = not all(any(cache_folder().glob(f"*/{module}.*.nbi")) for module in modules)
    if is_due:
        cli.warn("Compiling the engine. That takes about a minute, and only this once.")
    return is_due


def cached_array(name: str, build: Callable[[], np.ndarray]) -> np.ndarray:
    """What `build()` gave the first time."""
    path = cache_folder() / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    array, partial = build(), path.with_suffix(f".{uuid.uuid4().hex}.npy")
    try:
        np.save(partial, array)
        partial.replace(path)
    except OSError:  # a full disk only means building it again next time
        partial.unlink(missing_ok=True)
    return array


@cache
def _digest(package: Path) -> str:
    # numba's own cache misses an edit to a callee in another file, and a change of bounds checks.
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(package.glob("**/*.py" if package == _ENGINE else "*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _temporary_folder(refused: Path) -> Path:
    """One that only this user can write, since numba unpickles what it finds. Children share it."""
    folder = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="mjforge-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    logging.getLogger(__name__).warning(
        f"{refused} cannot be written, so the engine is compiled at every start. "
        "Set NUMBA_CACHE_DIR to a folder that can."
    )
    return Path(folder)
