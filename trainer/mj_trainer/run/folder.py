"""Run folders: which one a command means, and whether it can be resumed."""

import itertools
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from mj_agent.model.checkpoint import (
    MODEL_FILE,
    DamagedFile,
    read_tensors,
    restore,
    save_model,
    sealed_bytes,
    weights_digest,
)
from mj_common import cli
from mj_common.errors import MjError
from mj_common.files import remove_partial_files, replacing, write_json
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import MANIFEST, Manifest
from mj_trainer.run.inputs import changes, inputs_of
from mj_trainer.run.migration import upgraded
from mj_trainer.run.settings import LENGTHS, Settings

VERSION = 4
CONFIG_FILE, STATE_FILE = "config.json", "state.safetensors"
PREVIOUS_FILE = "previous-state.safetensors"
_KEY = "mjforge.training state"
_STORED_AS = {"network": "network_flag"}  # in config.json, `network` is the network's shape


@dataclass(frozen=True)
class Request:
    """What a command line asks for."""

    settings_type: type[Settings]
    target: str
    given: Mapping[str, Any]
    ranks: int

    def settings(self, kept: Mapping[str, Any] | None = None) -> Any:
        """What a run has `kept` takes the place of the defaults."""
        return self.settings_type.of(self.target, {**(kept or {}), **self.given})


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
    config: dict[str, Any] = field(default_factory=dict)
    """The settings and inputs. Before version 3, only config.json had them."""


