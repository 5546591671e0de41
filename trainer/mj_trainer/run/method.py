"""A run, and what a method of training supplies to it: its data and its step."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor

from mj_agent.model.checkpoint import save_model
from mj_agent.model.model import Model
from mj_common import cli
from mj_common.errors import MjError
from mj_common.folder import DataFolder
from mj_datasets.shards.dataset import Dataset
from mj_trainer.run.folder import Progress, RunFolder, State
from mj_trainer.run.metrics import Metrics
from mj_trainer.run.settings import Settings
from mj_trainer.run.world import World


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
        return device.type != "cpu" and self.share(steps=1000, seconds=120) <= 1

    def __str__(self) -> str:
        return f"{self.steps:,} steps" if self.steps < math.inf else cli.duration(self.seconds)


@dataclass
class Run:
    """What the driver shares with the method. Every rank has one, and they agree."""

    target: str
    data: DataFolder
    folder: RunFolder
    world: World
    dataset: Dataset | None
    """As it was when the run began."""
    progress: Progress
    held: ExitStack
    """Closes when the run ends."""
    metrics: Metrics | None = None
    """The first rank's."""
    config: dict[str, Any] = field(default_factory=dict)
    """The first rank's too."""
    saved_step: int = 0
    _origin: float | None = field(default=None, init=False)

    def log(self, values: Mapping[str, float], step: int | None = None) -> None:
        if self.metrics:
            self.metrics.log(step or self.progress.steps, values)

    def tell(self, text: str) -> None:
        """Say it once, however many ranks there are."""
        if self.world.is_first:
            cli.warn(text)

    def read_clock(self) -> float:
        """The run's seconds so far on the first rank, and 0 on the others, for a sum."""
        if self._origin is None:
            self._origin = time.monotonic() - self.progress.seconds
        return time.monotonic() - self._origin if self.world.is_first else 0

    def hold_clock(self) -> None:
        """The time since `progress` was last brought up to date does not count."""
        self._origin = None

    def diverged(self, subject: str) -> MjError:
        checkpoint, step = self.folder.checkpoint, self.saved_step
        kept = "No checkpoint had been saved yet."
        if step:
            kept = f"{checkpoint} is the last good checkpoint, of step {step:,}."
        return MjError(
            f"{subject} not finite at step {self.progress.steps:,}. {kept} Try a lower "
            "--learning-rate, or --precision fp32.",
            {"checkpoint": checkpoint if step else None, "steps": step},
        )


class Method(ABC):
    """Every rank runs it, and acts only on what all have agreed, so that none waits for ever."""

    settings_type: ClassVar[type[Settings]]
    title: ClassVar[str]
    unit: ClassVar[str]
    """What the progress bar counts."""
    less_memory: ClassVar[str]
    """The remedy for a GPU that is full."""

    model: Model
    """The one that is saved. The last entry of its history is this run's."""
    length: Length
    compiles: bool
    phase = ""
    """Names the sort of step last taken. The first steps of each sort may have to compile."""
    note = ""
    """For the progress bar."""

    def __init__(self, run: Run, settings: Any, model: Model, state: State | None) -> None:
        """`model` has the weights to go on from. `state` is that of a run that is resumed."""
        self.run = run

    @staticmethod
    @abstractmethod
    def find_dataset(settings: Any, data: DataFolder) -> str | None:
        """Where the shards are that it would read, if any."""

    @staticmethod
    @abstractmethod
    def first_model(target: str, settings: Any, dataset: Dataset | None, world: World) -> Model:
        """What a new run starts from. Only the first rank is asked."""

    @staticmethod
    @abstractmethod
    def sizes(settings: Any, model: Model, on_gpu: bool) -> dict[str, Any]:
        """The settings whose defaults depend on the network and the device, filled in."""

    @abstractmethod
    def begin(self) -> None:
        """There is work to do: get ready, and say what it is."""

    @abstractmethod
    def step(self) -> int:
        """Returns how many samples this rank learned from."""

    @abstractmethod
    def log(self, now: bool) -> None:
        """Write the metrics that are due after a step, or `now` all that are pending."""

    @abstractmethod
    def evaluate_if_due(self) -> None:
        """Called before each step."""

    @abstractmethod
    def finish(self) -> None:
        """Evaluate for the last time, and put the result in `record`."""

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """All that a resumed run needs, with the learning network's own under `weights/`."""

    @abstractmethod
    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The data's position and the rest of the state, as JSON. Only the first rank is asked."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """Tell the user how the run ended, and return that for `--json`."""

    def save_models(self) -> None:
        """The files that users take from a run. Only the first rank is asked."""
        save_model(self.model, self.run.folder.checkpoint)

    @property
    def record(self) -> dict[str, Any]:
        return self.model.history[-1]

    def share_done(self, steps_ahead: float = 0) -> float:
        steps, seconds = self.run.progress.steps, self.run.progress.seconds
        step_seconds = seconds / steps if steps else 0
        return self.length.share(steps + steps_ahead, seconds + steps_ahead * step_seconds)
