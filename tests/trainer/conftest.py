import json
import runpy
import socket
from pathlib import Path

import pytest
import torch

from mj_agent.networks.registry import NETWORKS
from mj_agent.players.player import PLAYERS
from mj_etl.building.filters import Filters
from mj_etl.commands import build_shards
from mj_etl.formats import deal_hash, write_game
from mj_trainer.commands import evaluate, train
from tests.games import played_games
from tests.trainer.processes import SCRIPTS, Forked

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = [
    *("--width", "16", "--residual-blocks", "1", "--batch-size", "64"),
    *("--device", "cpu", "--precision", "fp32"),
]


def build(folder, games):
    """Add games to the data folder `folder`, in shards of five, and return their dataset."""
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for game in games:
        (folder / "logs" / f"{deal_hash(game)}.mjlog").write_bytes(write_game(game, "mjlog"))
    flags = ["--data", str(folder), "--workers", "1", "--games-per-shard", "5"]
    assert build_shards.main([str(folder / "logs"), *flags]) == 0
    return folder / "shards"


@pytest.fixture(scope="session")
def games():
    """Generated games, by the split that they fall into."""
    splits = {"train": [], "val": [], "test": []}
    for game in played_games(300):
        splits[Filters().split(game, deal_hash(game))].append(game)
    assert len(splits["val"]) >= 2
    return splits


@pytest.fixture(scope="session")
def shards(games, tmp_path_factory):
    return build(tmp_path_factory.mktemp("data"), games["train"][:23] + games["val"][:3])


@pytest.fixture(autouse=True)
def one_thread():
    """As in the processes that the tests start, so that sums are taken in the same order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


class Commands:
    """The real commands, on a small network, with runs in a folder of the test's own."""

    def __init__(self, shards, data, capsys):
        self.flags = ["--shards", str(shards), "--data", str(data), "--json"]
        self.runs, self._capsys = data / "runs", capsys

    def train(self, *arguments, code=0):
        return self._call(train.main, [*SMALL, *self.flags, *map(str, arguments)], code)

    def evaluate(self, *arguments, code=0):
        return self._call(evaluate.main, [*self.flags, *map(str, arguments)], code)

    def start(self, *arguments):
        """mj-train in a process of its own."""
        return Forked(SCRIPTS / "mj-train", *SMALL, *self.flags, *arguments)

    def _call(self, main, arguments, code):
        self._capsys.readouterr()
        exit_code = main(arguments)
        output, self.said = self._capsys.readouterr()
        assert exit_code == code, self.said
        return json.loads(output)


@pytest.fixture
def example(monkeypatch):
    """The example plug-in's network, which is registered for the length of the test."""
    for registry in NETWORKS, PLAYERS:
        monkeypatch.setattr(registry, "_things", registry.all())
    return runpy.run_path(EXAMPLES / "plugin.py")["Example"]


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def mj(shards, tmp_path, capsys):
    return Commands(shards, tmp_path, capsys)
