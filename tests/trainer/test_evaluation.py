import json
import math
import re

import numpy as np
import polars as pl
import pytest
import torch

from mj_agent import Head, Model, NetworkSettings, save_model
from mj_agent.commands import arena, review
from mj_common import curves
from mj_engine.hand.tiles import parse_tiles
from mj_etl.building.filters import Filters
from mj_etl.formats import deal_hash
from mj_trainer.evaluation.tally import Tally, interval_over_games
from tests import built
from tests.trainer.conftest import build
from tests.trainer.test_training import decisions


@pytest.fixture
def eager(tmp_path):
    """A model that always calls pon, declines the rest, and has no preference among tiles."""
    model = Model(NetworkSettings(8, 0, 0, 1), Head)
    with torch.no_grad():
        for parameter in model.network.parameters():
            parameter.zero_()
        model.network.choice_head[2].bias[:] = torch.tensor([0, *[-30] * 4, 30, *[-30] * 4])
    save_model(model, tmp_path / "eager")
    return tmp_path / "eager"


def test_scores_agree_with_the_index(mj, shards, eager):
    report, rows = mj.evaluate(eager), decisions(shards, "val")
    for head, said_yes in (("pon", True), ("chi", False), ("riichi", False)):
        taken = rows.filter(f"can_{head}")["choice"].cast(pl.String).str.starts_with(head)
        assert report[head]["n"] == len(taken)
        assert report[head]["top1"] == pytest.approx((taken == said_yes).mean())
        assert report[head]["baseline"] == pytest.approx(max(taken.mean(), 1 - taken.mean()))
    assert report["pon"]["recall"] == 1 and report["chi"]["precision"] is None

    free = rows.filter("free_discard")
    assert not free["in_riichi"].any() and (free["choice"] == "riichi").any()
    slices = report["discard"]["slices"]
    assert report["discard"]["n"] == len(free)
    assert slices["turn"]["7-12"]["n"] == free["turn"].is_between(7, 12).sum()
    assert slices["facing_riichi"]["yes"]["n"] == (free["opponents_in_riichi"] > 0).sum()
    assert all(sum(part["n"] for part in parts.values()) == len(free) for parts in slices.values())


def test_no_preference_scores_the_log_of_the_kinds_in_hand(mj, shards, eager):
    closed = decisions(shards, "val").filter("free_discard", calls=0)
    kinds = [len(set(parse_tiles(hand.replace("0", "5")))) for hand in closed["hand"]]
    report = mj.evaluate(eager, "--where", "calls = 0", "--symmetries", 6)
    assert report["discard"]["log_loss"] == pytest.approx(np.log(kinds).mean(), rel=1e-5)


def test_player_selects_that_players_seats(mj, shards, eager):
    seats = pl.read_parquet(shards / "index" / "games" / "*.parquet").explode("seat", "player")
    name = seats.filter(split="val")["player"][1]
    own = decisions(shards, "val").join(seats.filter(player=name), on=["game_id", "seat"])
    assert 0 < len(own) < len(decisions(shards, "val"))
    assert mj.evaluate(eager, "--player", name)["discard"]["n"] == own["free_discard"].sum()
    assert "--split all" in mj.evaluate(eager, "--split", "test", code=1)["error"]


def test_two_models_are_compared_game_by_game(mj, shards, eager, tmp_path):
    same = mj.evaluate("starter", "starter")["difference"]
    assert {"discard", "pon", "waits", "rank", "value"} < same.keys()
    assert all(gap["ci95"] == [0, 0] for gap in same.values() if gap["games"] > 1)
    assert same["discard"]["top1"] == same["discard"]["log_loss"] == same["value"]["rmse"] == 0

    report, right = mj.evaluate("starter", eager), []
    assert report["other"] | {"split": "val", "warnings": []} == mj.evaluate(eager)
    assert report["difference"]["value"]["rmse"] == pytest.approx(
        report["value"]["rmse"] - report["other"]["value"]["rmse"]
    )
    for model in "starter", eager:
        mj.evaluate(model, "--decisions", file := tmp_path / "rows.parquet")
        rows = pl.read_parquet(file).filter(
            "can_pon", ~pl.col("can_chi"), ~pl.col("can_kan"), ~pl.col("can_win")
        )
        right.append(rows.group_by("game_id").agg("agrees", pl.len()).sort("game_id"))
    where = "can_pon and not can_chi and not can_kan and not can_win"
    gap = mj.evaluate("starter", eager, "--where", where)["difference"]["pon"]
    by_game = (right[0]["agrees"].list.sum().cast(int) - right[1]["agrees"].list.sum()).to_numpy()
    assert gap["top1"] == pytest.approx(by_game.sum() / gap["n"]) != 0
    assert gap["ci95"] == pytest.approx(
        interval_over_games(right[0]["len"].to_numpy(), by_game, -9, 9)
    )


