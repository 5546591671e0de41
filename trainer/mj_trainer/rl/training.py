"""A self-play run from end to end: find or resume it, assemble the parts, train and report."""

import os
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from mj_agent.model.checkpoint import load_model, restore, save_model
from mj_agent.model.hardware import keep_freed_memory
from mj_agent.model.model import Model
from mj_agent.networks.settings import Head
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.folder import DataFolder
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import MANIFEST, Manifest
from mj_engine.compiling.cache import announce_compilation
from mj_trainer.metrics import Metrics
from mj_trainer.rl.actions import HEADS
from mj_trainer.rl.cloning import Cloning
from mj_trainer.rl.controls import EntropyControl
from mj_trainer.rl.fleet import Fleet
from mj_trainer.rl.league import League
from mj_trainer.rl.learner import Learner
from mj_trainer.rl.loop import Loop, Schedules
from mj_trainer.rl.posts import hiring
from mj_trainer.rl.settings import Method, RlSettings
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.tournament import BEST_FILE, Tournament
from mj_trainer.rl.trials import Verdict
from mj_trainer.runs import Length, Progress, Run, State, claim_run, within
from mj_trainer.world import World, join_world

_USUAL_MINUTES = 20
_BEFORE_LAST_TRIALS = 0.9  # of --minutes
_MOST_ACTORS_ON_A_GPU = 4


@dataclass
class Start:
    """What the first rank finds on its disk and tells the others, who need not share that disk."""

    run: Run
    model: Model
    league: League
    manifest: Manifest | None
    """Of the shards to clone moves from."""
    state: State | None


def train(method: Method, settings: RlSettings, folder: DataFolder) -> dict[str, Any] | None:
    """Begin or resume a run under `folder`. Only the first rank returns the result."""
    settings.check(method)
    keep_freed_memory()
    with join_world(settings.device) as world, ExitStack() as held:
        essentials = {"target": method, "ranks": world.size, **settings.essentials()}
        start = world.on_first(lambda: _find_start(essentials, settings, folder, held))
        model, state = start.model, start.state
        if state and state.progress.finished and _is_over(settings, state.progress):
            model.network.load_state_dict(within(state.tensors, "average"))
            # A kill may have come between the two files of the last save.
            world.on_first(lambda: save_model(model, start.run.checkpoint))
            record = model.history[-1]
        else:
            try:
                loop = _assemble(method, essentials, settings, folder, world, start, held)
                loop.train()
            except torch.OutOfMemoryError as error:
                raise MjError("The GPU ran out of memory. Halve --batch-size.") from error
            record = loop.learner.average.history[-1]
    return _conclude(start.run, record, settings) if world.is_first else None


def _find_start(
    essentials: dict[str, Any], settings: RlSettings, folder: DataFolder, held: ExitStack
) -> Start:
    has_shards = settings.shards or (folder.shards / MANIFEST).exists()
    clones = has_shards and settings.cloning_weight
    dataset = Dataset(settings.shards or folder.shards) if clones else None
    run = claim_run(folder.runs, settings.name, essentials, dataset, held)
    if state := run.load():
        model = restore(within(state.tensors, "weights"), state.model, run.state_file)
        league = League.load(run.folder, state.method["league"])
        return Start(run, model, league, run.manifest() if state.stream else None, state)
    model = _first_model(settings)
    model.history.append({"method": essentials["target"], "settings": essentials})
    league = League([Snapshot.of(model, 0)])
    return Start(run, model, league, dataset.manifest if dataset else None, None)


def _first_model(settings: RlSettings) -> Model:
    model = load_model(settings.init)
    if lacking := [head for head in Head if head not in model.heads]:
        raise UsageError(
            f"{settings.init} was not trained on these heads: {', '.join(lacking)}. Self-play "
            f"needs them all: {cli.command_line('mj-train', 'all', '--init', settings.init)}"
        )
    if not settings.memory or settings.memory == model.settings.memory:
        return model
    if model.settings.memory:
        raise UsageError(
            f"{settings.init} has a memory of {model.settings.memory} channels already."
        )
    torch.manual_seed(settings.seed)
    shape = replace(model.settings, memory=settings.memory)
    grown = Model(shape, model.heads, model.features, model.history, model.extras)
    grown.network.load_state_dict(model.network.state_dict(), strict=False)
    return grown


def _length(settings: RlSettings) -> Length:
    if settings.steps:
        return Length(steps=settings.steps)
    return Length(seconds=60 * (settings.minutes or _USUAL_MINUTES) * _BEFORE_LAST_TRIALS)


def _is_over(settings: RlSettings, progress: Progress) -> bool:
    return _length(settings).share(progress.steps, progress.seconds) >= 1


