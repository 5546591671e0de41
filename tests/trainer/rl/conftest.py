import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from mj_agent import Head, Model, NetworkSettings, QuickSettings, save_model
from mj_agent.arena import match
from mj_engine import FEATURES, Simulator
from mj_trainer.commands import rl
from mj_trainer.rl import actor_group
from mj_trainer.rl.actor_group import ActorGroup
from tests.trainer.processes import SCRIPTS

SMALL = [
    *("--rollout", "256", "--batch-size", "128", "--tables", "16", "--trial-games", "8"),
    *("--iterations", "1", "--device", "cpu", "--precision", "fp32", "--cloning-rows", "16"),
    *("--rules", "tenhou@hanchan=false"),
]


def small_model(memory=0, network="resnet"):
    """No weight is zero, so that every path matters."""
    torch.manual_seed(0)
    shape = NetworkSettings(8, 1, 0, 1) if network == "resnet" else QuickSettings(16, 8, 2, 16)
    model = Model(replace(shape, memory=memory), Head, FEATURES.names)
    with torch.no_grad():
        for parameter in model.network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model


class SelfPlay:
    """The real mj-rl, from a small network, with runs in a folder of the test's own."""

    def __init__(self, data, run):
        self.init, self.runs, self._run = data / "start.safetensors", data / "runs", run
        save_model(small_model(), self.init)
        self._flags = [*SMALL, "--init", self.init, "--data", data]

    def __call__(self, method, *flags, code=0):
        return self._run(rl.main, method, *self._flags, *flags, code=code)

    def command(self, method, *flags):
        """For a process of its own."""
        return SCRIPTS / "mj-rl", method, *self._flags, *flags, "--json"

    def curve(self, run, name):
        path = self.runs / run / "metrics.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [line[name] for line in map(json.loads, lines) if name in line]


@pytest.fixture
def self_play(tmp_path, run, monkeypatch):
    # Whole games would take most of a test's time. The GPU check's trials do play them.
    monkeypatch.setattr(match, "Simulator", partial(Simulator, rounds=1))
    monkeypatch.setattr(actor_group, "_STEPS_TO_NEXT", 16)  # and so would playing far ahead
    return SelfPlay(tmp_path, run)


@pytest.fixture
def even_trials(monkeypatch):
    """For a test that is about something else: every trial is a draw, and nobody plays it."""
    monkeypatch.setattr(ActorGroup, "trial", lambda *given: np.full(given[-1] // 4, 2.5))
