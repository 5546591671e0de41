"""`logs.sqlite`: the original bytes of every log, and the state of every download.

Logs are only ever appended, each under a sequence number higher than all before it, so a
reader that remembers the last number it saw can ask for just what is new.
"""

import enum
import hashlib
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import zstandard

from mj_common.errors import MjError
from mj_datasets.store.database import BUSY_SECONDS, Database

VERSION = 1
FORMATS = ("mjlog", "majsoul", "tenhou6", "mjai")
"""The formats of logs, richest first."""
MAX_LOG_BYTES = 16 * 2**20
"""No log may unpack to more. A long game has 50 kB as mjlog and 300 kB as mjai."""

APPLICATION_ID = int.from_bytes(b"mjfg")
_SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE logs (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        game_id TEXT,
        source TEXT NOT NULL,
        format TEXT NOT NULL,
        digest BLOB NOT NULL UNIQUE,
        packed BLOB NOT NULL)""",
    "CREATE INDEX logs_by_game ON logs (game_id)",
    """CREATE TABLE downloads (
        game_id TEXT PRIMARY KEY,
        state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'gone', 'done')),
        players INTEGER NOT NULL,
        hanchan INTEGER NOT NULL,
        listed_as TEXT,
        recent INTEGER NOT NULL DEFAULT 0,
        failures INTEGER NOT NULL DEFAULT 0,
        last_answer TEXT) WITHOUT ROWID""",
    "CREATE TABLE index_files (name TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_COLUMNS = "sequence, game_id, source, format, packed"
_ROWS_PER_READ = 256


@dataclass(frozen=True)
class Log:
    game_id: str | None
    """Tenhou's id, where the source gives one."""
    source: str
    """The file, archive member or URL that it came from. This is users' text."""
    format: str
    data: bytes


@dataclass(frozen=True)
class StoredLog:
    """A log as it lies in the store: still compressed, and so cheap to send to a worker."""

    sequence: int
    game_id: str | None
    source: str
    format: str
    packed: bytes

    @property
    def data(self) -> bytes:
        """The original bytes, unpacked anew at each use. Raises `MjError` if they are damaged."""
        try:
            if zstandard.frame_content_size(self.packed) > MAX_LOG_BYTES:
                raise MjError(f"the log unpacks to more than {MAX_LOG_BYTES // 2**20} MiB")
            return zstandard.decompress(self.packed, max_output_size=MAX_LOG_BYTES)
        except (zstandard.ZstdError, TypeError) as error:
            raise MjError(f"the stored log is damaged ({error})") from error


class Outcome(enum.Enum):
    ADDED = enum.auto()
    """Stored: a new game, or a copy that holds more than those already there."""
    DUPLICATE = enum.auto()
    CONFLICT = enum.auto()
    """Stored without its id, because a different game already has that id."""


CompareCopies = Callable[[Log, Sequence[StoredLog]], Outcome]
"""Decides on a log whose id is in the store already, with other bytes."""


