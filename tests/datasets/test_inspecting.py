import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from lxml import html

from mj_datasets import Index
from mj_datasets.commands.inspect import main
from mj_engine import FEATURES, replay_game
from mj_engine.drivers.replay import replay
from mj_engine.hand.tiles import format_tiles
from mj_engine.rules.game import PlayerInfo
from tests.built import SPLIT_SIZES, build, contents, sample_games, small_data, write_logs

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return small_data(tmp_path_factory)


def test_summary_counts_what_replay_gives(run, data):
    summary = run(main, "--data", data)
    actions = np.concatenate([replay_game(game).decisions.actions for game in sample_games()])
    assert (summary["ok"], summary["games"], summary["decisions"]) == (True, 40, len(actions))
    assert {split: sizes["games"] for split, sizes in summary["splits"].items()} == SPLIT_SIZES
    assert list(summary["choices"].values()) == np.bincount(actions["choice"]).tolist()
    assert summary["labels"]["pon"]["legal"] == (actions["legal_choices"] >> 5 & 1).sum()


@pytest.mark.parametrize("pattern", ["train/*.tar", "index/decisions/val*"])
def test_verify_names_a_damaged_shard_and_the_next_build_repairs_it(run, data, tmp_path, pattern):
    copy = shutil.copytree(data, tmp_path / "data")
    assert run(main, "verify", "--data", copy)["ok"]
    victim = sorted((copy / "shards").glob(pattern))[0]
    damaged = bytearray(victim.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    victim.write_bytes(damaged)
    result = run(main, "verify", "--data", copy, code=1)
    assert (result["ok"], result["damaged"]) == (False, [victim.stem])
    assert build(copy)["shards_written"] == 1
    assert contents(copy / "shards") == contents(data / "shards")


def test_verify_finds_a_label_outside_its_mask(run, tmp_path, monkeypatch):
    def mislabelled(*arguments):
        played = replay(*arguments)
        played.decisions.actions["choice"][:1] = 5
        return played

    monkeypatch.setattr("mj_etl.building.shard.replay", mislabelled)
    build(tmp_path, write_logs(tmp_path / "logs", sample_games()[:1]))
    assert "a label outside its mask" in run(main, "verify", "--data", tmp_path, code=1)["error"]


def test_show_gives_the_row_of_the_index(run, data):
    rows = (
        Index(data / "shards")
        .decisions.filter("free_discard", pl.col("calls") > 0)
        .head(300)
        .collect()
    )
    for row in rows[::60].iter_rows(named=True):
        view = run(
            main,
            "show",
            *(row[key] for key in ("game_id", "round", "seat", "turn")),
            "--data",
            data,
        )
        assert (view["hand"], view["tile"]) == (row["hand"], row["tile"])
        own = view["table"]["players"][row["seat"]]
        assert len(own["river"]) == row["turn"] - 1 and len(own["melds"]) >= row["calls"]
        assert own["score"] // 500 == view["features"]["score"][0]
        assert row["hand"] in view["said"] and max(map(len, view["said"].splitlines())) <= 80
    assert (
        "The rounds with one are: 0, 1"
        in run(main, "show", row["game_id"], 99, 0, 1, "--data", data, code=1)["error"]
    )


def test_the_card_stands_alone_and_keeps_names_as_text(run, tmp_path):
    name = "<script>alert(1)</script>\x1b[2J"
    game = replace(sample_games()[0], players=(PlayerInfo(name),) * 4)
    build(tmp_path, write_logs(tmp_path / "logs", [game]))
    page = html.parse(run(main, "report", "--data", tmp_path)["report"])
    assert not page.xpath("//script | //*[@src] | //link") and len(page.xpath("//svg")) >= 7
    assert "<script>alert(1)</script>" in page.getroot().text_content()
    assert "\x1b" not in run(main, "show", game.game_id, 0, 0, 1, "--data", tmp_path)["said"]


def test_index_rows_lead_to_their_tensors(data):
    index = Index(data / "shards")
    table = index.decisions.collect().sample(50, seed=0)
    rows, games = index.load(table), {game.game_id: game for game in sample_games()}
    for place, row in enumerate(table.iter_rows(named=True)):
        expected = replay_game(games[row["game_id"]]).decisions.features[row["row"]]
        assert (rows.feature("safe")[place] == FEATURES.unpack(expected, "safe")).all()
        assert format_tiles(np.repeat(np.arange(34), rows.feature("hand")[place])) == row[
            "hand"
        ].replace("0", "5")
