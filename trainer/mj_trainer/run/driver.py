"""A run from end to end: take steps until its budget is spent, and save it along the way."""

import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from mj_agent.model.checkpoint import describe
from mj_agent.model.hardware import allow_tf32
from mj_common import cli
from mj_common.errors import MjError
from mj_common.folder import DataFolder
from mj_common.plugins import load_plugins
from mj_common.processes import keep_freed_memory
from mj_trainer.run.folder import State
from mj_trainer.run.method import Halted, Run
from mj_trainer.run.request import Request
from mj_trainer.run.world import join_world

_STEPS_TO_COMPILE = 2


class Stopped(MjError):
    """The run was asked to stop, and has saved itself."""

    exit_code = cli.INTERRUPTED


def train(method: type[Run], target: str, given: dict[str, Any], data: DataFolder) -> dict | None:
    """Begin or resume a run with the `given` settings. Only the first rank returns the result."""
    load_plugins()
    keep_freed_memory()
    settings = method.settings_type(target, given)
    with join_world(settings.device) as world, ExitStack() as held:
        allow_tf32(world.device, settings.precision)
        request = Request(method.settings_type, target, given, world.size)
        try:
            _train(run := method(request, data, world, held))
        except torch.OutOfMemoryError as error:
            raise MjError(f"The GPU ran out of memory. {method.less_memory}") from error
    result = {"checkpoint": run.folder.checkpoint, "run": run.folder.path}
    return result | run.report() if world.is_first else None


def _train(run: Run) -> None:
    if run.progress.finished and run.share_done() >= 1:
        run.tell("This run has already finished.")
        run.world.on_first(run.save_models)  # in case one is missing or damaged
        return
    run.begin()
    if run.progress.steps:
        run.tell(f"Resuming at step {run.progress.steps:,}.")
    run.progress.finished = False
    with _noting_signals() as signals:
        try:
            _take_steps(run, signals)
        except (Halted, Stopped) as error:
            _save(run)
            result = {"checkpoint": run.folder.checkpoint, "steps": run.progress.steps}
            message = f"{error} The run is saved, and the same command resumes it."
            raise type(error)(message, result) from error
        _save(run, draw=False)  # the last evaluation is long, and a signal ends it at once
    run.finish()
    run.progress.finished = True
    _save(run)


def _take_steps(run: Run, signals: list[int]) -> None:
    progress, taken, saved_at = run.progress, Counter[str](), run.progress.seconds
    quiet = not run.world.is_first
    run.lap()
    with cli.Progress(run.title, None, run.unit, done=progress.samples, quiet=quiet) as bar:
        while run.share_done() < 1:
            own = {"samples": run.step(), "seconds": run.lap(), "signals": len(signals)}
            samples, seconds, stop = run.world.summed(own).values()
            taken[run.phase] += 1
            # Compiling takes none of --minutes, or the schedule would begin past its warm-up.
            if not run.compiles or taken[run.phase] > _STEPS_TO_COMPILE:
                progress.seconds += seconds
            progress.steps += 1
            progress.samples += int(samples)
            run.flush_log(now=False)
            bar.advance(int(samples), fraction=run.share_done(), note=run.note)
            if stop:
                raise Stopped(f"Stopped at step {progress.steps:,}.")
            is_due = progress.seconds - saved_at >= run.settings.checkpoint_seconds
            if is_due and run.share_done() < 1:
                _save(run)
                saved_at = progress.seconds


def _save(run: Run, draw: bool = True) -> None:
    run.flush_log(now=True)
    if not all(tensor.isfinite().all() for tensor in run.tensors().values()):
        raise run.diverged("The weights are")

    def write() -> None:
        position, rest = run.save()
        run.record.update(vars(run.progress))
        # The state goes first: a model with no state beside it could not be resumed.
        run.folder.save(State(run.progress, position, describe(run.model), run.tensors(), rest))
        run.save_models()
        if run.metrics and draw:
            run.metrics.draw()

    run.world.on_first(write)
    run.saved_step = run.progress.steps


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are honoured between steps, but a second Ctrl-C interrupts at once."""
    signals: list[int] = []

    def note(number: int, _frame: object) -> None:
        if signals and number == signal.SIGINT:
            raise KeyboardInterrupt
        signals.append(number)

    with ExitStack() as before:
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            for number in signal.SIGINT, signal.SIGTERM:
                before.callback(signal.signal, number, signal.signal(number, note))
        yield signals
