"""The folder that keeps the compiled engine and its tables: all that the engine has on disk."""

import atexit
import hashlib
import logging
import os
import pickle
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
import numpy as np
from platformdirs import user_cache_path

from mj_common.files import write_bytes

_ENGINE = Path(__file__).parents[1]
_NUMBER_BYTES = 4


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


def compiled_functions() -> set[str]:
    """The full names of the engine's functions that the cache holds."""
    return {path.name.rsplit(".", 2)[0] for path in cache_folder().glob("*.code")}


def cached_array(name: str, build: Callable[[], np.ndarray]) -> np.ndarray:
    """What `build()` gave the first time."""
    path = cache_folder() / f"{name}.array"
    if data := read_entry(path):
        size = int.from_bytes(data[-_NUMBER_BYTES:])  # the values come first, so they are aligned
        return pickle.loads(data[size:], buffers=[data[:size]])
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(array := build(), protocol=5, buffer_callback=buffers.append)
    values = b"".join(buffers)  # none for an array with gaps, which is all in the rest
    write_entry(path, b"".join([values, rest, len(values).to_bytes(_NUMBER_BYTES)]))
    return array


def read_entry(path: Path) -> memoryview | None:
    """None if it is missing or damaged: one wrong bit in code or a table could go unnoticed."""
    with suppress(OSError):
        whole = np.fromfile(path, np.uint8).data  # numpy asks for huge pages, which fill sooner
        if (data := whole[:-_NUMBER_BYTES]) and whole[-_NUMBER_BYTES:] == _checksum(data):
            return data
    return None


def write_entry(path: Path, data: bytes) -> None:
    with suppress(OSError):  # a full disk only means making it again next time
        write_bytes(path, data + _checksum(data), durable=False)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_NUMBER_BYTES)


@cache
def _digest(package: Path) -> str:
    # numba's own cache misses an edit to a callee in another file, and a change of bounds checks.
    digest = hashlib.sha256(f"{numba.__version__} {bool(numba.config.BOUNDSCHECK)}".encode())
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
