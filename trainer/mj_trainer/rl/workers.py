"""Where a run's actors work: in the learner's process, in children of it, or on a Ray cluster."""

import pickle
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import torch

from mj_common.errors import MjError
from mj_common.plugins import Portable, adopt_plugins, portable_plugins
from mj_common.processes import child_processes, joined_ray, keep_freed_memory, run_now
from mj_trainer.run.method import Run


class Handle(NamedTuple):
    """The learner's end of a process that does one task at a time, in order."""

    submit: Callable[..., Future[Any]]
    close: Callable[[], object]
    placed: Future[Any] = run_now(lambda: None)
    """Ray lets a process wait for ever for a free core, as after the death of a node."""


def _settle_in(plugins: Portable | None = None) -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    if plugins is not None:
        adopt_plugins(plugins)


def _in_child() -> Handle:
    process = child_processes(1)
    process.submit(_settle_in)

    def submit(*task: Any) -> Future[Any]:
        try:
            return process.submit(_packed, *task)
        except BrokenProcessPool as death:  # while it was idle
            future: Future[Any] = Future()
            future.set_exception(death)
            return future

    return Handle(submit, lambda: process.shutdown(cancel_futures=True))


def _packed(task: Callable[..., Any], *arguments: Any) -> "_Parcel":
    answer = task(*arguments)
    with NamedTemporaryFile(prefix="mjforge-", delete=False) as file:
        pickle.dump(answer, file, protocol=5)  # which copies no array
    return _Parcel(Path(file.name))


@dataclass
class _Parcel:
    """Unpickles as what its temporary file holds.

    Reading rollouts from a pipe took a tenth of the learner's time, and shared memory may be small.
    """

    path: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self.path,)


def _unpacked(path: Path) -> Any:
    with path.open("rb") as file:
        content = pickle.load(file)
    path.unlink()
    return content


class Launcher(NamedTuple):
    actors: int
    launch: Callable[[], Handle]
    deaths: tuple[type[Exception], ...]
    """What a future raises when its worker has died."""
    device: str
    is_in_process: bool = False


def on_this_machine(run: Run) -> Launcher:
    count, device, cores = run.settings.actors, run.settings.actor_device, run.world.cores
    if count is None and run.world.device.type == "cpu":  # playing is about half of the work
        count = cores // 2 if run.settings.overlaps or cores == 1 else cores
    count = count or 0  # a learner on a GPU plays itself, so that its rollouts stay there
    if run.settings.overlaps:  # the actors work while the learner does, on the same cores
        run.limit_threads(cores - count)
    launch = _in_child if count else partial(Handle, run_now, lambda: None)
    device = str(run.world.device) if device == "auto" else device
    return Launcher(count or 1, launch, (BrokenProcessPool,), device, is_in_process=not count)


class Worker:
    def do(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return task(*arguments)


def on_ray(run: Run) -> Launcher:
    """By default the learners share out the cluster's cores or GPUs."""
    settings, learners = run.settings, run.world.size
    ray, gpus = run.held.enter_context(joined_ray(settings.ray)), settings.actor_gpus

    def launch() -> Handle:
        def submit(*task: Any) -> Future[Any]:
            return worker.do.remote(*task).future()

        worker = ray.remote(num_cpus=1, num_gpus=gpus)(Worker).remote()
        return Handle(submit, lambda: ray.kill(worker), submit(_settle_in, portable_plugins()))

    resources = ray.cluster_resources()
    room = int(resources.get("CPU", 0))
    room = min(room, int(resources.get("GPU", 0) / gpus)) if gpus else room
    count = settings.actors or max(room // learners, 1)
    if count * learners > room:  # Ray would let them wait for ever
        raise MjError(
            f"The Ray cluster has room for {room} actors, not {count * learners}: each takes "
            "a core and --actor-gpus. Lower --actors, or add nodes."
        )
    faults = ray.exceptions  # Ray kills for lack of memory, and a lost node loses its answers
    deaths = faults.RayActorError, faults.OutOfMemoryError, faults.ObjectLostError
    # Ray need not hide a node's GPUs from an actor that asked for none.
    device = "cpu" if settings.actor_device == "auto" and not gpus else settings.actor_device
    return Launcher(count, launch, deaths, device)
