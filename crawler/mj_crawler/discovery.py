"""Finding out which games there are: from the site's indexes into the queue."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mj_common import cli
from mj_common.text import text_of
from mj_crawler import id_files, index
from mj_crawler.client import Client
from mj_crawler.etiquette import SECONDS_BETWEEN_POLLS, Poll
from mj_crawler.index import MAX_INDEX_BYTES, IndexFile, Listing
from mj_crawler.queue import Queue, Selection
from mj_crawler.responses import Gone, Stopped, TryAgain, gunzip
from mj_crawler.yearly import YearlyArchive

RECENT = "/sc/raw/list.cgi"
OLD = "/sc/raw/list.cgi?old"

_DAY = 24 * 3600
_LONG_READ_SECONDS = 60


class Discovery:
    def __init__(
        self,
        client: Client,
        queue: Queue,
        selection: Selection,
        downloads: Path,
        enough: Callable[[], bool],
    ) -> None:
        """`enough` tells when a run with a limit knows as many games as it will fetch."""
        self._client, self._queue, self._selection = client, queue, selection
        self._downloads, self._enough = downloads, enough
        self.unread: set[str] = set()
        """Index files that a later run has to read."""

    def year(self, year: int) -> bool:
        """Whether the site has an index for that year."""
        if year < self._client.clock.year_in_japan() and self._read_yearly_archive(year):
            return True
        # Also for a past year: early in January it has no archive yet, but is still listed.
        listed = False
        for path in (RECENT, OLD):
            of_year = [file for file in self._poll(path) if file.day.startswith(str(year))]
            self._read_files(of_year, recent=path == RECENT)
            listed = listed or bool(of_year)
        return listed

    def recent(self) -> str | None:
        """Read the index of the last week, and return its first day."""
        files = self._poll(RECENT)
        self._read_files(files, recent=True)
        return min((file.day for file in files), default=None)

    def catch_up(self, first_day: str) -> None:
        """Read what has left the last week's index since `first_day`, in case some went unseen."""
        files = self._poll(OLD, max_age=_DAY)
        self._read_files([file for file in files if file.day >= first_day], recent=False)

    def _poll(self, path: str, max_age: float = SECONDS_BETWEEN_POLLS) -> list[IndexFile]:
        site, clock = self._client.site, self._client.clock
        poll = site.last_poll(path)
        if not poll or abs(clock.now() - poll.time) >= max_age:
            try:
                text = self._client.retry(partial(self._fetch_list, path))
            except Gone:
                return []
            except TryAgain as error:
                raise Stopped(self._unreachable(path, error)) from error
            poll = Poll(clock.now(), text)
            site.save_poll(path, poll)
        return index.parse_list(poll.text)

    def _fetch_list(self, path: str) -> str:
        text = text_of(gunzip(self._client.get(path, MAX_INDEX_BYTES), MAX_INDEX_BYTES))
        index.parse_list(text)  # so that an error page is not remembered
        return text

    def _read_files(self, files: list[IndexFile], recent: bool) -> None:
        wanted = [
            file
            for file in files
            if self._selection.covers_day(file.day) and not self._queue.has_read(file)
        ]
        self.unread.update(file.name for file in wanted)
        takes_long = len(wanted) * self._client.delay > _LONG_READ_SECONDS
        with cli.Progress("Reading the index", len(wanted), "files", quiet=not wanted) as progress:
            for file in wanted:
                if takes_long and self._enough():
                    break
                self._read_file(file, recent)
                progress.advance()

    def _read_file(self, file: IndexFile, recent: bool) -> None:
        try:
            listings = self._client.retry(partial(self._fetch_scc, file))
        except (Gone, TryAgain) as error:
            cli.warn(f"Could not get the index file {file.name}: {error}.")
            return
        with self._queue.store.transaction():
            self._queue.add(listings, recent=recent)
            self._queue.mark_read(file)
        self.unread.discard(file.name)

    def _fetch_scc(self, file: IndexFile) -> list[Listing]:
        return index.parse_scc(self._client.get(f"/sc/raw/dat/{file.name}", MAX_INDEX_BYTES))

    def _read_yearly_archive(self, year: int) -> bool:
        archive = YearlyArchive(self._client, year, self._downloads)
        as_index = IndexFile(archive.name, size=0, day="")  # a past year never grows
        if not self._queue.has_read(as_index):
            try:
                archive.download()
                with cli.Progress(f"Reading {archive.name}") as progress:
                    for listings in id_files.read_archive(archive.path):
                        self._queue.add(listings)
                        progress.advance(len(listings))
            except Gone:
                return False
            except TryAgain as error:
                archive.path.unlink(missing_ok=True)
                raise Stopped(self._unreachable(f"/sc/raw/{archive.name}", error)) from error
            self._queue.mark_read(as_index)
            archive.path.unlink()  # the queue now has every game in it, whatever the filters
        return True

    def _unreachable(self, path: str, error: TryAgain) -> str:
        return (
            f"Could not get {self._client.site.base_url}{path}: {error}. Check your connection, "
            "or run the same command again later."
        )
