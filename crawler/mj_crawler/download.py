"""Working through the queue, and noticing soon when a whole year is not served."""

from collections import Counter, defaultdict, deque

from mj_common import cli
from mj_crawler.client import Client
from mj_crawler.identity import AlreadyStored, Verifier
from mj_crawler.queue import DONE, GONE, PENDING, SERVED, Queue
from mj_crawler.responses import Gone, Stopped, TryAgain, gunzip
from mj_datasets.store.logs import MAX_LOG_BYTES, Log

MISSES_BEFORE_PROBING = 4
MISSES_BEFORE_PROBING_ONCE_SERVED = 40
PROBES = 6

_PATH = "/0/log/?"


class Downloader:
    def __init__(self, client: Client, queue: Queue, limit: int | None) -> None:
        self._client, self._queue, self._limit = client, queue, limit
        self._verifier = Verifier(queue)
        self._misses: list[str] = []
        self.outcomes: Counter[str] = Counter()
        """How often it has left a game in each state."""
        self.years_not_served: set[str] = set()

    @property
    def at_limit(self) -> bool:
        return self._limit is not None and self.outcomes[DONE] >= self._limit

    def download(self, game_ids: list[str]) -> None:
        by_year: dict[str, deque[str]] = defaultdict(deque)
        for game_id in game_ids:
            if game_id[:4] not in self.years_not_served:
                by_year[game_id[:4]].append(game_id)
        total = sum(map(len, by_year.values()))
        if self._limit is not None:
            total = min(total, self._limit - self.outcomes[DONE])
        with cli.Progress("Downloading", total, quiet=not total) as self._progress:
            for year, waiting in by_year.items():
                self._download_year(year, waiting)

    def _download_year(self, year: str, waiting: deque[str]) -> None:
        max_misses = MISSES_BEFORE_PROBING
        self._misses = []
        while waiting and not self.at_limit:
            if self._download_game(waiting.popleft()) == DONE:
                max_misses = max(max_misses, MISSES_BEFORE_PROBING_ONCE_SERVED)
            elif len(self._misses) >= max_misses and waiting:
                if not self._is_served(year, waiting):
                    self._give_up(year)
                    return
                self._misses = []
                max_misses = max(2 * max_misses, MISSES_BEFORE_PROBING_ONCE_SERVED)

    def _is_served(self, year: str, waiting: deque[str]) -> bool:
        """Hours can be missing from a year that is served, so ask across all the rest of it."""
        places = {(len(waiting) - 1) * step // PROBES for step in range(1, PROBES + 1)}
        for game_id in [waiting[place] for place in sorted(places)]:
            waiting.remove(game_id)
            if self._download_game(game_id) == DONE:
                return True
        if known := self._queue.once_served(year):
            try:
                self._fetch(known)
            except Gone:
                return False
            except TryAgain:
                pass  # which is not how a withdrawn year answers
            return True
        return not waiting

    def _give_up(self, year: str) -> None:
        """The last 404s say nothing about single games, so those go back into the queue."""
        self.years_not_served.add(year)
        with self._queue.store.transaction():
            for game_id in self._misses:
                self._queue.mark(game_id, PENDING, "the year was not served")

    def _download_game(self, game_id: str) -> str:
        """Returns the state in which it leaves the game."""
        try:
            self._save(game_id, self._fetch_undisputed(game_id))
            state, self._misses = DONE, []
        except Gone as error:
            self._queue.mark(game_id, GONE, str(error))
            state = GONE
            self._misses.append(game_id)
        except TryAgain as error:
            self._queue.mark(game_id, PENDING, str(error))
            state = PENDING
            cli.warn(f"{game_id} is left for the next run: {error}.")
        except Stopped:
            self._queue.mark(game_id, PENDING, "the run stopped here")
            raise
        self.outcomes[state] += 1
        gone = self.outcomes[GONE]
        counts = self._limit is None or state == DONE  # a limit counts only stored games
        self._progress.advance(int(counts), note=f"{gone:,} gone" if gone else "")
        return state

    def _fetch_undisputed(self, game_id: str) -> bytes:
        try:
            return self._fetch(game_id)
        except AlreadyStored as dispute:
            # The site insists, so its earlier answer may have been the wrong one: ask again.
            other = str(dispute.stored.game_id)
            try:
                data = self._fetch(other)
            except Gone:
                raise dispute from None
            if data == dispute.data:
                raise
            with self._queue.store.transaction():
                self._queue.store.set_game_id(dispute.stored.sequence, game_id)
                self._save(other, data)
            return dispute.data

    def _fetch(self, game_id: str) -> bytes:
        def attempt() -> bytes:
            data = gunzip(self._client.get(_PATH + game_id, MAX_LOG_BYTES), MAX_LOG_BYTES)
            self._verifier.check(game_id, data)
            return data

        return self._client.retry(attempt)

    def _save(self, game_id: str, data: bytes) -> None:
        store = self._queue.store
        with store.transaction():
            stored = store.with_bytes(data)
            if stored and stored.game_id != game_id:  # it had no id, or a wrong one
                store.set_game_id(stored.sequence, game_id)
                if stored.game_id:
                    self._queue.mark(stored.game_id, PENDING, "the log of another game")
            store.add(Log(game_id, self._client.site.base_url + _PATH + game_id, "mjlog", data))
            self._queue.mark(game_id, DONE, SERVED)
