"""The games that are known to exist, and how far each has come. It lives in the log store."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mj_common.errors import MjError
from mj_crawler.index import IndexFile, Listing
from mj_datasets.store.logs import LogStore, StoredLog

PENDING, GONE, DONE = "pending", "gone", "done"
SERVED = "HTTP 200"


@dataclass(frozen=True)
class Selection:
    """Which of the known games a run is about. Days are YYYYMMDD, as ids begin."""

    players: int | None = None
    hanchan: bool | None = None
    first_day: str = "00000000"
    last_day: str = "99999999"
    # A game must also come from one of these:
    year: int | None = None
    recent: bool = False
    """Those that the index of the last week has listed."""
    followed_from: str | None = None
    """Those from this day on."""
    named: bool = False
    """Those that `Queue.add` was given with `named`."""

    def covers_day(self, day: str) -> bool:
        return self.first_day <= day <= self.last_day

    def sql(self) -> tuple[str, list[Any]]:
        sources = {
            "substr(game_id, 1, 4) = ?": self.year and str(self.year),
            "recent = ?": self.recent,
            "game_id >= ?": self.followed_from,
            "? AND game_id IN named": self.named,
        }
        filters = {
            "players = ?": self.players,
            "hanchan = ?": self.hanchan,
            "substr(game_id, 1, 8) >= ?": self.first_day,
            "substr(game_id, 1, 8) <= ?": self.last_day,
        }
        sources = {test: value for test, value in sources.items() if value}
        filters = {test: value for test, value in filters.items() if value is not None}
        condition = f"({' OR '.join(sources) or 0}) AND {' AND '.join(filters)}"
        return condition, [*sources.values(), *filters.values()]


class Queue:
    def __init__(self, store: LogStore) -> None:
        self.store = store
        store.query("CREATE TEMP TABLE named (game_id TEXT PRIMARY KEY) WITHOUT ROWID")

    def add(self, listings: Iterable[Listing], recent: bool = False, named: bool = False) -> None:
        with self.store.transaction():
            for listing in listings:
                game = listing.game
                self.store.query(
                    "INSERT INTO downloads (game_id, players, hanchan, listed_as, recent) "
                    "VALUES (?, ?, ?, ?, ?) ON CONFLICT (game_id) DO UPDATE SET "
                    "listed_as = coalesce(excluded.listed_as, listed_as), "
                    "recent = recent OR excluded.recent",
                    (game.text, game.players, game.hanchan, listing.players, recent),
                )
                if named:
                    self.store.query("INSERT OR IGNORE INTO named VALUES (?)", [game.text])

    def has_read(self, file: IndexFile) -> bool:
        sql = "SELECT 1 FROM index_files WHERE name = ? AND size >= ?"
        return bool(self.store.query(sql, (file.name, file.size)))

    def mark_read(self, file: IndexFile) -> None:
        self.store.query("REPLACE INTO index_files VALUES (?, ?)", (file.name, file.size))

    def count(self, selection: Selection, state: str | None = None) -> int:
        condition, values = selection.sql()
        sql = f"SELECT count(*) FROM downloads WHERE state = coalesce(?, state) AND {condition}"
        return self.store.value(sql, [state, *values])

    def pending(self, selection: Selection, max_failures: int | None = None) -> list[str]:
        """Oldest first, but after all others those that have failed, so that none blocks them."""
        condition, values = selection.sql()
        rows = self.store.query(
            "SELECT game_id FROM downloads WHERE state = ? AND failures <= coalesce(?, failures) "
            f"AND {condition} ORDER BY failures, game_id",
            [PENDING, max_failures, *values],
        )
        return [game_id for (game_id,) in rows]

    def mark(self, game_id: str, state: str, answer: str) -> None:
        self.store.query(
            "UPDATE downloads SET state = ?, last_answer = ?, failures = failures + ? "
            "WHERE game_id = ?",
            (state, answer, 1 if state == PENDING else 0, game_id),
        )

    def requeue_gone(self, selection: Selection) -> None:
        condition, values = selection.sql()
        sql = f"UPDATE downloads SET state = ? WHERE state = ? AND {condition}"
        self.store.query(sql, [PENDING, GONE, *values])

    def mark_imported_done(self, selection: Selection) -> None:
        """Games of which mj-import brought a whole mjlog need no download."""
        condition, values = selection.sql()
        rows = self.store.query(
            f"SELECT game_id FROM downloads WHERE state != ? AND {condition} AND EXISTS "
            "(SELECT 1 FROM logs WHERE logs.game_id = downloads.game_id)",
            [DONE, *values],
        )
        for (game_id,) in rows:
            if any(map(_is_whole_mjlog, self.store.copies(game_id))):
                self.mark(game_id, DONE, "imported")

    def listed_as(self, game_id: str) -> str | None:
        return self.store.value("SELECT listed_as FROM downloads WHERE game_id = ?", [game_id])

    def lists_game_between(self, names: list[str]) -> bool:
        condition = " AND ".join(["instr(listed_as, ?)"] * len(names))
        sql = f"SELECT 1 FROM downloads WHERE {condition} LIMIT 1"
        return bool(self.store.query(sql, [f"{name}(" for name in names]))

    def once_served(self, year: str) -> str | None:
        """A game of that year that the site has given us."""
        sql = "SELECT max(game_id) FROM downloads WHERE game_id GLOB ? AND last_answer = ?"
        return self.store.value(sql, (f"{year}*", SERVED))

    def get_meta(self, key: str) -> str | None:
        return self.store.value("SELECT value FROM meta WHERE key = ?", [key])

    def set_meta(self, key: str, value: str) -> None:
        self.store.query("REPLACE INTO meta VALUES (?, ?)", (key, value))


def _is_whole_mjlog(log: StoredLog) -> bool:
    try:
        data = log.data
    except MjError:
        return False
    return log.format == "mjlog" and b"owari" in data and b"</mjloggm>" in data
