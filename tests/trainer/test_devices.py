"""Devices other than the CPU: on torch's meta tensors anywhere, and on a GPU where there is one."""

import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.fx.experimental import _config as tracing
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mj_agent import Head, Model, NetworkSettings, QuickSettings, load_model
from mj_agent.model import hardware
from mj_agent.networks.settings import DeepSettings
from mj_datasets import Batch
from mj_engine import FEATURES, HIDDEN, replay_game
from mj_trainer.rl import learner as rl
from mj_trainer.rl.actions import HEADS
from mj_trainer.rl.actor import Actor, ActorPlan, Role
from mj_trainer.rl.settings import RlSettings
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.run import feeding
from mj_trainer.run.feeding import Readout, fed
from mj_trainer.run.world import World
from mj_trainer.supervised import learner as supervised
from mj_trainer.supervised.settings import LearnerSettings
from tests.games import played_games

CPU, META = torch.device("cpu"), torch.device("meta")
NETWORKS = {
    "resnet": NetworkSettings(16, 1, 1, 2),
    "remembering resnet": NetworkSettings(16, 1, 0, 2, memory=2),
    "quick": QuickSettings(16, 16, 2, 16),
    "deep": DeepSettings(16, 16, 1, 16),
}
each_network = pytest.mark.parametrize("shape", NETWORKS.values(), ids=NETWORKS)


def model_on(device, shape):
    torch.manual_seed(0)
    model = Model(shape, Head)
    model.network.to(device)
    return model


def supervised_steps(device, shape, watch=nullcontext, bf16=False):
    """The sums of a second step, or on meta tensors, which are slow, of the first."""
    model, rows = model_on(device, shape), vars(replay_game(played_games(1)[0]).decisions)
    learner = supervised.Learner(
        model, LearnerSettings(), World(device), (FEATURES, HIDDEN), bf16=bf16
    )
    batch = Batch.of(*(values[:96] for values in rows.values()))
    steps = fed(range(1 + (device != META)), partial(learner.prepare, [batch, batch]), device)
    with watch():
        return [learner.step(batches, number, 1e-3) for number, batches in enumerate(steps)][-1]


def self_play_steps(device, shape, method, watch=nullcontext, bf16=False):
    given = {"hidden_weight": 0.1, "entropy_bonus": 0.01, "upgo_weight": 0.1}
    settings = RlSettings.of(method, given)
    actor = Actor(ActorPlan(settings.rewards, settings.league, tables=2), seed=0)
    episodes = actor.collect(64, {Role.LEARNER: Snapshot.of(model_on(CPU, shape), 0)}).episodes
    groups = settings.objective, settings.update, settings.criticism
    learner = rl.Learner(method, model_on(device, shape), *groups, World(device), bf16=bf16)
    with watch():
        return learner.learn([episodes] * (1 + (device != META)), 1e-4, dict.fromkeys(HEADS, 0.01))


