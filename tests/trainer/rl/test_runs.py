"""mj-rl from end to end."""

import json
import os
import pickle
import signal
import tempfile
import time
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from mj_agent import load_model
from mj_agent.commands import arena
from mj_agent.model.checkpoint import Snapshot
from mj_common.processes import run_now
from mj_engine import Simulator
from mj_trainer.rl import workers
from mj_trainer.rl.league import League, Verdict
from mj_trainer.rl.method import SelfPlay
from tests.trainer.processes import PROBE, Forked, finish, forking, ranks
from tests.trainer.rl.conftest import small_model
from tests.trainer.test_ranks import flat
from tests.trainer.test_resuming import assert_same_weights

WIN, DRAW = Verdict(400, 2.3, 2.2, 2.4), Verdict(400, 2.45, 2.35, 2.55)


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.plots
def test_a_run_with_memory_and_cloning_gives_a_model_that_others_accept(self_play, shards, mj, run):
    result = self_play("ppo", "--steps", 3, "--actors", 0, "--memory", 4, "--shards", shards)
    model = load_model(result["run"])
    assert model.settings.memory == 4 and model.network.trunk.memory.write.weight.any()
    assert len(self_play.curve("ppo", "training_loss/cloning")) == 2  # one step was the critic's
    assert result["trials"].keys() == {"start", "teacher", "pool"}
    assert self_play.curve("ppo", "mean_rank/start.high") == [result["trials"]["start"]["high"]]
    assert (Path(result["run"]) / "curves.png").exists()
    pooled = load_model(max(Path(result["run"], "pool").iterdir())).history[-1]
    assert (pooled["steps"], pooled["samples"]) == (3, result["samples"])
    scores = mj.evaluate(result["run"], "--split", "train", "--where", "round = 0")
    assert scores["discard"]["n"] > 100 and "trained on" in scores["warnings"][0]
    run(arena.main, result["best"]["checkpoint"], "rule", "--games", 4, "--data", self_play.runs)


@pytest.mark.parametrize(
    "flags", ["--preset satori", "--learn discards", "--learn discard-network"]
)
def test_when_only_discards_learn_all_else_stays_the_starts(self_play, shards, flags, request):
    if flags != "--preset satori":  # which has a split network play its trials
        request.getfixturevalue("even_trials")
    result = self_play("ppo", *flags.split(), "--steps", 2, "--actors", 0, "--shards", shards)
    pending = Simulator(range(8)).pending
    actions = pending.actions.copy()
    for name in "legal_choices", "legal_riichis", "legal_kans":
        actions[name] = 0b1111111111
    before, after = (
        vars(load_model(model).predict(pending.features, actions))
        for model in (self_play.init, result["checkpoint"])
    )
    moved = (before.pop("tile_logits") != after.pop("tile_logits")).any((0, 2))
    assert moved.tolist() == [True, False, False]
    np.testing.assert_equal(after, before)
    assert bool(self_play.curve("ppo", "training_loss/critic")) == ("satori" not in flags)


def test_two_actors_share_a_rollout_of_ppo_so_that_its_moves_stay_fresh(self_play, monkeypatch):
    monkeypatch.setattr(
        workers, "child_processes", partial(ProcessPoolExecutor, mp_context=forking())
    )
    result = self_play("ppo", "--steps", 6, "--actors", 2, "--tables", 1, "--rollout", 128)
    assert result["samples"] == 6 * 128
    # One step for the look ahead, and one for playing on while the learner works.
    assert max(self_play.curve("ppo", "policy_lag/steps")) <= 3


@pytest.mark.usefixtures("even_trials")
def test_value_goes_on_from_cql_and_keeps_its_anchor(self_play, mj):
    start = mj.train("all", "--objective", "cql", "--steps", 2)["run"]
    flags = "--init", start, "--steps", 3, "--actors", 0
    result = self_play("value", *flags)
    assert not torch.equal(flat(result["run"]), flat(start))
    assert self_play.curve("value", "training_loss/teacher")[-1] > 0
    first, second = (each["settings"] for each in load_model(result["run"]).history)
    assert (first["objective"], second["teacher_moves"]) == ("cql", "never")


def test_an_actors_arrays_arrive_whole_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sent = [np.arange(6.0).reshape(2, 3), np.zeros(0, bool), np.eye(3, dtype=np.int16)[:, 1:]]
    arrived = pickle.loads(pickle.dumps(workers._packed(list, sent)))
    for one, other in zip(sent, arrived, strict=True):
        assert np.array_equal(one, other) and one.dtype == other.dtype and other.flags.writeable
    assert not list(tmp_path.iterdir())


def test_the_teacher_is_replaced_by_a_learner_that_leads_their_trial():
    start, first, second = (Snapshot.of(small_model(), step) for step in range(3))
    league = League([start])
    league.admit(first, {"start": WIN, "teacher": Verdict(400, 2.5, 2.4, 2.6)}, "beaten")
    assert league.teacher is start
    league.admit(
        second, {"start": DRAW, "teacher": DRAW}, "beaten"
    )  # as a usual trial shows a gain
    assert league.teacher is second
    assert league.favourite() is first
    assert not league.name_best(lambda *_: np.array([2.0, 2.0]), 8)["confirmed"]


