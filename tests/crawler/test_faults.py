import random

import pytest

from mj_common.errors import MjError
from tests.crawler import stand_in
from tests.crawler.stand_in import RECENT, body, log_path, scc_files, status, tiny_logs, zipped

LOGS = tiny_logs("20180101", 4)
FIRST, SECOND, THIRD, LAST = LOGS
ARCHIVE = "/sc/raw/scraw2018.zip"
FAULTS = {
    "500": status(500),
    "503": status(503),
    "429": status(429, {"Retry-After": "7"}),
    "timeout": stand_in.silence,
    "hang-up": stand_in.hang_up,
    "cut connection": stand_in.cut_connection,
    "cut content": stand_in.cut_content,
    "error page": stand_in.error_page,
    "empty": body(b""),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("where", ["recent", "archive"])
def test_a_fault_at_every_step_costs_nothing(site, timed_crawl, stored, where, fault):
    site.publish(LOGS, where)
    steps = [ARCHIVE] if where == "archive" else [RECENT, "/sc/raw/dat/scc2018010106.html.gz"]
    for path in [*steps, log_path(SECOND)]:
        site.faults[path] = [FAULTS[fault]]
    timed_crawl("--year", 2018, "--timeout", 0.3)
    assert stored() == LOGS
    assert not any(site.faults.values())


def test_redirects_are_followed(site, timed_crawl, stored):
    site.publish(LOGS, "recent")
    path = "/sc/raw/dat/scc2018010106.html.gz"
    site.faults[path] = [status(302, {"Location": "/moved"})]
    site.faults["/moved"] = [body(site.content(path))]
    timed_crawl("--recent")
    assert stored() == LOGS


def test_gone_and_try_again_are_different_states(site, timed_crawl, stored):
    site.publish(LOGS, "archive")
    site.faults[log_path(SECOND)] = [status(404)]
    site.faults[log_path(THIRD)] = [status(500)] * 4

    def counts(*flags):
        result = timed_crawl("--year", 2018, *flags)
        return result["downloaded"], result["gone"], result["pending"]

    assert counts() == (2, 1, 1)
    assert counts() == (1, 1, 0)
    assert counts() == (0, 1, 0)
    assert counts("--retry-gone") == (1, 0, 0)
    assert stored() == LOGS


def test_an_index_file_that_failed_is_read_next_time(site, timed_crawl, stored):
    site.publish(LOGS, "recent")
    site.faults["/sc/raw/dat/scc2018010106.html.gz"] = [status(500)] * 4
    assert timed_crawl("--recent")["unread_index_files"] == 1
    assert timed_crawl("--recent")["downloaded"] == 1
    assert stored() == LOGS


OTHER_GAMES = {
    "earlier": LOGS[FIRST],
    "later": LOGS[LAST],
    "unlisted": stand_in.tiny_log("2017010100gm-00a9-0000-12345678"),
    "other type": LOGS[SECOND].replace(b'"169"', b'"225"'),
}


@pytest.mark.parametrize("other", OTHER_GAMES)
def test_another_games_body_is_never_stored(site, timed_crawl, stored, other):
    site.publish(LOGS, "archive")
    site.faults[log_path(SECOND)] = [body(OTHER_GAMES[other])] * 4
    assert timed_crawl("--year", 2018)["pending"] == 1
    assert stored() == {game_id: log for game_id, log in LOGS.items() if game_id != SECOND}
    timed_crawl("--year", 2018)
    assert stored() == LOGS


@pytest.mark.parametrize("other", ["later", "unlisted"])
def test_another_games_body_as_the_very_first_answer(site, timed_crawl, stored, other):
    site.publish(LOGS, "archive")
    site.faults[log_path(FIRST)] = [body(OTHER_GAMES[other])]
    timed_crawl("--year", 2018)
    assert stored() == LOGS


@pytest.mark.parametrize("other", ["earlier", "later"])
def test_bare_ids_are_sorted_out_by_asking_again(site, timed_crawl, stored, tmp_path, other):
    site.logs = LOGS
    site.faults[log_path(SECOND)] = [body(OTHER_GAMES[other])]
    (tmp_path / "ids").write_text("\n".join(LOGS))
    assert timed_crawl("--ids", tmp_path / "ids")["pending"] == 0
    assert stored() == LOGS


def test_an_index_that_hides_names_still_works(site, timed_crawl, stored):
    site.publish({key: log.replace(b"%3C", b"x") for key, log in LOGS.items()}, "archive")
    site.logs = LOGS
    timed_crawl("--year", 2018)
    assert stored() == LOGS


def test_a_year_without_an_index(site, crawl):
    result = crawl("--year", 2023)
    assert (result["code"], result["downloaded"], len(site.requests)) == (1, 0, 3)
    assert all(words in result["error"] for words in ("2023", "current year", "mj-import"))


def test_a_year_whose_logs_are_withdrawn(site, crawl):
    logs = tiny_logs("20180101", 300)
    site.publish(logs, "archive")
    site.logs = {}
    result = crawl("--year", 2018)
    assert (result["code"], result["gone"], result["pending"]) == (1, 0, 300)
    assert len(site.logs_asked_for()) == 10
    assert "mj-import" in result["error"]
    site.logs = logs
    assert crawl("--year", 2018)["downloaded"] == 300


def test_a_year_that_is_withdrawn_during_the_run(site, crawl):
    logs = tiny_logs("20180101", 300)
    site.publish(logs, "archive")
    site.faults[log_path(list(logs)[5])] = [lambda request: (site.logs.clear(), request.serve())]
    result = crawl("--year", 2018)
    assert (result["code"], result["downloaded"], result["pending"]) == (1, 5, 295)
    assert len(site.logs_asked_for()) < 60


@pytest.mark.parametrize("served", [slice(150, None), slice(3), slice(None, None, 3)], ids=str)
def test_long_gaps_are_not_taken_for_a_withdrawn_year(site, crawl, stored, served):
    logs = tiny_logs("20180101", 200)
    site.publish(logs, "archive")
    site.logs = dict(list(logs.items())[served])
    result = crawl("--year", 2018)
    assert (result["code"], result["gone"], result["pending"]) == (0, 200 - len(site.logs), 0)
    assert stored() == site.logs


def large_archive(logs):
    return zipped({"2018/sca20180101.log.gz": random.Random(0).randbytes(10**6)} | scc_files(logs))


def test_an_archive_that_keeps_breaking_off_is_resumed(site, timed_crawl, stored):
    site.logs, site.archives = LOGS, {"scraw2018.zip": large_archive(LOGS)}
    site.faults[ARCHIVE] = [stand_in.cut_connection, stand_in.error_page] * 6
    timed_crawl("--year", 2018)
    assert stored() == LOGS
    assert int(site.headers[12]["Range"][6:-1]) > 980_000


@pytest.mark.parametrize("change", ["no ranges", "new edition"])
def test_an_archive_that_cannot_be_resumed_starts_again(site, timed_crawl, stored, change):
    site.logs, site.archives = LOGS, {"scraw2018.zip": large_archive(LOGS)}
    site.faults[ARCHIVE] = [stand_in.cut_connection, *[status(500)] * 4]
    with pytest.raises(MjError, match="HTTP 500"):
        timed_crawl("--year", 2018)
    if change == "no ranges":
        site.honours_ranges = False
    else:
        site.publish(LOGS, "archive")
    timed_crawl("--year", 2018)
    assert stored() == LOGS
    assert site.requests.count(ARCHIVE) == 6
