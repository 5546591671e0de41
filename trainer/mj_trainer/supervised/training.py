"""A supervised run from end to end: find or resume it, assemble the parts, train and report."""

import math
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Any

import torch

from mj_agent.model.checkpoint import load_model, restore
from mj_agent.model.hardware import keep_freed_memory
from mj_agent.model.model import Model
from mj_agent.networks.settings import EXTRA_HEADS, Head
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.folder import DataFolder, default_root
from mj_datasets.loading.stream import Stream
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Manifest
from mj_trainer.evaluation.scores import needs_hidden, rows_for
from mj_trainer.evaluation.tables import print_scores
from mj_trainer.metrics import Metrics
from mj_trainer.runs import Length, Progress, Run, State, claim_run, within
from mj_trainer.selection import condition
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.loop import Loop
from mj_trainer.supervised.settings import Target, TrainSettings
from mj_trainer.supervised.validation import Validation
from mj_trainer.world import World, join_world

_FEW_STEPS, _MOST_EPOCHS = 500, 6  # a small dataset is repeated up to the nearer of these


@dataclass
class Start:
    """What the first rank finds on its disk and tells the others, who need not share that disk."""

    run: Run
    manifest: Manifest
    model: Model
    state: State | None


def train(target: Target, settings: TrainSettings, folder: DataFolder) -> dict[str, Any] | None:
    """Begin or resume a run under `folder`. Only the first rank returns the result."""
    settings.check()
    keep_freed_memory()
    with join_world(settings.device) as world, ExitStack() as held:
        try:
            loop = _assemble(target, settings, folder, world, held)
            _announce(loop)
            loop.train()
        except torch.OutOfMemoryError as error:
            raise MjError(
                "The GPU ran out of memory. Halve --batch-size and double --accumulate."
            ) from error
    return _conclude(loop, folder) if world.is_first else None


def _find_start(
    essentials: dict[str, Any], settings: TrainSettings, folder: DataFolder, held: ExitStack
) -> Start:
    dataset = Dataset(settings.shards or folder.shards)
    run = claim_run(folder.runs, settings.name, essentials, dataset, held)
    if state := run.load():
        model = restore(within(state.tensors, "weights"), state.model, run.state_file)
        return Start(run, run.manifest(), model, state)
    model = _new_model(essentials["target"], settings, dataset.manifest)
    return Start(run, dataset.manifest, model, None)


def _new_model(target: Target, settings: TrainSettings, manifest: Manifest) -> Model:
    heads, extras = (set(Head), list(EXTRA_HEADS)) if target == "all" else ({Head(target)}, [])
    torch.manual_seed(settings.seed)
    if settings.init is None:
        features = settings.features(manifest.features)
        model = Model(settings.network(), heads, features, extras=extras)
    else:
        model = load_model(settings.init)
        if settings.network(model.settings) != model.settings:
            raise UsageError("--init sets the network's shape: leave out --preset and its flags.")
        # Other heads would go stale as the trunk moves, but this one feeds the head in training.
        model.network.use_heads(heads | (model.heads & {Head.HIDDEN}), extras)
    model.history.append({})
    return model


def _assemble(
    target: Target, settings: TrainSettings, folder: DataFolder, world: World, held: ExitStack
) -> Loop:
    essentials = {"target": target, "ranks": world.size, **settings.essentials()}
    start = world.on_first(lambda: _find_start(essentials, settings, folder, held))
    run, model, state = start.run, start.model, start.state
    dataset = Dataset(settings.shards or folder.shards, start.manifest)
    stream = Stream(
        dataset,
        "train",
        settings.batch_size,
        rows=rows_for(model.heads),
        where=condition(settings.where, settings.player),
        seed=settings.seed,
        rank=world.rank,
        world_size=world.size,
        hidden=needs_hidden(model.heads),
        epochs=None,
    )
    length = _length(settings, stream.batches_per_epoch / settings.accumulate)
    layouts = dataset.layout, dataset.hidden_layout
    compiled = length.compiles(settings.compile, world.device)
    learner = Learner(model, settings, world, layouts, compiled=compiled)
    if state:
        stream.load_state_dict(state.stream)
        learner.load_tensors(state.tensors)
    progress = state.progress if state else Progress()

    record = learner.average.history[-1]
    record.update(method="supervised", settings=essentials, data=_data_card(dataset, stream))
    metrics = None
    if world.is_first:
        config = {**essentials, **settings.values(), "network": asdict(model.settings)}
        run.write_config(config, dataset)
        metrics = held.enter_context(closing(Metrics(run.folder, progress.steps)))
    validation = Validation(learner.average, dataset, settings, world)
    return Loop(
        settings, world, run, learner, stream, validation, metrics, length, progress, record
    )


def _length(settings: TrainSettings, steps_per_epoch: float) -> Length:
    if settings.minutes:
        return Length(seconds=60 * settings.minutes)
    epochs = settings.epochs or min(max(_FEW_STEPS / steps_per_epoch, 1), _MOST_EPOCHS)
    return Length(steps=settings.steps or max(math.ceil(round(epochs * steps_per_epoch, 6)), 1))


def _data_card(dataset: Dataset, stream: Stream) -> dict[str, Any]:
    manifest = dataset.manifest
    return {
        "digest": manifest.digest,
        "filters": manifest.filters,
        "games": manifest.games("train"),
        "decisions": stream.rows,
    }


def _announce(loop: Loop) -> None:
    if not loop.world.is_first:
        return
    network, world, data = loop.learner.model.network, loop.world, loop.record["data"]
    parameters = sum(p.numel() for p in network.parameters() if p.requires_grad)
    processes = f"{world.size} × " if world.size > 1 else ""
    cli.warn(
        f"{loop.run.folder}: {parameters:,} parameters, {data['decisions']:,} decisions from "
        f"{data['games']:,} games, {loop.length} on {processes}{world.device.type} in "
        f"{'bf16' if loop.learner.bf16 else 'fp32'}."
    )
    if not loop.validation.rows:
        cli.warn("The validation split has none of these decisions, so there is no validation.")
    if loop.is_over:
        cli.warn("This run has already finished.")
    elif loop.progress.steps:
        cli.warn(f"Resuming at step {loop.progress.steps:,}.")


def _conclude(loop: Loop, folder: DataFolder) -> dict[str, Any]:
    run, progress, scores = loop.run, loop.progress, loop.record["validation"]
    print_scores(scores, details=False)
    cli.say(
        f"Trained for {progress.steps:,} steps on {progress.samples:,} samples in "
        f"{cli.duration(progress.seconds)}."
    )
    cli.say(f"Model:  {run.checkpoint}\nCurves: {run.folder / 'curves.png'}")
    command = ["mj-eval", str(run.folder)]
    if loop.settings.shards:
        command += ["--shards", loop.settings.shards]
    elif folder.root != default_root():
        command += ["--data", str(folder.root)]
    cli.say(f"Next:   {cli.command_line(*command, *([] if scores else ['--split', 'all']))}")
    return {"checkpoint": run.checkpoint, "run": run.folder, **vars(progress), "validation": scores}
