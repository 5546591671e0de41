"""Getting back all that a damaged log store still holds."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mj_common.errors import MjError
from mj_common.tenhou_id import find_id
from mj_datasets.store.logs import FORMATS, MAX_LOG_BYTES, Log, LogStore, StoredLog, locked
from mj_datasets.store.pages import Cell, Pages

_DOWNLOAD_COLUMNS = 8
_SMALL = 1000  # bytes of any row but a log's


class Wreck(Pages):
    """A store's file, read without SQLite."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.downloads: list[list[Any]] = []
        self.saved: set[bytes] = set()
        """The digests of the logs that it has given."""
        self.without_ids = 0
        """Logs whose id may be damaged, and is left out."""
        self._held = 0
        self._rows: list[Cell] = []
        for cell in self.cells():
            match cell.rowid, self.record(cell, _SMALL):
                case None, [str(game_id), "pending" | "gone" | "done", *_] as download:
                    if len(download) == _DOWNLOAD_COLUMNS and find_id(game_id):
                        self.downloads.append(download)
                case int(), ["logs", int(held)]:  # SQLite's own count
                    self._held = held
                case int(), _:
                    self._rows.append(cell)

    @property
    def lost(self) -> int | None:
        """Once all logs are read; None if the page that counted them is lost too."""
        return max(self._held - len(self.saved), 0) if self._held else None

    def logs(self) -> Iterator[Log]:
        """In their order. Each has exactly the bytes that were stored."""
        for cell in sorted(self._rows):
            match self.record(cell, 2 * MAX_LOG_BYTES):
                case [None, game_id, source, format, _, bytes(packed), *checksum]:
                    with suppress(MjError):
                        row = StoredLog(0, game_id, source, format, packed, b"", *checksum[:1])
                        log = self._relabelled(row, row.unchecked_data)
                        if log.digest not in self.saved:
                            self.saved.add(log.digest)
                            yield log

    def _relabelled(self, row: StoredLog, data: bytes) -> Log:
        """zstd has checked the bytes. Of the labels, the digest and the format can be restored."""
        (format,) = get_close_matches(str(row.format), FORMATS, 1, cutoff=0)
        log = Log(row.game_id, str(row.source), format, data)
        if replace(row, format=format, digest=log.digest).has_its_labels:
            return log
        if (in_source := find_id(log.source)) and in_source.text == log.game_id:
            return log
        self.without_ids += 1
        return replace(log, game_id=None)


def salvage(path: Path) -> dict[str, Any]:
    """Put a new store in the place of a damaged one, which is kept under another name."""
    if not path.is_file():
        raise MjError(f"There is no log store at {path} to salvage.")
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
    with locked(path, alone=True), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        new = Path(folder, path.name)
        with Wreck(path) as wreck, LogStore(new, write=True) as store, store.transaction():
            for log in wreck.logs():
                store.add(log)
            for row in wreck.downloads:
                store.query("INSERT OR IGNORE INTO downloads VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            store.query(  # a download whose log is lost is pending again
                "UPDATE downloads SET state = 'pending' WHERE state = 'done' AND NOT EXISTS "
                "(SELECT 1 FROM logs WHERE logs.game_id = downloads.game_id)"
            )
        kept = next(name for name in names if not name.exists())
        for suffix in "-wal", "-shm", "":
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{kept}{suffix}")
        new.replace(path)
    return {
        "salvaged": len(wreck.saved),
        "lost": wreck.lost,
        "without_ids": wreck.without_ids,
        "damaged_store": kept,
    }
