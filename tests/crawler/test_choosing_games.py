import gzip

import pytest

from mj_crawler import index
from mj_crawler.responses import TryAgain
from mj_etl.commands import import_logs
from tests.crawler.stand_in import scc_files, scc_line, tiny_log, tiny_logs, zipped

HANCHAN = tiny_logs("20180101", 3) | tiny_logs("20180615", 2)
EAST = tiny_logs("20180616", 2, "00e1")
SANMA = tiny_logs("20181231", 2, "00b9")
YEAR = HANCHAN | EAST | SANMA


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], HANCHAN | EAST),
        (["--players", "3"], SANMA),
        (["--players", "all"], YEAR),
        (["--length", "east"], EAST),
        (["--length", "hanchan"], HANCHAN),
        (["--since", "2018-06-15", "--until", "2018-06-15"], tiny_logs("20180615", 2)),
        (["--limit", "3"], tiny_logs("20180101", 3)),
    ],
)
def test_filters(site, crawl, stored, flags, expected):
    site.publish(YEAR, "archive")
    result = crawl("--year", 2018, *flags)
    assert (result["code"], result["downloaded"]) == (0, len(expected))
    assert stored() == expected
    assert sorted(site.logs_asked_for()) == sorted(expected)


def test_other_filters_later_need_no_second_archive(site, crawl, stored):
    site.publish(YEAR, "archive")
    assert crawl("--year", 2018, "--limit", 2)["pending"] == 5
    assert crawl("--year", 2018, "--players", "all")["downloaded"] == 7
    assert stored() == YEAR
    assert site.requests.count("/sc/raw/scraw2018.zip") == 1


def test_the_current_year_comes_from_both_indexes(site, timed_crawl, stored):
    early, late = tiny_logs("20240101", 2), tiny_logs("20241230", 2)
    site.publish(early | late | HANCHAN, "old")
    site.publish(late | tiny_logs("20241231", 2), "recent")
    assert timed_crawl("--year", 2024)["downloaded"] == 6
    assert stored() == early | late | tiny_logs("20241231", 2)
    assert not [path for path in site.requests if "zip" in path or "2018" in path]


def test_a_past_year_without_archive_is_looked_for_in_the_indexes(site, crawl, stored):
    site.publish(HANCHAN, "recent")
    assert crawl("--year", 2018)["code"] == 0
    assert stored() == HANCHAN


def test_recent_leaves_the_rest_of_the_year_waiting(site, crawl, stored):
    site.publish(HANCHAN, "old")
    site.publish(EAST, "recent")
    crawl("--year", 2018, "--dry-run")
    result = crawl("--recent")
    assert (result["downloaded"], result["pending"]) == (2, 0)
    assert stored() == EAST


def test_a_small_limit_does_not_wait_for_a_year_of_index_files(site, timed_crawl):
    for month in range(1, 12):
        for day in range(1, 5):
            site.publish(tiny_logs(f"2024{month:02}{day:02}", 2), "old")
    result = timed_crawl("--year", 2024, "--limit", 3)
    assert (result["downloaded"], result["unread_index_files"]) == (3, 42)
    assert timed_crawl("--year", 2024)["stored"] == 88


def test_dry_run_counts_and_downloads_nothing(site, timed_crawl):
    site.publish(YEAR, "archive")
    result = timed_crawl("--year", 2018, "--dry-run")
    assert (result["downloaded"], result["pending"]) == (0, 7)
    assert result["estimate"] == {"games": 7, "bytes": 53_200, "seconds": 16}
    assert site.logs_asked_for() == []


def test_only_a_whole_imported_log_saves_a_download(site, crawl, tmp_path):
    site.publish(EAST, "archive")
    whole, cut = EAST
    (tmp_path / f"{whole}.xml").write_bytes(EAST[whole])
    (tmp_path / f"{cut}.xml").write_bytes(EAST[cut][:-30])
    assert import_logs.main([str(path) for path in tmp_path.glob("*.xml")]) == 0
    assert crawl("--year", 2018)["stored"] == 2
    assert site.logs_asked_for() == [cut]


