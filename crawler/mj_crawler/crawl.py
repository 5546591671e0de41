"""One run of the crawler: find games, download them, and for `--follow` do so again and again."""

from contextlib import closing
from typing import Any

from mj_common import cli
from mj_common.errors import MjError
from mj_common.files import expanded
from mj_crawler import index
from mj_crawler.client import Client
from mj_crawler.discovery import Discovery
from mj_crawler.download import Downloader
from mj_crawler.etiquette import SECONDS_BETWEEN_POLLS, TERMS, Clock, Site
from mj_crawler.options import CrawlOptions
from mj_crawler.queue import DONE, GONE, PENDING, Queue
from mj_crawler.responses import Stopped
from mj_datasets.store.logs import LogStore

BYTES_PER_GAME = 7_600
"""A gzipped four-player hanchan. The store takes about as much."""
SECONDS_PER_REQUEST = 0.3

_MAX_FAILURES_WHILE_FOLLOWING = 10
_PAUSES_WHEN_STOPPED = (3600, 2 * 3600, 4 * 3600, 8 * 3600)


def crawl(options: CrawlOptions, clock: Clock | None = None) -> cli.Result:
    site = Site(options.base_url)
    with (
        site.locked(),
        LogStore(options.folder.logs, write=True) as store,
        closing(Client(site, options.delay, options.timeout, clock or Clock())) as client,
    ):
        run = _Run(options, client, Queue(store, options))
        try:
            run.run()
        except MjError as error:
            raise MjError(str(error), run.result()) from error
        except KeyboardInterrupt:
            cli.say(f"{run.summary()} The same command carries on.")
            raise
        run.say_what_is_next()
        return run.result()


class _Run:
    def __init__(self, options: CrawlOptions, client: Client, queue: Queue) -> None:
        self._options, self._client, self._queue = options, client, queue
        self._downloader = Downloader(client, queue, options.limit)
        self._discovery = Discovery(client, queue, options)

    def run(self) -> None:
        if not self._queue.store.get_meta("terms_shown"):
            cli.warn(TERMS)
            self._queue.store.set_meta("terms_shown", "yes")
        if self._options.follow:
            self._follow()
            return
        self._discover()
        if not self._options.dry_run:
            self._downloader.download(self._queue.pending())
            self._raise_if_nothing_came()

    def _discover(self) -> None:
        options = self._options
        if options.ids:
            for path in options.ids:
                self._queue.add(index.read_ids(expanded(path)), named=True)
            if left_out := self._queue.count_named() - self._queue.count():
                cli.warn(f"The filters leave out {left_out:,} of the games named.")
        elif options.year:
            indexed = self._discovery.year(options.year)
            new_years_night = options.follow and options.year >= self._client.clock.year_in_japan()
            if not (indexed or new_years_night or self._queue.count()):
                raise MjError(self._not_served(f"has no index of games for {options.year}"))
        elif self._discovery.recent() is None and not options.follow:
            raise MjError(
                f"{options.base_url} lists no Phoenix games for the last week. Try again later, "
                "or bring logs that you have with mj-import."
            )
        if options.retry_gone and not options.dry_run:
            self._queue.requeue_gone()
        self._queue.mark_imported_done()

    def _follow(self) -> None:
        discovered, stops = False, 0
        while True:
            pause: float = SECONDS_BETWEEN_POLLS
            try:
                if not discovered:
                    self._discover()
                    discovered = True
                self._keep_up()
                stops = 0
            except Stopped as error:
                pause = _PAUSES_WHEN_STOPPED[min(stops, len(_PAUSES_WHEN_STOPPED) - 1)]
                stops += 1
                cli.warn(str(error))
            if self._downloader.at_limit:
                return
            cli.warn(f"{self.summary()} Looking again in {cli.duration(pause)}.")
            self._client.clock.sleep(pause)

    def _keep_up(self) -> None:
        first_day = self._discovery.recent()
        followed_from = self._queue.store.get_meta("followed_from")
        if first_day and not followed_from:
            self._queue.store.set_meta("followed_from", first_day)
        if first_day and followed_from and followed_from < first_day:
            self._discovery.catch_up(followed_from)
        self._queue.mark_imported_done()

        not_served = self._downloader.years_not_served
        not_served.discard(str(self._client.clock.year_in_japan()))  # that was an outage
        before = set(not_served)
        self._downloader.download(self._queue.pending(_MAX_FAILURES_WHILE_FOLLOWING))
        for year in sorted(not_served - before):
            cli.warn(self._not_served(f"does not serve the logs of {year} (HTTP 404)"))

    def _raise_if_nothing_came(self) -> None:
        outcomes = self._downloader.outcomes
        if years := ", ".join(sorted(self._downloader.years_not_served)):
            raise MjError(self._not_served(f"does not serve the logs of {years} (HTTP 404)"))
        if outcomes[DONE]:
            return
        if outcomes[PENDING] or (self._discovery.unread and not self._queue.count()):
            raise MjError("Nothing could be downloaded. Run the same command again later.")
        if outcomes[GONE] and not self._queue.count(DONE):
            raise MjError(self._not_served("has none of these logs (HTTP 404)"))

    def _not_served(self, finding: str) -> str:
        year = self._client.clock.year_in_japan()
        return (
            f"{self._options.base_url} {finding}. Since April 2026 Tenhou is reported to serve "
            f"the current year only. What works: mj-crawl --year {year} or --recent; and for "
            "earlier years, mj-import PATH with an archive or another crawler's database."
        )

    def result(self) -> dict[str, Any]:
        result = {
            "downloaded": self._downloader.outcomes[DONE],
            "gone": self._queue.count(GONE),
            "pending": self._queue.count(PENDING),
            "stored": self._queue.count(DONE),
            "unread_index_files": len(self._discovery.unread),
            "store": self._queue.store.path,
        }
        return {**result, "estimate": self._estimate()} if self._options.dry_run else result

    def _estimate(self) -> dict[str, int]:
        games = self._queue.count(PENDING)
        if self._options.retry_gone:
            games += self._queue.count(GONE)
        games = min(games, self._options.limit or games)
        seconds = round(games * (self._options.delay + SECONDS_PER_REQUEST))
        return {"games": games, "bytes": games * BYTES_PER_GAME, "seconds": seconds}

    def summary(self) -> str:
        return (
            "Downloaded {downloaded:,} games; {stored:,} of those selected are in {store}, "
            "{gone:,} are gone and {pending:,} pending."
        ).format(**self.result())

    def say_what_is_next(self) -> None:
        result = self.result()
        if estimate := result.get("estimate"):
            cli.say(
                f"Would download {estimate['games']:,} games: about {estimate['bytes'] / 1e6:,.1f} "
                f"MB, in about {cli.duration(estimate['seconds'])}. To start, leave out --dry-run."
            )
            return
        cli.say(self.summary())
        if unread := result["unread_index_files"]:
            cli.say(f"{unread:,} index files are still to be read.")
        if result["pending"] or unread:
            cli.say("The same command takes up what is left.")
        if result["gone"]:
            cli.say("--retry-gone asks again for those that are gone.")
        if result["stored"]:
            cli.say(f"Next: mj-build-shards{self._options.data_flag}")
