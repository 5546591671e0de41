"""The scripts that made `strong`."""

import pytest
import torch

from mj_agent import Head, Model, load_model, save_model
from mj_agent.model.policy import choice_of, kind_of
from mj_agent.networks.settings import DeepSettings
from mj_engine import Choice, Simulator
from recipes import correct, experiments

RIICHI = Choice.RIICHI.value


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A small model, and two parts of its trials."""
    folder = tmp_path_factory.mktemp("recipes")
    torch.manual_seed(0)
    save_model(Model(DeepSettings(16, 16, 1, 16), Head), folder / "model")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_TABLES": 128, "_WARM_UP": 0, "_PART": 2000}.items():
            patch.setattr(experiments, name, value)
        experiments.main(str(folder / "model"), folder, parts=2)
    return folder


def test_chance_alone_decides_a_trial_and_a_finished_part_is_kept(folder):
    parts = sorted(folder.glob("*.pt"))
    trials = experiments.joined([torch.load(part) for part in parts])
    best, rival = choice_of(trials["moves"].long()).T
    assert torch.equal(best != rival, trials["is_choice"])
    assert (trials["moves"][:, 0] != trials["moves"][:, 1]).all() and (trials["gap"] >= 0).all()
    assert abs(trials["surprise"].mean()) < 2 / len(best) ** 0.5
    assert 0.05 < trials["gains"][:, -1].std() < 1

    before = [part.stat().st_mtime_ns for part in parts]
    experiments.main(str(folder / "model"), folder, parts=2)
    assert [part.stat().st_mtime_ns for part in parts] == before


def test_the_saved_model_learns_the_gains_that_were_planted(folder, tmp_path, monkeypatch):
    """Here a riichi gains, a pon loses, and so does throwing an honour."""
    for part in folder.glob("*.pt"):
        trials = torch.load(part)
        choices, kinds = choice_of(trials["moves"].long()), kind_of(trials["moves"].long())
        worth = 1.0 * (choices == RIICHI) - 1.0 * (choices == Choice.PON)
        worth -= 1.0 * (kinds >= 27) * ~trials["is_choice"][:, None]
        trials["gains"] += (trials["surprise"] * (worth[:, 1] - worth[:, 0]))[:, None]
        torch.save(trials, tmp_path / part.name)
    monkeypatch.setattr(correct, "_BATCH", 64)
    correct.main(str(folder / "model"), tmp_path, tmp_path / "corrected")

    rows = torch.from_numpy(Simulator(range(64)).pending.features)
    old, new = (
        model.network(model.reader()(rows))
        for model in map(load_model, (folder / "model", tmp_path / "corrected"))
    )
    added = (new.choices - old.choices).mean(0)
    assert added[RIICHI] > 0.2 and added[Choice.PON] < -0.2
    added, is_held = (new.tiles - old.tiles)[:, 0], old.tiles[:, 0] != 0
    assert added[:, 27:][is_held[:, 27:]].mean() < added[:, :27][is_held[:, :27]].mean() - 0.1
    assert torch.allclose(new.waits, old.waits, atol=0.02)
