"""From the stand-in to shards, through the real commands, with faults and kills on the way."""

import json
import os
import subprocess
import sys
import tarfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from mj_engine.rules.game import PlayerInfo
from mj_etl.commands import build_shards
from mj_etl.formats import write_game
from tests.crawler import stand_in
from tests.crawler.stand_in import log_path, status, zipped
from tests.games import played_games

ARCHIVE = "/sc/raw/scraw2018.zip"


def kill_when_stalled(site):
    site.stalled.clear()
    command = [Path(sys.executable).with_name("mj-crawl"), "--year", "2018", "--base-url", site.url]
    with subprocess.Popen([*command, "--delay", "0", "--timeout", "1"]) as crawler:
        try:
            assert site.stalled.wait(600)
            if site.requests[-1] == ARCHIVE:
                wait_for_half_the_archive(site, crawler)
        finally:
            crawler.kill()


def wait_for_half_the_archive(site, crawler):
    partial = Path(os.environ["MJ_DATA"], "downloads", "scraw2018.zip.part")
    while not partial.exists() or partial.stat().st_size < len(site.content(ARCHIVE)) // 2:
        with pytest.raises(subprocess.TimeoutExpired):
            crawler.wait(0.01)


def crawl_through_faults_and_build(site, crawl, capsys, index_files, where):
    game_ids = sorted(site.logs)
    faults = [
        status(500),
        status(429, {"Retry-After": "1"}),
        stand_in.silence,
        stand_in.hang_up,
        stand_in.cut_connection,
        stand_in.cut_content,
        stand_in.error_page,
        stand_in.body(site.logs[game_ids[0]]),
        stand_in.body(site.logs[game_ids[-1]]),
        stand_in.stall_half_way,
    ]
    step = len(game_ids) // (len(faults) + 2)
    for game_id, fault in zip(game_ids[step::step], faults, strict=False):
        site.faults[log_path(game_id)] = [fault]
    if where == "archive":
        site.archives["scraw2018.zip"] = zipped(index_files)
        site.faults[ARCHIVE] = [stand_in.stall_half_way]
        kill_when_stalled(site)
    else:
        site.old = index_files
        site.faults[f"/sc/raw/dat/{min(index_files)}"] = [stand_in.cut_connection]
    kill_when_stalled(site)

    result = crawl("--year", 2018)
    assert (result["code"], result["stored"], result["pending"]) == (0, len(game_ids), 0)
    assert 0 < result["downloaded"] < len(game_ids)
    assert not any(site.faults.values())
    assert len(site.logs_asked_for()) <= len(game_ids) + result["gone"] + len(faults) + 5
    if where == "archive":
        assert site.headers[1]["Range"] == f"bytes={len(site.content(ARCHIVE)) // 2}-"

    assert build_shards.main(["--workers", "1", "--json"]) == 0
    totals = json.loads(capsys.readouterr().out)
    assert (totals["games"], totals["failed"]) == (len(game_ids), 0)
    games = pl.read_parquet(Path(os.environ["MJ_DATA"], "shards/index/games/*.parquet"))
    assert sorted(games["game_id"]) == game_ids


def test_generated_games(site, crawl, capsys, stored):
    for number, game in enumerate(played_games(12)):
        players = tuple(PlayerInfo(f"雀{number}-{seat}") for seat in range(4))
        log = write_game(replace(game, players=players, room="phoenix"), "mjlog")
        site.logs[f"201803{number + 1:02}12gm-00a9-0000-{number:08x}"] = log
    crawl_through_faults_and_build(site, crawl, capsys, stand_in.scc_files(site.logs), "archive")
    assert stored() == site.logs


@cache
def members(archive, prefix):
    with tarfile.open(archive, "r|xz") as tar:
        files = ((Path(member.name).name, member) for member in tar if member.isfile())
        return [
            (name, tar.extractfile(file).read()) for name, file in files if name.startswith(prefix)
        ]


@pytest.mark.parametrize("where", ["index", "archive"])
def test_real_games(real_data, site, crawl, capsys, stored, where):
    """Three hours of games; all 3,792 if MJ_ALL_GAMES is set."""
    hours = ("2018",) if os.environ.get("MJ_ALL_GAMES") else tuple(f"201811050{n}" for n in "234")
    index = members(real_data / "index.tar.xz", tuple(f"scc{hour}" for hour in hours))
    logs = members(real_data / "phoenix-2018.tar.xz", hours)
    site.logs = {name.removesuffix(".xml"): log for name, log in logs}
    index_files = {f"2018/{name}": content for name, content in index}
    crawl_through_faults_and_build(site, crawl, capsys, index_files, where)
    assert stored() == site.logs
