from dataclasses import replace

import numpy as np
import pytest
import torch

from mj_agent import Head, Model, NetworkSettings
from mj_agent.commands.review import main
from mj_engine.features.declarations import FEATURES
from mj_engine.rules.decisions import ACTION
from mj_engine.rules.game import PlayerInfo
from tests.agent.reviews import EAST_ONLY, HOSTILE
from tests.games import played_games


@pytest.fixture
def random_model():
    """Makes a small model in which no weight is zero, so that every path matters."""

    def make(heads=Head, features=FEATURES.names, seed=0):
        torch.manual_seed(seed)
        model = Model(NetworkSettings(16, 1, 1, 2, compression=24), heads, features)
        with torch.no_grad():
            for parameter in model.network.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        return model

    return make


@pytest.fixture
def random_rows():
    """Packed rows and ACTION records of random bits; a discard is always legal."""
    random = np.random.default_rng(0)
    features = random.integers(256, size=(300, FEATURES.width), dtype=np.uint8)
    features[:, FEATURES.strips * 34 :] %= 4
    actions = np.zeros(len(features), ACTION)
    for name in ("legal_discards", "legal_riichis", "legal_kans"):
        actions[name] = random.integers(1, 1 << 34, len(actions))
    actions["legal_choices"] = random.integers(1 << 9, size=len(actions)) | 1
    return features, actions


@pytest.fixture(scope="module")
def game():
    """Of five rounds, with kans and riichis. Seat 1 often holds a red five beside a plain one."""
    return replace(
        played_games(3, rules=EAST_ONLY)[2],
        players=tuple(map(PlayerInfo, ["あ", HOSTILE, HOSTILE[9:], ""])),
        room="upper",
    )


@pytest.fixture
def review(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reviewed(log, *flags, code=0):
        if isinstance(log, bytes):
            (tmp_path / "game.log").write_bytes(log)
            log = "game.log"
        effort = () if {"--playouts", "--seconds"} & set(flags) else ("--seconds", 0)
        return run(main, log, "--data", tmp_path / "data", *flags, *effort, code=code)

    return reviewed
