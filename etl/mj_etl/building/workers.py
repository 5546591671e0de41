"""Where a build's tasks run: in this process, in a pool of processes, or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mj_datasets import cli
from mj_datasets.errors import MjError


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Future[Any]]
    backlog: int
    """How many tasks of a sort may wait, so that no worker idles and memory stays bounded."""


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    if count == 1:
        yield _ready(Workers(_run_now, backlog=0))
        return
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_parent)
    try:
        yield _ready(Workers(pool.submit, backlog=2 * count))
    except BrokenProcessPool as error:
        raise MjError(
            "A worker was killed, perhaps for lack of memory. Run the command again to carry on, "
            "with fewer --workers if it happens again."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def ray_workers(address: str) -> Iterator[Workers]:
    """Ray runs a task again if its node dies, which is safe: it writes the same files."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise MjError("--ray needs the ray extra: pip install 'mjforge[ray]'.") from error
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.WARNING)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise MjError(
            f"Cannot join a Ray cluster at {address}: {error}\nStart one with: ray start --head"
        ) from error
    call = ray.remote(num_cpus=1, max_retries=10)(_call)
    try:
        cores = int(ray.cluster_resources().get("CPU", 1))
        yield Workers(lambda *task: call.remote(*task).future(), backlog=2 * cores)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, MjError | OSError):
            raise cause from error
        raise MjError(
            f"Ray could not finish a task: {error}\nEvery node needs this version of mjforge. "
            "Run the command again to carry on."
        ) from error
    finally:
        ray.shutdown()


def _ready(workers: Workers) -> Workers:
    """Have one worker compile the engine, rather than all of them at once."""
    if cli.announce_compilation("replay"):
        workers.submit(_compile_engine).result()
    return workers


def _compile_engine() -> None:
    from mj_engine.events import event_array
    from mj_engine.game import Game
    from mj_engine.replay import replay_game
    from mj_etl.building.hands import read_hands

    read_hands(replay_game(Game(event_array([]))).decisions.features)


def _call(task: Callable[..., Any], *arguments: Any) -> Any:
    return task(*arguments)


def _run_now(task: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(task(*arguments))
    return future


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def follow() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    cli.collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
