"""Checkpoints: one safetensors file that describes itself. Loading one runs no code from it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from mj_agent.model.model import Model
from mj_agent.networks.settings import EXTRA_HEADS, Head, NetworkSettings
from mj_common.errors import MjError
from mj_common.files import expanded, write_bytes
from mj_engine.features.declarations import FEATURES

VERSION = 1
STARTER = "starter"
MODEL_FILE = "model.safetensors"
"""The checkpoint that a run folder stands for."""

_KEY = "mjforge.model"


def find_checkpoint(model: str | Path) -> Path:
    """The file that a MODEL names: a checkpoint, a run folder, or the text `starter`."""
    if model == STARTER:
        path = Path(__file__).parents[1] / "starter.safetensors"
        if not path.is_file():
            raise MjError(
                "This version of mjforge ships no starter model. Train one with `mj-train all`, "
                "and give its run folder instead."
            )
        return path
    path = expanded(model)
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise MjError(f"{path} holds no {MODEL_FILE}: it is not a run that has saved a model.")
        return path / MODEL_FILE
    if not path.is_file():
        raise MjError(
            f"There is no model at {path}. Give `starter`, a checkpoint file, or a run folder "
            "such as data/runs/all."
        )
    return path


def save_model(model: Model, path: Path, *, half: bool = False) -> None:
    """`half` stores the weights in 16 bits, for a model that is to be passed around."""
    weights = model.network.state_dict()
    if half:
        weights = {name: weight.half() for name, weight in weights.items()}
    write_tensors(path, weights, _KEY, describe(model))


def load_model(model: str | Path, device: str | torch.device = "cpu") -> Model:
    """Load a MODEL, or raise an `MjError` that says why it cannot be."""
    path = find_checkpoint(model)
    loaded = restore(*read_tensors(path, _KEY, VERSION), path)
    loaded.network.to(device)
    return loaded


def describe(model: Model) -> dict[str, Any]:
    return {
        "version": VERSION,
        "network": asdict(model.settings),
        "features": model.features,
        "heads": [*(head for head in Head if head in model.heads), *model.extras],
        "history": model.history,
    }


def restore(weights: Mapping[str, Tensor], description: Mapping[str, Any], path: Path) -> Model:
    """The model that `describe` described. `path` is named in errors."""
    try:
        if unknown := [name for name in description["features"] if name not in FEATURES.names]:
            raise MjError(
                f"{path} reads features that this mjforge lacks ({', '.join(unknown)}). Upgrade it."
            )
        settings = NetworkSettings(**description["network"])
        # Checked before the network is built, lest a small file ask for a huge one.
        blocks = settings.residual_blocks + settings.transformer_blocks
        if (blocks + 1) * settings.width**2 > sum(map(torch.numel, weights.values())):
            raise ValueError("it holds too few weights")
        extras = [name for name in description["heads"] if name in EXTRA_HEADS]
        heads = [Head(name) for name in description["heads"] if name not in extras]
        with torch.random.fork_rng(devices=[]):
            loaded = Model(settings, heads, description["features"], description["history"], extras)
        loaded.network.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise MjError(f"{path} does not hold the model that it describes: {cause}") from error
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise MjError(f"{path} is damaged: some of its weights are not finite.")
    return loaded


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], key: str, description: Mapping[str, Any]
) -> None:
    """Write tensors and their description, which has a `version`, whole or not at all."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(plain, {key: json.dumps(description)}))


def read_tensors(path: Path, key: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})[key])
            if description["version"] > version:
                raise MjError(f"{path} was written by a newer mjforge. Upgrade to read it.")
            names = file.keys()
            # Copies, or the file would stay mapped, and Windows would not let a save replace it.
            return {name: file.get_tensor(name).clone() for name in names}, description
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        kind = key.partition(".")[2]
        raise MjError(f"{path} is not an mjforge {kind} file, or is cut short.") from error
