"""Finding out which games there are: from the site's indexes into the queue."""

from mj_common import cli
from mj_common.text import text_of
from mj_crawler import index
from mj_crawler.client import Client
from mj_crawler.etiquette import SECONDS_BETWEEN_POLLS
from mj_crawler.index import MAX_INDEX_BYTES, IndexFile
from mj_crawler.options import CrawlOptions
from mj_crawler.queue import PENDING, Queue
from mj_crawler.responses import Gone, Stopped, TryAgain, gunzip
from mj_crawler.yearly import download_archive

RECENT = "/sc/raw/list.cgi"
OLD = "/sc/raw/list.cgi?old"

_DAY = 24 * 3600
_LONG_READ_SECONDS = 60


class Discovery:
    def __init__(self, client: Client, queue: Queue, options: CrawlOptions) -> None:
        self._client, self._queue, self._options = client, queue, options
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
        poll = site.recall(site.base_url + path)
        if poll and abs(clock.now() - poll["time"]) < max_age:
            return index.parse_list(poll["text"])

        def fetch() -> list[IndexFile]:
            text = text_of(gunzip(self._client.get(path, MAX_INDEX_BYTES), MAX_INDEX_BYTES))
            files = index.parse_list(text)  # first, so that an error page is not remembered
            site.remember(site.base_url + path, time=clock.now(), text=text)
            return files

        try:
            return self._client.retry(fetch)
        except Gone:
            return []
        except TryAgain as error:
            raise self._unreachable(path, error) from error

    def _read_files(self, files: list[IndexFile], recent: bool) -> None:
        first, last = self._options.days
        wanted = [f for f in files if first <= f.day <= last and not self._queue.has_read(f)]
        self.unread.update(file.name for file in wanted)
        enough = None if self._options.dry_run else self._options.limit
        takes_long = len(wanted) * self._client.delay > _LONG_READ_SECONDS
        with cli.Progress("Reading the index", len(wanted), "files", quiet=not wanted) as progress:
            for file in progress.track(wanted):
                if takes_long and enough:
                    self._queue.mark_imported_done()
                    if self._queue.count(PENDING) >= enough:
                        break
                self._read_file(file, recent)

    def _read_file(self, file: IndexFile, recent: bool) -> None:
        client, path = self._client, f"/sc/raw/dat/{file.name}"
        try:
            listings = client.retry(lambda: index.parse_scc(client.get(path, MAX_INDEX_BYTES)))
        except (Gone, TryAgain) as error:
            cli.warn(f"Could not get the index file {file.name}: {error}.")
            return
        with self._queue.store.transaction():
            self._queue.add(listings, recent=recent)
            self._queue.mark_read(file)
        self.unread.discard(file.name)

    def _read_yearly_archive(self, year: int) -> bool:
        path = self._options.folder.downloads / f"scraw{year}.zip"
        as_index = IndexFile(path.name, size=0, day="")  # a past year never grows
        if not self._queue.has_read(as_index):
            try:
                download_archive(self._client, path)
                with cli.Progress(f"Reading {path.name}") as progress:
                    self._queue.add(progress.track(index.read_archive(path)))
            except Gone:
                return False
            except TryAgain as error:
                path.unlink(missing_ok=True)
                raise self._unreachable(f"/sc/raw/{path.name}", error) from error
            self._queue.mark_read(as_index)
            path.unlink()  # the queue now has every game in it, whatever the filters
        return True

    def _unreachable(self, path: str, error: TryAgain) -> Stopped:
        return Stopped(
            f"Could not get {self._client.site.base_url}{path}: {error}. Check your connection, "
            "or run the same command again later."
        )