def in_folders(parts: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Each part's tensors under `part/name`, flat, as safetensors takes them."""
    return {f"{part}/{name}": t for part, each in parts.items() for name, t in each.items()}


def within(tensors: Mapping[str, Tensor], folder: str) -> dict[str, Tensor]:
    """The tensors whose names begin with `folder/`, under the rest of their names."""
    start = f"{folder}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint, self.state_file = path / MODEL_FILE, path / STATE_FILE
        self._previous = path / PREVIOUS_FILE

    def __reduce__(self) -> tuple[Any, ...]:
        return RunFolder, (self.path,)  # what it has read is not sent to other ranks

    def kept(self, request: Request) -> dict[str, Any]:
        """Its run's own settings, whatever the defaults are now. The length is the command's."""
        if not self._has_state or self.config().get("target") != request.target:
            return {}
        had, _ = self._settings(request)
        return {name: value for name, value in had.items() if name not in LENGTHS}

    def _settings(self, request: Request) -> tuple[dict[str, Any], list[str]]:
        """The essential ones, and the names of those that its command left to the defaults."""
        config = upgraded(self.config())
        keys = {name: _STORED_AS.get(name, name) for name in request.settings_type.declared()}
        stored = {name: config[key] for name, key in keys.items() if key in config}
        # A setting that was added after the run began has had its default all along.
        return replace(request, given=stored).settings().essentials(), config["defaults"]

    def config(self) -> dict[str, Any]:
        if (state := self._read[0]) and state.config:
            return state.config
        try:
            return dict(json.loads((self.path / CONFIG_FILE).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def new_config(
        self, request: Request, settings: Settings, network: Any, dataset: Dataset | None
    ) -> dict[str, Any]:
        values = {"target": request.target, "ranks": request.ranks, **settings.values()}
        return {
            "version": VERSION,
            "defaults": [name for name in settings.essentials() if name not in request.given],
            **{_STORED_AS.get(name, name): value for name, value in values.items()},
            "network": asdict(network),
            "dataset": dataset.location if dataset else None,
            "dataset_digest": dataset.manifest.digest if dataset else None,
            "inputs": self._inputs() | inputs_of(values),
        }

    def write_config(self, config: Mapping[str, Any], dataset: Dataset | None) -> None:
        remove_partial_files(self.path)
        if dataset:
            dataset.manifest.save(self.path / MANIFEST)
        write_json(self.path / CONFIG_FILE, config)

    def manifest(self, current: Dataset | None) -> Manifest | None:
        """The dataset as it was when the run began, if it had one."""
        if not (config := self.config()).get("dataset"):
            return None
        try:
            return Manifest.load(self.path / MANIFEST)
        except (MjError, FileNotFoundError) as error:
            if current and current.manifest.digest == config.get("dataset_digest"):
                return current.manifest
            raise MjError(
                f"{self.path / MANIFEST} is missing or damaged, and the dataset is no longer as "
                f"the run found it. {self.ways_on}"
            ) from error

    def save(self, state: State) -> None:
        """The state before it is kept too, in case this one comes to harm."""
        description = {"stream": state.stream, "model": state.model, **asdict(state.progress)}
        description |= {"version": VERSION, "method": state.method, "config": state.config}
        with replacing(self.state_file) as partial:
            partial.write_bytes(sealed_bytes(state.tensors, _KEY, description))
            with suppress(FileNotFoundError):
                self.state_file.replace(self._previous)

    def load(self) -> State | None:
        """For the process that holds the folder: it goes back to the previous state if need be."""
        vars(self).pop("_read", None)  # another process may have saved since
        state, fault = self._read
        if fault and not state:
            raise MjError(f"{fault} {self.ways_on}")
        if fault and state:
            step = state.progress.steps
            cli.warn(f"{fault} Going back to the checkpoint before, of step {step:,}.")
            self._previous.replace(self.state_file)
        return state

    def mend_checkpoint(self) -> None:
        """For a run that will not be resumed, and so would never write it again."""
        try:
            weights_digest(self.path)
        except MjError:
            if state := self._read[0]:
                weights = within(state.tensors, "average")
                save_model(restore(weights, state.model, self.state_file), self.checkpoint)
                cli.warn(f"{self.checkpoint} was missing or damaged, and is now written anew.")

    def slight_changes(self, request: Request) -> list[str]:
        return changes(self._inputs(), inputs_of(request.settings(self.kept(request)).values()))[1]

    @property
    def _has_state(self) -> bool:
        return self.state_file.exists() or self._previous.exists()

    @cached_property
    def _read(self) -> tuple[State | None, str | None]:
        """The newest state that is whole, and what is wrong with a newer one."""
        fault: str | None = None
        for file in (self.state_file, self._previous) if self._has_state else ():
            try:
                tensors, saved = read_tensors(file, _KEY, VERSION)
            except (DamagedFile, FileNotFoundError) as error:
                cause = error.cause if isinstance(error, DamagedFile) else f"{file} is missing."
                fault = fault or cause
                continue
            progress = Progress(**{name: saved[name] for name in asdict(Progress())})
            rest = saved.get("method", {}), saved.get("config", {})
            return State(progress, saved["stream"], saved["model"], tensors, *rest), fault
        return None, fault

    def _inputs(self) -> dict[str, str]:
        return self.config().get("inputs", {}) if self._has_state else {}

    def obstacle(self, request: Request, dataset: Dataset | None) -> str | None:
        """Why this request, on this dataset, is not this folder's run; None if it is."""
        if not self._has_state:
            return f"it holds a model but no {STATE_FILE}" if self.checkpoint.exists() else None
        if "target" not in (config := self.config()):
            return f"its {CONFIG_FILE} is missing or damaged"
        if config["target"] != request.target:
            return f"the target was {config['target']} and is now {request.target}"
        had, defaults = self._settings(request)
        wanted = {
            name: had[name] if name in defaults and name not in request.given else value
            for name, value in request.settings().essentials().items()
            if not (name in LENGTHS and request.given.get("name"))  # a named run's may change
        }
        if request.given.get("name") and config["version"] < 4 and had.get("where"):
            del wanted["where"]  # it may need a new spelling. The stream checks its rows
        had["ranks"], wanted["ranks"] = config.get("ranks", 1), request.ranks
        changed = [
            f"{_label(name)} was {_shown(had[name])} and is now {_shown(value)}"
            for name, value in wanted.items()
            if had[name] != value
        ]
        others, _ = changes(self._inputs(), inputs_of(wanted))
        changed += [f"{name} does not hold the weights that it did" for name in others]
        if changed:
            return "; ".join(changed)
        if dataset and (old := self.manifest(dataset)) and old.digest != dataset.manifest.digest:
            if config["dataset"] != dataset.location:
                return f"its dataset was {config['dataset']} and is now {dataset.location}"
            if (state := self._read[0]) and state.progress.finished:
                return "it has finished, and the dataset has changed since"
        return None

    @property
    def ways_on(self) -> str:
        return (
            f"Choose another --name (with --init {self.path} to go on from its weights), "
            "or delete the folder."
        )


def _label(name: str) -> str:
    return "the number of processes" if name == "ranks" else cli.flag(name)


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value)


def claim_folder(
    runs: Path, request: Request, dataset_of: Callable[[RunFolder], Dataset | None], held: ExitStack
) -> RunFolder:
    """The folder of the run that a request begins or resumes, locked until `held` closes.

    With no name, another run's folder is passed over. Whether a run reads a dataset may depend on
    its own settings.
    """
    if name := request.given.get("name"):
        folder = RunFolder(runs / name)
        if obstacle := folder.obstacle(request, dataset_of(folder)):
            folder.mend_checkpoint()
            raise MjError(f"The run {folder.path} cannot be resumed: {obstacle}. {folder.ways_on}")
    else:
        for number in itertools.count(1):
            folder = RunFolder(runs / (request.target + ("" if number == 1 else f"-{number}")))
            if not (obstacle := folder.obstacle(request, dataset_of(folder))):
                break
            cli.warn(f"Leaving {folder.path} as it is: {obstacle}.")
            with suppress(MjError):  # another run's faults are no reason to stop this one
                folder.mend_checkpoint()
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(FileLock(folder.path / ".lock", timeout=0))
    except Timeout:
        raise MjError(
            f"Another process is training {folder.path}. Stop it, or choose another --name."
        ) from None
    return folder
