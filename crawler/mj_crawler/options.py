"""The flags of mj-crawl."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import tyro

from mj_common import cli
from mj_common.errors import UsageError
from mj_crawler import etiquette

FIRST_YEAR = 2009
"""When the Phoenix room opened. Only its games are indexed with their ids."""


@dataclass
class CrawlOptions(cli.DataOptions):
    """Download the logs of Tenhou's Phoenix room into the log store.

    Stop it at any time: the same command carries on. Tenhou forbids redistributing its logs.
    """

    year: Annotated[int | None, tyro.conf.arg(metavar="YEAR")] = None
    """Take this year's games. Tenhou is reported to serve the current year only."""
    recent: bool = False
    """Take the last week's games."""
    ids: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="FILE")] = ()
    """Take the games named in these files: ids, viewer URLs, scc files or a yearly archive."""
    follow: bool = False
    """Go on taking new games as they end, until stopped."""
    players: tyro.conf.DisallowNone[Literal["4", "3", "all"] | None] = None
    """Players at the table. By default 4, or all with --ids."""
    length: Literal["all", "hanchan", "east"] = "all"
    """Length of the game."""
    since: Annotated[date | None, tyro.conf.arg(metavar="YYYY-MM-DD")] = None
    """First day to take, in Japan's time."""
    until: Annotated[date | None, tyro.conf.arg(metavar="YYYY-MM-DD")] = None
    """Last day to take."""
    limit: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Stop after downloading this many games."""
    dry_run: bool = False
    """Read the indexes only, and tell the count, size and duration."""
    retry_gone: bool = False
    """Ask again for games that were answered with 404."""
    delay: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = etiquette.DEFAULT_DELAY
    """Pause between requests; at least 1 for Tenhou itself."""
    timeout: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = 30
    """How long to wait for an answer."""
    base_url: Annotated[str, tyro.conf.arg(metavar="URL")] = etiquette.TENHOU
    """The site to download from."""

    @property
    def days(self) -> tuple[str, str]:
        """The first and the last to take, as YYYYMMDD, with which ids begin."""
        first, last = self.since or date(1000, 1, 1), self.until or date.max
        if self.year:
            first = max(first, date(self.year, 1, 1))
            last = last if self.follow else min(last, date(self.year, 12, 31))
        return f"{first:%Y%m%d}", f"{last:%Y%m%d}"

    def __post_init__(self) -> None:
        etiquette.check_address_and_delay(self.base_url, self.delay)
        this_year = etiquette.Clock().year_in_japan()
        if self.year is not None and not FIRST_YEAR <= self.year <= this_year:
            raise UsageError(f"--year must be from {FIRST_YEAR} to {this_year}.")
        if self.since and self.until and self.since > self.until:
            raise UsageError("--since must not be later than --until.")
        if self.limit is not None and self.limit < 1:
            raise UsageError("--limit must be at least 1.")
        if not 0 < self.timeout <= 3600:
            raise UsageError("--timeout must be above 0 and at most 3600 seconds.")
        if self.year is None and not (self.recent or self.ids or self.follow):
            raise UsageError("Say which games to take: --year YEAR, --recent or --ids FILE.")
        if self.recent and (self.year or self.ids):
            raise UsageError("--recent goes with neither --year nor --ids; give one of them.")
        if self.follow and (self.ids or self.until or self.dry_run):
            raise UsageError("--follow has no end, so it takes no --ids, --until or --dry-run.")
