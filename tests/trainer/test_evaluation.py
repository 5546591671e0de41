import math

import numpy as np
import polars as pl
import pytest
import torch

from mj_agent import Head, Model, NetworkSettings, save_model
from mj_engine.hand.tiles import parse_tiles
from mj_trainer.evaluation.tally import Tally, interval_over_games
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


def test_figures_for_classes():
    tally = Tally()
    chances = np.array([[0.75, 0.15, 0.06, 0.04]] * 4)
    tally.add_classes(chances, np.array([0, 0, 2, 3]), np.array([7, 8, 7, 8]), {})
    report = tally.report()
    assert (report["n"], report["games"], report["top1"], report["top3"]) == (4, 2, 0.5, 0.75)
    assert report["log_loss"] == pytest.approx(-math.log(0.75 * 0.75 * 0.06 * 0.04) / 4)
    assert report["calibration_error"] == pytest.approx(0.25)


def test_figures_for_yes_or_no():
    tally = Tally()
    taken = np.array([True, False, True, True, False])
    tally.add_yes_no(np.array([0.85, 0.85, 0.25, 0.25, 0.25]), taken, np.zeros(5, int), {})
    report = tally.report()
    figures = [report[key] for key in ("top1", "precision", "recall", "baseline")]
    assert figures == pytest.approx([2 / 5, 1 / 2, 1 / 3, 3 / 5])
    assert report["calibration_error"] == pytest.approx((0.7 + 1.25) / 5)
    assert report["ci95"] is None


def test_intervals_cover_the_truth_when_a_games_rows_go_together():
    random = np.random.default_rng(0)
    rows = random.integers(200, 600, (1000, 100))
    right = random.binomial(rows, random.beta(14, 6, rows.shape))
    intervals = map(interval_over_games, rows, right)
    assert 0.93 < np.mean([low < 0.7 < high for low, high in intervals]) < 0.97
