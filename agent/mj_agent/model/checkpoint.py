"""Checkpoints: one safetensors file that describes itself. Loading one runs no code from it."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from mj_agent.model.model import Model
from mj_agent.model.starters import SHIPPED, STARTERS
from mj_agent.networks.heads import EXTRA_HEADS, Head
from mj_agent.networks.registry import UnknownNetwork, find_network
from mj_common.checksums import KEY, is_intact, sealed
from mj_common.errors import MjError
from mj_common.files import expanded, write_bytes
from mj_common.plugins import VARIABLE
from mj_engine.features.rows import all_features

VERSION = 3
MODEL_FILE = "model.safetensors"
"""The checkpoint that a run folder stands for."""

_KEY = "mjforge.model"
_SEALED_SINCE = {"mjforge.coach": 2}  # the other kinds have had a checksum since version 3
_MALFORMED = AttributeError, KeyError, TypeError, ValueError, RuntimeError


class DamagedFile(MjError):
    """Its `args` are the cause alone."""

    def __str__(self) -> str:
        remedy = "If it is part of a run, the command that trained it writes it anew."
        return f"{self.args[0]} {remedy} Else copy it again."


def find_checkpoint(model: str | Path) -> Path:
    """The file that a MODEL names: a checkpoint, a run folder, or a shipped model.

    A shipped model's bare name never means a folder. `./strong` and a `Path` always do.
    """
    if model in SHIPPED:
        path = Path(__file__).parents[1] / f"{model}.safetensors"
        lack = f"This version of mjforge ships no {model} model. Train one with `mj-train all`."
    elif (path := expanded(model)).is_dir():
        remedy = "If it is a run, the command that trained it writes it anew."
        path, lack = path / MODEL_FILE, f"{path} holds no {MODEL_FILE}. {remedy}"
    else:
        lack = (
            f"There is no model at {path}. Give `starter`, a checkpoint file, or a run folder "
            "such as data/runs/all."
        )
    if not path.is_file():
        raise MjError(lack)
    return path


def save_model(model: Model, path: Path, *, half: bool = False) -> None:
    """`half` stores the weights in 16 bits, for a model that is to be passed around."""
    weights = model.network.state_dict()
    if half:
        weights = {name: w.half() if w.is_floating_point() else w for name, w in weights.items()}
    write_tensors(path, weights, _KEY, describe(model))


def load_model(model: str | Path, device: str | torch.device = "cpu") -> Model:
    """Load a MODEL, or raise an `MjError` that says why it cannot be."""
    path = find_checkpoint(model)
    return restore(*read_tensors(path, _KEY, VERSION), path, device)


def weights_digest(model: str | Path) -> str:
    """The same for the same weights, whatever else their file says."""
    return sealed({}, _contents(read_tensors(find_checkpoint(model), _KEY, VERSION)[0]))[KEY]


def describe(model: Model) -> dict[str, Any]:
    return {
        "version": VERSION,
        "network_name": model.network_name,
        "network": asdict(model.settings),
        "players": model.players,
        "features": model.features,
        "heads": [*(head for head in Head if head in model.heads), *model.extras],
        "history": model.history,
    }


def restore(
    weights: Mapping[str, Tensor], description: Mapping[str, Any], path: Path, device: Any = "cpu"
) -> Model:
    """The model that `describe` described. `path` is named in errors."""
    try:
        features, history = description["features"], description["history"]
        if unknown := [name for name in features if name not in all_features().names]:
            raise MjError(
                f"{path} reads features that this mjforge lacks ({', '.join(unknown)}). Set "
                f"{VARIABLE} to the plug-in that declares them, or upgrade mjforge."
            )
        name = description.get("network_name", "resnet")  # version 1 knew no other
        network = find_network(name)
        settings = network.Settings(**description["network"])
        if network.fewest_weights(settings) > sum(map(torch.numel, weights.values())):
            raise ValueError("it holds too few weights")
        extras = [head for head in description["heads"] if head in EXTRA_HEADS]
        heads = [Head(head) for head in description["heads"] if head not in extras]
        if (players := description.get("players", 4)) not in STARTERS:
            raise ValueError(f"no game has {players} players")
        with torch.random.fork_rng(devices=[]):
            loaded = Model(
                settings, heads, features, history, extras, network_name=name, players=players
            )
        loaded.network.load_state_dict(weights)
    except UnknownNetwork as error:
        raise MjError(
            f"{path} needs the network {error.result['network']}, which no plug-in has "
            f"registered. Set {VARIABLE} to the Python file or module that defines it, or "
            "install its package."
        ) from error
    except _MALFORMED as error:
        cause = " ".join(str(error).split())[:200]
        raise MjError(f"{path} does not hold the model that it describes: {cause}") from error
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise MjError(f"{path} is damaged: some of its weights are not finite.")
    loaded.network.to(device)
    return loaded


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A model at one moment, in a form that is quick to send to another process."""

    version: int
    """How many steps of the run it was trained for."""
    description: dict[str, Any]
    weights: bytes

    @classmethod
    def of(cls, model: Model, version: int) -> Self:
        weights = safetensors.torch.save(_plain(model.network.state_dict()))
        return cls(version, deepcopy(describe(model)), weights)

    def model(self, device: torch.device | str = "cpu") -> Model:
        weights = safetensors.torch.load(self.weights)
        return restore(weights, deepcopy(self.description), Path("A snapshot"), device)

    def load_into(self, model: Model) -> None:
        model.network.load_state_dict(safetensors.torch.load(self.weights))


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], key: str, description: Mapping[str, Any]
) -> None:
    """Write tensors and their description, which has a `version`, whole or not at all."""
    write_bytes(path, sealed_bytes(tensors, key, description))


def sealed_bytes(tensors: Mapping[str, Tensor], key: str, description: Mapping[str, Any]) -> bytes:
    plain = _plain(tensors)
    return safetensors.torch.save(plain, {key: json.dumps(sealed(description, _contents(plain)))})


def read_tensors(path: Path, key: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            description, names = json.loads((file.metadata() or {})[key]), file.keys()
            # Copies, or the file would stay mapped, and Windows would not let a save replace it.
            tensors = {name: file.get_tensor(name).clone() for name in names}
        is_whole = is_intact(description, _SEALED_SINCE.get(key, 3), _contents(tensors))
        is_newer = description["version"] > version
    except (SafetensorError, *_MALFORMED) as error:
        kind = key.partition(".")[2]
        raise DamagedFile(f"{path} is not an mjforge {kind} file, or is cut short.") from error
    if not is_whole:
        doubt = ", or from a newer mjforge" if is_newer else ""
        raise DamagedFile(f"{path} is damaged{doubt}: it does not have its checksum.")
    if is_newer:
        raise MjError(f"{path} was written by a newer mjforge. Upgrade to read it.")
    return tensors, description


def _plain(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    # Copies, since safetensors refuses weights that are tied.
    return {name: each.detach().cpu().contiguous().clone() for name, each in tensors.items()}


def _contents(tensors: Mapping[str, Tensor]) -> Iterator[Any]:
    for name, tensor in sorted(tensors.items()):
        yield f"{name} {tensor.dtype} {list(tensor.shape)}".encode()
        yield tensor.reshape(-1).view(torch.uint8).numpy()
