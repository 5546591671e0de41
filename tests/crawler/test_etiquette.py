import itertools
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest

from mj_common.errors import MjError, UsageError
from mj_crawler import etiquette
from tests.crawler import stand_in
from tests.crawler.stand_in import OLD, RECENT, log_path, status, tiny_logs

LOGS = tiny_logs("20241230", 12)
FIRST = min(LOGS)


def pauses(site):
    return [later - earlier for earlier, later in itertools.pairwise(site.times)]


@pytest.mark.parametrize(
    "url",
    [
        "https://tenhou.net",
        "http://TENHOU.net.:80/",
        "https://e.tenhou.net/x",
        "http://ｔenhou.net",
    ],
)
def test_tenhous_own_host_has_a_floor_and_one_lock(url):
    etiquette.check_address_and_delay(url, 1)
    with pytest.raises(UsageError, match="at least 1 s"):
        etiquette.check_address_and_delay(url, 0.99)
    assert etiquette.site_name(url) == "tenhou"


@pytest.mark.parametrize("url", ["127.0.0.1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:x"])
def test_a_base_url_that_is_none(url):
    with pytest.raises(UsageError, match="--base-url"):
        etiquette.check_address_and_delay(url, 2)


def test_one_paced_connection_under_an_honest_name(site, timed_crawl):
    site.publish(LOGS, "recent")
    del site.logs[FIRST]
    timed_crawl("--recent", "--limit", 5)
    assert site.connections == 1
    timed_crawl("--recent")
    assert set(pauses(site)) == {2}
    assert all(headers["User-Agent"].startswith("mjforge/") for headers in site.headers)


def test_a_second_crawler_is_refused_whatever_its_data_folder(site, crawl, tmp_path):
    site.publish(LOGS, "recent")
    site.faults[log_path(FIRST)] = [stand_in.stall_half_way]
    command = [Path(sys.executable).with_name("mj-crawl"), "--recent", "--base-url", site.url]
    with subprocess.Popen([*command, "--delay", "0", "--data", tmp_path / "other"]) as first:
        try:
            assert site.stalled.wait(60)
            requests = len(site.requests)
            result = crawl("--recent")
        finally:
            first.kill()
    assert (result["code"], len(site.requests)) == (1, requests)
    assert "one connection" in result["error"]
    assert crawl("--recent")["downloaded"] == 12


def test_indexes_are_polled_every_20_minutes_at_most(site, timed_crawl, clock, tmp_path):
    site.publish(LOGS, "recent")
    timed_crawl("--recent")
    assert timed_crawl("--recent", "--data", tmp_path / "other")["downloaded"] == 12
    clock.time = site.times[0] + 1199
    timed_crawl("--recent")
    assert site.requests.count(RECENT) == 1

    late = "2024123000gm-00a9-0000-00000000"
    site.publish(LOGS | {late: stand_in.tiny_log(late)}, "recent")
    site.requests.clear()
    clock.time += 1
    timed_crawl("--recent")
    assert site.requests == [RECENT, "/sc/raw/dat/scc2024123000.html.gz", log_path(late)]


def test_the_terms_are_shown_on_first_use(site, crawl):
    site.publish(LOGS, "recent")
    assert "Do not redistribute" in crawl("--recent")["stderr"]
    assert "Do not redistribute" not in crawl("--recent")["stderr"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(site, timed_crawl, as_date):
    site.publish(LOGS, "old")
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    site.faults[log_path(FIRST)] = [status(429, {"Retry-After": date if as_date else "600"})]
    assert timed_crawl("--year", 2024)["downloaded"] == 12
    assert 540 < pauses(site)[site.requests.index(log_path(FIRST))] <= 600


def test_a_long_retry_after_ends_the_run_and_binds_the_next(site, timed_crawl, clock):
    site.publish(LOGS, "recent")
    site.faults[RECENT] = [status(503, {"Retry-After": "7200"})]
    for _ in range(2):
        with pytest.raises(MjError, match="asked for a pause"):
            timed_crawl("--recent")
    assert len(site.requests) == 1
    clock.time += 7200
    assert timed_crawl("--recent")["downloaded"] == 12


@pytest.mark.parametrize(
    ("outage", "requests"),
    [(status(403), 1), (status(429), 12), (stand_in.hang_up, 12), (status(500), 32)],
)
def test_it_backs_off_and_stops_when_kept_out(site, timed_crawl, outage, requests):
    site.publish(LOGS, "recent")
    timed_crawl("--recent", "--dry-run")
    site.outage, site.times = outage, []
    with pytest.raises(MjError, match="block") as stop:
        timed_crawl("--recent")
    assert (stop.value.result["pending"], len(site.times)) == (12, requests)
    assert pauses(site)[:4] == [4, 8, 16, 32][: requests - 1]


def follow(timed_crawl, clock, steps, *flags):
    """Each step runs during one pause. Returns the pauses."""
    lengths = []

    def pause(seconds):
        lengths.append(seconds)
        if not steps:
            raise KeyboardInterrupt
        steps.pop(0)()

    clock.on_long_sleep = pause
    with pytest.raises(KeyboardInterrupt):
        timed_crawl("--follow", *flags)
    return lengths


@pytest.mark.parametrize("flags", [["--recent"], ["--year", "2024"]])
def test_following_crosses_new_year_and_a_long_sleep(site, timed_crawl, clock, stored, flags):
    site.publish(LOGS, "recent")

    def new_year():
        clock.time += 3600
        site.publish(tiny_logs("20250101", 2), "recent")

    def three_weeks_asleep():
        clock.time += 21 * 86400
        site.recent.clear()
        site.publish(tiny_logs("20250108", 2), "old")
        site.publish(tiny_logs("20250121", 2), "recent")

    follow(timed_crawl, clock, [new_year, three_weeks_asleep, lambda: None], *flags)
    assert stored() == site.logs
    assert len(site.logs_asked_for()) == 18
    assert site.requests.count(RECENT) == 4
    assert site.requests.count(OLD) <= 2


def test_following_waits_out_a_block(site, timed_crawl, clock, stored):
    site.publish(LOGS, "recent")
    site.outage = status(403)
    steps = [lambda: None, lambda: setattr(site, "outage", None)]
    assert follow(timed_crawl, clock, steps) == [3600, 7200, 1200]
    assert stored() == LOGS


def test_following_goes_on_when_the_old_year_vanishes(site, timed_crawl, clock, stored):
    clock.time += 3 * 3600
    site.publish(tiny_logs("20241231", 100), "recent")
    site.logs.clear()
    site.publish(tiny_logs("20250101", 2), "recent")
    follow(timed_crawl, clock, [lambda: None] * 3)
    assert stored() == site.logs
    assert len(site.logs_asked_for()) == 12


def test_the_year_turns_in_japan(clock):
    clock.time = datetime(2024, 12, 31, 15, 0, tzinfo=UTC).timestamp()
    assert clock.year_in_japan() == 2025


def test_crawling_loads_no_heavy_library():
    heavy = "{'torch', 'numba', 'numpy', 'polars', 'pyarrow'}"
    code = f"import sys, mj_crawler.crawl; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
