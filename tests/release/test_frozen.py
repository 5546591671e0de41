"""What each earlier version stored still opens, means the same, and can be carried on."""

import hashlib
import json
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load

from mj_agent import load_model
from mj_agent.commands import ask
from mj_agent.model import checkpoint
from mj_agent.search import coach
from mj_crawler.options import CrawlOptions
from mj_crawler.queue import Queue
from mj_datasets import Dataset, Index, Stream
from mj_datasets.commands import inspect
from mj_datasets.shards import manifest
from mj_datasets.store import logs as store
from mj_datasets.store.logs import LogStore
from mj_engine import FEATURES, HIDDEN, replay_game
from mj_etl.commands import import_logs
from mj_etl.formats import read_game
from mj_trainer.commands import rl, train
from mj_trainer.run import folder as runs
from tests.built import build
from tests.release.freeze import FROZEN, losses, outputs, short_trials, weight_sums

ARCHIVES = sorted(FROZEN.glob("*.tar.xz"))
STORE = Path("data/logs.sqlite")


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        for member in tar:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(tar.extractfile(member).read())


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def record(request, tmp_path, monkeypatch):
    """What was noted at the freezing. The current folder holds a copy of all that was frozen."""
    unpack(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("record.json").read_bytes())


def state(run):
    return load(Path("data/runs", run, "state.safetensors").read_bytes())


def test_the_present_version_of_each_format_is_frozen(tmp_path):
    def version(file):  # of a safetensors file, whose header is JSON
        data = file.read_bytes()
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        (description,) = header["__metadata__"].values()
        return json.loads(description)["version"]

    frozen = []
    for archive in ARCHIVES:
        unpack(archive, tmp_path / archive.name)
        data = tmp_path / archive.name / "data"
        frozen.append(
            (
                int.from_bytes((data / "logs.sqlite").read_bytes()[60:64]),  # user_version
                json.loads((data / "shards/manifest.json").read_bytes())["version"],
                version(data / "runs/supervised/model.safetensors"),
                version(data / "runs/supervised/state.safetensors"),
                *map(version, data.glob("runs/coach/coach.safetensors")),
            )
        )
    present = (store.VERSION, manifest.VERSION, checkpoint.VERSION, runs.VERSION, coach.VERSION)
    assert present in frozen, "run `python -m tests.release.freeze NAME`"


def test_the_store_is_read_and_extended(record, run):
    with LogStore(STORE) as old:
        logs = list(old.read())
    assert {log.game_id: hashlib.sha256(log.data).hexdigest() for log in logs} == record["logs"]
    Path("again").write_bytes(logs[0].data)
    report = run(import_logs.main, "again", "later.mjlog", "--data", "data")
    assert (report["added"], report["duplicates"]) == (1, 1)
    with LogStore(STORE, write=True) as extended:
        assert [log.data for log in extended.read(len(logs))] == [Path("later.mjlog").read_bytes()]
        assert Queue(extended, CrawlOptions(year=2024)).pending() == [record["pending"]]


def test_the_shards_stream_what_their_logs_give_today(record):
    """So no feature, label or packing has changed its meaning."""
    with LogStore(STORE) as logs:
        games = {log.game_id: read_game(log.data, log.format, log.game_id) for log in logs.read()}
    dataset = Dataset("data/shards")
    (batch,) = Stream(dataset, "all", record["decisions"], hidden=True)
    samples = [sample for shard in dataset.manifest.shards for sample in dataset.samples(shard)]
    assert {sample.game_id for sample in samples} == games.keys() and batch.weights.all()
    for number, sample in enumerate(samples):
        today = replay_game(games[sample.game_id]).decisions
        rows = np.flatnonzero(batch.games == number)
        rows = rows[batch.rows[rows].argsort()]
        for part, old, new in (
            ("features", dataset.layout, FEATURES),
            ("hidden", dataset.hidden_layout, HIDDEN),
        ):
            stored, computed = getattr(batch, part)[rows], getattr(today, part)
            for name in old.names:
                assert np.array_equal(old.unpack(stored, name), new.unpack(computed, name)), name
        assert np.array_equal(batch.actions[rows], today.actions)
        assert np.array_equal(batch.outcomes[rows], today.outcomes)
        assert np.array_equal(replay_game(sample.game()).decisions.actions, today.actions)