def _assemble(
    method: Method,
    essentials: dict[str, Any],
    settings: RlSettings,
    folder: DataFolder,
    world: World,
    start: Start,
    held: ExitStack,
) -> Loop:
    run, state, length = start.run, start.state, _length(settings)
    progress = state.progress if state else Progress()
    compiled = length.compiles(settings.compile, world.device)
    torch.manual_seed(settings.seed)
    learner = Learner(method, start.model, settings, world, compiled)
    dataset = Dataset(settings.shards or folder.shards, start.manifest) if start.manifest else None
    if dataset:
        cloning = Cloning(dataset, start.model, settings, world)
        learner.cloning = held.enter_context(closing(cloning))
    schedules = Schedules(EntropyControl(dict.fromkeys(HEADS, settings.entropy_bonus)))
    if state:
        learner.load_tensors(state.tensors)
        learner.updates = state.method["updates"]
        schedules = Schedules.load(state.method["schedules"])
        if learner.cloning:
            learner.cloning.stream.load_state_dict(state.stream)

    metrics = None
    if world.is_first:
        network = asdict(start.model.settings)
        run.write_config({**essentials, **settings.values(), "network": network}, dataset)
        metrics = held.enter_context(closing(Metrics(run.folder, progress.steps)))
        announce_compilation("batch")
    # With the step in the seed, a resumed run does not play the first games again.
    random = np.random.default_rng([settings.seed, world.rank, progress.steps])
    fleet = _fleet(method, settings, world, random, compiled, held)
    tournament = Tournament(start.league, fleet, world, run, metrics)
    trials = start.model.history[-1].get("trials", {})
    tournament.verdicts = {name: Verdict(**verdict) for name, verdict in trials.items()}
    parts = learner, fleet, tournament, metrics
    loop = Loop(method, settings, world, run, *parts, length, progress, schedules, random)
    if world.is_first:
        _announce(loop)
    return loop


def _fleet(
    method: Method,
    settings: RlSettings,
    world: World,
    random: np.random.Generator,
    compiled: bool,
    held: ExitStack,
) -> Fleet:
    """Unless they are on Ray, the actors and the learner share this machine's cores."""
    cores = max(cli.cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    actors = settings.actors
    if actors is None and world.device.type == "cuda":
        actors = min(max(cores - 1, 1), _MOST_ACTORS_ON_A_GPU)
    elif actors is None and method == "ppo":  # playing and learning take turns on all cores
        actors = cores if cores > 1 else 0
    elif actors is None:  # playing is about a quarter of the work
        actors = max(cores // 4, 1)
    if settings.ray and not settings.actor_gpus and settings.actor_device == "auto":
        settings = replace(settings, actor_device="cpu")  # Ray need not hide a node's GPUs
    if not settings.ray:
        if settings.actor_device == "auto":
            settings = replace(settings, actor_device=str(world.device))
        if method == "impala":
            held.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(min(max(cores - actors, 1), torch.get_num_threads()))
    posts = held.enter_context(hiring(settings, actors, world.size))
    return held.enter_context(closing(Fleet(posts, settings, random, compiled)))


def _announce(loop: Loop) -> None:
    settings, world = loop.settings, loop.world
    processes = f"{world.size} × " if world.size > 1 else ""
    length = f"{settings.steps:,} steps" if settings.steps else None
    length = length or cli.duration(60 * (settings.minutes or _USUAL_MINUTES))
    cli.warn(
        f"{loop.run.folder}: {loop.method} from {settings.init}, {length} on {processes}"
        f"{world.device.type} in {'bf16' if loop.learner.bf16 else 'fp32'}, "
        f"{'with' if loop.learner.cloning else 'without'} moves from the shards."
    )
    if loop.progress.steps:
        cli.warn(f"Resuming at step {loop.progress.steps:,}.")


def _conclude(run: Run, record: dict[str, Any], settings: RlSettings) -> dict[str, Any]:
    best = dict(record["best"])
    step, confirmed = best.pop("step"), best.pop("confirmed")
    cli.say(
        f"Trained for {record['steps']:,} steps on {record['samples']:,} decisions from "
        f"{record['games']:,} games in {cli.duration(record['seconds'])}.\n"
        f"Step {step:,} did best in the trials. On fresh seeds, its mean rank against the start "
        f"is {Verdict(**best)}: "
        + (
            "it is stronger."
            if confirmed
            else "no measurable gain, so the best is still the start."
        )
    )
    cli.say(f"Model:  {run.checkpoint}\nBest:   {run.folder / BEST_FILE}")
    cli.say(f"Curves: {run.folder / 'curves.png'}")
    cli.say(f"Next:   {cli.command_line('mj-arena', run.folder, settings.init, '--games', 4000)}")
    figures = ("steps", "samples", "games", "seconds", "trials")
    return {
        "checkpoint": run.checkpoint,
        "run": run.folder,
        **{name: record[name] for name in figures},
        "best": {"checkpoint": run.folder / BEST_FILE, **record["best"]},
    }
