"""Run folders: which one a command means, and whether it can be resumed."""

import itertools
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from mj_agent.model.checkpoint import MODEL_FILE, read_tensors, write_tensors
from mj_common import cli
from mj_common.errors import MjError
from mj_common.files import remove_partial_files, write_json
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import MANIFEST, Manifest
from mj_trainer.run.settings import EDITION, LENGTHS, Settings, flag

VERSION = 2
CONFIG_FILE, STATE_FILE = "config.json", "state.safetensors"
_KEY = "mjforge.training state"
_STORED_AS = {"network": "network_flag"}  # in config.json, `network` is the network's shape


@dataclass(frozen=True)
class Request:
    """What a command line asks for."""

    settings_type: type[Settings]
    target: str
    given: Mapping[str, Any]
    ranks: int

    def settings(self, edition: int = EDITION) -> Any:
        return self.settings_type.of(self.target, self.given, edition)

    def essentials(self, edition: int) -> dict[str, Any]:
        return {"target": self.target, "ranks": self.ranks, **self.settings(edition).essentials()}


@dataclass
class Progress:
    steps: int = 0
    samples: int = 0
    seconds: float = 0
    finished: bool = False


@dataclass
class State:
    """All that a resumed run needs. It is one file, so that its parts cannot disagree."""

    progress: Progress
    stream: dict[str, Any]
    model: dict[str, Any]
    """As a checkpoint describes it."""
    tensors: dict[str, Tensor]
    method: dict[str, Any] = field(default_factory=dict)
    """What else the method of training keeps, as JSON."""


def in_folders(parts: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Each part's tensors under `part/name`, flat, as safetensors takes them."""
    return {f"{part}/{name}": t for part, each in parts.items() for name, t in each.items()}


def within(tensors: Mapping[str, Tensor], folder: str) -> dict[str, Tensor]:
    """The tensors whose names begin with `folder/`, under the rest of their names."""
    start = f"{folder}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / MODEL_FILE

    @property
    def state_file(self) -> Path:
        return self.path / STATE_FILE

    def edition(self) -> int:
        """Of the defaults that its run began with. Version 1 did not say, and had the first."""
        return self._config().get("defaults", 1) if self.state_file.exists() else EDITION

    def write_config(self, request: Request, network: Any, dataset: Dataset | None) -> None:
        remove_partial_files(self.path)
        if dataset:
            dataset.manifest.save(self.path / MANIFEST)
        edition = self.edition()
        values = request.essentials(edition) | request.settings(edition).values()
        config = {"version": VERSION, "defaults": edition}
        config |= {_STORED_AS.get(name, name): value for name, value in values.items()}
        facts = {"network": asdict(network), "dataset": dataset.location if dataset else None}
        write_json(self.path / CONFIG_FILE, config | facts)

    def manifest(self) -> Manifest | None:
        """The dataset as it was when the run began, if it had one."""
        return Manifest.load(self.path / MANIFEST) if self._config().get("dataset") else None

    def save(self, state: State) -> None:
        description = {"stream": state.stream, "model": state.model, **asdict(state.progress)}
        description |= {"version": VERSION, "method": state.method}
        write_tensors(self.state_file, state.tensors, _KEY, description)

    def load(self) -> State | None:
        if not self.state_file.exists():
            return None
        try:
            tensors, saved = read_tensors(self.state_file, _KEY, VERSION)
        except MjError as error:
            raise MjError(f"{error} {self.ways_on}") from error
        progress = Progress(**{name: saved[name] for name in asdict(Progress())})
        return State(progress, saved["stream"], saved["model"], tensors, saved.get("method", {}))

    def obstacle(self, request: Request, dataset: Dataset | None) -> str | None:
        """Why this request, on this dataset, is not this folder's run; None if it is."""
        if not self.state_file.exists():
            return f"it holds a model but no {STATE_FILE}" if self.checkpoint.exists() else None
        if "target" not in (config := self._config()):
            return f"its {CONFIG_FILE} is missing or damaged"
        if config["target"] != request.target:
            return f"the target was {config['target']} and is now {request.target}"
        wanted = request.essentials(self.edition())
        if request.given.get("name"):  # a named run may change its length
            wanted = {name: value for name, value in wanted.items() if name not in LENGTHS}
        # A setting that was added after the run began has had its default all along.
        keys = {name: _STORED_AS.get(name, name) for name in request.settings_type.declared()}
        stored = {name: config[key] for name, key in keys.items() if key in config}
        had = replace(request, given=stored, ranks=config.get("ranks", 1)).essentials(
            self.edition()
        )
        changed = [
            f"{_label(name)} was {_shown(had[name])} and is now {_shown(value)}"
            for name, value in wanted.items()
            if had[name] != value
        ]
        if changed:
            return "; ".join(changed)
        if dataset and (old := self.manifest()) and old.digest != dataset.manifest.digest:
            if config["dataset"] != dataset.location:
                return f"its dataset was {config['dataset']} and is now {dataset.location}"
            state = self.load()
            if state and state.progress.finished:
                return "it has finished, and the dataset has changed since"
        return None

    @property
    def ways_on(self) -> str:
        return (
            f"Choose another --name (with --init {self.path} to go on from its weights), "
            "or delete the folder."
        )

    def _config(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / CONFIG_FILE).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}


def _label(name: str) -> str:
    return "the number of processes" if name == "ranks" else flag(name)


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value)


def claim_folder(
    runs: Path, request: Request, dataset_of: Callable[[int], Dataset | None], held: ExitStack
) -> RunFolder:
    """The folder of the run that a request begins or resumes, locked until `held` closes.

    With no name, another run's folder is passed over. Whether a run reads a dataset may depend on
    the edition of its defaults.
    """
    if name := request.given.get("name"):
        folder = RunFolder(runs / name)
        if obstacle := folder.obstacle(request, dataset_of(folder.edition())):
            raise MjError(f"The run {folder.path} cannot be resumed: {obstacle}. {folder.ways_on}")
    else:
        for number in itertools.count(1):
            folder = RunFolder(runs / (request.target + ("" if number == 1 else f"-{number}")))
            if not (obstacle := folder.obstacle(request, dataset_of(folder.edition()))):
                break
            cli.warn(f"Leaving {folder.path} as it is: {obstacle}.")
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(FileLock(folder.path / ".lock", timeout=0))
    except Timeout:
        raise MjError(
            f"Another process is training {folder.path}. Stop it, or choose another --name."
        ) from None
    return folder
