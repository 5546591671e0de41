"""What became of each log: the place of its game in a split, or the reason that it has none.

A game takes the next place in its split when its first copy arrives, and a richer copy takes that
place over. So the ledger is a function of the store and the filters, however many builds wrote it.
It only saves work: if it is lost, the next build checks the store again.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from mj_common.files import write_bytes
from mj_datasets.store.database import Database
from mj_datasets.store.logs import LogStore, StoredLog
from mj_etl.building.checking import DUPLICATE, FILTERED, Candidate, Reject, Verdicts, log_hash

VERSION = 2
LEDGERS = "builds"
"""Their folder, beside the store."""
_SCHEMA = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = NORMAL",
    """CREATE TABLE IF NOT EXISTS progress (
        key TEXT NOT NULL, through INTEGER NOT NULL, nameless INTEGER NOT NULL)""",
    # `poverty` holds a candidate's `copy_rank`, and `stamp` its `log_hash`.
    """CREATE TABLE IF NOT EXISTS places (
        split TEXT, place INTEGER, moves BLOB UNIQUE, game_id TEXT UNIQUE, poverty INTEGER,
        sequence INTEGER, stamp TEXT, PRIMARY KEY (split, place)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS rejects (
        sequence INTEGER PRIMARY KEY, reason TEXT, detail TEXT, failed INTEGER, round INTEGER,
        event INTEGER)""",
)


class Member(NamedTuple):
    sequence: int
    log_hash: str
    game_id: str
    """Its site's, or made from the moves if the log has none or an earlier game has it too."""


class Ledger(Database):
    """Starts afresh if it was written under another `key`, which stands for store and settings."""

    DESCRIPTION = "the build's ledger"

    def __init__(self, path: Path, key: str) -> None:
        # Its checksum is kept only between builds, so a build that was killed leaves none.
        self._seal, self._key = path.with_suffix(".sha256"), f"{VERSION} {key}"
        with suppress(FileNotFoundError):
            if self._seal.read_bytes() != _checksum(path):
                path.unlink()
        self._seal.unlink(missing_ok=True)
        super().__init__(path, create=True)
        for statement in _SCHEMA:
            self.query(statement)
        if self.value("SELECT key FROM progress") != self._key:
            self.clear()

    def __exit__(self, *exception: object) -> None:
        self.close()
        if exception[0] is None:
            write_bytes(self._seal, _checksum(self.path), durable=False)

    def clear(self) -> None:
        with self.transaction():
            for table in ("progress", "places", "rejects"):
                self.query(f"DELETE FROM {table}")
            self.query("INSERT INTO progress VALUES (?, 0, 0)", [self._key])

    @property
    def through(self) -> int:
        """The last log that was checked."""
        return self.value("SELECT through FROM progress")

    @property
    def nameless(self) -> int:
        """The sum of the sequence numbers of the logs that had no id when they were checked."""
        return self.value("SELECT nameless FROM progress")

    def record(self, verdicts: Verdicts, nameless: int) -> list[tuple[Candidate, int]]:
        """Enter the next logs, all or none. Returns those that took a place, with it."""
        places = []
        with self.transaction():
            for verdict in verdicts:
                if isinstance(verdict, Reject):
                    self._reject(verdict)
                elif (place := self._admit(verdict)) is not None:
                    places.append((verdict, place))
            sql = "UPDATE progress SET through = ?, nameless = nameless + ?"
            self.query(sql, (verdicts[-1].sequence, nameless))
        return places

    def length(self, split: str) -> int:
        """How many places the split has given out."""
        return self.value("SELECT coalesce(max(place) + 1, 0) FROM places WHERE split = ?", [split])

    def members(self, split: str, places: range) -> list[Member]:
        rows = self.query(
            "SELECT sequence, stamp, game_id FROM places "
            "WHERE split = ? AND place >= ? AND place < ? AND moves NOT NULL ORDER BY place",
            (split, places.start, places.stop),
        )
        return [Member(*row) for row in rows]

    def reasons(self, failed: bool) -> dict[str, int]:
        """How many logs were failed, or else skipped, for each reason; the commonest first."""
        sql = "SELECT reason, count(*) FROM rejects WHERE failed = ? GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(self.query(sql, [failed]))

    def rejects(self) -> Iterator[Reject]:
        """The failed logs, then the skipped, but for those that filters left out."""
        sql = "SELECT * FROM rejects WHERE reason != ? AND failed = ? ORDER BY sequence"
        with self._explained():
            for failed in (True, False):
                yield from (Reject(*row) for row in self._sqlite.execute(sql, (FILTERED, failed)))

    def failures(self) -> Iterator[Reject]:
        return takewhile(lambda each: each.failed, self.rejects())

    def _admit(self, new: Candidate) -> int | None:
        sql = "SELECT split, place, poverty, sequence FROM places WHERE moves = ?"
        place = None
        for split, old_place, copy_rank, sequence in self.query(sql, [new.moves]):
            if copy_rank <= new.copy_rank:
                self._reject(Reject(new.sequence, DUPLICATE))
                return None
            self._reject(Reject(sequence, DUPLICATE))
            self.query(
                "UPDATE places SET moves = NULL, game_id = NULL WHERE moves = ?", [new.moves]
            )
            if split == new.split:  # it differs if only the richer copy has a date or a room
                place = old_place
        place = self.length(new.split) if place is None else place
        game_id = new.game.game_id
        if not game_id or self.query("SELECT 1 FROM places WHERE game_id = ?", [game_id]):
            game_id = f"moves-{new.moves.hex()[:20]}"
        row = (new.split, place, new.moves, game_id, new.copy_rank, new.sequence, new.log_hash)
        self.query("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        return place

    def _reject(self, reject: Reject) -> None:
        detail = reject.detail.encode(errors="backslashreplace").decode()
        row = (reject.sequence, reject.reason, detail, reject.failed, reject.round, reject.event)
        self.query("INSERT INTO rejects VALUES (?, ?, ?, ?, ?, ?)", row)


class _Reader(Database):
    DESCRIPTION = Ledger.DESCRIPTION

    @property
    def remedy_for_damage(self) -> str:
        return "Delete it, and run mj-build-shards."


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def log_named(game_id: str, store: LogStore) -> StoredLog | None:
    """The log that a dataset knows by this id, which may be one that its build made up."""
    for path in sorted(store.path.parent.glob(f"{LEDGERS}/*.sqlite")):
        with _Reader(path, create=False) as ledger:
            places = ledger.query("SELECT sequence, stamp FROM places WHERE game_id = ?", [game_id])
        for sequence, stamp in places:
            for log in store.read(sequence - 1, sequence):
                if log_hash(log) == stamp:
                    return log
    return None
