import json
import os
import shutil
import signal
import time

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

from mj_agent import load_model
from mj_trainer.run.migration import upgraded
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.settings import TrainSettings
from tests import built
from tests.trainer.conftest import build
from tests.trainer.test_training import metrics


def assert_same_weights(first, second):
    torch.testing.assert_close(load_file(first), load_file(second), rtol=0, atol=0)


def before_step(monkeypatch, number, act):
    """Have `act(learner)` happen once, in the middle of a run."""
    step, pending = Learner.step, [act]

    def watched(learner, batches, at, rate):
        if at == number and pending:
            pending.pop()(learner)
        return step(learner, batches, at, rate)

    monkeypatch.setattr(Learner, "step", watched)


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(mj):
    # Few rows, so that the run crosses the ends of epochs.
    flags = ["all", "--steps", 60, "--where", "turn = 3", "--accumulate", 2, "--log-steps", 5]
    state = mj.runs / "killed" / "state.safetensors"
    with mj.start(*flags, "--name", "killed", "--checkpoint-seconds", 0.05) as process:
        while not state.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with (state.parent / "metrics.jsonl").open("a") as file:
        file.write('{"step": 59}\n{"step": 6')

    resumed = mj.train(*flags, "--name", "killed")
    assert 0 < int(mj.said.split("Resuming at step ")[1].split(".")[0]) < 60
    unbroken = mj.train(*flags, "--name", "unbroken")
    assert_same_weights(resumed["checkpoint"], unbroken["checkpoint"])
    assert resumed["samples"] == unbroken["samples"]
    steps = [line["step"] for line in metrics(resumed["run"])]
    assert steps == sorted(steps)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_loses_no_step_even_if_the_dataset_grows(mj, games, tmp_path, monkeypatch, number):
    flags = ["discard", "--steps", 12, "--shards", build(tmp_path, games["train"][:2])]
    unbroken = mj.train(*flags, "--name", "unbroken")
    before_step(monkeypatch, 4, lambda _: os.kill(os.getpid(), number))
    stopped = mj.train(*flags, code=130)
    assert stopped["steps"] == load_model(stopped["checkpoint"]).history[-1]["steps"] == 5
    build(tmp_path, games["train"][2:4])
    assert built.build(tmp_path, "--prune")["pruned_bytes"] == 0
    assert_same_weights(mj.train(*flags)["checkpoint"], unbroken["checkpoint"])
    assert built.build(tmp_path, "--prune")["pruned_bytes"] > 0
    assert "the dataset has changed" in mj.train(*flags, "--name", "discard", code=1)["error"]


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(mj, monkeypatch):
    before_step(monkeypatch, 2, lambda learner: learner.model.network.tile_head.weight.data.div_(0))
    result = mj.train("discard", "--steps", 9, "--checkpoint-seconds", 0, code=1)
    assert "not finite at step 3" in result["error"]
    assert load_model(result["checkpoint"]).history[-1]["steps"] == result["steps"] == 2
    assert mj.train("discard", "--steps", 9)["steps"] == 9


def test_a_run_that_diverges_at_once_saves_nothing(mj):
    result = mj.train("discard", "--steps", 50, "--learning-rate", 1e30, code=1)
    assert "No checkpoint had been saved" in result["error"]
    assert not list(mj.runs.rglob("*.safetensors"))


def test_a_run_is_never_overwritten(mj):
    first = mj.train("discard", "--steps", 2)
    saved = shutil.copy(first["checkpoint"], mj.runs)
    assert mj.train("discard", "--steps", 2) == first
    assert "already finished" in mj.said
    assert mj.train("discard", "--steps", 3)["run"] == str(mj.runs / "discard-2")
    refused = mj.train("discard", "--name", "discard", "--batch-size", 32, code=1)
    assert "--batch-size was 64 and is now 32" in refused["error"]
    with FileLock(mj.runs / "discard" / ".lock"):
        assert "Another process" in mj.train("discard", "--steps", 2, code=1)["error"]
    assert_same_weights(first["checkpoint"], saved)

    assert mj.train("discard", "--name", "discard", "--steps", 4)["samples"] == 4 * 64
    (mj.runs / "discard" / "previous-state.safetensors").unlink()
    (mj.runs / "discard" / "state.safetensors").write_bytes(b"damaged")
    assert "state.safetensors" in mj.train("discard", "--name", "discard", code=1)["error"]
    (mj.runs / "discard" / "state.safetensors").unlink()
    assert "no state" in mj.train("discard", "--name", "discard", code=1)["error"]


def test_a_setting_that_a_later_release_adds_does_not_stop_a_run(mj):
    mj.train("discard", "--steps", 2, "--name", "old")
    file = mj.runs / "old" / "config.json"
    config = json.loads(file.read_text())
    del config["weight_decay"], config["teacher"], config["defaults"]
    file.write_text(json.dumps(config))
    refused = mj.train("discard", "--steps", 4, "--name", "old", "--weight-decay", 1, code=1)
    assert "--weight-decay was 0.05 and is now 1" in refused["error"]
    assert mj.train("discard", "--steps", 4, "--name", "old")["steps"] == 4
    assert "Resuming at step 2" in mj.said


def test_a_run_keeps_the_defaults_that_it_began_with(mj, monkeypatch):
    first = mj.train("discard", "--steps", 2)
    monkeypatch.setattr(TrainSettings, "defaults", lambda *_: {"weight_decay": 0.5, "clip": 9})
    assert mj.train("discard", "--steps", 2)["run"] == first["run"]
    mj.train("discard", "--name", "discard", "--steps", 4, "--clip", 2)
    config = json.loads((mj.runs / "discard" / "config.json").read_text())
    assert "Resuming at step 2" in mj.said and config["weight_decay"] == 0.05
    # What a command gave, it must give again.
    refused = mj.train("discard", "--name", "discard", "--steps", 6, code=1)
    assert "--clip was 2.0 and is now 9" in refused["error"]


@pytest.mark.parametrize(
    ("stored", "defaults"),
    [
        ({"target": "all", "defaults": 2, "batch_size": 1024}, ["batch_size"]),
        ({"target": "all", "batch_size": 64}, []),
        ({"target": "ppo", "defaults": 2, "batch_size": 1024}, []),
    ],
)
def test_an_earlier_runs_own_batch_size_counts_as_given(stored, defaults):
    assert upgraded(stored)["defaults"] == defaults


def test_strong_takes_the_batches_of_the_network_within_it():
    sizes = (
        TrainSettings("all", {}).sizes(load_model(name), True) for name in ("starter", "strong")
    )
    assert list(sizes) == [{"batch_size": 8192}] * 2