def test_the_shards_are_verified_queried_and_added_to(record, run):
    verdict = run(inspect.main, "verify", "--data", "data")
    assert (verdict["ok"], verdict["decisions"]) == (True, record["decisions"])
    index = Index("data/shards")
    hands = index.load(index.decisions.filter("free_discard", turn=1, calls=0)).feature("hand")
    assert set(hands.sum(1)) == {14}

    old = Dataset("data/shards")
    assert index.games.select("ruleset", "rule_changes").unique().collect().rows() == [
        ("tenhou", [])
    ]
    is_present = (
        json.loads(Path("data/shards/manifest.json").read_bytes())["version"] == manifest.VERSION
    )
    # One dataset has one list of features, so it is made anew once there are more.
    is_alike = (old.layout.names, old.hidden_layout.names) == (FEATURES.names, HIDDEN.names)
    totals = build("data", "later.mjlog", *([] if is_alike else ["--rebuild"]))
    assert totals["games"] == len(record["logs"]) + 1
    kept = [shard in Dataset("data/shards").manifest.shards for shard in old.manifest.shards]
    # The new game joins the last shard of its split, and a later version remakes the others too.
    assert kept == [is_alike and is_present, False, is_alike and is_present]
    assert len(pl.read_parquet("data/shards/index/games/*.parquet")) == totals["games"]
    assert run(inspect.main, "verify", "--data", "data")["ok"]
    assert sum(batch.weights.sum() for batch in Stream(old, "all")) == record["decisions"]


def test_the_shards_gain_todays_tables_without_their_logs(record, run):
    build("data", "--shards", "anew")
    STORE.unlink()

    def tables(read):
        return [read(name).sort("game_id", "event").collect() for name in manifest.PLAY_TABLES]

    expected = tables(lambda name: getattr(Index("anew"), name))
    are_expected = partial(map, pl.DataFrame.equals, expected)
    old = Dataset("data/shards")
    assert all(are_expected(tables(lambda name: getattr(Index(old), name))))
    riichis = Stream(old, "all", where="declares_riichi").rows
    assert riichis == expected[1]["declares_riichi"].sum() > 0
    has_them = "wins" in old.manifest.shards[0].files
    build("data", *(["--index-only"] if has_them else []))
    assert all(
        are_expected(tables(lambda name: pl.scan_parquet(f"data/shards/index/{name}/*.parquet")))
    )
    gained, built = (
        Index(each).decisions.drop("shard").sort("game_id", "row").collect()
        for each in ("data/shards", "anew")
    )
    assert gained.equals(built) and "place" in gained.columns
    assert Dataset("data/shards").manifest.digest == old.manifest.digest  # so runs go on
    assert Stream(old, "all", where="turn > 0").rows == len(Index(old).decisions.collect())
    assert run(inspect.main, "verify", "--data", "data")["ok"]


@pytest.mark.parametrize("name", ["supervised", "rl"])
def test_a_checkpoint_gives_its_recorded_outputs(record, name):
    today = outputs(f"data/runs/{name}")
    with np.load(f"{name}-outputs.npz") as recorded:
        assert len(recorded) >= 8
        for output, values in recorded.items():
            np.testing.assert_allclose(today[output], values, rtol=1e-3, atol=1e-3, err_msg=output)


@pytest.mark.parametrize("record", [FROZEN / "0.3.0.tar.xz"], indirect=True)
def test_a_coach_opens_with_all_its_parts_and_plays_moves_out(record, run):
    assert weight_sums(coach.load_coach("data/runs/coach")) == record["coach"]
    asked = "123456789m12355p", "--turn", 17, "--playouts", 400, "--coach", "data/runs/coach"
    assert run(ask.main, *asked)["moves"][0]["playouts"]


def test_a_supervised_run_goes_on_as_it_would_have(record, run):
    done = len(losses("data/runs/supervised"))
    result = run(train.main, *record["commands"]["supervised"].split())
    assert f"Resuming at step {done}." in result["said"] and result["steps"] >= done + 2
    assert losses("data/runs/supervised") == pytest.approx(record["losses"], rel=1e-4)


def test_a_self_play_run_goes_on_with_its_weights_optimisers_and_pool(record, run):
    """Its moves are sampled, so another CPU may play other games."""
    before, done = state("rl"), load_model("data/runs/rl").history[-1]
    cloning = runs.RunFolder(Path("data/runs/rl")).state.stream["position"]
    pool = {file: file.read_bytes() for file in Path("data/runs/rl/pool").iterdir()}
    with short_trials():  # more tables may be given to a run that resumes, and are quicker
        result = run(rl.main, *record["commands"]["rl"].split(), "--tables", 16)
    assert f"Resuming at step {done['steps']}." in result["said"]
    assert result["steps"] > done["steps"] and result["samples"] > done["samples"]
    assert runs.RunFolder(Path("data/runs/rl")).state.stream["position"] > cloning
    after = state("rl")
    counters = [name for name in before if name.endswith("/step")]
    assert counters and all(after[name] > before[name] for name in counters)
    for part in ("weights/", "average/", "critic/"):
        moves = [abs(after[name] - before[name]).max() for name in before if name.startswith(part)]
        assert 0 < max(moves) < 0.01, part
    assert all(file.read_bytes() == data for file, data in pool.items())
    # The start, and the learner after each of the two iterations.
    assert len(pool) < len(list(Path("data/runs/rl/pool").iterdir())) == 3
