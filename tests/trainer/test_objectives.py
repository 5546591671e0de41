"""Objectives: what their batch offers, the two that learn from rewards, and one from a plug-in."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mj_agent import Head, Model, Outputs, QuickSettings, load_model, load_player
from mj_datasets import Stream, Tensors
from mj_datasets.loading.packed import as_tensor
from mj_engine import FEATURES, Choice
from mj_trainer import Lesson, Objective
from mj_trainer.run.settings import Settings
from mj_trainer.supervised.objective import OBJECTIVES, make_objective
from mj_trainer.supervised.rewards import logged_rewards, stakes_fields
from tests.trainer.test_resuming import assert_same_weights

EXAMPLE = Path(__file__).parents[2] / "examples" / "objective.py"


@pytest.fixture(scope="module")
def batch(shards):
    """The first games, whole and in order."""
    return next(iter(Stream(shards, "train", 4096, hidden=True, stakes=True, shuffle=False)))


def rewards(batch, **given):
    stakes = stakes_fields(as_tensor(batch.stakes))
    return logged_rewards(Tensors.of(batch), stakes, Settings("all", given), 4).numpy()


def seats(batch):
    """The rows of each seat of the games that the batch holds whole."""
    for game in np.unique(batch.games)[:-1]:
        for seat in range(4):
            yield np.flatnonzero((batch.games == game) & (batch.actions["seat"] == seat))


def test_the_stakes_are_what_the_seat_saw_and_went_on_to_do(batch):
    stakes, rounds = batch.stakes, batch.actions["round"]
    shown = FEATURES.unpack(batch.features, "rounds_left")
    assert np.array_equal(stakes["deals_left"][:, 0], shown + 1)
    for rows in seats(batch):
        for row in rows:
            later = rows[rows > row]
            assert stakes["decisions_left"][row] == (rounds[later] == rounds[row]).sum()
            for next_row in later[rounds[later] == rounds[row] + 1][:1]:
                after = stakes["scores"][row] + 100 * batch.outcomes["round_change"][row].astype(
                    int
                )
                assert np.array_equal(stakes["scores"][next_row], after)
                assert stakes["deals_left"][next_row, 0] == stakes["deals_left"][row, 1]
    assert len(np.unique(stakes["scores"])) > 20


def test_each_reward_pays_what_it_names(batch):
    places, ranks = np.array([9000, 4500, 0, -13500]), batch.outcomes["final_rank"][:, 0]
    given = {"places": "9000,4500,0,-13500"}
    assert np.array_equal(
        rewards(batch, reward="points") / 100, batch.outcomes["round_change"][:, 0]
    )
    assert np.array_equal(rewards(batch, reward="placement", **given), places[ranks - 1])
    changes, checked = rewards(batch, **given), 0
    for rows in seats(batch):
        lasts = rows[batch.stakes["decisions_left"][rows] == 0]
        if np.array_equal(batch.actions["round"][lasts], range(len(lasts))):  # it decided in each
            assert changes[lasts].sum() == pytest.approx(places[ranks[lasts[0]] - 1], abs=1)
            checked += 1
    assert checked > 8 and np.corrcoef(changes, rewards(batch, reward="points"))[0, 1] > 0.6


def losses_of(name, reward):
    """Of one discard between two tiles, whose logits are log 3 and 0, with two decisions left."""
    model, kinds = Model(QuickSettings(16, 8, 2, 16), Head), torch.arange(34)[None]
    lesson = Lesson(
        *(
            torch.zeros(1),
            torch.arange(10)[None] == Choice.DISCARD,
            kinds < 2,
            kinds < 0,
            kinds < 0,
        ),
        *(torch.tensor([Choice.DISCARD]), torch.tensor([0]), torch.ones(1), torch.zeros(1)),
        observations=model.reader()(torch.zeros(1, FEATURES.width, dtype=torch.uint8)),
        reward=torch.tensor([float(reward)]),
        decisions_left=torch.tensor([2]),
        final_place=torch.tensor([1]),
    )
    objective, tiles = make_objective(name, model), math.log(3) * (kinds == 0).expand(1, 3, 34)
    objective.baseline.last.bias.data += 0.1  # 1,000 points
    outputs = Outputs(torch.zeros(1, 10), tiles, embedding=torch.zeros(1, 16))
    return {name: loss.item() for name, loss in objective(lesson, outputs).items()}


def test_awr_weights_a_move_by_its_advantage_over_the_baseline():
    surprise = -math.log(3 / 4)
    expected = {"weighted": math.e * surprise, "baseline": 0.2**2 / 2}
    assert losses_of("awr@temperature=2000", 3000) == pytest.approx(expected, rel=1e-5)
    assert losses_of("awr", -4000)["weighted"] == pytest.approx(surprise / math.e, rel=1e-5)
    assert losses_of("awr@most_weight=3", 48_000)["weighted"] == pytest.approx(3 * surprise)


def test_cql_is_mortals_loss():
    values = 0.2 + math.log(3) * (np.array([1, 0]) - 3 / 4)  # their mean is the baseline's
    gap = np.log(np.exp(values).sum()) - values[0]
    expected = (values[0] - 0.5**2 * 8000 / 5000) ** 2 / 2 + 5 * gap
    found = losses_of("cql@unit=5000@conservative=5@discount=0.5", 8000)
    assert 5 * sum(found.values()) == pytest.approx(expected, rel=1e-5)


def test_values_are_learned_kept_along_the_way_and_played(mj):
    flags = "all", "--objective", "cql", "--reward", "points", "--keep-every", 20
    run = Path(mj.train(*flags, "--steps", 40)["run"])
    first, last = sorted((run / "kept").iterdir())
    assert [load_model(each).history[-1]["steps"] for each in (first, last)] == [20, 40]
    assert_same_weights(last, run / "model.safetensors")
    assert mj.evaluate(first)["discard"]["log_loss"] > mj.evaluate(run)["discard"]["log_loss"]
    assert load_file(run / "state.safetensors")["objective/baseline.last.weight"].any()
    assert load_player(f"{first}@temperature=1").models[0].heads == set(Head)


def test_an_objectives_own_layers_resume_exactly(mj, monkeypatch):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    monkeypatch.setattr(OBJECTIVES, "_things", OBJECTIVES.all())
    runpy.run_path(EXAMPLE)
    flags = "all", "--objective", "lucky", "--warmup", 0, "--decay", 0
    whole = mj.train(*flags, "--name", "whole", "--steps", 6)
    mj.train(*flags, "--name", "parts", "--steps", 3)
    parts = mj.train(*flags, "--name", "parts", "--steps", 6)
    assert "Resuming at step 3" in mj.said
    assert_same_weights(*(Path(each["run"], "state.safetensors") for each in (whole, parts)))


class Averaged(Objective):
    def forward(self, batch, outputs):
        return {"moves": self.imitation(batch, outputs).mean()}


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--objective sarsa", 2, "Choose one of imitation, awr, cql"),
        ("--objective awr@beta=1", 2, "It has temperature, most_weight"),
        ("--objective cql@conservative=0", 2, "must be above 0"),
        ("--objective cql --places 1,2,3", 2, "a number of points for each player"),
        ("--objective awr --teacher starter", 2, "can only be imitated"),
        ("--objective averaged", 1, "one value for each row"),
    ],
)
def test_what_cannot_work_is_refused(mj, flags, code, words, monkeypatch):
    monkeypatch.setattr(OBJECTIVES, "_things", OBJECTIVES.all() | {"averaged": Averaged})
    assert words in mj.train("all", "--steps", 1, *flags.split(), code=code)["error"]
