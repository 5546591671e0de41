"""The SQLite databases of houou-logs, phoenix-logs, tenhou-to-mjai, and mjforge's own."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mj_datasets.store.logs import APPLICATION_ID, MAX_LOG_BYTES
from mj_etl.importing.rejection import Reason, Refused

_KEY_AND_CONTENT_COLUMNS = (
    ("id", "log"),  # houou-logs
    ("log_id", "log_content"),  # phoenix-logs
    ("id", "xml_data"),  # tenhou-to-mjai
    ("game_id", "packed"),  # mjforge
)
_USABLE_WHEN = {"is_processed": 1, "was_error": 0, "is_downloaded": 1}

_JOURNAL_MODE, _APPLICATION_ID = slice(18, 20), slice(68, 72)  # in the file's header
_ROLLBACK, _WAL = b"\1\1", b"\2\2"


class Row(NamedTuple):
    key: str
    content: bytes
    """Empty for a game that is only listed."""
    usable: bool
    """False where the tool marked the download as failed or unfinished."""
    fraction: float
    """How much of the table lies before this row."""


def is_database(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0")


def is_damaged_store(path: Path, head: bytes) -> bool:
    """Whether it is one of mjforge's own, and SQLite finds fault with it."""
    if not is_database(head) or int.from_bytes(head[_APPLICATION_ID]) != APPLICATION_ID:
        return False
    try:
        with closing(open_file(path, head)) as database:
            return database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return True


def open_file(path: Path, head: bytes) -> sqlite3.Connection:
    """Open for reading, leaving the file and its folder as they are."""
    path = path.resolve()
    # In WAL mode even a reader makes files beside the database, unless it is told that nothing
    # will change. Without a journal there, no program has it open.
    at_rest = head[_JOURNAL_MODE] == _WAL and not Path(f"{path}-wal").exists()
    return sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={at_rest:d}", uri=True)


def open_bytes(content: io.BytesIO) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    with content, content.getbuffer() as buffer:
        if buffer[_JOURNAL_MODE] == _WAL:  # which a database in memory cannot have
            buffer[_JOURNAL_MODE] = _ROLLBACK
        database.deserialize(buffer)
    return database


def rows(database: sqlite3.Connection) -> Iterator[Row]:
    database.text_factory = lambda text: text.decode(errors="replace")
    listed = database.execute(
        "SELECT lower(info.name) FROM sqlite_master, pragma_table_info('logs') AS info "
        "WHERE sqlite_master.type = 'table' AND lower(sqlite_master.name) = 'logs'"
    )
    columns = {name for (name,) in listed}
    for key, content in _KEY_AND_CONTENT_COLUMNS:
        if {key, content} <= columns:
            break
    else:
        raise Refused(
            Reason.NOT_A_LOG,
            "a SQLite database, but without the table `logs` of houou-logs, phoenix-logs, "
            "tenhou-to-mjai or mjforge",
        )
    conditions = [
        f"coalesce(CAST({flag} AS INTEGER), {value}) = {value}"
        for flag, value in _USABLE_WHEN.items()
        if flag in columns
    ]
    (total,) = database.execute("SELECT count(*) FROM logs").fetchone()
    # The cast, because phoenix-logs keeps compressed bytes in a text column.
    found = database.execute(
        f"SELECT CAST({key} AS TEXT), substr(CAST({content} AS BLOB), 1, {MAX_LOG_BYTES + 1}), "
        f"{' AND '.join(conditions) or 1} FROM logs"
    )
    for number, (name, data, usable) in enumerate(found, start=1):
        yield Row(name or f"row {number}", data or b"", bool(usable), number / max(total, number))
