"""A network and a player from outside, through every command and into every other process."""

import os
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from mj_agent import check_network, load_model, load_player, play_match
from mj_agent.commands import arena, ask, review
from mj_agent.networks.registry import NETWORKS
from mj_agent.players.player import PLAYERS
from mj_common import plugins
from mj_common.errors import MjError
from mj_datasets import Stream, WorkerStream
from mj_etl.formats import write_game
from mj_trainer.commands import train
from tests.agent.test_bot import LocalBot, messages_of
from tests.games import played_games
from tests.hosts import differences_from_log
from tests.trainer.processes import Forked, finish
from tests.trainer.test_ranks import flat

EXAMPLE = Path(__file__).parents[3] / "examples" / "plugin.py"


@pytest.fixture(autouse=True)
def set_plugins(monkeypatch):
    """Sets MJ_PLUGINS as a new process would find it, with none loaded."""
    registries = [(each, dict(each._things)) for each in (NETWORKS, PLAYERS)]

    def set_to(value):
        for registry, ours in registries:
            monkeypatch.setattr(registry, "_things", dict(ours))
        for name in [name for name in sys.modules if name.startswith("mj_plugin_")]:
            del sys.modules[name]
        monkeypatch.setattr(plugins, "_loaded", set())
        monkeypatch.setenv("MJ_PLUGINS", str(value))

    set_to(EXAMPLE)
    return set_to


@pytest.fixture
def trained(run, shards, tmp_path):
    def call(steps, *flags, code=0):
        data = "--shards", shards, "--data", tmp_path, "--batch-size", 128
        flags = flags or ("--network", "Example@width=16")
        return run(train.main, "all", "--steps", steps, *data, *flags, code=code)

    return call


def test_the_example_is_short_and_keeps_the_contract():
    assert len(EXAMPLE.read_text().splitlines()) <= 100
    check_network("example")
    finish(Forked(EXAMPLE))  # with MJ_PLUGINS naming it too


@pytest.mark.usefixtures("even_trials")
def test_every_tool_takes_the_examples_checkpoint(trained, mj, run, self_play, tmp_path):
    folder = trained(80)["run"]
    model = load_model(folder)
    assert (model.network_name, model.settings.width, model.forecasts) == ("example", 16, ())
    scores = mj.evaluate(folder)
    assert scores["discard"]["top1"] > 0.5 and "waits" not in scores
    assert run(ask.main, "6678m3445p4567s44z", "--model", folder, "--playouts", 100)["discards"]

    (tmp_path / "game.mjlog").write_bytes(write_game(played_games(1)[0], "mjlog"))
    page = "--seat", 0, "--out", tmp_path / "page.html"
    assert (
        run(review.main, tmp_path / "game.mjlog", "--model", folder, *page, "--playouts", 100)[
            "decisions"
        ]
        > 50
    )
    logs = {}
    play_match(load_player(folder), load_player("greedy"), 4, on_log=logs.__setitem__)
    count, differences = differences_from_log(LocalBot(folder), messages_of(logs[0]), 0)
    assert count and not differences

    for method, *flags in ["ppo"], ["impala"], ["ppo", "--learn", "discards"]:
        result = self_play(method, "--init", folder, "--steps", 2, "--actors", 0, *flags)
        assert not torch.equal(flat(result["run"])[: len(flat(folder))], flat(folder))
    for flags, lack in (["--memory", 4], "for a memory"), (["--critic", "tiles"], "no embedding"):
        assert lack in self_play("ppo", "--init", folder, *flags, code=2)["error"]


def test_without_its_plugin_a_checkpoint_is_refused(trained, set_plugins):
    folder = trained(1)["run"]
    set_plugins("")
    with pytest.raises(MjError, match=r"needs the network example.*Set MJ_PLUGINS"):
        load_model(folder)
    assert "set MJ_PLUGINS" in trained(2, code=2)["error"]


def test_a_player_takes_its_own_settings(run, tmp_path):
    flags = "--games", 8, "--length", "east", "--data", tmp_path
    result = run(arena.main, "greedy@riichi=false", "50%greedy,50%random", *flags)
    assert result["rates"]["riichi"] == 0 < result["opponent"]["rates"]["riichi"]
    assert "true or false" in run(arena.main, "greedy@riichi=often", "rule", code=2)["error"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--network", "example@depth=2"], "no setting depth. It has width"),
        (["--network", "example@width=wide"], "width must be a whole number"),
        (["--network", "example@width=-1"], "cannot be built"),
        (["--network", "example", "--width", 8], "--network example@SETTING=VALUE"),
        (["--network", "example", "--preset", "tiny"], "only one of"),
    ],
)
def test_a_networks_wrong_settings_are_named(trained, flags, cause):
    assert cause in trained(1, *flags, code=2)["error"]


def test_a_module_and_an_entry_point_register_too(set_plugins, tmp_path, monkeypatch):
    source = "from mj_agent import load_player, register_player\n"
    source += "register_player(__name__)(lambda: load_player('rule'))\n"
    for name in "named", "installed":
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.delitem(sys.modules, name, raising=False)
    (about := tmp_path / "installed-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: installed\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[mjforge.plugins]\nmine = installed\n")
    monkeypatch.syspath_prepend(tmp_path)
    set_plugins(f"named, {EXAMPLE}{os.pathsep}{EXAMPLE}")
    assert PLAYERS.all().keys() >= {"named", "installed", "greedy"}
    assert type(load_player("installed")) is type(load_player("rule"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "No such file"),
        ("\n1 / 0", r"ZeroDivisionError.*line 2"),
        ("def (", "SyntaxError"),
        ("import mj_agent\nmj_agent.register_player('rule')(int)", "named rule already"),
    ],
)
def test_a_broken_plugin_is_named(set_plugins, tmp_path, source, cause):
    if source:
        (tmp_path / "broken.py").write_text(source)
    set_plugins(tmp_path / "broken.py")
    with pytest.raises(MjError, match=rf"broken.py cannot be loaded.*{cause}"):
        load_player("rule")


def loaded_plugins(_batch):
    return [name for name in sys.modules if name.startswith("mj_plugin_")]


def test_plugins_reach_a_spawned_loader_worker(shards):
    stream = WorkerStream(Stream(shards))
    ways = {"num_workers": 1, "multiprocessing_context": "spawn", "collate_fn": loaded_plugins}
    assert len(next(iter(DataLoader(stream, batch_size=None, **ways)))) == 1
