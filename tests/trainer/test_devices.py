"""Devices other than the CPU: what can be shown without one, and on a GPU where there is one."""

import os
import sys
import threading
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from benchmarks import gpu_check
from mj_agent import Head, Model, NetworkSettings, QuickSettings, load_model
from mj_agent.model import graphs, hardware
from mj_agent.model.checkpoint import Snapshot
from mj_agent.networks.look_up import briefly
from mj_agent.networks.settings import DeepSettings
from mj_datasets import Batch
from mj_datasets.loading.stakes import stakes_of
from mj_engine import FEATURES, HIDDEN, replay_game
from mj_trainer.rl import learner as rl
from mj_trainer.rl.actor import Actor, ActorPlan, Role
from mj_trainer.rl.experience import Rollout
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.world import World
from mj_trainer.supervised import learner as supervised
from mj_trainer.supervised.settings import TrainSettings
from tests.games import played_games
from tests.trainer.processes import SCRIPTS, Forked, finish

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


def supervised_steps(
    device, shape, count=2, watch=nullcontext, objective="imitation", bf16=False, compiled=False
):
    """The sums of the last step."""
    model, (game,), world = model_on(device, shape), played_games(1), World(device)
    given = {"objective": objective, "precision": "bf16" if bf16 else "fp32"}
    rows, settings = vars(replay_game(game).decisions), TrainSettings("all", given)
    learner = supervised.Learner(model, settings, world, (FEATURES, HIDDEN), compiled)

    def stacked(number):
        batch = Batch.of(*(values[number::6][:64] for values in rows.values()))
        if not settings.imitates:
            batch = replace(batch, stakes=stakes_of(game, rows["actions"])[number::6][:64])
        return learner.stacked([batch, batch], number), number

    steps = [batches for batches, _ in world.fed(map(stacked, range(count)))]
    with watch():
        return [learner.step(each, n, 1e-3 / (1 + n)) for n, each in enumerate(steps)][-1]


def actor_on(device, shape, **ways):
    actor = Actor(ActorPlan(8, 4, shares=(0.25, 0), device=str(device), **ways), seed=0)
    actor.collect(0, dict.fromkeys(Role, Snapshot.of(model_on(CPU, shape), 0)))
    return actor


@cache
def rollouts_of(shape):
    return actor_on(CPU, shape).collect(24, {})[17:]  # some rounds end in these


def self_play_steps(
    device, shape, count=2, watch=nullcontext, method="ppo", bf16=False, compiled=False
):
    given = {"hidden_weight": 0.1, "entropy_bonus": 0.01, "upgo_weight": 0.1, "certainty": 1}
    given |= {"rollout": 32, "batch_size": 32, "precision": "bf16" if bf16 else "fp32"}
    settings, bonuses = RlSettings(method, given), torch.full([4], 0.01, device=device)
    learner = rl.Learner(model_on(device, shape), settings, World(device), compiled=compiled)
    sent = [
        Rollout({name: array.to(device) for name, array in each.arrays.items()}, 0, 0, 0)
        for each in rollouts_of(shape)
    ]
    with watch():
        rates = [1e-4 / (1 + n) for n in range(count)]
        return [learner.learn([sent[n:][:2]], r, 0.05, bonuses) for n, r in enumerate(rates)][-1]