class OnlyMeta(TorchDispatchMode):
    """Refuses an operation that mixes devices: on a GPU that is an error, or a hidden wait."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        tensors = [each for each in tree_leaves([arguments, keywords]) if torch.is_tensor(each)]
        devices = {each.device for each in tensors if each.ndim}
        assert len(devices) <= 1, f"{operation} takes tensors on {devices}"
        return operation(*arguments, **(keywords or {}))


@pytest.fixture
def meta(monkeypatch):
    """A meta tensor has no values, so a step that reads one, and would wait for a GPU, fails."""
    plain = torch.optim.AdamW
    monkeypatch.setattr(torch.optim, "AdamW", lambda *given, fused, **rest: plain(*given, **rest))
    with tracing.patch(meta_nonzero_assume_all_nonzero=True):
        yield META


@each_network
def test_a_step_keeps_to_its_device_and_reads_nothing_back(meta, shape):
    sums = supervised_steps(meta, shape, OnlyMeta)
    for method in "ppo", *["impala"] * isinstance(shape, QuickSettings):
        sums |= self_play_steps(meta, shape, method, OnlyMeta)
    assert {each.device for each in sums.values()} == {meta} and "training_loss/policy" in sums


def test_a_misplaced_tensor_would_be_caught(meta):
    with OnlyMeta(), pytest.raises(AssertionError, match="takes tensors on"):
        torch.zeros(3, device=meta)[torch.tensor([0, 1])]


def test_batches_for_a_gpu_are_pinned_in_another_thread_and_awaited_before_use(monkeypatch):
    calls = []

    def noted(name, result=None):
        return lambda *_, **__: (calls.append((name, threading.current_thread())), result)[1]

    on_device = SimpleNamespace(record_stream=noted("kept"))
    pinned = SimpleNamespace(to=noted("copied", on_device))
    stream = SimpleNamespace(record_event=noted("marked"), wait_event=noted("awaited"))
    cuda = SimpleNamespace(
        Stream=lambda _: stream,
        current_stream=lambda _: stream,
        stream=nullcontext,
        Event=None,
        set_device=noted("chosen"),
    )
    monkeypatch.setattr(feeding, "torch", SimpleNamespace(cuda=cuda))
    host = SimpleNamespace(pin_memory=noted("pinned", pinned))
    assert list(fed([host], lambda item, send: send(item), torch.device("cuda:1"))) == [on_device]
    assert [(name, thread is threading.current_thread()) for name, thread in calls] == [
        *[("chosen", False), ("pinned", False), ("copied", False), ("marked", False)],
        *[("awaited", True), ("kept", True)],
    ]


@pytest.mark.parametrize(
    ("name", "local_rank", "has", "expected"),
    [
        ("cuda:1", None, "cuda", "cuda:1"),
        ("auto", None, "cuda", "cuda:0"),
        ("auto", 3, "cuda", "cuda:3"),
        ("cuda:2", 1, "cuda", "cuda:3"),
        ("auto", None, "mps", "mps"),
        ("auto", 0, "mps", "cpu"),
    ],
)
def test_the_device_is_the_one_asked_for_and_becomes_current(
    monkeypatch, name, local_rank, has, expected
):
    current, touched = [], []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has == "cuda")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has == "mps")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(
        torch, "zeros", lambda _, device: (touched.append(device), torch.ones(1))[1]
    )
    device = hardware.find_device(name, local_rank)
    assert str(device) == expected and touched == [device] and current == [device] * (has == "cuda")


def test_tf32_is_allowed_on_a_gpu_unless_fp32_is_asked_for():
    for device, precision, expected in (
        ("cpu", "auto", "highest"),
        ("cuda", "auto", "high"),
        ("cuda", "fp32", "highest"),
    ):
        hardware.allow_tf32(torch.device(device), precision)
        assert torch.get_float32_matmul_precision() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_cpus_bf16_is_what_the_kernel_says():
    assert hardware.has_bf16(CPU) == ("avx512_bf16" in Path("/proc/cpuinfo").read_text())


def test_the_gpu_check_runs_through():
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu_check"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("Found no GPU" in done.stdout) != torch.backends.mps.is_available()
    assert " passed" in done.stdout and "skipped" not in done.stdout
    assert "waiting for data" in done.stdout and "decisions a second" in done.stdout


@pytest.fixture
def gpu():
    """With none, `make gpu-check` names the CPU, whose bf16 takes a GPU's way through the code."""
    device = hardware.find_device(os.environ.get("MJ_TEST_DEVICE", "auto"))
    if device == CPU and "MJ_TEST_DEVICE" not in os.environ:
        pytest.skip("there is no GPU")
    return device


def precisions(device):
    """Whether in bf16, and how near to the CPU's fp32 that comes."""
    fp32 = [(False, 1e-2)] * (device != CPU)
    return fp32 + [(True, 5e-2)] * (device == CPU or hardware.has_bf16(device))


@pytest.mark.gpu
@each_network
def test_training_gives_the_cpus_losses(gpu, shape):
    for steps in supervised_steps, partial(self_play_steps, method="ppo"):
        expected = Readout(steps(CPU, shape)).values()
        for bf16, margin in precisions(gpu):
            found = Readout(steps(gpu, shape, bf16=bf16)).values()
            assert found == pytest.approx(expected, rel=margin, abs=20 * margin)


@pytest.mark.gpu
def test_the_starter_gives_the_cpus_probabilities(gpu):
    decisions = replay_game(played_games(1)[0]).decisions
    rows = decisions.features[:200], decisions.actions[:200]
    expected = load_model("starter").predict(*rows, symmetries=2).discard_probabilities()
    for bf16, margin in precisions(gpu):
        found = load_model("starter", gpu).predict(*rows, symmetries=2, bf16=bf16)
        moved = np.abs(found.discard_probabilities() - expected).sum(1) / 2
        assert moved.mean() < margin / 2  # the share of the probability that is on other tiles
