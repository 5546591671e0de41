"""Two commands at once on one data folder."""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from mj_common.errors import MjError
from mj_crawler.crawl import crawl
from mj_crawler.options import CrawlOptions
from mj_datasets.commands import inspect
from mj_datasets.inspecting.verify import listing_faults, verify
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.storage import Folder
from mj_datasets.store.logs import LogStore
from mj_datasets.store.salvage import salvage
from mj_etl.building import staging
from mj_etl.formats import write_game
from mj_etl.importing import import_paths
from tests.built import build, named, write_logs
from tests.crawler.conftest import site  # noqa: F401
from tests.crawler.stand_in import log_path, tiny_logs
from tests.etl.test_importing import tarred
from tests.fuzz.test_logs import games

MJ_IMPORT = Path(sys.executable).with_name("mj-import")


@pytest.fixture
def three():
    return [named(game, number) for number, game in enumerate(games()[:3])]


def test_two_imports_store_each_log_once(tmp_path):
    logs = tiny_logs("20180101", 300)
    (tmp_path / "logs.tar").write_bytes(tarred(logs))
    command = [MJ_IMPORT, tmp_path / "logs.tar", "--data", tmp_path / "data", "--json"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(process.communicate()[0]) for process in both]
    assert [sum(each[key] for each in results) for key in ("added", "duplicates")] == [300, 300]
    with LogStore(tmp_path / "data" / "logs.sqlite") as store:
        assert store.count() == 300 and {log.game_id: log.data for log in store.read()} == logs


def test_a_salvage_beside_an_import_loses_no_log(tmp_path):
    """Each import lasts a few transactions, and each salvage starts at another moment of it."""
    path, logs = tmp_path / "logs.sqlite", tiny_logs("20180101", 151)
    files = [tmp_path / game_id for game_id in logs]
    for file in files:
        file.write_bytes(logs[file.name])

    def import_files(chosen, reached, stop):
        with LogStore(path, write=True) as store:
            for number, file in enumerate(chosen):
                assert import_paths([file], store).added == 1
                if number == stop:
                    reached.set()
                    time.sleep(0.005)
        reached.set()

    import_files(files[150:], Event(), None)
    outcomes = Counter()
    with ThreadPoolExecutor(1) as thread:
        for trial in range(50):
            reached, stop = Event(), trial % 5 - 1  # from before it opens the store to after
            importing = thread.submit(import_files, files[3 * trial :][:3], reached, stop)
            assert stop < 0 or reached.wait(60)
            try:
                outcomes["lost", salvage(path)["lost"]] += 1
            except MjError as error:
                outcomes[str(error).partition(" is using")[0]] += 1
            importing.result()
    assert outcomes.keys() == {("lost", 0), "Another command"}
    with LogStore(path) as store:
        assert {log.game_id: log.data for log in store.read()} == logs


def test_a_salvage_waits_for_no_other_process_and_changes_nothing(tmp_path):
    with LogStore(tmp_path / "logs.sqlite", write=True):
        done = subprocess.run([MJ_IMPORT, "--salvage", "--data", tmp_path], capture_output=True)
    assert done.returncode == 1 and b"Another command is using" in done.stderr
    assert not list(tmp_path.glob("*damaged*"))


def test_a_build_in_the_middle_of_a_crawl(site, three, tmp_path):  # noqa: F811
    site.publish({game.game_id: write_game(game, "mjlog") for game in three}, "recent")

    def wait_for_the_build(request):
        site.stalled.set()
        site.closing.wait(600)
        request.serve()

    site.faults[log_path(three[2].game_id)] = [wait_for_the_build]
    options = CrawlOptions(recent=True, base_url=site.url, delay=0, timeout=600)
    with ThreadPoolExecutor(1) as thread:
        crawling = thread.submit(crawl, options)
        try:
            assert site.stalled.wait(60)
            assert build(tmp_path / "data")["games"] == 2
        finally:
            site.closing.set()
        assert crawling.result()["downloaded"] == 3
    assert build(tmp_path / "data")["games"] == 3


def test_a_shard_that_is_marked_during_a_build_is_made_by_the_next(three, tmp_path, monkeypatch):
    build(tmp_path, write_logs(tmp_path / "logs", three), "--games-per-shard", 1)
    dataset, publish = Dataset(tmp_path / "shards"), staging.publish

    def mark_and_publish(*arguments):
        assert dataset.mark_damaged(dataset.manifest.shards[0])
        publish(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(staging, "publish", mark_and_publish)
        assert build(tmp_path)["shards_written"] == 0
    assert [build(tmp_path)["shards_written"] for _ in range(2)] == [1, 0]


def test_inspecting_finds_no_damage_at_any_step_of_a_build(three, tmp_path, monkeypatch, run):
    build(tmp_path, write_logs(tmp_path / "first", three[:2]))
    opened_before, faults = Dataset(tmp_path / "shards"), []

    def inspected(change):
        def step(*arguments):
            change(*arguments)
            dataset = Dataset(tmp_path / "shards")
            faults.append([*listing_faults(dataset), *verify(dataset)])

        return step

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "move", inspected(Folder.move))
        build(tmp_path, write_logs(tmp_path / "second", three[2:]), "--prune")
    assert len(faults) >= 8 and not any(faults)
    assert not [*listing_faults(opened_before), *verify(opened_before)]

    table = next((tmp_path / "shards/index/games").iterdir())
    shutil.copy(table, table.with_name("stray.parquet"))
    next((tmp_path / "shards").glob("*/*.tar")).unlink()
    assert len(run(inspect.main, "--data", tmp_path, code=1)["faults"]) == 1
    assert len(run(inspect.main, "verify", "--data", tmp_path, code=1)["faults"]) == 2
