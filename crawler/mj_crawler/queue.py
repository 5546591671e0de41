"""The games that are known to exist, and how far each has come. It lives in the log store."""

from collections.abc import Iterable
from itertools import islice

from mj_crawler.index import IndexFile, Listing
from mj_crawler.options import CrawlOptions
from mj_datasets.store.logs import LogStore, StoredLog

PENDING, GONE, DONE = "pending", "gone", "done"
SERVED = "HTTP 200"

_GAMES_PER_TRANSACTION = 10_000
_SELECTED = """
    (substr(game_id, 1, 4) = CAST(:year AS TEXT)
        OR (:recent AND recent)
        OR (:follow AND game_id >= (SELECT value FROM meta WHERE key = 'followed_from'))
        OR game_id IN named)
    AND :players IN ('all', CAST(players AS TEXT))
    AND :length IN ('all', CASE WHEN hanchan THEN 'hanchan' ELSE 'east' END)
    AND substr(game_id, 1, 8) BETWEEN :first_day AND :last_day"""


class Queue:
    """It counts and hands out only the games that the options select."""

    def __init__(self, store: LogStore, options: CrawlOptions) -> None:
        self.store = store
        self._selection = {
            "year": None if options.ids else options.year,
            "recent": options.recent or options.follow,
            "follow": options.follow,
            "players": options.players or ("all" if options.ids else "4"),
            "length": options.length,
            "first_day": options.days[0],
            "last_day": options.days[1],
        }
        store.query("CREATE TEMP TABLE named (game_id TEXT PRIMARY KEY) WITHOUT ROWID")

    def add(self, listings: Iterable[Listing], recent: bool = False, named: bool = False) -> None:
        rest = iter(listings)
        while batch := list(islice(rest, _GAMES_PER_TRANSACTION)):
            with self.store.transaction():
                for game, listed_as in batch:
                    self.store.query(
                        "INSERT INTO downloads (game_id, players, hanchan, listed_as, recent) "
                        "VALUES (?, ?, ?, ?, ?) ON CONFLICT (game_id) DO UPDATE SET "
                        "listed_as = ifnull(excluded.listed_as, listed_as), "
                        "recent = recent OR excluded.recent",
                        (game.text, game.players, game.hanchan, listed_as, recent),
                    )
                    if named:
                        self.store.query("INSERT OR IGNORE INTO named VALUES (?)", [game.text])

    def has_read(self, file: IndexFile) -> bool:
        sql = "SELECT 1 FROM index_files WHERE name = ? AND size >= ?"
        return bool(self.store.query(sql, (file.name, file.size)))

    def mark_read(self, file: IndexFile) -> None:
        self.store.query("REPLACE INTO index_files VALUES (?, ?)", (file.name, file.size))

    def count(self, state: str | None = None) -> int:
        sql = f"SELECT count(*) FROM downloads WHERE state = ifnull(:state, state) AND {_SELECTED}"
        return self.store.value(sql, self._selection | {"state": state})

    def count_named(self) -> int:
        return self.store.value("SELECT count(*) FROM named")

    def pending(self, max_failures: int | None = None) -> list[str]:
        """Oldest first, but after all others those that have failed, so that none blocks them."""
        rows = self.store.query(
            f"SELECT game_id FROM downloads WHERE state = 'pending' AND {_SELECTED} "
            "AND failures <= ifnull(:max_failures, failures) ORDER BY failures, game_id",
            self._selection | {"max_failures": max_failures},
        )
        return [game_id for (game_id,) in rows]

    def mark(self, game_id: str, state: str, answer: str) -> None:
        self.store.query(
            "UPDATE downloads SET state = ?, last_answer = ?, failures = failures + ? "
            "WHERE game_id = ?",
            (state, answer, 1 if state == PENDING else 0, game_id),
        )

    def requeue_gone(self) -> None:
        sql = f"UPDATE downloads SET state = 'pending' WHERE state = 'gone' AND {_SELECTED}"
        self.store.query(sql, self._selection)

    def mark_imported_done(self) -> None:
        """Games of which mj-import brought a whole mjlog need no download."""
        rows = self.store.query(
            f"SELECT game_id FROM downloads WHERE state != 'done' AND {_SELECTED} AND EXISTS "
            "(SELECT 1 FROM logs WHERE logs.game_id = downloads.game_id)",
            self._selection,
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


def _is_whole_mjlog(log: StoredLog) -> bool:
    data = log.data if log.format == "mjlog" and log.is_sound else b""
    return b"owari" in data and b"</mjloggm>" in data
