"""`logs.sqlite`: the original bytes of every log, and the state of every download.

Logs are only ever appended, each under a sequence number higher than all before it, so a
reader that remembers the last number it saw can ask for just what is new.
"""

import enum
import hashlib
import sqlite3
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import zstandard
from filelock import ReadWriteLock, Timeout

from mj_common.cli import command_line
from mj_common.errors import MjError
from mj_datasets.store.database import BUSY_SECONDS, Database

VERSION = 2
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
        packed BLOB NOT NULL,
        checksum INTEGER)""",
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
_ROWS_PER_READ = 256
MEND = "Import it again, or have mj-import --salvage leave it out"


@dataclass(frozen=True)
class Log:
    game_id: str | None
    """Tenhou's id, where the source gives one."""
    source: str
    """The file, archive member or URL that it came from. This is users' text."""
    format: str
    data: bytes

    @cached_property
    def digest(self) -> bytes:
        return _digest(self.data)


@dataclass(frozen=True)
class StoredLog:
    """A log as it lies in the store: still compressed, and so cheap to send to a worker."""

    sequence: int
    game_id: str | None
    source: str
    format: str
    packed: bytes
    digest: bytes = b""
    """Of the original bytes."""
    checksum: int | None = None
    """Of the labels, which are all else but `packed`. Version 1 had none."""

    @property
    def has_its_labels(self) -> bool:
        if self.checksum is None:
            is_text = isinstance(self.game_id, str | None) and isinstance(self.source, str)
            return is_text and self.format in FORMATS
        return self.checksum == _label_checksum(self.game_id, self.source, self.format, self.digest)

    @property
    def is_sound(self) -> bool:
        try:
            return _digest(self.data) == self.digest
        except MjError:
            return False

    @property
    def data(self) -> bytes:
        """The original bytes, unpacked anew at each use. Raises `MjError` if they are damaged."""
        if not self.has_its_labels:
            raise MjError(f"the stored log is damaged (in its id, source or format). {MEND}")
        return self.unchecked_data

    @property
    def unchecked_data(self) -> bytes:
        try:
            if zstandard.frame_content_size(self.packed) > MAX_LOG_BYTES:
                raise MjError(f"the log unpacks to more than {MAX_LOG_BYTES // 2**20} MiB")
            return zstandard.decompress(self.packed, max_output_size=MAX_LOG_BYTES)
        except (zstandard.ZstdError, TypeError) as error:
            raise MjError(f"the stored log is damaged (in its bytes). {MEND}") from error


class Outcome(enum.Enum):
    ADDED = enum.auto()
    """Stored: a new game, or a copy that holds more than those already there."""
    DUPLICATE = enum.auto()
    MENDED = enum.auto()
    """It took the place of its own damaged row."""
    CONFLICT = enum.auto()
    """Stored without its id, because a different game already has that id."""


CompareCopies = Callable[[Log, Sequence[StoredLog]], Outcome]
"""Decides on a log whose id is in the store already, with other bytes."""