LISTED = "".join(scc_line(game_id, log) for game_id, log in EAST.items()).encode()


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(EAST).encode(),
        "\r".join(EAST).upper().encode(),
        ("games\r\n\r\n# mine\r\n" + ";".join(EAST)).encode("utf-8-sig"),
        "\r\n".join(EAST).encode("utf-16"),
        "\n".join(f"https://tenhou.net/0/?log={game_id}&tw=2" for game_id in EAST).encode(),
        LISTED,
        gzip.compress(LISTED),
        zipped(scc_files(EAST) | {"2018/sca20180101.log.gz": b"other lobbies"}),
        zipped({"scc20180616.html": LISTED}),
    ],
    ids=range(9),
)
def test_ids_as_people_have_them(site, crawl, stored, tmp_path, content):
    site.logs = YEAR
    (tmp_path / "ids").write_bytes(content)
    assert crawl("--ids", tmp_path / "ids")["code"] == 0
    assert stored() == EAST
    assert len(site.requests) == 2


def test_ids_left_out_are_told(site, crawl, stored, tmp_path):
    game_id = "2017022002gm-000b-2873-fb28df66"
    site.logs = {game_id: tiny_log(game_id)}
    lines = ["tenhou.net/0/?log=2017022002gm-000b-2873-xc0294a92421e", "2017gm-oops", *SANMA]
    (tmp_path / "ids").write_text("\n".join(lines))
    result = crawl("--ids", tmp_path / "ids", "--players", 4)
    assert stored() == site.logs
    assert "no game id on line 2." in result["stderr"]
    assert "leave out 2 of the games" in result["stderr"]
    site.logs |= SANMA
    assert crawl("--ids", tmp_path / "ids")["downloaded"] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"nothing", "no game id"), (zipped(scc_files(EAST))[:-30], "cut short"), (None, "No such")],
    ids=range(3),
)
def test_a_useless_file_of_ids(site, crawl, tmp_path, content, cause):
    if content:
        (tmp_path / "ids").write_bytes(content)
    result = crawl("--ids", tmp_path / "ids")
    assert result["code"] == 1
    assert cause in result["error"]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--year 2008",
        "--year 9999",
        "--year 2018 --recent",
        "--recent --limit 0",
        "--recent --delay nan",
        "--recent --timeout 0",
        "--recent --follow --dry-run",
        "--recent --since 2018-02-01 --until 2018-01-01",
    ],
)
def test_wrong_usage(site, crawl, flags):
    assert crawl(*flags.split())["code"] == 2
    assert site.requests == []


def test_the_syntax_of_list_cgi():
    assert index.parse_list("list();") == index.parse_list("list([]);\r\n") == []
    text = """list([\r\n {file:'sca20261201.log.gz',size:5},{file:'../scc20261201.html.gz',size:1},
        {file:'scc2026120101.html',size:7}, { file: '2026/scc20261201.html.gz' , size: 34 },]);"""
    assert index.parse_list(text) == [index.IndexFile("2026/scc20261201.html.gz", 34, "20261201")]
    with pytest.raises(TryAgain):
        index.parse_list(text[:-20])


def test_an_scc_line_with_awkward_names():
    link = '<a href="http://tenhou.net/0/?log=2026120121gm-00a9-0000-0123abcd">牌譜</a>'
    line = f"\r\n21:07 | 31 | 四鳳南喰赤 | {link} | (^|^)(+47) a&amp;b(0.0) 秋(-47)<br>\r\n\r\n"
    (listing,) = index.parse_scc(line.encode())
    assert listing.game.text == "2026120121gm-00a9-0000-0123abcd"
    assert listing.players == "(^|^)(+47) a&b(0.0) 秋(-47)"
    assert index.parse_scc(gzip.compress(b"")) == []