@pytest.mark.parametrize("confirmation", [WIN, DRAW])
@pytest.mark.usefixtures("even_trials")
def test_the_best_is_the_start_unless_fresh_seeds_confirm_a_gain(
    self_play, monkeypatch, confirmation
):
    monkeypatch.setattr(Verdict, "of", lambda ranks, _: WIN if len(ranks) == 2 else confirmation)
    result = self_play("ppo", "--steps", 2, "--actors", 0)
    best = flat(result["best"]["checkpoint"])
    assert torch.equal(best, flat(result["checkpoint"])) == (confirmation is WIN)
    assert torch.equal(best, flat(self_play.init)) == (confirmation is DRAW)
    assert ("no measurable gain" in result["said"]) == (confirmation is DRAW)


@pytest.mark.usefixtures("even_trials")
def test_a_resumed_run_has_all_that_the_stopped_one_had(self_play, shards, monkeypatch):
    flags = ["impala", "--steps", 6, "--iterations", 2, "--actors", 0, "--shards", shards]
    moments, step = [], SelfPlay.step

    def moment(method):
        league, learner = method.league, method.learner
        tensors = {name: tensor.clone() for name, tensor in method.tensors().items()}
        pool = [(each.version, each.weights) for each in league.pool]
        kept = method.entropy, method.scale, method.games
        rest = repr(kept), learner.updates, learner.cloning.position
        return tensors, (pool, league.teacher_place, list(league.against_start), *rest)

    def watched(method):
        if method.progress.steps == 4:
            moments.append(moment(method))
        samples = step(method)
        if method.progress.steps == 3:
            moments.append(moment(method))
            os.kill(os.getpid(), signal.SIGTERM)
        return samples

    monkeypatch.setattr(SelfPlay, "step", watched)
    flags += ["--teacher-moves", "always"]
    assert self_play(*flags, code=130)["steps"] == 4
    assert self_play(*flags)["steps"] == 6
    (tensors, rest), (resumed_tensors, resumed_rest) = moments
    torch.testing.assert_close(resumed_tensors, tensors, rtol=0, atol=0)
    assert resumed_rest == rest and rest[1] == 1
    assert (
        "learning-rate"
        in self_play(*flags, "--name", "impala", "--learning-rate", 1, code=1)["error"]
    )


@pytest.mark.usefixtures("even_trials")
def test_a_killed_run_leaves_no_actor_and_carries_on(self_play):
    flags = ["impala", "--steps", 8]
    with Forked(*self_play.command(*flags, "--actors", 1, "--checkpoint-seconds", 0)) as process:
        wait_until((self_play.runs / "impala" / "state.safetensors").exists, process)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert children and not psutil.wait_procs(children, timeout=30)[1]
    result = self_play(*flags, "--actors", 0)
    assert "Resuming at step" in result["said"]
    assert self_play.curve("impala", "step")[:8] == list(range(1, 9))


def test_two_learners_keep_equal_weights(self_play, shards, port, tmp_path):
    command = self_play.command("ppo", "--steps", 3, "--actors", 0, "--shards", shards)
    learners = [Forked(PROBE, *command, WEIGHTS=tmp_path / "rank", **each) for each in ranks(port)]
    first, second = finish(*learners)
    result = json.loads(first)
    assert second == "" and result["samples"] >= 2 * 3 * 256
    assert_same_weights(tmp_path / "rank0", tmp_path / "rank1")
    assert not torch.equal(flat(result["run"]), flat(self_play.init))


@pytest.mark.usefixtures("even_trials")
def test_with_no_room_for_any_actor_a_run_stops_with_a_checkpoint(self_play, monkeypatch):
    left = iter(range(4))

    def submit(*task):
        """An actor begins and answers three requests. Then it dies, and no other gets a place."""
        if next(left, None) is not None:
            return run_now(*task)
        (future := Future()).set_exception(BrokenPipeError())
        return future

    handles = [workers.Handle(submit, dict), workers.Handle(lambda *_: Future(), dict, Future())]
    with monkeypatch.context() as patch:
        launcher = workers.Launcher(1, iter(handles).__next__, (BrokenPipeError,), "cpu")
        patch.setattr("mj_trainer.rl.actor_group.on_this_machine", lambda _: launcher)
        patch.setattr("mj_trainer.rl.actor_group._SECONDS_FOR_A_PLACE", 0.1)
        result = self_play("ppo", "--steps", 5, code=1)
    assert "No actor is left" in result["error"] and result["steps"] == 3
    assert "Resuming at step 3" in self_play("ppo", "--steps", 5, "--actors", 0)["said"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["impala", "--preset", "satori"], "a sort of ppo"),
        (["ppo", "--places", "1,2,3"], "a number of points for each player"),
        (["ppo", "--preset", "satori", "--memory", 4], "--learn all"),
        (["ppo", "--discount", "nan"], "--discount"),
        (["ppo", "--teacher-share", 0.7, "--pool-share", 0.7], "add up to 1"),
        (["ppo", "--steps", 1, "--minutes", 1], "--steps"),
    ],
)
def test_wrong_settings_are_named_before_any_work(self_play, flags, cause):
    assert cause in self_play(*flags, code=2)["error"] and not self_play.runs.exists()


@pytest.mark.parametrize("updates", [2, 1])  # after a step's only update, an actor finds it first
def test_a_run_that_diverges_says_so(self_play, updates):
    flags = "--learning-rate", 1e30, "--batch-size", 256 // updates
    result = self_play("ppo", "--steps", 9, "--actors", 0, *flags, code=1)
    assert "not finite" in result["error"]
