"""Run folders: which one a command means, and whether it can be resumed."""

import itertools
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from mj_agent.model import checkpoint
from mj_common import cli
from mj_common.errors import MjError
from mj_common.files import remove_partial_files, replacing, write_json
from mj_datasets import Dataset
from mj_datasets.shards.manifest import MANIFEST, Manifest
from mj_trainer.run.request import Config, Request

VERSION = 4
CONFIG_FILE, STATE_FILE = "config.json", "state.safetensors"
_KEY = "mjforge.training state"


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
    config: Config = field(default_factory=dict)
    """The settings and inputs. Before version 3, only config.json had them."""


def in_folders(parts: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Each part's tensors under `part/name`, flat, as safetensors takes them."""
    return {f"{part}/{name}": t for part, each in parts.items() for name, t in each.items()}


def within(tensors: Mapping[str, Tensor], folder: str) -> dict[str, Tensor]:
    """The tensors whose names begin with `folder/`, under the rest of their names."""
    start = f"{folder}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


class RunFolder:
    """As it was found. `state` is the newest one that is whole, if it has one."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, path / checkpoint.MODEL_FILE
        self.state_file, self._previous = path / STATE_FILE, path / "previous-state.safetensors"
        self.state, self._fault = self._read()
        self.config = self.state.config if self.state else {}
        if (self.state or self._fault) and not self.config:
            with suppress(FileNotFoundError, ValueError, TypeError):
                self.config = dict(json.loads((path / CONFIG_FILE).read_bytes()))

    def _read(self) -> tuple[State | None, str | None]:
        """With what is wrong with a newer one."""
        files, fault = (self.state_file, self._previous), None
        for file in files if any(map(Path.exists, files)) else ():
            try:
                tensors, saved = checkpoint.read_tensors(file, _KEY, VERSION)
            except (checkpoint.DamagedFile, FileNotFoundError) as error:
                fault = fault or (error.args[0] if file.exists() else f"{file} is missing.")
                continue
            progress = Progress(**{name: saved[name] for name in asdict(Progress())})
            rest = saved.get("method", {}), saved.get("config", {})
            return State(progress, saved["stream"], saved["model"], tensors, *rest), fault
        return None, fault

    def write_config(self, config: Config, dataset: Dataset | None) -> None:
        self.config = {"version": VERSION, **config, "dataset": None, "dataset_digest": None}
        remove_partial_files(self.path)
        if dataset:
            self.config |= {"dataset": dataset.location, "dataset_digest": dataset.manifest.digest}
            dataset.manifest.save(self.path / MANIFEST)
        write_json(self.path / CONFIG_FILE, self.config)

    def manifest(self, current: Dataset | None) -> Manifest | None:
        """The dataset as it was when the run began, if it had one."""
        if not self.config.get("dataset"):
            return None
        try:
            return Manifest.load(self.path / MANIFEST)
        except (MjError, FileNotFoundError) as error:
            if current and current.manifest.digest == self.config.get("dataset_digest"):
                return current.manifest
            raise MjError(
                f"{self.path / MANIFEST} is missing or damaged, and the dataset is no longer as "
                f"the run found it. {self.ways_on}"
            ) from error

    def save(self, state: State) -> None:
        """The state before it is kept too, in case this one comes to harm."""
        description = {"stream": state.stream, "model": state.model, **asdict(state.progress)}
        description |= {"version": VERSION, "method": state.method, "config": self.config}
        with replacing(self.state_file) as partial:
            partial.write_bytes(checkpoint.sealed_bytes(state.tensors, _KEY, description))
            with suppress(FileNotFoundError):
                self.state_file.replace(self._previous)

    def recover(self) -> None:
        """For the process that holds the folder: go back to the previous state if need be."""
        if self._fault:
            if not self.state:
                raise MjError(f"{self._fault} {self.ways_on}")
            step = self.state.progress.steps
            cli.warn(f"{self._fault} Going back to the checkpoint before, of step {step:,}.")
            self._previous.replace(self.state_file)

    def mend_checkpoint(self) -> None:
        """For a run that will not be resumed, and so would never write it again."""
        try:
            checkpoint.weights_digest(self.path)
        except MjError:
            if self.state:
                weights = within(self.state.tensors, "average")
                model = checkpoint.restore(weights, self.state.model, self.state_file)
                checkpoint.save_model(model, self.checkpoint)
                cli.warn(f"{self.checkpoint} was missing or damaged, and is now written anew.")

    def obstacle(self, request: Request, dataset: Dataset | None) -> str | None:
        """Why this request, on this dataset, is not this folder's run; None if it is."""
        if not (self.state or self._fault):
            return f"it holds a model but no {STATE_FILE}" if self.checkpoint.exists() else None
        if "target" not in self.config:
            return f"its {CONFIG_FILE} is missing or damaged"
        if changed := request.differences(self.config):
            return "; ".join(changed)
        if dataset and (old := self.manifest(dataset)) and old.digest != dataset.manifest.digest:
            if self.config["dataset"] != dataset.location:
                return f"its dataset was {self.config['dataset']} and is now {dataset.location}"
            if self.state and self.state.progress.finished:
                return "it has finished, and the dataset has changed since"
        return None

    @property
    def ways_on(self) -> str:
        going_on = f"with --init {self.path} to go on from its weights"
        return f"Choose another --name ({going_on}), or delete the folder."


def claim_folder(
    runs: Path, request: Request, dataset_of: Callable[[RunFolder], Dataset | None], held: ExitStack
) -> RunFolder:
    """The folder of the run that a request begins or resumes, locked until `held` closes.

    With no name, another run's folder is passed over. Whether a run reads a dataset may depend on
    its own settings.
    """
    name = request.given.get("name")
    for number in itertools.count(1):
        folder = RunFolder(runs / (name or request.target + (f"-{number}" if number > 1 else "")))
        if not (obstacle := folder.obstacle(request, dataset_of(folder))):
            break
        with suppress(MjError):  # its other faults matter less than the obstacle
            folder.mend_checkpoint()
        if name:
            raise MjError(f"The run {folder.path} cannot be resumed: {obstacle}. {folder.ways_on}")
        cli.warn(f"Leaving {folder.path} as it is: {obstacle}.")
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(FileLock(folder.path / ".lock", timeout=0))
    except Timeout:
        raise MjError(
            f"Another process is training {folder.path}. Stop it, or choose another --name."
        ) from None
    folder = RunFolder(folder.path)  # another process may have saved meanwhile
    folder.recover()
    return folder
