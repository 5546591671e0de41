"""A run: what it is made of, and what a method of training adds to it, as a subclass."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from mj_agent import Model, save_model
from mj_agent.model.checkpoint import describe, restore
from mj_common import cli
from mj_common.errors import MjError
from mj_common.folder import DataFolder
from mj_datasets import Dataset
from mj_datasets.shards.manifest import Manifest
from mj_trainer.run.folder import Progress, RunFolder, State, claim_folder, in_folders, within
from mj_trainer.run.metrics import Metrics
from mj_trainer.run.request import Request, changed_inputs
from mj_trainer.run.world import World


class Halted(MjError):
    """A step cannot be taken, though the run is sound. Every rank raises it, and it is saved."""


class Run(ABC):
    """Every rank has one, and acts only on what all have agreed, so that none waits for ever."""

    settings_type: ClassVar[Any]
    title: ClassVar[str]
    unit: ClassVar[str]
    """What the progress bar counts."""
    less_memory: ClassVar[str]
    """The remedy for a GPU that is full."""

    model: Model
    """The one that is saved. The last entry of its history is this run's."""
    parts: dict[str, Any]
    """Each has a `state_dict` that is saved. The learning network is `weights`."""
    last_step = last_second = math.inf
    """The run's length. One of the two stays infinite."""
    phase = ""
    """Names the sort of step last taken. The first steps of each sort may have to compile."""
    note = ""
    """For the progress bar."""
    metrics: Metrics | None = None
    """The first rank's."""

    def __init__(self, request: Request, data: DataFolder, world: World, held: ExitStack) -> None:
        """Begin or resume it. `held` closes when the run ends."""
        self.data, self.world, self.held = data, world, held
        folder, state, manifest = world.on_first(lambda: self._find_start(request))
        self.folder, self.progress, self.saved_step = folder, state.progress, state.progress.steps
        weights = within(state.tensors, "weights")
        model = restore(weights, state.model, folder.state_file, world.device)
        # A run that stored no sizes began when they were the same on every device.
        on_gpu = not folder.state and world.device.type != "cpu"
        sizes = request.settings(folder.config).sizes(model, on_gpu)
        self.settings = settings = request.settings(folder.config, **sizes)
        essentials = {"target": request.target, "ranks": request.ranks, **settings.essentials()}
        model.history[-1]["settings"] = essentials
        location = self.find_dataset(settings) or data.shards
        self.dataset = Dataset(location, manifest) if manifest else None
        """As it was when the run began."""
        torch.manual_seed(settings.seed)
        self.prepare(model)
        if folder.state:
            self.resume(state)
        if world.is_first:
            folder.write_config(request.new_config(folder.config, settings, model), self.dataset)
            metrics = Metrics(folder.path, self.saved_step, settings.wandb, essentials)
            self.metrics = held.enter_context(closing(metrics))
        self._lap_began = time.monotonic()

    def _find_start(self, request: Request) -> tuple[RunFolder, State, Manifest | None]:
        """What the first rank finds on its disk and tells the others, who need not share that."""
        opened = cache(Dataset)

        def dataset_of(folder: RunFolder) -> Dataset | None:
            location = self.find_dataset(request.settings(folder.config))
            return opened(location) if location else None

        folder = claim_folder(self.data.runs, request, dataset_of, self.held)
        dataset, settings = dataset_of(folder), request.settings(folder.config)
        if folder.state:
            kept = folder.manifest(dataset)
            for name in changed_inputs(folder.config, settings.essentials()):
                cli.warn(f"Since this run was saved, {name} has changed. It goes on all the same.")
            if dataset and kept and kept.digest != dataset.manifest.digest:
                where = dataset.location
                cli.warn(f"{where} has changed. This run keeps to the games it began with.")
            return folder, folder.state, kept
        torch.manual_seed(settings.seed)
        model = self.first_model(settings, dataset, self.world.device.type != "cpu")
        model.history.append({})
        weights = in_folders({"weights": model.network.state_dict()})
        state = State(Progress(), {}, describe(model), weights)
        return folder, state, dataset.manifest if dataset else None

    @abstractmethod
    def find_dataset(self, settings: Any) -> str | None:
        """Where the shards are that it would read, if any."""

    @staticmethod
    @abstractmethod
    def first_model(settings: Any, dataset: Dataset | None, on_gpu: bool) -> Model:
        """What a new run starts from. Only the first rank is asked."""

    @abstractmethod
    def prepare(self, model: Model) -> None:
        """Set the length, `model` and `parts`, from the weights to go on with."""

    @abstractmethod
    def begin(self) -> None:
        """There is work to do: get ready, and say what it is."""

    @abstractmethod
    def step(self) -> int:
        """After any evaluation that is due. Returns how many samples this rank learned from."""

    def flush_log(self, now: bool) -> None:  # noqa: B027 (a method may write them in each step)
        """Write the metrics that are due after a step, or `now` all that are pending."""

    @abstractmethod
    def finish(self) -> None:
        """Evaluate for the last time, and put the result in `record`."""

    @abstractmethod
    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The data's position and the rest of the state, as JSON. Only the first rank is asked."""

    @abstractmethod
    def report(self) -> dict[str, Any]:
        """Tell the user how the run ended, and return that for `--json`."""

    def tensors(self) -> dict[str, Tensor]:
        return in_folders({name: part.state_dict() for name, part in self.parts.items()})

    def resume(self, state: State) -> None:
        """Take up the `tensors`. A method adds what it gave in `save`."""
        for name, part in self.parts.items():
            if tensors := within(state.tensors, name):  # self-play of version 3 had no judge
                part.load_state_dict(tensors)

    def save_models(self) -> None:
        """The files that users take from a run. Only the first rank is asked."""
        save_model(self.model, self.folder.checkpoint)

    @property
    def record(self) -> dict[str, Any]:
        return self.model.history[-1]

    @property
    def compiles(self) -> bool:
        """Whether to use torch.compile, which `auto` does on a GPU if the run is long enough."""
        wish, is_long = self.settings.compile, self.last_step >= 1000 and self.last_second >= 120
        return wish == "on" or (wish == "auto" and is_long and self.world.device.type != "cpu")

    def share_done(self, steps_ahead: float = 0) -> float:
        steps, seconds = self.progress.steps, self.progress.seconds
        seconds += steps_ahead * seconds / steps if steps else 0
        return max((steps + steps_ahead) / self.last_step, seconds / self.last_second)

    def lap(self) -> float:
        """The seconds since the last call on the first rank, and 0 on the others, for a sum."""
        before, self._lap_began = self._lap_began, time.monotonic()
        return self._lap_began - before if self.world.is_first else 0

    def limit_threads(self, most: int) -> None:
        """Of torch, until the run ends."""
        self.held.callback(torch.set_num_threads, threads := torch.get_num_threads())
        torch.set_num_threads(min(threads, max(most, 1)))

    def log(self, values: Mapping[str, float], step: int | None = None) -> None:
        if self.metrics:
            self.metrics.log(step or self.progress.steps, values)

    def tell(self, text: str) -> None:
        """Say it once, however many ranks there are."""
        if self.world.is_first:
            cli.warn(text)

    def announce(self, what: str, minutes: float | None, bf16: bool) -> None:
        length = cli.duration(60 * minutes) if minutes else f"{self.last_step:,} steps"
        precision = "bf16" if bf16 else "fp32"
        self.tell(f"{self.folder.path}: {what}, {length} on {self.world} in {precision}.")

    def diverged(self, subject: str) -> MjError:
        checkpoint, step = self.folder.checkpoint, self.saved_step
        kept = f"{checkpoint} is the last good checkpoint, of step {step:,}."
        return MjError(
            f"{subject} not finite at step {self.progress.steps:,}. "
            f"{kept if step else 'No checkpoint had been saved yet.'} "
            "Try a lower --learning-rate, or --precision fp32.",
            {"checkpoint": checkpoint if step else None, "steps": step},
        )
