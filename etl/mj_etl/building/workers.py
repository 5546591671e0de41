"""Where a build's tasks run: in this process, in a pool of processes, or on a Ray cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mj_common.errors import MjError
from mj_common.processes import child_processes, joined_ray, keep_freed_memory, run_now
from mj_datasets.indexing.notes import take_notes
from mj_engine.drivers.replay import replay
from mj_engine.drivers.warm_up import REPLAYING, expect_compilation
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import Rules
from mj_etl.formats.hashes import moves_hash
from mj_etl.formats.mjlog import scanner


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Future[Any]]
    backlog: int
    """How many tasks of a sort may wait, so that no worker idles and memory stays bounded."""


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    if count == 1:
        keep_freed_memory()
        yield _with_engine_compiled(Workers(run_now, backlog=0))
        return
    pool = child_processes(count)
    try:
        yield _with_engine_compiled(Workers(pool.submit, backlog=2 * count))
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
    with joined_ray(address) as ray:
        call = ray.remote(num_cpus=1, max_retries=10)(_call)
        cores = int(ray.cluster_resources().get("CPU", 1))
        yield Workers(lambda *task: call.remote(*task).future(), backlog=2 * cores)


def _with_engine_compiled(workers: Workers) -> Workers:
    """Have one worker compile the engine, rather than all of them at once."""
    if expect_compilation(*REPLAYING):
        workers.submit(_compile_engine).result()
    return workers


def _compile_engine() -> None:
    game = Game(scanner.scan(b"", scanner.new_state(Rules()))[0])
    moves_hash(game)
    take_notes([game], [replay(game, None)])


def _call(task: Callable[..., Any], *arguments: Any) -> Any:
    return task(*arguments)
