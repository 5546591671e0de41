"""mj-train --teacher."""

import os
import signal
from functools import partial
from itertools import chain

import numpy as np
import pytest
import torch

from mj_agent import Head, load_model, save_model
from mj_agent.model import checkpoint
from mj_datasets import Stream
from mj_engine import Choice, Simulator
from mj_trainer.commands import train
from mj_trainer.supervised import teacher as teaching
from tests.trainer.rl.conftest import small_model
from tests.trainer.test_resuming import assert_same_weights, before_step


@pytest.fixture
def distil(run, tmp_path):
    def call(*flags, code=0):
        return run(train.main, "all", "--batch-size", 128, "--data", tmp_path, *flags, code=code)

    return call


def policy(model, shards):
    batch = next(iter(Stream(shards, "val", 1000)))
    return load_model(model).predict(batch.features, batch.actions)


def distance(first, second):
    return np.abs(first.discard_probabilities() - second.discard_probabilities()).sum(1).mean()


def test_a_quick_network_learns_a_resnets_policy_rather_than_the_moves(distil, shards, tmp_path):
    save_model(small_model(), teacher := tmp_path / "teacher")
    flags = "--shards", shards, "--steps", 60
    taught, plain = (distil(*flags, *more)["run"] for more in (["--teacher", teacher], []))
    assert load_model(taught).network_name == "quick"
    wanted = policy(teacher, shards)
    assert distance(policy(taught, shards), wanted) < 0.5 * distance(policy(plain, shards), wanted)


def test_a_teachers_change_is_added_to_the_student(distil, shards, tmp_path):
    start, student = small_model(network="quick"), small_model()
    save_model(start, tmp_path / "start"), save_model(student, tmp_path / "student")
    with torch.no_grad():
        start.network.choice_head[2].bias[Choice.PON] += 2
    save_model(start, tmp_path / "teacher")
    flags = "--teacher", tmp_path / "teacher", "--teacher-start", tmp_path / "start"
    flags += "--init", tmp_path / "student", "--learning-rate", 0.01
    result = distil("--shards", shards, "--steps", 150, *flags)
    before, after = policy(tmp_path / "student", shards), policy(result["run"], shards)
    can_pon = before.choice_logits[:, Choice.PON] > -100
    change = (after.choice_logits - before.choice_logits)[can_pon, Choice.PON]
    assert change.mean() == pytest.approx(2, abs=0.4) and distance(before, after) < 0.1


def test_a_teachers_own_games_need_no_shards_and_resume_exactly(distil, tmp_path, monkeypatch):
    monkeypatch.setattr(teaching, "_GAMES_AT_ONCE", 8)
    monkeypatch.setattr(teaching, "Simulator", partial(Simulator, rounds=1))
    save_model(small_model(network="quick"), tmp_path / "teacher")
    flags = "--teacher", tmp_path / "teacher", "--teacher-games", "self-play", "--steps", 12
    unbroken = distil(*flags, "--name", "unbroken")
    assert load_model(unbroken["run"]).heads == set(Head) and unbroken["samples"] == 12 * 128
    before_step(monkeypatch, 2, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    assert distil(*flags, code=130)["steps"] == 3
    assert_same_weights(distil(*flags)["checkpoint"], unbroken["checkpoint"])


@pytest.mark.parametrize("flag", ["--init", "--teacher", "--teacher-start"])
def test_a_run_resumes_when_a_shipped_model_has_new_weights(mj, tmp_path, monkeypatch, flag):
    """But not when a file of the user's own has."""
    monkeypatch.setattr(checkpoint, "__file__", str(tmp_path / "model" / "checkpoint.py"))
    model, shipped, own = small_model(), tmp_path / "strong.safetensors", tmp_path / "own"
    save_model(model, shipped), save_model(model, own)
    inputs = dict.fromkeys(["--init", "--teacher", "--teacher-start"], own) | {flag: "strong"}
    flags = "pon", "--name", "old", "--width", 8, *chain(*inputs.items())
    mj.train(*flags, "--steps", 1)

    model.network.tile_head.weight.data += 1
    save_model(model, shipped)
    assert mj.train(*flags, "--steps", 2)["steps"] == 2
    assert "Resuming at step 1" in mj.said and f"{flag} strong has changed" in mj.said
    save_model(model, own)
    assert f"{own} does not hold the weights" in mj.train(*flags, "--steps", 3, code=1)["error"]


def test_what_cannot_be_taught_is_refused(distil, mj, shards):
    narrow = mj.train("discard", "--steps", 1)["run"]
    for flags, cause in [
        (["--teacher", narrow], "cannot teach what it lacks: abort, chi"),
        (["--teacher-games", "self-play"], "need a --teacher"),
        (["--teacher", "starter", "--teacher-start", "starter"], "needs --init"),
        (["--teacher", "starter", "--teacher-games", "self-play"], "--steps or --minutes"),
    ]:
        assert cause in distil("--shards", shards, *flags, code=2)["error"]
