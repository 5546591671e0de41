"""Where a run's actors work: in the learner's process, in children of it, or on a Ray cluster."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import torch

from mj_agent.model.hardware import keep_freed_memory
from mj_common.errors import MjError
from mj_common.plugins import Portable, adopt_plugins, portable_plugins
from mj_common.processes import child_processes, joined_ray, run_now
from mj_trainer.run.world import World


class Worker:
    """Holds one actor, and does one thing at a time, in order."""

    def __init__(self, is_alone: bool = True, plugins: Portable | None = None) -> None:
        if is_alone:
            torch.set_num_threads(1)
            keep_freed_memory()
        self._plugins = plugins

    def report_in(self) -> None:
        """Its answer shows that the worker has a place to run."""

    def begin(self, make: Callable[[], object]) -> None:
        if self._plugins is not None:
            adopt_plugins(self._plugins)
        self._actor = make()

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._actor, method)(*arguments)


class Handle(NamedTuple):
    """The learner's end of a worker. `ask` takes the name of a method, and its arguments."""

    ask: Callable[..., Future[Any]]
    close: Callable[[], object]


def in_process() -> Handle:
    worker = Worker(is_alone=False)
    return Handle(lambda name, *rest: run_now(getattr(worker, name), *rest), vars(worker).clear)


def in_child() -> Handle:
    process = child_processes(1)

    def ask(*request: Any) -> Future[Any]:
        try:
            return process.submit(_ask_own_worker, *request)
        except BrokenProcessPool as death:  # while it was idle
            future: Future[Any] = Future()
            future.set_exception(death)
            return future

    return Handle(ask, lambda: process.shutdown(cancel_futures=True))


_own_worker = cache(Worker)


def _ask_own_worker(method: str, *arguments: Any) -> "_Parcel":
    return _Parcel(getattr(_own_worker(), method)(*arguments))


@dataclass
class _Parcel:
    """Unpickles as its content, whose arrays go through a temporary file.

    Reading them from a pipe took a tenth of the learner's time, and shared memory may be small.
    """

    content: Any

    def __reduce__(self) -> tuple[Any, ...]:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.content, protocol=5, buffer_callback=arrays.append)
        with NamedTemporaryFile(prefix="mjforge-", delete=False) as file:
            sizes = [file.write(each.raw()) for each in arrays]
        return _unpacked, (rest, Path(file.name), sizes)


def _unpacked(rest: bytes, path: Path, sizes: list[int]) -> Any:
    with path.open("rb") as file:
        arrays = [np.fromfile(file, np.uint8, size) for size in sizes]
    path.unlink()
    return pickle.loads(rest, buffers=arrays)


@dataclass(frozen=True)
class Launcher:
    count: int
    launch: Callable[[], Handle]
    deaths: tuple[type[Exception], ...]
    """What a future raises when its worker has died."""
    device: str
    may_queue: bool = False
    """Whether a worker may have to wait for a place."""

    @property
    def is_in_process(self) -> bool:
        return self.launch is in_process


@contextmanager
def on_this_machine(
    count: int | None, device: str, world: World, overlaps: bool
) -> Iterator[Launcher]:
    """With `overlaps`, the actors work while the learner does, and so they share its cores."""
    cores, threads = world.cores, torch.get_num_threads()
    if count is None and world.device.type == "cpu":  # playing is about half of the work
        count = cores // 2 if overlaps or cores == 1 else cores
    count = count or 0  # a learner on a GPU plays itself, so that its rollouts stay there
    device = str(world.device) if device == "auto" else device
    torch.set_num_threads(min(max(cores - count, 1), threads) if overlaps else threads)
    try:
        yield Launcher(count or 1, in_child if count else in_process, (BrokenProcessPool,), device)
    finally:
        torch.set_num_threads(threads)


@contextmanager
def on_ray(
    address: str, count: int | None, device: str, gpus: float, learners: int
) -> Iterator[Launcher]:
    """By default the learners share out the cluster's cores or GPUs."""
    with joined_ray(address) as ray:

        def launch() -> Handle:
            worker = ray.remote(num_cpus=1, num_gpus=gpus)(Worker).remote(True, portable_plugins())
            return Handle(
                lambda name, *rest: getattr(worker, name).remote(*rest).future(),
                lambda: ray.kill(worker),
            )

        resources = ray.cluster_resources()
        room = int(resources.get("CPU", 0))
        room = min(room, int(resources.get("GPU", 0) / gpus)) if gpus else room
        count = count or max(room // learners, 1)
        if count * learners > room:  # Ray would let them wait for ever
            raise MjError(
                f"The Ray cluster has room for {room} actors, not {count * learners}: each takes "
                "a core and --actor-gpus. Lower --actors, or add nodes."
            )
        faults = ray.exceptions  # Ray kills for lack of memory, and a lost node loses its answers
        deaths = faults.RayActorError, faults.OutOfMemoryError, faults.ObjectLostError
        # Ray need not hide a node's GPUs from an actor that asked for none.
        device = "cpu" if device == "auto" and not gpus else device
        yield Launcher(count, launch, deaths, device, may_queue=True)