class OnlyMeta(TorchDispatchMode):
    """Refuses an operation that mixes devices: on a GPU that is an error, or a hidden wait."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        tensors = [each for each in tree_leaves([arguments, keywords]) if torch.is_tensor(each)]
        devices = {each.device for each in tensors if each.ndim}
        assert len(devices) <= 1, f"{operation} takes tensors on {devices}"
        if operation is torch.ops.aten._fused_adamw_.tensor_lr:
            return None  # it returns nothing anyway, and torch has no form of it for meta tensors
        return operation(*arguments, **(keywords or {}))


@each_network
def test_a_step_keeps_to_its_device_and_reads_nothing_back(shape, monkeypatch):
    """A meta tensor has a shape and no values, so whatever would wait for a GPU fails on it."""
    monkeypatch.setattr("mj_trainer.rl.actor.find_device", torch.device)
    sums = supervised_steps(META, shape, 1, OnlyMeta)
    for objective in ["awr", "cql"] * isinstance(shape, QuickSettings):
        sums |= supervised_steps(META, shape, 1, OnlyMeta, objective)
    for method in "ppo", *["impala", "value"] * isinstance(shape, QuickSettings):
        sums |= self_play_steps(META, shape, 1, OnlyMeta, method)
    actor = actor_on(META, shape)
    rows = {name: torch.from_numpy(b).to(META) for name, b in actor._halves[0][1].buffers.items()}
    with OnlyMeta():
        sums |= actor._step(rows | {name: each[:4] for name, each in actor._kept.items()})
    assert {each.device for each in sums.values()} == {META}
    assert sums.keys() > {"total", "training_loss/policy", "move"}


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: it keeps a step's operations, and replays them without Python."""

    def __init__(self, step):
        super().__init__()
        self.step, self.operations, self.calls = step, [], 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        indices = [each for each in tree_leaves(arguments[1:2]) if torch.is_tensor(each)]
        is_plain = "index" in str(operation) and all(each.dtype != torch.bool for each in indices)
        assert is_plain or not waits & {*operation.tags}, f"{operation} would wait"
        result = operation(*arguments, **(keywords or {}))
        self.operations.append((operation, arguments, keywords or {}, result))
        return result

    def __call__(self, inputs):
        self.calls += 1
        if self.calls == 1:
            return self.step(inputs)
        if self.calls == 2:
            self.inputs = {name: each.clone() for name, each in inputs.items()}
            with self:
                self.outputs = self.step(self.inputs)
            return dict(self.outputs)
        anew = {id(self.inputs[name]): each for name, each in inputs.items()}
        current = partial(tree_map, lambda each: anew.get(id(each), each))
        with torch.no_grad():
            for operation, arguments, keywords, result in self.operations:
                found = tree_leaves(operation(*current(arguments), **current(keywords)))
                pairs = zip(tree_leaves(result), found, strict=True)
                anew |= {id(old): new for old, new in pairs if torch.is_tensor(old)}
        return current(self.outputs)


def acting_steps(device, shape, count, **ways):
    actor = actor_on(device, shape, **ways)
    torch.manual_seed(0)
    return actor.collect(count, {})[-1].arrays


STEPS = {"supervised": supervised_steps, "update": self_play_steps, "acting": acting_steps}


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
@pytest.mark.parametrize("network", ["deep", "remembering resnet"])
def test_a_whole_step_is_one_graph_that_replays_on_other_rows(steps, network, monkeypatch):
    recordings = []

    def recorded(step, *_):
        recordings.append(Recording(step))
        return recordings[-1]

    rollouts_of(NETWORKS[network])
    with briefly():
        expected = steps(CPU, NETWORKS[network], 4)
        for module in graphs, sys.modules[World.__module__]:
            monkeypatch.setattr(module, "replayed", recorded)
        torch.testing.assert_close(steps(CPU, NETWORKS[network], 4), expected)
    assert recordings and all(each.calls > 2 and each.operations for each in recordings)


@pytest.fixture
def traced(monkeypatch):
    """The graphs that torch.compile makes. It may not break one, and runs them as they are."""
    found = []

    def keep(graph, inputs):
        assert all(type(size) is int for each in inputs for size in each.shape)
        found.append(graph)
        return graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=keep, fullgraph=True))
    return found


@pytest.mark.parametrize(
    ("steps", "network", "count"),
    [
        *[(supervised_steps, "deep", 1), (acting_steps, "deep", 1), (acting_steps, "resnet", 1)],
        (partial(supervised_steps, objective="cql"), "quick", 1),
        (self_play_steps, "quick", 3),  # the critic's estimates, its loss and the policy's
    ],
)
def test_each_step_compiles_once_to_one_graph(steps, network, count, traced, capsys):
    steps(CPU, NETWORKS[network], 4, compiled=True)
    assert (len(traced), capsys.readouterr().err) == (count, "")


