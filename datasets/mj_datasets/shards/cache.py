"""A bounded cache of remote files."""

import contextlib
import os
from pathlib import Path

from mj_common.files import write_bytes
from mj_datasets.shards.storage import file_stats


class Cache:
    """Copies of remote files by checksum; the least recently used go first. Processes may share it.

    A cache that cannot be read or written only costs time, so it never raises.
    """

    SUFFIX = ".mjcache"

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit

    def get(self, key: str) -> bytes | None:
        with contextlib.suppress(OSError):
            data = self._path(key).read_bytes()
            os.utime(self._path(key))
            return data
        return None

    def put(self, key: str, data: bytes) -> None:
        if len(data) <= self.limit:
            with contextlib.suppress(OSError):
                self._shrink(self.limit - len(data))
                write_bytes(self._path(key), data, durable=False)
                self._shrink(self.limit)  # another process may have taken the same room

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}{self.SUFFIX}"

    def _shrink(self, limit: int) -> None:
        stats = file_stats(self.folder.glob(f"*{self.SUFFIX}"))
        kept = 0
        for file in sorted(stats, key=lambda file: -stats[file].st_mtime_ns):
            kept += stats[file].st_size
            if kept > limit:
                file.unlink(missing_ok=True)
