"""The files of a dataset, in a folder or behind a URL."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple, TypeVar

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from mj_common.errors import MjError, UsageError
from mj_common.files import expanded, replacing, write_bytes

TRIES, FIRST_PAUSE = 5, 0.125
"""Of a remote request. Each pause is four times the last: 10 seconds in all."""
SILENCE_SECONDS = 60

T = TypeVar("T")


class Listed(NamedTuple):
    size: int
    modified: float


class Folder:
    """Files on a disk. Paths are relative to the dataset, with forward slashes."""

    is_http = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.location = str(root)

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        write_bytes(self.root / path, data)

    def write_lines(self, path: str, lines: Iterable[str]) -> None:
        with replacing(self.root / path) as partial, partial.open("wb") as file:
            file.writelines(f"{line}\n".encode() for line in lines)

    def move(self, source: str, target: str) -> None:
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        (self.root / source).replace(self.root / target)

    def remove(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            (self.root / folder).rmdir()

    def list(self, folder: str) -> dict[str, Listed]:
        """The files directly in a folder, which need not exist."""
        return {
            f"{folder}/{file.name}".lstrip("/"): Listed(stat.st_size, stat.st_mtime)
            for file, stat in file_stats((self.root / folder).glob("*")).items()
        }


class Remote:
    """Files behind a URL. Requests are tried again, except for a file that is not there."""

    def __init__(self, url: str) -> None:
        self.location = url.rstrip("/")
        self.is_http = url.startswith("http")

    def read(self, path: str) -> bytes:
        return self._retried(path, lambda files, url: files.cat_file(url))

    def write(self, path: str, data: bytes) -> None:
        self._retried(path, lambda files, url: files.pipe_file(url, data))

    def write_lines(self, path: str, lines: Iterable[str]) -> None:
        self.write(path, "".join(f"{line}\n" for line in lines).encode())

    def move(self, source: str, target: str) -> None:
        self._retried(source, lambda files, url: files.cp_file(url, f"{self.location}/{target}"))
        self.remove(source)

    def remove(self, path: str) -> None:
        self._retried(path, lambda files, url: files.rm_file(url))

    def remove_if_empty(self, folder: str) -> None:
        """An object store has no empty folders."""

    def list(self, folder: str) -> dict[str, Listed]:
        try:
            entries = self._retried(folder, lambda files, url: files.ls(url, detail=True))
        except FileNotFoundError:
            return {}
        return {
            f"{folder}/{entry['name'].rpartition('/')[2]}".lstrip("/"): Listed(
                entry["size"], entry["LastModified"].timestamp()
            )
            for entry in entries
            if entry["type"] == "file"
        }

    def _retried(self, path: str, request: Callable[[Any, str], T]) -> T:
        files, url = self._file_system(), f"{self.location}/{path}"
        wait, stop = wait_exponential(FIRST_PAUSE, exp_base=4), stop_after_attempt(TRIES)
        patiently = Retrying(wait=wait, stop=stop, retry=retry_if_exception(_passes), reraise=True)
        try:
            return patiently(request, files, url)
        except FileNotFoundError:
            raise
        except Exception as error:  # aiohttp and botocore share no base class
            raise MjError(
                f"Cannot reach {url}: {str(error) or type(error).__name__}. "
                "Check the address, the connection and your credentials."
            ) from error

    def _file_system(self) -> Any:
        # fsspec keeps an instance for each process; one kept here would break in a forked worker.
        import fsspec

        if self.is_http:
            import aiohttp

            timeout = aiohttp.ClientTimeout(connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
            return fsspec.filesystem("http", client_kwargs={"timeout": timeout, "trust_env": True})
        try:
            return fsspec.filesystem("s3", use_listings_cache=False)
        except ImportError as error:
            raise MjError("s3:// needs the s3 extra: pip install 'mjforge[s3]'.") from error


Storage = Folder | Remote


def open_storage(location: str | Path) -> Storage:
    url = re.fullmatch(r"(\w+)://(.*)", str(location))
    if not url:
        return Folder(expanded(location).absolute())
    scheme = url[1].lower()
    if scheme == "file":
        from urllib.request import url2pathname

        return open_storage(url2pathname(url[2]))
    if scheme not in ("http", "https", "s3"):
        raise UsageError(f"{location} is neither a folder nor an http://, https:// or s3:// URL.")
    return Remote(f"{scheme}://{url[2]}")


def file_stats(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    """Of those that are files, and that no other process has taken away meanwhile."""
    stats = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            stats[path] = path.stat()
    return {path: stat for path, stat in stats.items() if S_ISREG(stat.st_mode)}


def _passes(error: BaseException) -> bool:
    """Whether another try may fare better."""
    is_refusal = getattr(error, "status", 0) in (400, 401, 403)
    is_refusal |= type(error).__name__ == "NoCredentialsError"
    is_final = isinstance(error, FileNotFoundError | PermissionError)
    return isinstance(error, Exception) and not (is_refusal or is_final)
