"""Run folders: which one a command means, and whether it can be resumed."""

import itertools
import json
import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from mj_agent.model.checkpoint import MODEL_FILE, read_tensors, write_tensors
from mj_common import cli
from mj_common.errors import MjError
from mj_common.files import remove_partial_files, write_json
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import MANIFEST, Manifest
from mj_trainer.config import LENGTHS, flag
from mj_trainer.stopping import Stopped

VERSION = 1
CONFIG_FILE, STATE_FILE = "config.json", "state.safetensors"
_KEY = "mjforge.training state"


@dataclass(frozen=True)
class Length:
    """A run's length: one of the two is infinite."""

    steps: float = math.inf
    seconds: float = math.inf

    def share(self, steps: float, seconds: float) -> float:
        return max(steps / self.steps, seconds / self.seconds)

    def compiles(self, wish: str, device: torch.device) -> bool:
        """Whether to use torch.compile, which `auto` does on a GPU if the run is long enough."""
        if wish != "auto":
            return wish == "on"
        return device.type == "cuda" and self.share(steps=5000, seconds=600) <= 1

    def __str__(self) -> str:
        return f"{self.steps:,} steps" if self.steps < math.inf else cli.duration(self.seconds)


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
class Run:
    folder: Path

    @property
    def checkpoint(self) -> Path:
        return self.folder / MODEL_FILE

    @property
    def state_file(self) -> Path:
        return self.folder / STATE_FILE

    def write_config(self, config: Mapping[str, Any], dataset: Dataset | None) -> None:
        remove_partial_files(self.folder)
        if dataset:
            dataset.manifest.save(self.folder / MANIFEST)
        config = {"version": VERSION, **config, "dataset": dataset.location if dataset else None}
        write_json(self.folder / CONFIG_FILE, config)

    def manifest(self) -> Manifest:
        """The dataset as it was when the run began."""
        return Manifest.load(self.folder / MANIFEST)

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

    def obstacle(self, essentials: Mapping[str, Any], dataset: Dataset | None) -> str | None:
        """Why a command with these settings, on this dataset, is not this run; None if it is."""
        if not self.state_file.exists():
            return f"it holds a model but no {STATE_FILE}" if self.checkpoint.exists() else None
        try:
            config = json.loads((self.folder / CONFIG_FILE).read_bytes())
            changed = [
                f"{_label(name)} was {_shown(config[name])} and is now {_shown(value)}"
                for name, value in essentials.items()
                if config[name] != value
            ]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return f"its {CONFIG_FILE} is missing or is not that of this sort of run"
        if changed:
            return "; ".join(changed)
        if dataset and config.get("dataset") and self.manifest().digest != dataset.manifest.digest:
            if config.get("dataset") != dataset.location:
                return f"its dataset was {config.get('dataset')} and is now {dataset.location}"
            state = self.load()
            if state and state.progress.finished:
                return "it has finished, and the dataset has changed since"
        return None

    def stopped(self, step: int) -> Stopped:
        return Stopped(
            f"Stopped at step {step:,} and saved. The same command resumes.",
            {"checkpoint": self.checkpoint, "steps": step},
        )

    def diverged(self, subject: str, step: int, saved_step: int) -> MjError:
        kept = "No checkpoint had been saved yet."
        if saved_step:
            kept = f"{self.checkpoint} is the last good checkpoint, of step {saved_step:,}."
        return MjError(
            f"{subject} not finite at step {step:,}. {kept} Try a lower --learning-rate, or "
            "--precision fp32.",
            {"checkpoint": self.checkpoint if saved_step else None, "steps": saved_step},
        )

    @property
    def ways_on(self) -> str:
        return (
            f"Choose another --name (with --init {self.folder} to go on from its weights), "
            "or delete the folder."
        )


def _label(name: str) -> str:
    return {"target": "the target", "ranks": "the number of processes"}.get(name, flag(name))


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value)


def claim_run(
    runs: Path,
    name: str | None,
    essentials: dict[str, Any],
    dataset: Dataset | None,
    held: ExitStack,
) -> Run:
    """The run that these settings begin or resume, locked until `held` closes.

    A named run may change its length. With no name, another run's folder is passed over.
    """
    if name is not None:
        run = Run(runs / name)
        fixed = {key: value for key, value in essentials.items() if key not in LENGTHS}
        if obstacle := run.obstacle(fixed, dataset):
            raise MjError(f"The run {run.folder} cannot be resumed: {obstacle}. {run.ways_on}")
    else:
        target = essentials["target"]
        for number in itertools.count(1):
            run = Run(runs / (target if number == 1 else f"{target}-{number}"))
            if not (obstacle := run.obstacle(essentials, dataset)):
                break
            cli.warn(f"Leaving {run.folder} as it is: {obstacle}.")
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(FileLock(run.folder / ".lock", timeout=0))
    except Timeout:
        raise MjError(
            f"Another process is training {run.folder}. Stop it, or choose another --name."
        ) from None
    return run