class LogStore(Database):
    """Open with `LogStore(path)` to read, with `write=True` to create or extend."""

    DESCRIPTION = "the log store"
    REMEDIES = Database.REMEDIES | {
        sqlite3.SQLITE_CORRUPT: (
            "Restore it from a backup, or move it away and import the logs again."
        ),
        sqlite3.SQLITE_NOTADB: "Move it away, or name another data folder with --data.",
    }

    def __init__(self, path: Path, *, write: bool = False) -> None:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise MjError(
                f"There is no log store at {path}. Get logs with mj-import or mj-crawl, "
                "or name another data folder with --data."
            )
        self._compressor = zstandard.ZstdCompressor(level=2, write_checksum=True)
        super().__init__(path, create=write)
        try:
            self._prepare(write)
        except BaseException:
            self.close()
            raise

    @property
    def identity(self) -> str:
        """Differs between stores. Sequence numbers mean nothing under another identity."""
        return self.value("SELECT value FROM meta WHERE key = 'identity'")

    def last_sequence(self) -> int:
        return self.value("SELECT coalesce(max(sequence), 0) FROM logs")

    def count(self, after: int = 0) -> int:
        # Nothing is ever deleted, so the numbers have no gaps.
        return max(self.last_sequence() - after, 0)

    def read(self, after: int = 0, through: int | None = None) -> Iterator[StoredLog]:
        """The logs with `after < sequence <= through`, in order; by default, all there now."""
        through = self.last_sequence() if through is None else through
        # Short reads, because an open one keeps a writer's journal from being emptied.
        while rows := self.query(
            f"SELECT {_COLUMNS} FROM logs WHERE sequence > ? AND sequence <= ? "
            f"ORDER BY sequence LIMIT {_ROWS_PER_READ}",
            (after, through),
        ):
            yield from (StoredLog(*row) for row in rows)
            after = rows[-1][0]

    def copies(self, game_id: str) -> list[StoredLog]:
        """Every copy of a game, oldest first."""
        sql = f"SELECT {_COLUMNS} FROM logs WHERE game_id = ? ORDER BY sequence"
        return [StoredLog(*row) for row in self.query(sql, (game_id,))]

    def with_bytes(self, data: bytes) -> StoredLog | None:
        rows = self.query(f"SELECT {_COLUMNS} FROM logs WHERE digest = ?", (_digest(data),))
        return StoredLog(*rows[0]) if rows else None

    def add(self, log: Log, compare: CompareCopies | None = None) -> Outcome:
        """Store a log, unless its bytes are there already or `compare` finds it a mere repeat."""
        if len(log.data) > MAX_LOG_BYTES:
            raise MjError(f"{log.source} is larger than {MAX_LOG_BYTES // 2**20} MiB.")
        digest = _digest(log.data)
        with self.transaction():
            copies = self.copies(log.game_id) if log.game_id else []
            if known := self.query("SELECT sequence, game_id FROM logs WHERE digest = ?", [digest]):
                sequence, known_id = known[0]
                if log.game_id and not known_id and not copies:
                    self.set_game_id(sequence, log.game_id)
                return Outcome.DUPLICATE
            outcome = compare(log, copies) if copies and compare else Outcome.ADDED
            if outcome is not Outcome.DUPLICATE:
                self.query(
                    "INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?)",
                    (
                        log.game_id if outcome is Outcome.ADDED else None,
                        log.source.encode(errors="backslashreplace").decode(),
                        log.format,
                        digest,
                        self._compressor.compress(log.data),
                    ),
                )
            return outcome

    def set_game_id(self, sequence: int, game_id: str | None) -> None:
        self.query("UPDATE logs SET game_id = ? WHERE sequence = ?", (game_id, sequence))

    def _prepare(self, write: bool) -> None:
        # Even a reader lays out an empty file: its writer was killed, or is about to do the same.
        if self._is_blank():
            self._use_write_ahead_log()
            with self.transaction():
                if self._is_blank():
                    for statement in _SCHEMA:
                        self.query(statement)
                    self.query("INSERT INTO meta VALUES ('identity', ?)", [uuid.uuid4().hex])
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise MjError(
                f"{self.path} is another program's database. Move it out of the data folder; "
                "if it holds logs, mj-import can read it."
            )
        if (version := self.value("PRAGMA user_version")) > VERSION:
            raise MjError(
                f"{self.path} is a log store of version {version}, and this mjforge reads "
                f"up to version {VERSION}. Upgrade mjforge."
            )
        self.query("PRAGMA synchronous = NORMAL" if write else "PRAGMA query_only = ON")
        if write:  # room for a whole transaction of the importer, so no page is written twice
            self.query("PRAGMA cache_size = -20000")

    def _use_write_ahead_log(self) -> None:
        """So that a build may read while the crawler writes. SQLite does not wait for this lock."""
        deadline = time.monotonic() + BUSY_SECONDS
        with self._explained():
            while True:
                try:
                    self._sqlite.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                time.sleep(0.01)

    def _is_blank(self) -> bool:
        return self.value("SELECT count(*) FROM sqlite_master") == 0


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
