"""A SQLite file of ours, whose failures are sentences with a remedy."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from mj_common.errors import MjError

BUSY_SECONDS = 120
"""How long to wait for another writer."""


class Database:
    DESCRIPTION: ClassVar[str]
    """What messages call the file."""
    REMEDIES: ClassVar[dict[int, str]] = {
        sqlite3.SQLITE_FULL: "Free some space and run the same command again.",
        sqlite3.SQLITE_IOERR: "Free some space if the disk is full, then run the command again.",
        sqlite3.SQLITE_BUSY: "Another program is writing to it; try again when that has finished.",
    }

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explained():
            self._sqlite = sqlite3.connect(
                uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._sqlite.close()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._explained():
            return self._sqlite.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row; None if there is no row."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All writes of the block, or none. One around many writes makes them much faster."""
        if self._sqlite.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE")
        with self._explained(), self._sqlite:
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except sqlite3.DatabaseError as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            remedy = self.REMEDIES.get(primary_code, "Check the path and its permissions.")
            message = f"Cannot use {self.DESCRIPTION} {self.path}: {error}. {remedy}"
            raise MjError(message) from error
