"""mj-crawl: download logs from Tenhou."""

from collections.abc import Sequence

from mj_common import cli
from mj_crawler.options import CrawlOptions


def _crawl(options: CrawlOptions) -> cli.Result:
    from mj_crawler.crawl import crawl

    return crawl(options)


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-crawl", CrawlOptions, _crawl, argv)
