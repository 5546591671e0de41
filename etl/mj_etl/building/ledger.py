"""What became of each log: the place of its game in a split, or the reason that it has none.

A game takes the next place in its split when its first copy arrives, and a richer copy takes that
place over. So the ledger is a function of the store and the filters, however many builds wrote it.
It only saves work: if it is lost, the next build surveys the store again.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mj_common.errors import MjError
from mj_etl.building.survey import DUPLICATE, FILTERED, Candidate, Reject

VERSION = 1
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS progress (
        key TEXT NOT NULL, through INTEGER NOT NULL, nameless INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS places (
        split TEXT, place INTEGER, moves BLOB UNIQUE, game_id TEXT UNIQUE, poverty INTEGER,
        sequence INTEGER, stamp TEXT, PRIMARY KEY (split, place)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS rejects (
        sequence INTEGER PRIMARY KEY, reason TEXT, detail TEXT, failed INTEGER, round INTEGER,
        event INTEGER);
"""
_BROKEN = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Member(NamedTuple):
    sequence: int
    stamp: str
    game_id: str
    """Tenhou's, unless the log has none or an earlier game has it too; then made from the moves."""


class Ledger:
    """Starts afresh if it was written under another `key`, which stands for store and settings."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self._key = path, f"{VERSION} {key}"
        with self._explained():
            self._database = sqlite3.connect(path)
            self._database.executescript(_SCHEMA)
        if self._query("SELECT key FROM progress") != [(self._key,)]:
            self.clear()

    def close(self) -> None:
        self._database.close()

    def clear(self) -> None:
        with self._explained(), self._database:
            for table in ("progress", "places", "rejects"):
                self._query(f"DELETE FROM {table}")
            self._query("INSERT INTO progress VALUES (?, 0, 0)", self._key)

    @property
    def through(self) -> int:
        """The last log that was surveyed."""
        return self._query("SELECT through FROM progress")[0][0]

    @property
    def nameless(self) -> int:
        """The sum of the sequence numbers of the logs that had no id when they were surveyed."""
        return self._query("SELECT nameless FROM progress")[0][0]

    def record(self, verdicts: Sequence[Candidate | Reject], nameless: int) -> dict[int, int]:
        """Enter the next logs, all or none. Returns the places that they took, by sequence."""
        places = {}
        with self._explained(), self._database:
            for verdict in verdicts:
                if isinstance(verdict, Reject):
                    self._reject(verdict)
                elif (place := self._admit(verdict)) is not None:
                    places[verdict.sequence] = place
            sql = "UPDATE progress SET through = ?, nameless = nameless + ?"
            self._query(sql, verdicts[-1].sequence, nameless)
        return places

    def length(self, split: str) -> int:
        """How many places the split has given out."""
        last = self._query("SELECT max(place) FROM places WHERE split = ?", split)[0][0]
        return 0 if last is None else last + 1

    def members(self, split: str, places: range) -> list[Member]:
        rows = self._query(
            "SELECT sequence, stamp, game_id FROM places "
            "WHERE split = ? AND place >= ? AND place < ? AND moves NOT NULL ORDER BY place",
            split,
            places.start,
            places.stop,
        )
        return [Member(*row) for row in rows]

    def reasons(self, failed: bool) -> dict[str, int]:
        """How many logs were failed, or else skipped, for each reason; the commonest first."""
        sql = "SELECT reason, count(*) FROM rejects WHERE failed = ? GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(self._query(sql, failed))

    def rejects(self) -> Iterator[Reject]:
        """The failed logs, then the skipped, but for those that filters left out."""
        sql = "SELECT * FROM rejects WHERE reason != ? AND failed = ? ORDER BY sequence"
        with self._explained():
            for failed in (True, False):
                yield from (Reject(*row) for row in self._database.execute(sql, (FILTERED, failed)))

    def _admit(self, new: Candidate) -> int | None:
        sql = "SELECT split, place, poverty, sequence FROM places WHERE moves = ?"
        place = None
        for split, old_place, poverty, sequence in self._query(sql, new.moves):
            if poverty <= new.poverty:
                self._reject(Reject(new.sequence, DUPLICATE))
                return None
            self._reject(Reject(sequence, DUPLICATE))
            self._query("UPDATE places SET moves = NULL, game_id = NULL WHERE moves = ?", new.moves)
            if split == new.split:  # it differs if only the richer copy has a date
                place = old_place
        place = self.length(new.split) if place is None else place
        game_id = new.game.game_id
        if not game_id or self._query("SELECT 1 FROM places WHERE game_id = ?", game_id):
            game_id = f"moves-{new.moves.hex()[:20]}"
        row = (new.split, place, new.moves, game_id, new.poverty, new.sequence, new.stamp)
        self._query("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        return place

    def _reject(self, reject: Reject) -> None:
        detail = reject.detail.encode(errors="backslashreplace").decode()
        row = (reject.sequence, reject.reason, detail, reject.failed, reject.round, reject.event)
        self._query("INSERT INTO rejects VALUES (?, ?, ?, ?, ?, ?)", *row)

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._explained():
            return self._database.execute(sql, parameters).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except sqlite3.DatabaseError as error:
            broken = error.sqlite_errorcode & 0xFF in _BROKEN
            remedy = "Delete it" if broken else "Free some space if the disk is full,"
            raise MjError(
                f"Cannot use {self.path}: {error}. {remedy} and run the same command again."
            ) from error
