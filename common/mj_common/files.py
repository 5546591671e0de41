"""Files that appear whole or not at all."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mj_common.errors import UsageError
from mj_common.language import msg

PARTIAL_SUFFIX = ".partial"


def expanded(path: str | Path) -> Path:
    """With `~` as the home folder. `Path.expanduser` raises for a name such as Excel's ~$a.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_path(text: str) -> bool:
    """Whether users' text names a file or a folder. `Path.exists` raises if it is too long."""
    return os.path.exists(expanded(text))  # noqa: PTH110


def size_of(path: Path) -> int:
    """0 if there is no such file, or it is out of reach."""
    try:
        return path.stat().st_size
    except OSError:
        return 0


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block succeeds.

    `durable` waits for the disk, so that a power cut cannot leave an empty file under the name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        # A failed write names no file, and the temporary name would mean nothing to the user.
        if error.errno and error.filename in (None, str(partial)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as partial:
        partial.write_bytes(data)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=2) + "\n").encode())


def write_page(path: Path, html: str) -> None:
    """A page takes the place of another page or an empty file, and of nothing else."""
    if path.exists() and not (path.is_file() and _is_page_or_empty(path)):
        raise UsageError(
            msg("{path} exists and is not an HTML page. Give --out another file's name.", path=path)
        )
    write_bytes(path, html.encode())


def _is_page_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1024).lstrip().lower()
    return (
        not start or path.suffix.lower() in (".html", ".htm") or start.startswith(b"<!doctype html")
    )


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left under `folder`. No other writer may be at work there."""
    for partial in folder.rglob(f".*{PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)
