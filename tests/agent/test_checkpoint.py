import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from mj_agent import Head, load_model, load_player, save_model
from mj_agent.model import checkpoint
from mj_agent.model.checkpoint import find_checkpoint
from mj_agent.model.starters import SHIPPED
from mj_agent.search.coach import find_coach
from mj_common.errors import MjError
from mj_engine.features.declarations import FEATURES


@pytest.fixture
def saved(tmp_path, random_model):
    model = random_model({Head.DISCARD, Head.RIICHI})
    model.history = [{"steps": 7}]
    save_model(model, tmp_path / "model.safetensors")
    return model, tmp_path / "model.safetensors"


def description(path):
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["mjforge.model"])


def test_a_checkpoint_or_its_folder_gives_the_same_model(saved, random_rows):
    model, path = saved
    expected = model.predict(*random_rows)
    for name in (path, str(path.parent)):
        loaded = load_model(name)
        assert (loaded.heads, loaded.history) == (model.heads, [{"steps": 7}])
        assert (loaded.predict(*random_rows).tile_logits == expected.tile_logits).all()
    assert description(path)["features"] == list(FEATURES.names)


def test_half_precision_halves_the_file(saved, random_rows, tmp_path):
    model, path = saved
    save_model(model, tmp_path / "half", half=True)
    assert (tmp_path / "half").stat().st_size < 0.55 * path.stat().st_size
    logits = [m.predict(*random_rows).tile_logits for m in (model, load_model(tmp_path / "half"))]
    np.testing.assert_allclose(*logits, atol=0.02)


def test_a_model_of_fewer_features_ignores_the_rest(random_model, random_rows, tmp_path):
    features, actions = random_rows
    save_model(random_model({Head.DISCARD}, ["wall", "hand"]), tmp_path / "old")
    model = load_model(tmp_path / "old")
    before = model.predict(features, actions).tile_logits
    features[:, FEATURES.scalar_bytes["shanten"]] += 1
    assert (model.predict(features, actions).tile_logits == before).all()
    features[:, FEATURES.scalar_bytes["wall"]] += 9
    assert (model.predict(features, actions).tile_logits != before).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer mjforge"),
        ({"features": ["hand", "telepathy"]}, "telepathy"),
        ({"features": ["hand", "wall"]}, "does not hold the model"),
        ({"heads": ["juggle"]}, "does not hold the model"),
        ({"network": None}, "does not hold the model"),
        (
            {
                "network": {
                    "width": 4096,
                    "residual_blocks": 256,
                    "transformer_blocks": 256,
                    "attention_heads": 1,
                }
            },
            "too few weights",
        ),
    ],
)
def test_a_wrong_description_is_refused(saved, change, message):
    _, path = saved
    edited = {key: value for key, value in description(path).items() if key != "checksum"} | change
    checkpoint.write_tensors(path.with_name("edited"), load_file(path), "mjforge.model", edited)
    with pytest.raises(MjError, match=message):
        load_model(path.with_name("edited"))


def test_other_files_are_refused_by_name(saved, tmp_path):
    _, path = saved
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-100])
    (tmp_path / "empty").touch()
    torch.save({"weight": torch.zeros(1)}, tmp_path / "pickled")
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    (tmp_path / "folder").mkdir()
    for name in ("cut", "empty", "pickled", "foreign", "folder", "absent"):
        with pytest.raises(MjError, match=name):
            load_model(tmp_path / name)


def test_weights_that_are_not_finite_are_refused(saved):
    model, path = saved
    model.network.tile_head.weight.data[0, 0] = torch.nan
    save_model(model, path)
    with pytest.raises(MjError, match="not finite"):
        load_model(path)


def test_starter_is_the_packaged_file(saved, monkeypatch, tmp_path):
    model, path = saved
    monkeypatch.setattr(checkpoint, "__file__", str(tmp_path / "model" / "checkpoint.py"))
    with pytest.raises(MjError, match=r"ships no starter.*mj-train all"):
        load_model("starter")
    path.rename(tmp_path / "starter.safetensors")
    assert load_model("starter").heads == model.heads


@pytest.mark.parametrize("name", SHIPPED)
def test_a_bare_name_is_the_shipped_model_and_a_path_is_the_folder(saved, monkeypatch, name):
    (model, path), shipped = saved, find_checkpoint(name)
    monkeypatch.chdir(path.parent)
    Path(name).mkdir()
    path = path.rename(Path(name, path.name))
    assert find_checkpoint(name) == shipped
    assert {find_checkpoint(each) for each in (f"./{name}", f"{name}/", Path(name))} == {path}
    if name == "strong":
        for text, heads in (name, set(Head)), (f"./{name}", model.heads):
            for player in text, f"{text}@temperature=1", f"100%{text}", f"{text}+{text}":
                assert load_player(player).parts()[0]._heads == heads


def test_a_bare_name_is_the_shipped_coach(monkeypatch, tmp_path):
    shipped = find_coach("coach")
    monkeypatch.chdir(tmp_path)
    Path("coach").mkdir()
    Path("coach/coach.safetensors").touch()
    assert (find_coach("coach"), find_coach("./coach")) == (
        shipped,
        Path("coach/coach.safetensors"),
    )