def test_several_runs_get_one_table_their_settings_and_one_plot(mj, run, tmp_path, monkeypatch):
    def draw(panels, *rest):
        drawn.append(panels)
        curves.draw_curves({name: panels[name] for name in ["validation_accuracy: pon"]}, *rest)

    drawn, odd = [], "_東$\\x$.low"
    monkeypatch.setattr("mj_agent.arena.experiments.draw_curves", draw)
    first = mj.train("pon", "--steps", 2, "--name", "a")["run"]
    mj.train("pon", "--steps", 2, "--name", "b", "--seed", 7)
    second = str((mj.runs / "b").rename(mj.runs / odd))
    report = mj.evaluate(first, second, checkpoint := f"{first}/model.safetensors")
    rows = report["comparison"]
    assert [row["model"] for row in rows] == [first, second, checkpoint]
    gap = rows[1]["minus_first"]["pon"]["log_loss"]
    assert gap == pytest.approx(rows[1]["pon"]["log_loss"] - report["pon"]["log_loss"]) != 0
    assert rows[2]["minus_first"]["pon"]["ci95"] == [0, 0]
    assert report["settings"] == {"seed": {first: 0, second: 7, checkpoint: 0}}
    assert re.search(rf"{re.escape(odd)} +seed=7", mj.said)
    assert list(drawn[0]["validation_accuracy: pon"]) == ["run “a”", f"run “{odd}”"]
    assert (tmp_path / report["plot"]).read_bytes().startswith(b"\x89PNG")

    flags = "--against", "rule", "--games", 4, "--length", "east", "--data", tmp_path
    played = run(arena.main, first, f"{second}@noise=1", *flags)
    assert played["settings"] == {"seed": {first: 0, f"{second}@noise=1": 7}}
    assert played["plot"].startswith(played["results"]) and drawn[1] == drawn[0]
    assert ".png" in mj.evaluate(first, second, "--plot", "notes.txt", code=2)["error"]


def test_the_worst_decision_opens_in_the_review(mj, run, shards, tmp_path):
    mj.evaluate("starter", "--decisions", file := tmp_path / "rows.parquet")
    rows, index = pl.read_parquet(file), decisions(shards, "val")
    assert rows.select(index.columns).equals(index)
    is_same = (rows["choice"].cast(str) == rows["model_choice"]) & rows["tile"].cast(
        str
    ).eq_missing(rows["model_tile"])
    assert rows["agrees"].equals(is_same, check_names=False) and 0.2 < is_same.mean() < 0.9
    worst = rows.filter("free_discard").sort("probability").row(0, named=True)
    flags = "--seat", worst["seat"], "--data", shards.parent, "--out", tmp_path / "page.html"
    run(review.main, worst["game_id"], *flags, "--playouts", 100)
    page = (tmp_path / "page.html").read_text()
    shown = json.loads(re.search(r'id="review">(.*)</script>', page)[1])["decisions"]
    (decision,) = (each for each in shown if each["event"] == worst["event"])
    assert decision["moves"][decision["played"]]["tiles"][0].replace("0", "5") == worst["tile"]


def test_a_model_that_learned_from_the_games_is_warned_of(mj, games, tmp_path):
    model = mj.train("discard", "--steps", 2)["run"]
    assert mj.evaluate(model)["warnings"] == []
    assert "about 100% of the games" in mj.evaluate(model, "--split", "train")["warnings"][0]
    assert "Warning" in mj.said
    other = "--shards", build(tmp_path / "other", games["train"][30:33]), "--split", "all"
    assert mj.evaluate(model, *other)["warnings"] == []
    assert "may have been" in mj.evaluate("starter", *other)["warnings"][0]
    build(tmp_path / "other", games["train"][:1])
    assert "about 25% of the games" in mj.evaluate(model, *other)["warnings"][0]
    with_ids = [built.named(game, number) for number, game in enumerate(games["train"][:4])]
    built.build(tmp_path / "renamed", built.write_logs(tmp_path / "with-ids", with_ids))
    renamed = "--shards", tmp_path / "renamed/shards", "--split", "all"
    assert "may have been" in mj.evaluate(model, *renamed)["warnings"][0]
    # As Tenhou's, a game may fall into another split than its copy without an id did.
    twins = (built.named(game, 9) for game in games["train"])
    held_out = next(game for game in twins if Filters().split(game, deal_hash(game)) == "val")
    built.build(tmp_path / "renamed", built.write_logs(tmp_path / "held-out", [held_out]))
    assert "may have been" in mj.evaluate(model, *renamed[:2])["warnings"][0]


def test_figures_for_classes():
    tally = Tally()
    chances = np.array([[0.75, 0.15, 0.06, 0.04]] * 4)
    tally.add(chances[:0], np.zeros(0, int), np.zeros(0, int), {})  # a batch may have none
    tally.add(chances, np.array([0, 0, 2, 3]), np.array([7, 8, 7, 8]), {})
    report = tally.report()
    assert (report["n"], report["games"], report["top1"], report["top3"]) == (4, 2, 0.5, 0.75)
    assert report["log_loss"] == pytest.approx(-math.log(0.75 * 0.75 * 0.06 * 0.04) / 4)
    assert report["calibration_error"] == pytest.approx(0.25)


def test_figures_for_yes_or_no():
    tally = Tally()
    taken = np.array([True, False, True, True, False])
    tally.add(np.array([0.85, 0.85, 0.25, 0.25, 0.25]), taken, np.zeros(5, int), {})
    report = tally.report()
    figures = [report[key] for key in ("top1", "precision", "recall", "baseline")]
    assert figures == pytest.approx([2 / 5, 1 / 2, 1 / 3, 3 / 5])
    assert report["calibration_error"] == pytest.approx((0.7 + 1.25) / 5)
    assert report["ci95"] is None


def test_a_few_games_without_a_miss_leave_doubt():
    rows = np.array([1, 3])
    assert interval_over_games(rows, rows) == pytest.approx([0.342, 1], abs=0.001)
    assert interval_over_games(rows, 0 * rows) == pytest.approx([0, 0.658], abs=0.001)


def test_intervals_cover_the_truth_when_a_games_rows_go_together():
    random = np.random.default_rng(0)
    rows = random.integers(200, 600, (1000, 100))
    right = random.binomial(rows, random.beta(14, 6, rows.shape))
    intervals = map(interval_over_games, rows, right)
    assert 0.93 < np.mean([low < 0.7 < high for low, high in intervals]) < 0.97
