"""A feature that a plug-in declares is the same wherever a row is made."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from mj_agent import load_model
from mj_agent.commands import arena, ask, review
from mj_common.errors import MjError
from mj_datasets import Dataset, Stream
from mj_datasets.loading.tensors import Augmenter
from mj_engine import FEATURES, EventType, Scalar, Simulator, register_feature, replay_game
from mj_engine.drivers.spectator import Spectator
from mj_engine.features.declarations import BUILT_IN
from mj_engine.hand.tiles import TILE_BY_NAME
from mj_trainer.supervised.symmetries import broken_symmetries
from tests.built import build
from tests.games import answers

PLUGIN = Path(__file__).parents[2] / "examples/feature.py"


@pytest.fixture
def plugged(own_features):
    runpy.run_path(PLUGIN)


def test_the_simulator_replay_and_a_spectator_agree(plugged):
    simulator, shown, games = Simulator([3], tables=1, record=True), set(), []
    while len(pending := simulator.pending):
        shown |= set(map(bytes, pending.features))
        games += simulator.step(*answers(pending)).logs
    played = replay_game(game := games[0])
    rows = played.decisions.features
    assert rows.shape[1] == FEATURES.width > BUILT_IN.width and set(map(bytes, rows)) <= shown
    early, river = (FEATURES.unpack(rows, name) for name in ("early_discard", "river"))
    no_calls = ~FEATURES.unpack(rows, "calls").any(1)
    assert np.array_equal(early[no_calls], river[no_calls] > 0) and (early < (river > 0)).any()
    assert FEATURES.unpack(rows, "open_hands").max() > 0

    in_first_round = played.decisions.actions["round"] == 0
    for row in np.flatnonzero(in_first_round)[::7]:
        spectator = Spectator(int(played.decisions.actions["seat"][row]), game.rules)
        past = game.events[: played.event_index[row]]
        spectator.follow(past[past["type"] != EventType.URA].view("<i8").tolist())
        assert np.array_equal(spectator.row().features[0], rows[row])


@pytest.mark.parametrize("lean", [False, True])
def test_a_dataset_that_was_built_without_it_gains_it(shards, tmp_path, own_features, lean):
    if lean:
        build(shards.parent, "--lean", "--shards", shards := tmp_path / "lean")
    runpy.run_path(PLUGIN)
    dataset = Dataset(shards)
    batch = next(iter(Stream(dataset, "val", 500, shuffle=False)))
    game = next(dataset.samples(dataset.manifest.of_split("val")[0])).game()
    rows = replay_game(game).decisions.features[:500]
    assert np.array_equal(batch.features[: len(rows)], rows)


def test_a_model_learns_it_plays_and_is_asked_but_needs_its_plugin(mj, own_features, run, tmp_path):
    plain = vars(FEATURES).copy()
    runpy.run_path(PLUGIN)
    model = mj.train("all", "--steps", 2)["run"]
    assert load_model(model).features[-2:] == ("open_hands", "early_discard")
    assert mj.evaluate(model, "starter")["difference"]["discard"]["n"] > 0
    flags = "--data", tmp_path
    run(arena.main, model, "rule", "--games", 4, "--save", tmp_path / "games", *flags)
    log, page = min(tmp_path.glob("games/*.mjlog")), tmp_path / "review.html"
    run(review.main, log, "--seat", 0, "--model", model, "--out", page, *flags, "--playouts", 100)
    run(ask.main, "123456789m12355p", "--model", model, "--playouts", 100)
    vars(FEATURES).update(plain)
    with pytest.raises(MjError, match=r"open_hands, early_discard.*MJ_PLUGINS"):
        load_model(model)


def test_a_feature_of_the_wrong_shape_or_name_is_refused(own_features):
    with pytest.raises(ValueError, match="needs a new name"):
        register_feature(Scalar("hand", ""))(len)
    register_feature(Scalar("halves", ""))(lambda seen: np.full(len(seen), 0.5))
    with pytest.raises(MjError, match="halves must be whole numbers of the shape"):
        Simulator([0], tables=1)


def ones_held(seen):
    return seen.feature("hand")[:, [0, 9, 18]].sum(axis=1)


def red_pin_seen(seen):
    return (seen.history["tile"] == TILE_BY_NAME["0p"]).any(axis=1)


def low_chis(seen):
    return (seen.history["type"] == EventType.CHI_LOW).sum(axis=1)


def test_each_feature_breaks_the_symmetries_that_change_it(plugged):
    for compute in ones_held, red_pin_seen, low_chis:
        register_feature(Scalar(compute.__name__, "", 20))(compute)
    broken = broken_symmetries(FEATURES.names, 4, 12)
    followed = {
        name: [each for each in range(12) if name not in broken.get(each, ())]
        for name in FEATURES.added
    }
    assert followed["open_hands"] == followed["early_discard"] == [*range(12)]
    assert followed["ones_held"] == followed["low_chis"] == [*range(6)]
    assert followed["red_pin_seen"] == [0, 5, 6, 11]  # which leave pin in the middle
    assert not broken_symmetries(BUILT_IN.names, 4, 12)


def test_training_leaves_out_the_symmetries_that_a_feature_breaks(mj, own_features, monkeypatch):
    register_feature(Scalar("red_pin_seen", ""))(red_pin_seen)
    used, augment = set(), Augmenter.__call__

    def noting(self, batch, symmetries):
        used.update(symmetries.tolist())
        return augment(self, batch, symmetries)

    monkeypatch.setattr(Augmenter, "__call__", noting)
    mj.train("all", "--steps", 2)
    assert used == {0, 5, 6, 11} and "4 of 12 symmetries" in mj.said
