"""Folders and files under names that mean something to a shell, a URL or a glob."""

import os
import shlex
import sys

import pytest

from mj_crawler import command as crawl
from mj_datasets import Index
from mj_datasets.commands import inspect
from mj_etl.commands import build_shards, convert, import_logs
from mj_etl.formats import write_game
from tests.built import named, write_logs
from tests.crawler.conftest import site  # noqa: F401
from tests.fuzz.test_logs import games

NAMES = ["牌譜 [2024] #1 100%41 what?'s *"]
if sys.platform == "linux":  # as unzip names a file from a Japanese Windows
    NAMES.append(os.fsdecode("牌譜".encode("cp932")))


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_from_crawl_to_card(name, site, run, tmp_path):  # noqa: F811
    crawled, imported = (named(game, number) for number, game in enumerate(games()[:2]))
    folder = tmp_path / name
    logs, data = write_logs(folder / name, [imported]), ("--data", folder / "data")
    (folder / "ids").write_text(crawled.game_id)
    site.logs = {crawled.game_id: write_game(crawled, "mjlog")}

    crawling = ("--ids", folder / "ids", "--base-url", site.url, "--delay", 0)
    assert run(crawl.main, *crawling, *data)["downloaded"] == 1
    assert run(import_logs.main, logs, *data)["added"] == 1
    assert run(build_shards.main, "--workers", 1, *data)["games"] == 2
    assert run(convert.main, "--to", "mjai", "--out", folder / "out", *data)["games"] == 2
    for action in ["summary"], ["verify"], ["report"], ["show", imported.game_id, 0, 0, 1]:
        assert run(inspect.main, *action, *data)["ok"]
    assert len(Index(folder / "data" / "shards").games.collect()) == 2
    copied = run(import_logs.main, folder / "data" / "logs.sqlite", "--data", tmp_path / "other")
    assert copied["added"] == 2


def test_the_next_command_can_be_pasted(run, tmp_path):
    data = str(tmp_path / NAMES[0])
    said = run(import_logs.main, write_logs(tmp_path, [named(games()[0], 0)]), "--data", data)[
        "said"
    ]
    assert shlex.split(said.partition("Next: ")[2]) == ["mj-build-shards", "--data", data]


def test_a_name_that_only_looks_like_a_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~$game.xml").write_bytes(write_game(games()[0], "mjlog"))
    assert run(import_logs.main, "~$game.xml", "--data", "data")["added"] == 1
