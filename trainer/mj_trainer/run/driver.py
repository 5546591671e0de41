"""A run from end to end: find or resume it, take steps until its budget is spent, and save it."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import cache
from typing import Any, NamedTuple

import torch

from mj_agent.model.checkpoint import describe, restore
from mj_agent.model.hardware import allow_tf32, keep_freed_memory
from mj_common import cli
from mj_common.errors import MjError
from mj_common.folder import DataFolder
from mj_common.plugins import load_plugins
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Manifest
from mj_trainer.run.folder import (
    Progress,
    Request,
    RunFolder,
    State,
    claim_folder,
    in_folders,
    within,
)
from mj_trainer.run.method import Method, Run
from mj_trainer.run.metrics import Metrics
from mj_trainer.run.stopping import Halted, Stopped, StopRequest, stop_requests
from mj_trainer.run.tracking import WeightsAndBiases
from mj_trainer.run.world import World, join_world

_STEPS_TO_COMPILE = 2


class Start(NamedTuple):
    """What the first rank finds on its disk and tells the others, who need not share that disk."""

    folder: RunFolder
    kept: dict[str, Any]
    """The run's own settings, in place of the defaults."""
    manifest: Manifest | None
    state: State
    is_new: bool


def train(
    method_type: type[Method], target: str, given: Mapping[str, Any], data: DataFolder
) -> dict[str, Any] | None:
    """Begin or resume a run with the `given` settings. Only the first rank returns the result."""
    load_plugins()
    keep_freed_memory()
    hardware = method_type.settings_type.of(target, given).hardware
    with join_world(hardware.device) as world, ExitStack() as held:
        allow_tf32(world.device, hardware.precision)
        request = Request(method_type.settings_type, target, given, world.size)
        start = world.on_first(lambda: _find_start(method_type, request, data, world, held))
        try:
            method = _assemble(method_type, request, start, data, world, held)
            _train(method, request.settings().run.checkpoint_seconds)
        except torch.OutOfMemoryError as error:
            raise MjError(f"The GPU ran out of memory. {method_type.less_memory}") from error
    if not world.is_first:
        return None
    return {"checkpoint": start.folder.checkpoint, "run": start.folder.path, **method.report()}


def _find_start(
    method_type: type[Method], request: Request, data: DataFolder, world: World, held: ExitStack
) -> Start:
    opened = cache(Dataset)

    def dataset_of(folder: RunFolder) -> Dataset | None:
        location = method_type.find_dataset(request.settings(folder.kept(request)), data)
        return opened(location) if location else None

    folder = claim_folder(data.runs, request, dataset_of, held)
    state, dataset = folder.load(), dataset_of(folder)
    if state:
        manifest = folder.manifest(dataset)
        for name in folder.slight_changes(request):
            cli.warn(f"Since this run was saved, {name} has changed. It goes on all the same.")
        if dataset and manifest and manifest.digest != dataset.manifest.digest:
            cli.warn(f"{dataset.location} has changed. This run keeps to the games it began with.")
        return Start(folder, folder.kept(request), manifest, state, is_new=False)
    torch.manual_seed(request.settings().run.seed)
    model = method_type.first_model(request.target, request.settings(), dataset, world)
    model.history.append({})
    weights = in_folders({"weights": model.network.state_dict()})
    state = State(Progress(), {}, describe(model), weights)
    return Start(folder, {}, dataset.manifest if dataset else None, state, is_new=True)


def _assemble(
    method_type: type[Method],
    request: Request,
    start: Start,
    data: DataFolder,
    world: World,
    held: ExitStack,
) -> Method:
    folder, state = start.folder, start.state
    model = restore(within(state.tensors, "weights"), state.model, folder.state_file)
    # A run that stored no sizes began when they were the same on every device.
    on_gpu = start.is_new and world.device.type != "cpu"
    sizes = method_type.sizes(request.settings(start.kept), model, on_gpu)
    settings = request.settings(start.kept | sizes)
    essentials = {"target": request.target, "ranks": request.ranks, **settings.essentials()}
    model.history[-1]["settings"] = essentials
    model.network.to(world.device)
    dataset = None
    if start.manifest:
        location = method_type.find_dataset(settings, data) or data.shards
        dataset = Dataset(location, start.manifest)
    run = Run(request.target, data, folder, world, dataset, state.progress, held)
    run.saved_step = state.progress.steps
    torch.manual_seed(settings.run.seed)
    method = method_type(run, settings, model, None if start.is_new else state)
    if world.is_first:
        run.config = folder.new_config(request, settings, model.settings, dataset)
        folder.write_config(run.config, dataset)
        tracker = None
        if project := settings.run.wandb:
            tracker = WeightsAndBiases(project, folder.path, essentials)
            held.callback(tracker.close)
        run.metrics = held.enter_context(closing(Metrics(folder.path, run.progress.steps, tracker)))
    return method


def _train(method: Method, checkpoint_seconds: float) -> None:
    run, progress = method.run, method.run.progress
    if progress.finished and method.share_done() >= 1:
        run.tell("This run has already finished.")
        run.world.on_first(method.save_models)  # in case one is missing or damaged
        return
    method.begin()
    if progress.steps:
        run.tell(f"Resuming at step {progress.steps:,}.")
    progress.finished = False
    with stop_requests() as request:
        try:
            stopped = _take_steps(method, request, checkpoint_seconds)
        except Halted as error:
            _save(method)
            raise MjError(
                f"{error} The run is saved, and the same command resumes it.",
                {"checkpoint": run.folder.checkpoint, "steps": progress.steps},
            ) from error
        _save(method, draw=stopped)  # the last evaluation is long, and a signal ends it at once
    if stopped:
        raise Stopped(
            f"Stopped at step {progress.steps:,} and saved. The same command resumes.",
            {"checkpoint": run.folder.checkpoint, "steps": progress.steps},
        )
    method.finish()
    progress.finished = True
    _save(method)


def _take_steps(method: Method, request: StopRequest, checkpoint_seconds: float) -> bool:
    """Returns whether a stop was asked for."""
    run, progress = method.run, method.run.progress
    taken = Counter[str]()
    saved_at, quiet = progress.seconds, not run.world.is_first
    run.read_clock()
    with cli.Progress(method.title, None, method.unit, done=progress.samples, quiet=quiet) as bar:
        while method.share_done() < 1:
            method.evaluate_if_due()
            own = method.step()
            taken[method.phase] += 1
            if method.compiles and taken[method.phase] <= _STEPS_TO_COMPILE:
                run.hold_clock()  # or a schedule in minutes would begin past its warm-up
            samples, progress.seconds, stop = run.world.total(own, run.read_clock(), request.made)
            progress.steps += 1
            progress.samples += int(samples)
            method.log(now=False)
            bar.advance(int(samples), fraction=method.share_done(), note=method.note)
            if stop:
                return True
            if progress.seconds - saved_at >= checkpoint_seconds and method.share_done() < 1:
                _save(method)
                saved_at = progress.seconds
    return False


def _save(method: Method, draw: bool = True) -> None:
    run, tensors = method.run, method.tensors()
    method.log(now=True)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise run.diverged("The weights are")

    def write() -> None:
        position, rest = method.save()
        method.record.update(vars(run.progress))
        # The state goes first: a model with no state beside it could not be resumed.
        model = describe(method.model)
        run.folder.save(State(run.progress, position, model, tensors, rest, run.config))
        method.save_models()
        if run.metrics and draw:
            run.metrics.draw()

    run.world.on_first(write)
    run.saved_step = run.progress.steps
