"""Getting back all that a damaged log store still holds."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mj_common.errors import MjError
from mj_common.tenhou_id import find_id
from mj_datasets.store.logs import (
    FORMATS,
    MAX_LOG_BYTES,
    Log,
    LogStore,
    StoredLog,
    locked,
    log_digest,
)
from mj_datasets.store.pages import Cell, Pages

_STATES = ("pending", "gone", "done")
_DOWNLOAD_COLUMNS = 8
_SMALL = 1000  # bytes of any row but a log's


class Wreck(ExitStack):
    """A store's file, read without SQLite. Nothing is written to it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        journal = Path(f"{path}-wal")
        self._pages = Pages(
            self.enter_context(path.open("rb")),
            self.enter_context(journal.open("rb")) if journal.exists() else None,
            2 * MAX_LOG_BYTES,
        )
        self._cells: list[Cell] = []
        self.downloads: list[list[Any]] = []
        self.without_ids = 0
        """Logs whose id may be damaged, and is left out."""
        self.held: int | None = None
        """How many logs it had, if the page that says so is whole."""
        for cell in self._pages.cells():
            values = self._pages.record(cell) if cell.size < _SMALL else []
            if cell.rowid is None:
                if len(values) == _DOWNLOAD_COLUMNS and values[1] in _STATES:
                    self.downloads.append(values)
            elif len(values) == 2 and values[0] == "logs" and type(values[1]) is int:
                self.held = values[1]  # SQLite's own count
            else:
                self._cells.append(cell)

    def logs(self) -> Iterator[Log]:
        """In their order. Each has exactly the bytes that were stored."""
        seen = set()
        for cell in sorted(self._cells):
            match self._pages.record(cell):
                case [None, game_id, source, format, _, bytes(packed), *checksum]:
                    with suppress(MjError):
                        row = StoredLog(0, game_id, source, format, packed, b"", *checksum[:1])
                        log = self._relabelled(row, data := row.unchecked_data)
                        if (digest := log_digest(data)) not in seen:
                            seen.add(digest)
                            yield log

    def _relabelled(self, row: StoredLog, data: bytes) -> Log:
        """zstd has checked the bytes. Of the labels, the digest and the format can be restored."""
        (format,) = get_close_matches(str(row.format), FORMATS, 1, cutoff=0)
        if replace(row, format=format, digest=log_digest(data)).has_its_labels:
            return Log(row.game_id, row.source, format, data)
        in_source = find_id(source := str(row.source))
        is_confirmed = in_source is not None and in_source.text == row.game_id
        self.without_ids += not is_confirmed
        return Log(row.game_id if is_confirmed else None, source, format, data)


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
            _queue_again(store, wreck.downloads)
            saved = store.count()
        kept = next(name for name in names if not name.exists())
        for suffix in "-wal", "-shm", "":
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{kept}{suffix}")
        new.replace(path)
    lost = max(wreck.held - saved, 0) if wreck.held else None
    return {
        "salvaged": saved,
        "lost": lost,
        "without_ids": wreck.without_ids,
        "damaged_store": kept,
    }


def _queue_again(store: LogStore, downloads: list[list[Any]]) -> None:
    """A download whose log is lost is pending again."""
    for row in downloads:
        if isinstance(row[0], str) and find_id(row[0]):
            store.query("INSERT OR IGNORE INTO downloads VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    store.query(
        "UPDATE downloads SET state = 'pending' WHERE state = 'done' AND NOT EXISTS "
        "(SELECT 1 FROM logs WHERE logs.game_id = downloads.game_id)"
    )
