"""The loader: coverage, order, position, subsets and damage."""

import itertools
import json
import shutil
import threading
import time

import numpy as np
import polars as pl
import pytest

from mj_common.checksums import sealed
from mj_common.errors import MjError, UsageError
from mj_datasets.loading.batch import NO_GAME
from mj_datasets.loading.stream import NoRows, Position, Stream
from mj_datasets.shards.dataset import DamagedShard, Dataset
from mj_datasets.shards.manifest import Manifest
from mj_datasets.shards.row_kinds import ROW_KINDS, row_mask
from tests.built import PLAYERS, small_data


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return Dataset(small_data(tmp_path_factory) / "shards")


@pytest.fixture(scope="module")
def index(dataset):
    """The decisions table, with each row's key as `keys` gives it."""
    tables = [pl.read_parquet(dataset.read(each, "decisions")) for each in dataset.manifest.shards]
    number = pl.col("game_id").rle_id().cast(pl.Int64)
    return pl.concat(tables).with_columns(key=number * 10_000 + pl.col("row"))


def keys(batches):
    """A number for each row that is no padding."""
    rows = [(batch.games * 10_000 + batch.rows)[batch.weights > 0] for batch in batches]
    return np.concatenate(rows).tolist() if rows else []


@pytest.mark.parametrize("shuffle", [False, True])
def test_rows_arrive_whole(dataset, shuffle):
    games = [s.decisions() for shard in dataset.manifest.shards for s in dataset.samples(shard)]
    for batch in Stream(dataset, "all", 1000, hidden=True, shuffle=shuffle, window_rows=3000):
        for place in np.flatnonzero(batch.weights)[::37]:
            for name, rows in vars(games[batch.games[place]]).items():
                assert getattr(batch, name)[place].tobytes() == rows[batch.rows[place]].tobytes()


def test_an_ordered_pass_follows_the_index(dataset, index):
    stream = Stream(dataset, "train", shuffle=False, window_rows=2000)
    assert keys(stream) == index.filter(split="train")["key"].to_list()


@pytest.mark.parametrize(
    ("split", "rows", "world_size"),
    [("train", "all", 1), ("train", "discard", 3), ("val", "all", 5), ("val", "riichi", 150)],
)
def test_every_row_comes_once_an_epoch_over_all_ranks(dataset, index, split, rows, world_size):
    column = {"all": pl.lit(True), "discard": pl.col("free_discard")}.get(
        rows, pl.col("can_riichi")
    )
    seen = [[], []]
    for rank in range(world_size):
        stream = Stream(
            dataset,
            split,
            100,
            rows=rows,
            rank=rank,
            world_size=world_size,
            epochs=2,
            window_rows=900,
        )
        batches, count = list(stream), stream.batches_per_epoch
        assert [len(batch) for batch in batches] == [100] * 2 * count
        assert count == -(-stream.rows // (100 * world_size))
        seen[0] += keys(batches[:count])
        seen[1] += keys(batches[count:])
    assert seen[0] != seen[1] or stream.rows <= world_size  # then no rank has two rows to shuffle
    assert sorted(seen[0]) == sorted(seen[1]) == index.filter(column, split=split)["key"].to_list()


def test_data_loader_workers_share_a_rank(dataset, index):
    from torch.utils.data import DataLoader

    from mj_datasets.loading.tensors import WorkerStream

    seen = []
    for rank in range(2):
        stream = Stream(dataset, "val", 64, rank=rank, world_size=2)
        seen += keys(DataLoader(WorkerStream(stream), batch_size=None, num_workers=2))
    assert sorted(seen) == index.filter(split="val")["key"].to_list()


def test_data_loader_workers_can_be_restored(dataset):
    from torch.utils.data import DataLoader

    from mj_datasets.loading.tensors import WorkerStream

    stream = Stream(dataset, "val", 64, epochs=2, window_rows=200)
    loader = DataLoader(WorkerStream(stream), batch_size=None, num_workers=2)
    unbroken = list(loader)
    stream.position = stream.for_worker(0, 2).position_after(5)
    assert keys(loader) == keys(unbroken[10:])


def test_padding_is_last_weightless_and_legal(dataset):
    (batch,) = Stream(dataset, "val", 10_000, hidden=True)
    real = dataset.manifest.decisions("val")
    assert batch.weights.tolist() == [1] * real + [0] * (10_000 - real)
    assert (batch.games[real:] == NO_GAME).all() and not batch.features[real:].any()
    blank = batch.actions[real:]
    assert (
        blank["legal_discards"] >> blank["tile"] & blank["legal_choices"] >> blank["choice"]
    ).all()


def test_a_rank_opens_only_its_own_shards(dataset, monkeypatch):
    opened, read = [], dataset.read
    monkeypatch.setattr(dataset, "read", lambda shard: opened.append(shard.name) or read(shard))
    list(Stream(dataset, rows="pon", rank=1, world_size=4))
    assert len(opened) == len(set(opened)) <= 4 < len(dataset.manifest.of_split("train"))


def test_order_depends_on_the_seed_alone_and_mixes_shards(dataset):
    first = keys(Stream(dataset, seed=1))
    assert first == keys(Stream(dataset, seed=1, prefetch=False, hidden=True))
    assert first != keys(Stream(dataset, seed=2))
    games = {key // 10_000 for key in first[:512]}
    assert len(games) > 30


@pytest.mark.parametrize("options", [{}, {"where": "turn > 3", "rows": "discard", "world_size": 2}])
def test_a_restored_stream_goes_on_exactly(dataset, options):
    def fresh(**more):
        return Stream(dataset, batch_size=700, epochs=2, window_rows=3000, **options | more)

    last = options.get("world_size", 1) - 1
    unbroken = [keys([batch]) for batch in fresh(rank=last)]
    stream = fresh()
    states = [stream.state_dict(), *(stream.state_dict() for _ in stream)]
    epoch = stream.batches_per_epoch
    assert states[epoch]["position"] == list(Position(epoch=1))
    for done in {0, 1, 3, 4, epoch * 3 // 4, epoch - 1, epoch, epoch + 2, 2 * epoch}:
        restored = fresh(rank=last)
        restored.load_state_dict(json.loads(json.dumps(states[done])))
        assert [keys([batch]) for batch in restored] == unbroken[done:]


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"batch_size": 8}, {"world_size": 2}, {"where": "seat = 0"}]
)
def test_a_state_of_another_stream_is_refused(dataset, change):
    with pytest.raises(MjError, match="cannot go on"):
        Stream(dataset, **change).load_state_dict(Stream(dataset).state_dict())


