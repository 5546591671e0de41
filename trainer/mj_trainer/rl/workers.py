"""Where an actor runs: in the learner's process, in a child of it, or on a Ray cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from mj_agent.model.hardware import keep_freed_memory
from mj_common.errors import MjError
from mj_common.plugins import Portable, adopt_plugins, portable_plugins
from mj_common.processes import child_processes, joined_ray, run_now
from mj_trainer.rl.actor import Actor
from mj_trainer.rl.settings import ActorSettings
from mj_trainer.rl.trials import play_trial
from mj_trainer.run.world import World


class Worker:
    """What a handle can be asked to do. It does one thing at a time, in order."""

    def __init__(self, is_alone: bool = True, plugins: Portable | None = None) -> None:
        if is_alone:
            torch.set_num_threads(1)
            keep_freed_memory()
        self._plugins = plugins

    def report_in(self) -> None:
        """Its answer shows that the worker has a place to run."""

    def begin(self, *arguments: Any) -> None:
        if self._plugins is not None:
            adopt_plugins(self._plugins)
        self._actor = Actor(*arguments)

    def collect(self, *arguments: Any) -> Any:
        return self._actor.collect(*arguments)

    def trial(self, *arguments: Any) -> Any:
        return play_trial(*arguments)


class Handle(Protocol):
    """The learner's end of a worker."""

    def ask(self, method: str, *arguments: Any) -> Future[Any]: ...

    def close(self) -> None: ...


class InProcess:
    def __init__(self) -> None:
        self._worker = Worker(is_alone=False)

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        return run_now(getattr(self._worker, method), *arguments)

    def close(self) -> None:
        del self._worker


class InChild:
    def __init__(self) -> None:
        self._process = child_processes(1)

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        try:
            return self._process.submit(_ask_own_worker, method, *arguments)
        except BrokenProcessPool as death:  # while it was idle
            future: Future[Any] = Future()
            future.set_exception(death)
            return future

    def close(self) -> None:
        self._process.shutdown(cancel_futures=True)


_own_worker: Worker | None = None


def _ask_own_worker(method: str, *arguments: Any) -> Any:
    global _own_worker
    _own_worker = _own_worker or Worker()
    return getattr(_own_worker, method)(*arguments)


class OnRay:
    def __init__(self, ray: Any, gpus: float) -> None:
        self._ray = ray
        self._worker = ray.remote(num_cpus=1, num_gpus=gpus)(Worker).remote(
            True, portable_plugins()
        )

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        return getattr(self._worker, method).remote(*arguments).future()

    def close(self) -> None:
        self._ray.kill(self._worker)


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
        return self.launch is InProcess


@contextmanager
def launcher(settings: ActorSettings, world: World, overlaps: bool) -> Iterator[Launcher]:
    """For one of the learners. With `overlaps`, its actors play while it learns."""
    with (
        _on_ray(settings, world.size) if settings.ray else _local(settings, world, overlaps) as made
    ):
        yield made


@contextmanager
def _local(settings: ActorSettings, world: World, overlaps: bool) -> Iterator[Launcher]:
    """The actors and the learner share this machine's cores."""
    cores = world.cores
    if settings.actors is not None:
        count = settings.actors
    elif world.device.type != "cpu":
        count = 0  # the learner plays, so that rollouts stay on its device
    else:  # playing is about half of the work
        count = cores // 2 if overlaps or cores == 1 else cores
    device = str(world.device) if settings.actor_device == "auto" else settings.actor_device
    threads = torch.get_num_threads()
    torch.set_num_threads(min(max(cores - count, 1), threads) if overlaps else threads)
    try:
        yield Launcher(max(count, 1), InChild if count else InProcess, (BrokenProcessPool,), device)
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _on_ray(settings: ActorSettings, learners: int) -> Iterator[Launcher]:
    """By default the learners share out the cluster's cores or GPUs."""
    with joined_ray(str(settings.ray)) as ray:
        resources, gpus = ray.cluster_resources(), settings.actor_gpus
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
        yield Launcher(count, lambda: OnRay(ray, gpus), deaths, device, may_queue=True)