def test_a_network_that_cannot_be_compiled_still_runs(traced, capsys):
    def by_value(rows):
        return rows * 2 if rows.sum() > 0 else -rows

    step = graphs.compiled(by_value)
    assert [step(torch.tensor(each)).item() for each in (1, -1, 3)] == [2, 1, 6]
    assert capsys.readouterr().err.count("runs as it is") == 1


def test_a_misplaced_tensor_or_a_wait_would_be_caught():
    with OnlyMeta(), pytest.raises(AssertionError, match="takes tensors on"):
        torch.zeros(3, device=META)[torch.tensor([0, 1])]
    for wait in torch.Tensor.item, torch.Tensor.nonzero, lambda each: each[each > 0]:
        step = Recording(lambda inputs, wait=wait: wait(inputs["x"]))
        with pytest.raises(AssertionError, match="would wait"):
            [step({"x": torch.ones(1)}) for _ in "12"]


def test_batches_for_a_gpu_are_pinned_in_another_thread_and_copied_unwaited_for(monkeypatch):
    calls, gpu = [], torch.device("cuda:1")

    def noted(name, result=None):
        def call(*arguments, **ways):
            is_main = threading.current_thread() is threading.main_thread()
            calls.append((name, is_main, *arguments, *ways.items()))
            return result

        return call

    monkeypatch.setattr(torch.cuda, "set_device", noted("chosen"))
    host = SimpleNamespace(pin_memory=noted("pinned", SimpleNamespace(to=noted("copied", "there"))))
    assert list(World(gpu).fed(iter([({"rows": host}, 7)]))) == [({"rows": "there"}, 7)]
    copied = "copied", True, gpu, ("non_blocking", True)
    assert calls == [("chosen", False, gpu), ("pinned", False), copied]


def test_a_step_is_warmed_up_and_recorded_once_for_each_shape_and_then_replayed(monkeypatch):
    calls, recording = [], []

    @contextmanager
    def graph(graph, *_):
        recording.append(graph)
        yield
        recording.pop()

    def step(inputs):
        calls.append("recorded" if recording else "run")
        outputs = {"y": 2 * inputs["x"]}
        for each in recording:
            each.replay = lambda: outputs["y"].copy_(2 * inputs["x"])
        return outputs

    cuda = SimpleNamespace(graph=graph, CUDAGraph=SimpleNamespace, graph_pool_handle=object)
    cuda.Stream, cuda.synchronize = lambda device: SimpleNamespace(device=device), lambda: None
    cuda.device = cuda.stream = nullcontext
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda))
    fast = graphs.replayed(step, SimpleNamespace(device=torch.device("cuda"), never_waits=True))
    for size in 1, 2:
        answers = [fast({"x": torch.full([size], n)})["y"] for n in range(6)]
        assert [each.tolist() for each in answers] == [[2 * n] * size for n in range(6)]
    assert calls == 2 * ["run", "run", "run", "recorded"]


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


def test_the_gpu_check_runs_through(monkeypatch, capfd):
    def forked(command, cwd, env):
        monkeypatch.chdir(cwd)
        assert command[1:3] == ["-m", "pytest"]
        some = "-k", "remembering or deep or starter"  # emulated bf16 is slow
        print(*finish(process := Forked(SCRIPTS / "pytest", *command[3:], *some, **env)))
        return process

    monkeypatch.setattr(gpu_check, "subprocess", SimpleNamespace(run=forked))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    gpu_check.main()
    said = capfd.readouterr().out
    assert ("Found no GPU" in said) != torch.backends.mps.is_available()
    assert " passed" in said and "skipped" not in said
    assert all(f"{unit} a second" in said for unit in ("samples", "decisions", "games"))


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
    for steps in supervised_steps, self_play_steps:
        expected = World(CPU).summed(steps(CPU, shape, 5))  # the last two replay a graph
        for bf16, margin in precisions(gpu):
            found = World(gpu).summed(steps(gpu, shape, 5, bf16=bf16))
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