def test_leaving_a_loop_keeps_the_place_and_ends_the_thread(dataset):
    stream = Stream(dataset, epochs=None, window_rows=1024)
    parts = [keys(itertools.islice(stream, 3)) for _ in range(2)]
    assert parts[0] + parts[1] == keys(itertools.islice(Stream(dataset, window_rows=1024), 6))
    deadline = time.monotonic() + 10
    while any(thread.name.startswith("mj-stream") for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("kind", ROW_KINDS)
def test_row_kinds_are_the_same_by_manifest_and_by_index(dataset, kind):
    batches = list(Stream(dataset, "all", rows=kind))
    assert all(row_mask(batch.actions, kind)[batch.weights > 0].all() for batch in batches)
    assert keys(batches) == keys(Stream(dataset, "all", rows=kind, where="true"))


def test_where_takes_sql_or_an_expression(dataset, index):
    expression = (pl.col("shanten") <= 1) & pl.col("tile").is_in(["1m", "7z"])
    expected = index.filter(expression)["key"].to_list()
    for where in (expression, "shanten <= 1 AND tile IN ('1m', '7z')"):
        assert sorted(keys(Stream(dataset, "all", where=where))) == expected


def test_where_sees_the_deciding_seat_and_its_game(dataset, index):
    where = f"player = '{PLAYERS[0].name}' AND date < '2024-01-02'"
    expected = index.filter(pl.col("game_id").str.starts_with("20240101"), seat=0)
    assert sorted(keys(Stream(dataset, "all", where=where))) == expected["key"].to_list()


@pytest.mark.parametrize("where", ["trun > 3", "turn >", "turn", "", "1; DROP TABLE x"])
def test_a_wrong_where_is_explained(dataset, where):
    with pytest.raises(UsageError, match="shanten"):
        Stream(dataset, where=where)


def test_nothing_to_read_fails_at_the_start(dataset):
    with pytest.raises(NoRows, match="turn > 99"):
        Stream(dataset, where="turn > 99")


@pytest.mark.parametrize(
    "harm",
    [
        lambda tar: tar[: len(tar) // 1024 * 512],
        lambda tar: tar[:-2000] + bytes([tar[-2000] ^ 1]) + tar[-1999:],
        lambda tar: None,
    ],
)
def test_a_damaged_shard_is_an_error_that_names_it(dataset, tmp_path, harm):
    shards = shutil.copytree(dataset.location, tmp_path / "shards")
    shard = dataset.manifest.shards[5]
    path = shards / shard.files["tar"].path
    damaged = harm(path.read_bytes())
    path.unlink() if damaged is None else path.write_bytes(damaged)
    with pytest.raises(DamagedShard, match=shard.name):
        list(Stream(shards))


def edited(dataset, edit):
    fields = json.loads(dataset.manifest.to_bytes())
    edit(fields)
    del fields["checksum"]
    return Manifest.from_bytes(json.dumps(sealed(fields)).encode(), "manifest.json")


@pytest.mark.parametrize("error", [-1, 1])
def test_a_wrong_count_is_no_shorter_epoch(dataset, error):
    shard = dataset.manifest.shards[0]
    wrong = edited(dataset, lambda m: m["shards"][0].update(decisions=shard.decisions + error))
    with pytest.raises(DamagedShard, match=shard.name):
        list(Stream(Dataset(dataset.location, wrong)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(version=99), "Upgrade"),
        (lambda m: m["features"].append("telepathy"), "telepathy"),
        (lambda m: m.pop("shards"), "'shards' is missing"),
        (lambda m: m["shards"][0]["files"]["tar"].update(path="../x.tar"), "not where"),
        (lambda m: m["shards"][0].update(games="many"), "whole numbers"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_explained(dataset, edit, message):
    with pytest.raises(MjError, match=message):
        Dataset(dataset.location, edited(dataset, edit))


def test_a_saved_manifest_is_the_same(dataset, tmp_path):
    dataset.manifest.save(tmp_path / "pinned.json")
    assert Manifest.load(tmp_path / "pinned.json") == dataset.manifest


def test_no_dataset_is_explained(tmp_path):
    with pytest.raises(MjError, match="mj-build-shards"):
        Dataset(tmp_path)


def test_threads_unpack_the_same_batches(dataset):
    one, three = (Stream(dataset, "all", 256, hidden=True, threads=n) for n in (1, 3))
    for own, other in zip(one, three, strict=True):
        np.testing.assert_equal(vars(other), vars(own))
