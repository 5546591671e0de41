"""Where an actor lives: in the learner's process, in a child of it, or on a Ray cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from mj_agent.model.hardware import keep_freed_memory
from mj_common.errors import MjError
from mj_common.processes import child_processes, joined_ray, run_now
from mj_trainer.rl.actor import Actor, Rollout
from mj_trainer.rl.settings import RlSettings
from mj_trainer.rl.trials import play_trial


class Worker:
    """What a post can be asked to do. It does one thing at a time, in order."""

    def __init__(self, is_alone: bool = True) -> None:
        if is_alone:
            torch.set_num_threads(1)
            keep_freed_memory()

    def begin(self, *arguments: Any) -> None:
        self._actor = Actor(*arguments)

    def collect(self, *arguments: Any) -> Rollout:
        return self._actor.collect(*arguments)

    def trial(self, *arguments: Any) -> Any:
        return play_trial(*arguments)


class Post(Protocol):
    def ask(self, method: str, *arguments: Any) -> Future[Any]: ...

    def close(self) -> None: ...


class Here:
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
        self._worker = ray.remote(num_cpus=1, num_gpus=gpus)(Worker).remote()

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        return getattr(self._worker, method).remote(*arguments).future()

    def close(self) -> None:
        self._ray.kill(self._worker)


@dataclass(frozen=True)
class Hiring:
    count: int
    hire: Callable[[], Post]
    deaths: tuple[type[Exception], ...]
    """What a future raises when its post has died."""

    @property
    def is_here(self) -> bool:
        return self.hire is Here


@contextmanager
def hiring(settings: RlSettings, local_actors: int, learners: int) -> Iterator[Hiring]:
    """For one of the `learners`. By default they share out a cluster's cores or GPUs."""
    if settings.ray is None:
        yield Hiring(max(local_actors, 1), InChild if local_actors else Here, (BrokenProcessPool,))
        return
    with joined_ray(settings.ray) as ray:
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
        yield Hiring(count, lambda: OnRay(ray, gpus), deaths)
