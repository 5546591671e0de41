"""A SQLite file of ours, whose failures are sentences with a remedy."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from mj_common.errors import MjError

BUSY_SECONDS = 120
"""How long to wait for another writer."""

Parameters = Sequence[Any] | Mapping[str, Any]

_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space and run the same command again.",
    sqlite3.SQLITE_IOERR: "Free some space if the disk is full, then run the command again.",
    sqlite3.SQLITE_BUSY: "Another program is writing to it; try again when that has finished.",
    **dict.fromkeys(
        (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY),
        "Check the path and its permissions.",
    ),
}


class Database:
    DESCRIPTION: ClassVar[str]
    """What messages call the file."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explained():
            self._sqlite = sqlite3.connect(
                uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True
            )
        self._sqlite.text_factory = lambda text: text.decode(errors="replace")

    @property
    def remedy_for_damage(self) -> str:
        return "Delete it and run the same command again."

    def damage(self, cause: object) -> MjError:
        subject = f"Cannot use {self.DESCRIPTION} {self.path}, which is damaged"
        return MjError(f"{subject}: {cause}. {self.remedy_for_damage}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._sqlite.close()

    def query(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        with self._explained():
            return self._sqlite.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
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
        except sqlite3.ProgrammingError:
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # of a garbled column's name
            if remedy := _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
                message = f"Cannot use {self.DESCRIPTION} {self.path}: {error}. {remedy}"
                raise MjError(message) from error
            raise self.damage(error) from error
