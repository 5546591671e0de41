"""Turning Ctrl-C and SIGTERM into a request that the training loop honours between steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mj_common.cli import INTERRUPTED
from mj_common.errors import MjError


class Stopped(MjError):
    """The run was asked to stop, and has saved itself."""

    exit_code = INTERRUPTED


class Halted(MjError):
    """A step cannot be taken, though the run is sound. Every rank raises it, and it is saved."""


@dataclass
class StopRequest:
    made: bool = False


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    """A second Ctrl-C interrupts at once."""
    request = StopRequest()

    def note(number: int, _frame: object) -> None:
        if request.made and number == signal.SIGINT:
            raise KeyboardInterrupt
        request.made = True

    # Only the main thread may set handlers, and only it receives signals.
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
