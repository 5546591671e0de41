"""mj-export, judged by onnxruntime."""

import json
import re
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from safetensors import safe_open

from mj_agent import (
    Model,
    Network,
    Outputs,
    QuickSettings,
    load_model,
    register_network,
    save_model,
)
from mj_agent.commands.export import main
from mj_agent.model.checkpoint import find_checkpoint
from mj_agent.model.starters import SHIPPED
from mj_agent.networks.registry import NETWORKS
from mj_datasets.store.logs import Log
from mj_engine import FEATURES, replay_game
from mj_etl.formats import replay_log
from mj_etl.importing import find_logs
from tests.games import played_games


def session(folder):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def one_of_each_network():
    """The first shipped model of each. A small resnet has a large one's layers, and stands in."""
    names = {"resnet": "small resnet"}
    for name in SHIPPED:
        with safe_open(find_checkpoint(name), "pt") as file:
            described = json.loads(file.metadata()["mjforge.model"])
        names.setdefault(described.get("network_name", "resnet"), name)
    return list(names.values())


@cache
def real_decisions(archive):
    logs = islice((log for log in find_logs([archive]) if isinstance(log, Log)), 10)
    games = [replay_log(log.data, log.format)[1].decisions for log in logs]
    return [
        np.concatenate([getattr(game, part) for game in games])[:2000]
        for part in ("features", "actions")
    ]


@pytest.mark.parametrize("name", one_of_each_network())
def test_it_chooses_the_same_moves_on_real_decisions(run, real_data, tmp_path, random_model, name):
    if name not in SHIPPED:
        save_model(random_model(), name := tmp_path / "resnet.safetensors")
    model, done = load_model(name), run(main, name, "--onnx", "--out", tmp_path)
    archive = "phoenix-2022.tar.xz" if model.players == 4 else "sanma.tar.xz"
    rows, actions = real_decisions(real_data / archive)
    runner, ours = session(tmp_path), model.predict(rows, actions)

    def run_in_onnx(part, *_, **__):
        parts = [runner.run(None, {"features": each}) for each in np.split(part, [1])]
        outputs = (torch.from_numpy(np.concatenate(each)) for each in zip(*parts, strict=True))
        return Outputs.of(dict(zip(done["outputs"], outputs, strict=True)))

    model.run = run_in_onnx
    theirs = model.predict(rows, actions)
    assert len(rows) == 2000
    for logits in "choice_logits", "tile_logits":
        own, chosen = getattr(ours, logits), getattr(theirs, logits).argmax(-1)
        behind = own.max(-1) - np.take_along_axis(own, chosen[..., None], -1)[..., 0]
        assert behind.max() < 1e-4  # a tie
    np.testing.assert_allclose(theirs.waits, ours.waits, atol=1e-4)


@pytest.fixture
def own_networks(monkeypatch):
    monkeypatch.setattr(NETWORKS, "_things", NETWORKS.all())


def test_a_plugins_network_with_memory_and_the_example_on_its_card(
    run, tmp_path, own_networks, monkeypatch
):
    @register_network("remembering")
    class Remembering(Network):
        Settings, memory_shape = QuickSettings, (5,)

        def __init__(self, settings, features):
            super().__init__(settings, features)
            self.cell = torch.nn.GRUCell(self.scalar_count, 5)
            self.tiles = torch.nn.Linear(self.plane_count, 3)

        def forward(self, observations):
            memory = observations.recur(self.cell, observations.scalars, self.memory_shape)
            choices = torch.ones(len(observations), 10) * memory[:, :1]
            return Outputs(choices, self.tiles(observations.planes).mT, memory=memory)

    model = Model(QuickSettings(), Remembering.offers, network_name="remembering")
    save_model(model, tmp_path / "own.safetensors")
    done = run(main, tmp_path / "own.safetensors", "--onnx", "--out", tmp_path / "out")
    assert done["inputs"] == ["features", "memory"]
    rows = replay_game(played_games(1)[0]).decisions.features[:77]
    memory = np.random.default_rng(0).random((77, 5), np.float32)
    answers = session(tmp_path / "out").run(None, {"features": rows, "memory": memory})
    for theirs, ours in zip(
        answers, model.run(rows, memory, FEATURES, False).by_name().values(), strict=True
    ):
        np.testing.assert_allclose(theirs, ours, atol=1e-5)

    monkeypatch.chdir(tmp_path / "out")
    _, header, card = Path("README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["library_name"] == "onnx"
    assert "tenhou.net/sc/raw" in Path(yaml.safe_load(header)["license_link"]).read_text()
    assert f"| `features` | uint8 | (rows, {FEATURES.width}) |" in card and "`next_memory`" in card
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], names := {})
    assert names["is_legal"][range(8), names["discards"]].all()
    assert str(Path(__file__).parent).encode() not in Path("model.onnx").read_bytes()


@pytest.mark.parametrize("name", ["README.md", "model.onnx"])
def test_somebodys_file_is_not_replaced(run, tmp_path, name):
    (tmp_path / name).write_text("My project.")
    assert "another folder" in run(main, "starter", "--out", tmp_path, code=2)["error"]
    assert (tmp_path / name).read_text() == "My project."