class LogStore(Database):
    """Open with `LogStore(path)` to read, with `write=True` to create or extend."""

    DESCRIPTION = "the log store"

    def __init__(self, path: Path, *, write: bool = False) -> None:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise MjError(
                f"There is no log store at {path}. Get logs with mj-import or mj-crawl, "
                "or name another data folder with --data."
            )
        self._columns = "sequence, game_id, source, format, packed, digest, checksum"
        self._compressor = zstandard.ZstdCompressor(level=2, write_checksum=True)
        with ExitStack() as held:
            held.enter_context(locked(path))
            super().__init__(path, create=write)
            held.callback(super().close)
            self._prepare(write)
            self._held = held.pop_all()

    def close(self) -> None:
        self._held.close()

    def get_meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", [key])

    def set_meta(self, key: str, value: str | int) -> None:
        self.query("REPLACE INTO meta VALUES (?, ?)", (key, value))

    @property
    def identity(self) -> str:
        """Differs between stores. Sequence numbers mean nothing under another identity."""
        return self.get_meta("identity")

    @property
    def mendings(self) -> int:
        """How many rows have been mended. What was learned of the logs before may not hold."""
        return int(self.get_meta("mendings") or 0)

    @property
    def remedy_for_damage(self) -> str:
        command = command_line("mj-import", "--salvage", "--data", self.path.parent)
        return f"To keep every log that can still be read, run: {command}"

    def count(self) -> int:
        """Also the last sequence number: nothing is ever deleted, so they have no gaps."""
        last, counted = self.query(
            "SELECT (SELECT coalesce(max(sequence), 0) FROM logs), "
            "(SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'logs')"
        )[0]
        if last != counted:
            raise self.damage(f"its last log is number {last}, not {counted}")
        return last

    def need_logs(self) -> None:
        if not self.count():
            raise MjError(f"{self.path} holds no logs. Get some with mj-import or mj-crawl.")

    def read(self, after: int = 0, through: int | None = None) -> Iterator[StoredLog]:
        """The logs with `after < sequence <= through`, in order; by default, all there now."""
        through = self.count() if through is None else min(through, self.count())
        # Short reads, because an open one keeps a writer's journal from being emptied.
        while after < through:
            numbers = range(after + 1, min(after + _ROWS_PER_READ, through) + 1)
            sql = f"SELECT {self._columns} FROM logs WHERE sequence BETWEEN ? AND ? ORDER BY 1"
            rows = self.query(sql, (numbers[0], numbers[-1]))
            if [row[0] for row in rows] != list(numbers):
                raise self.damage(f"some of its logs from number {numbers[0]} on are missing")
            yield from (StoredLog(*row) for row in rows)
            after = numbers[-1]

    def copies(self, game_id: str) -> list[StoredLog]:
        """Every copy of a game, oldest first."""
        sql = f"SELECT {self._columns} FROM logs WHERE game_id = ? ORDER BY sequence"
        return [StoredLog(*row) for row in self.query(sql, (game_id,))]

    def with_bytes(self, data: bytes) -> StoredLog | None:
        # In two steps, or the digest would come from the index, and hide a damaged one in the row.
        found = self.value("SELECT sequence FROM logs WHERE digest = ?", [_digest(data)])
        return next(self.read(found - 1, found), None) if found else None

    def add(self, log: Log, compare: CompareCopies | None = None) -> Outcome:
        """Store a log, unless its bytes are there already or `compare` finds it a mere repeat."""
        if len(log.data) > MAX_LOG_BYTES:
            raise MjError(f"{log.source} is larger than {MAX_LOG_BYTES // 2**20} MiB.")
        with self.transaction():
            copies = self.copies(log.game_id) if log.game_id else []
            if known := self.with_bytes(log.data):
                if not known.is_sound:
                    game_id = known.game_id if known.has_its_labels else log.game_id
                    if known.digest != log.digest:  # so the index is out of step too
                        raise self.damage(f"its row for {log.source} has the wrong digest")
                    self._write(known.sequence, log, game_id)
                    self.set_meta("mendings", self.mendings + 1)
                    return Outcome.MENDED
                if log.game_id and not known.game_id and not copies:
                    self.set_game_id(known.sequence, log.game_id)
                return Outcome.DUPLICATE
            outcome = compare(log, copies) if copies and compare else Outcome.ADDED
            if outcome is not Outcome.DUPLICATE:
                self._write(None, log, log.game_id if outcome is Outcome.ADDED else None)
            return outcome

    def set_game_id(self, sequence: int, game_id: str | None) -> None:
        (log,) = self.read(sequence - 1, sequence)
        if log.has_its_labels:  # else a new checksum would hide the damage
            checksum = _label_checksum(game_id, log.source, log.format, log.digest)
            sql = "UPDATE logs SET game_id = ?, checksum = ? WHERE sequence = ?"
            self.query(sql, (game_id, checksum, sequence))

    def _write(self, sequence: int | None, log: Log, game_id: str | None) -> None:
        source = log.source.encode(errors="backslashreplace").decode()
        labels = game_id, source, log.format, log.digest
        row = sequence, *labels, self._compressor.compress(log.data), _label_checksum(*labels)
        self.query("REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def _prepare(self, write: bool) -> None:
        # Even a reader lays out an empty file: its writer was killed, or is about to do the same.
        if self._is_blank():
            self._use_write_ahead_log()
            with self.transaction():
                if self._is_blank():
                    for statement in _SCHEMA:
                        self.query(statement)
                    self.set_meta("identity", uuid.uuid4().hex)
        doubt = f"Or is it damaged? {self.remedy_for_damage}"
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise MjError(
                f"{self.path} is another program's database. Move it out of the data folder; "
                f"if it holds logs, mj-import can read it. {doubt}"
            )
        if (version := self.value("PRAGMA user_version")) > VERSION:
            raise MjError(
                f"{self.path} is a log store of version {version}, and this mjforge reads "
                f"up to version {VERSION}. Upgrade mjforge. {doubt}"
            )
        if version == 1 and write:
            with self.transaction():
                if self.value("PRAGMA user_version") == 1:  # another writer may have come first
                    self.query("ALTER TABLE logs ADD COLUMN checksum INTEGER")
                    self.query(f"PRAGMA user_version = {VERSION}")
        elif version == 1:
            self._columns = self._columns.replace("checksum", "NULL")
        self.query("PRAGMA synchronous = NORMAL" if write else "PRAGMA query_only = ON")
        self.query("PRAGMA cache_size = -20000")  # so that an import writes no page twice

    def _use_write_ahead_log(self) -> None:
        """So that a build may read while the crawler writes. SQLite does not wait for this lock."""
        from tenacity import Retrying, retry_if_exception_message, stop_after_delay, wait_fixed

        busy = retry_if_exception_message(match="database is locked")
        patiently = Retrying(
            stop=stop_after_delay(BUSY_SECONDS), wait=wait_fixed(0.01), retry=busy, reraise=True
        )
        with self._explained():
            patiently(lambda: self._sqlite.execute("PRAGMA journal_mode = WAL").fetchall())

    def _is_blank(self) -> bool:
        return self.value("SELECT count(*) FROM sqlite_master") == 0


@contextmanager
def locked(store: Path, *, alone: bool = False) -> Iterator[None]:
    """All who have a store open share this lock, so that its file is not replaced under them.

    SQLite's own locks would not do: they go with the file, and need it to be sound.
    """
    path = f"{store.resolve()}.lock"
    with ExitStack() as held:
        try:
            lock = ReadWriteLock(path, is_singleton=False)
            held.callback(lock.close)
            lock.acquire_write(blocking=False) if alone else lock.acquire_read(BUSY_SECONDS)
        except Timeout:
            user = "Another command" if alone else "mj-import --salvage"
            raise MjError(f"{user} is using {store}. Try again when it has ended.") from None
        except (sqlite3.Error, ValueError) as error:
            raise MjError(
                f"Cannot lock {path}. Check the folder's permissions and free space, "
                "or delete that file while no command runs."
            ) from error
        yield


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _label_checksum(*labels: object) -> int:
    return zlib.crc32(ascii(labels).encode())
