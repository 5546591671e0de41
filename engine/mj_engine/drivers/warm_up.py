"""A command's first start, when the engine is not compiled yet: use a second core, and say so.

A kernel is compiled at its first call, by whichever process makes it. Half of that work is the
features, which every command needs last. So a helper begins with them, and the cache hands them on.
"""

import atexit
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, cast

import numba

from mj_common import cli
from mj_engine.compiling.cache import compiled_functions
from mj_engine.compiling.jit import blank
from mj_engine.drivers.spectator import observe_seat
from mj_engine.features.rows import empty_rows, write_row
from mj_engine.features.view import WORKSPACE
from mj_engine.rules.legal import Legal
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import new_tables

REPLAYING = ("replay._replay",)
SIMULATING = ("stepping.step",)
SPECTATING = ("spectator.apply_checked", "spectator.observe_seat")
ASKING = ("spectator.apply_trusted", "spectator.observe_seat", "prospects._try_discards")

_SECONDS_BETWEEN_LINES = 4
_announced: set[str] = set()


def expect_compilation(*kernels: str) -> bool:
    """Whether any of these kernels is still to be compiled. Call it early: it does not wait."""
    if not (due := _missing(kernels)):
        return False
    if not _announced:
        cli.warn("Compiling the engine for this sort of work. Later runs will start at once.")
        if cli.cores() > 1 and _missing(["rows.write_row"]):
            # If the helper fails, the command meets the same fault and reports it.
            helper = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *due],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            atexit.register(helper.kill)
    if not _announced.issuperset(due):
        _announced.update(due)
        threading.Thread(target=_show_progress, args=[due], daemon=True).start()
    return True


def _missing(kernels: Sequence[str]) -> list[str]:
    done = compiled_functions()
    return [name for name in kernels if not any(each.endswith(f".{name}") for each in done)]


def _show_progress(kernels: Sequence[str]) -> None:
    shown = at_first = len(compiled_functions())
    while True:
        time.sleep(_SECONDS_BETWEEN_LINES)
        if not _missing(kernels):
            return
        if shown != (shown := len(compiled_functions())):
            cli.warn(f"Compiling: {shown - at_first} functions so far")


def _compile_features(kernels: Sequence[str]) -> None:
    tables, work, rows = new_tables(1, Rules()), blank(1, WORKSPACE), empty_rows(1)
    # This first, since a kernel would begin with the rules, as the command is doing.
    arguments = tables[0], 0, Legal(0, 0, 0, 0), work[0], rows, 0
    cast(Any, write_row).compile(tuple(map(numba.typeof, arguments)))
    if "spectator.observe_seat" in kernels:
        observe_seat(tables, 0, work, rows, 0)


if __name__ == "__main__":
    cli.collect_garbage_rarely()
    _compile_features(sys.argv[1:])
