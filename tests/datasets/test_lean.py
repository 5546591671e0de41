"""Lean shards, histories, and a dataset's card."""

import io
import json
import shutil

import numpy as np
import polars as pl
import pytest
import webdataset
import yaml
import zstandard

from mj_datasets import Dataset, Index, Stream
from mj_datasets.commands import inspect
from mj_datasets.shards.manifest import TABLES
from mj_engine import EventType, replay_game
from mj_engine.hand.tiles import KIND_OF, UNKNOWN
from tests.built import PLAYERS, build, contents, sample_games, small_data, write_logs
from tests.test_real_games import logs_in


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """With the same games in `shards` and `lean`."""
    data = shutil.copytree(small_data(tmp_path_factory), tmp_path_factory.mktemp("lean") / "data")
    build(data, "--lean", "--shards", data / "lean", "--games-per-shard", 4)
    return data


def assert_same_batches(first, second, **options):
    streams = (
        Stream(each, "all", 1000, hidden=True, history=True, **options) for each in (first, second)
    )
    for ours, theirs in zip(*streams, strict=True):
        for name, values in vars(ours).items():
            assert np.array_equal(values, getattr(theirs, name)), name


@pytest.mark.parametrize(
    "options", [{}, {"rows": "riichi"}, {"where": "tsumogiri", "world_size": 2}]
)
def test_both_kinds_give_the_same_batches(data, options):
    assert_same_batches(data / "shards", data / "lean", **options)


def test_both_kinds_have_the_same_index_and_show_the_same(data, run):
    tensors, lean = Index(data / "shards"), Index(data / "lean")
    for table in TABLES:
        ours, theirs = (
            getattr(each, table).select(pl.exclude("shard")) for each in (tensors, lean)
        )
        assert ours.collect().equals(theirs.collect()), table
    rows = [each.load(each.decisions.gather_every(500)).packed for each in (tensors, lean)]
    assert np.array_equal(*rows)
    place = "show", sample_games()[0].game_id, 1, 2, 3
    shown = [run(inspect.main, *place, "--shards", data / each) for each in ("shards", "lean")]
    assert shown[0]["said"] == shown[1]["said"]
    assert run(inspect.main, "verify", "--shards", data / "lean")["ok"]


def test_one_players_lean_dataset_has_only_that_players_rows(data, tmp_path):
    for name, flags in ("tensors", []), ("lean", ["--lean"]):
        build(data, *flags, "--player", PLAYERS[0].name, "--shards", tmp_path / name)
    assert_same_batches(tmp_path / "tensors", tmp_path / "lean")


def test_a_lean_dataset_stays_lean_and_stock_webdataset_opens_it(data):
    before = contents(data / "lean")
    assert build(data, "--shards", data / "lean")["lean"] and contents(data / "lean") == before
    games = {game.game_id: game for game in sample_games()}
    tars = list(map(str, (data / "lean").glob("val/*.tar")))
    for sample in webdataset.WebDataset(tars, shardshuffle=False):
        columns = np.load(io.BytesIO(zstandard.decompress(sample["event_bytes.npy.zst"])))
        assert columns.T.tobytes() == games[sample["__key__"]].events.tobytes()
        assert json.loads(sample["json"])["decisions"] > 0


@pytest.mark.parametrize(("name", "players"), [("phoenix-2009", 4), ("sanma", 3)])
def test_real_lean_shards_take_at_most_ten_bytes_a_decision(real_data, tmp_path, name, players):
    for number, log in enumerate(logs_in(real_data, name)[:60]):
        (tmp_path / f"{log.game_id or number}.mjlog").write_bytes(log.data)
    built = build(tmp_path / "data", *tmp_path.glob("*.mjlog"), "--lean", "--players", players)
    assert (built["bytes"] - built["index_bytes"]) / built["decisions"] <= 10


def test_a_history_rebuilds_what_the_row_says_and_shows_nothing_hidden(data):
    dataset = Dataset(data / "shards")
    stream = Stream(dataset, "all", 4096, history=True)
    waiting_indicators = 0
    for batch in stream:
        real = batch.weights > 0
        past, rows = batch.history[real], batch.features[real]
        type, is_own = past["type"], past["seat"] == 0
        kinds = np.eye(34, dtype=np.int8)[KIND_OF.take(past["tile"], mode="clip")]

        def count(where, kinds=kinds):
            return (kinds * where[..., None]).sum(1)

        assert (type[:, 0] == EventType.ROUND).all() and not (type == EventType.URA).any()
        assert np.array_equal(past["seat"][:, 0], dataset.layout.unpack(rows, "dealer"))
        is_taken = (type == EventType.DEAL) | (type == EventType.DRAW)
        assert (past["tile"][is_taken & ~is_own] == UNKNOWN).all()
        for seat in range(4):
            river = count((type == EventType.DISCARD) & (past["seat"] == seat)).clip(0, 3)
            assert np.array_equal(river, dataset.layout.unpack(rows, "river")[:, seat])
        closed = ~dataset.layout.unpack(rows, "melds")[:, 0].any(1)
        hand = count(is_taken & is_own) - count((type == EventType.DISCARD) & is_own)
        assert np.array_equal(hand[closed], dataset.layout.unpack(rows, "hand")[closed])
        shown = (type == EventType.DORA).sum(1)
        kans = np.isin(type, (EventType.OPEN_KAN, EventType.ADDED_KAN, EventType.CLOSED_KAN))
        is_open_kan = (type == EventType.OPEN_KAN) | (type == EventType.ADDED_KAN)
        last_move = (type >= 0).sum(1) - 1
        just_after = is_open_kan[np.arange(len(type)), last_move - 1] & (kans.sum(1) == 1)
        just_after &= dataset.layout.unpack(rows, "moment") == 0
        assert (shown[just_after] == 1).all()
        waiting_indicators += just_after.sum()
    assert waiting_indicators > 0
    assert stream.rows == sum(len(replay_game(game).decisions) for game in sample_games())


def test_the_card_says_whose_games_they_are_and_its_owner_may_take_it_over(tmp_path):
    games = sample_games()
    write_logs(tmp_path / "logs", games[:3]), write_logs(tmp_path / "logs", games[3:5], ids=False)
    build(tmp_path, tmp_path / "logs")
    card = tmp_path / "shards/README.md"
    _, header, text = card.read_text().split("---\n", 2)
    assert "3 games were played by users of Tenhou" in text and "forbids redistributing" in text
    assert "2 games have no site's id" in text and "Mahjong Soul" not in text
    configs = yaml.safe_load(header)["configs"]
    assert [each["config_name"] for each in configs] == list(TABLES)
    assert all(any(card.parent.glob(f["path"])) for each in configs for f in each["data_files"])
    terms = card.with_name(yaml.safe_load(header)["license_link"])
    assert terms.name == "LICENSE.md" and "forbids redistributing" in terms.read_text()
    card.write_text("Ours."), terms.write_text("Our terms.")
    build(tmp_path, write_logs(tmp_path / "logs", games[5:6]))
    assert (card.read_text(), terms.read_text()) == ("Ours.", "Our terms.")
