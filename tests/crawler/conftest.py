import json
from datetime import datetime

import pytest
import tyro

from mj_common.tenhou_id import JAPAN
from mj_crawler.command import main
from mj_crawler.crawl import crawl as crawl_with_options
from mj_crawler.options import CrawlOptions
from mj_datasets.store.logs import LogStore
from tests.crawler.stand_in import FakeClock, StandIn


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("MJ_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stand_in = StandIn()
    yield stand_in
    stand_in.close()


@pytest.fixture
def crawl(site, capsys):
    """Run mj-crawl against the stand-in; the JSON result also has `code` and `stderr`."""

    def run(*flags):
        capsys.readouterr()
        code = main(["--base-url", site.url, "--delay", "0", "--json", *map(str, flags)])
        out, err = capsys.readouterr()
        return {**json.loads(out), "code": code, "stderr": err}

    return run


@pytest.fixture
def clock(site):
    site.clock = FakeClock(datetime(2024, 12, 31, 23, 0, tzinfo=JAPAN).timestamp())
    return site.clock


@pytest.fixture
def timed_crawl(site, clock):
    """Crawl with the default delay on a clock that stands at 23:00 on 31 December 2024."""

    def run(*flags):
        options = tyro.cli(CrawlOptions, args=["--base-url", site.url, *map(str, flags)])
        return crawl_with_options(options, clock)

    return run


@pytest.fixture
def stored(tmp_path):
    def logs_by_id():
        with LogStore(tmp_path / "data" / "logs.sqlite") as store:
            logs = {log.game_id: log.data for log in store.read()}
            assert len(logs) == store.count()
            return logs

    return logs_by_id
