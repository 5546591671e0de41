"""Getting back all that a damaged log store still holds."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from mj_common.errors import MjError
from mj_common.files import replacing
from mj_common.tenhou_id import find_id
from mj_datasets.store.logs import FORMATS, MAX_LOG_BYTES, Log, LogStore, StoredLog, log_digest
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
                case [None, game_id, source, format, bytes(digest), bytes(packed), *check]:
                    facts: Any = game_id, source, format, packed, digest, *check[:1]
                    if digest not in seen and (log := _exact(StoredLog(0, *facts))):
                        seen.add(digest)
                        yield log


def _exact(stored: StoredLog) -> Log | None:
    """If only its labels are damaged, the log is kept without them."""
    with suppress(MjError):
        data = stored.unchecked_data
        if log_digest(data) != stored.digest and stored.has_its_labels:
            return None
        if stored.has_its_labels:
            return Log(stored.game_id, stored.source, stored.format, data)
        if stored.format in FORMATS:
            return Log(None, "a damaged store", stored.format, data)
    return None


def salvage(path: Path) -> dict[str, Any]:
    """Put a new store in the place of a damaged one, which is kept under another name."""
    if not path.is_file():
        raise MjError(f"There is no log store at {path} to salvage.")
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    with replacing(path) as partial:
        with Wreck(path) as wreck, LogStore(partial, write=True) as store, store.transaction():
            for log in wreck.logs():
                store.add(log)
            _queue_again(store, wreck.downloads)
            saved = store.count()
        for suffix in "-wal", "-shm", "":
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{kept}{suffix}")
    lost = max(wreck.held - saved, 0) if wreck.held else None
    return {"salvaged": saved, "lost": lost, "damaged_store": kept}


def _queue_again(store: LogStore, downloads: list[list[Any]]) -> None:
    """A download whose log is lost is pending again."""
    for row in downloads:
        if isinstance(row[0], str) and find_id(row[0]):
            store.query("INSERT OR IGNORE INTO downloads VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    store.query(
        "UPDATE downloads SET state = 'pending' WHERE state = 'done' AND NOT EXISTS "
        "(SELECT 1 FROM logs WHERE logs.game_id = downloads.game_id)"
    )
