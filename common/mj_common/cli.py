"""What every command shares: flags, `--json`, exit codes, messages and progress.

A command is a dataclass of options and a function from those to its JSON result:

    def main(argv: Sequence[str] | None = None) -> int:
        return cli.run("mj-import", ImportOptions, import_logs, argv)
"""

import atexit
import contextlib
import errno
import gc
import io
import json
import math
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mj_common.errors import MjError, UsageError
from mj_common.files import expanded
from mj_common.folder import DataFolder, default_root
from mj_common.language import ENGLISH, msg, sentences, speak, translated

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

INTERRUPTED = 130
SECONDS_BETWEEN_LINES = 10
"""Of progress, where there is no terminal."""
_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"  # with bidi marks, raw bytes
)


@dataclass(kw_only=True)
class Options:
    json: bool = False
    """Print one JSON object on stdout, and all else on stderr."""


@dataclass(kw_only=True)
class DataOptions(Options):
    data: Path = field(default_factory=default_root)
    """The data folder; MJ_DATA sets the default."""

    @property
    def folder(self) -> DataFolder:
        return DataFolder(expanded(self.data))

    @property
    def data_flag(self) -> str:
        """What a suggested next command needs at its end to use the same data folder."""
        return "" if self.data == default_root() else f" --data {command_line(self.data)}"


T = TypeVar("T")
OptionsT = TypeVar("OptionsT", bound=Options)
Result = Mapping[str, Any]


def run(
    name: str,
    options_type: type[OptionsT],
    command: Callable[[OptionsT], Result | None],
    argv: Sequence[str] | None = None,
    once: Sequence[str] = (),
    brief: type[Options] | None = None,
) -> int:
    """Parse `argv`, run `command`, and return the exit code.

    Options may check themselves in `__post_init__` and raise `UsageError`. A command that
    returns None, such as any rank but the first, prints no JSON. Of a repeated flag the last
    counts, but for those in `once`, which somebody might repeat in the hope that they add up.
    `brief` has the options that `--help` shows, if it leaves some to `--help-all`.
    """
    import tyro

    collect_garbage_rarely()
    # Before torch loads. Its idle threads would spin for milliseconds, and on a busy machine keep
    # the very thread that they wait for from a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "800")  # for GNU's OpenMP
    os.environ.setdefault("KMP_BLOCKTIME", "0")  # for LLVM's and Intel's
    arguments = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that lacks a name's characters
    try:
        named = [argument.partition("=")[0] for argument in arguments]
        if repeated := [flag for flag in once if named.count(flag) > 1]:
            raise UsageError(f"Give {repeated[0]} only once. --where can name several conditions.")
        # Help comes from docstrings. Searching the source for comments would slow every start.
        flags = tyro.conf.FlagCreatePairsOff, tyro.conf.HelptextFromCommentsOff
        if brief and {"-h", "--help"}.intersection(arguments):
            summary = f"{brief.__doc__}\n\nThese are the usual flags. --help-all lists every one."
            tyro.cli(brief, prog=name, description=summary, args=["--help"], config=flags)
        arguments = ["--help" if argument == "--help-all" else argument for argument in arguments]
        options = tyro.cli(options_type, prog=name, args=arguments, config=flags)
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = command(options)
        code = 0
    except SystemExit as stop:  # --help, or flags that the parser refused
        if isinstance(stop.code, str):
            raise
        if not stop.code:
            return 0
        result, code = {"error": f"The flags were refused; see {name} --help."}, stop.code
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KeyboardInterrupt, MjError, OSError, MemoryError) as error:
        failure = _explained(error)
        warn(f"{name}: {translated(failure)}")
        result = {**failure.result, "error": str(failure)}
        code = INTERRUPTED if isinstance(error, KeyboardInterrupt) else failure.exit_code
    finally:
        speak(ENGLISH)
    if as_json and result is not None:
        print(json.dumps(_jsonable(result)), flush=True)
    return code


def _explained(error: KeyboardInterrupt | MjError | OSError | MemoryError) -> MjError:
    if isinstance(error, MjError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return MjError(msg("Interrupted."))
    if isinstance(error, MemoryError):
        return MjError(msg("There is not enough memory. Free some and retry."))
    place = f"{safe(error.filename)}: " if error.filename else ""
    remedy = ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        remedy = msg("Free some space and run the same command again.")
    elif error.errno in (errno.EACCES, errno.EROFS, errno.ENOENT, errno.ENOTDIR, errno.EEXIST):
        remedy = msg("Check the path and its permissions.")
    return MjError(
        sentences(msg("{place}{cause}.", place=place, cause=error.strerror or error), remedy)
    )


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy and torch
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def safe(text: object) -> str:
    """Users' text on one line, with whatever could steer a terminal written as an escape."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str = "") -> None:
    """Print a line of the result for people: on stdout, or on stderr under `--json`."""
    print("\n".join(map(safe, translated(text).split("\n"))), flush=True)


def warn(text: str) -> None:
    """Print a line on stderr, above the progress bar if there is one."""
    print("\n".join(map(safe, translated(text).split("\n"))), file=sys.stderr, flush=True)


def collect_garbage_rarely() -> None:
    """For the whole process. Scanning torch's and numba's objects takes a fifth of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def console(*, stderr: bool = False) -> "Console":
    """A rich console for tables, which reads no markup. Pass users' text through `safe`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(first: str, *others: str) -> "Table":
    """A column of names, and columns of figures."""
    from rich import box
    from rich.table import Table

    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    made.add_column(first, overflow="fold")
    for heading in others:
        made.add_column(heading, justify="right")
    return made


def show(*tables: "Table") -> None:
    """Print those that have rows, with an empty line after each."""
    for each in tables:
        if each.row_count:
            console().print(each)
            say()


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def flag(name: str) -> str:
    """The flag of an option's field."""
    return "--" + name.replace("_", "-")


def command_line(*words: object) -> str:
    """The words as this system's shell would take them."""
    if sys.platform == "win32":  # cmd knows no single quotes, and every path would get them
        from subprocess import list2cmdline

        return safe(list2cmdline(map(str, words)))
    return safe(shlex.join(map(str, words)))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Progress:
    """A bar with rate and time left on a terminal; elsewhere, a plain line now and then.

    `advance(n)` counts `unit`s towards `total`. Where their total is unknown but the share of
    the work is known (bytes read, minutes spent), pass that as `fraction`.
    """

    def __init__(
        self,
        label: str,
        total: int | None = None,
        unit: str = "games",
        *,
        done: int = 0,
        quiet: bool = False,
    ) -> None:
        self.label, self.total, self.unit, self.done = safe(translated(label)), total, unit, done
        self._done_at_start, self._quiet, self._note = done, quiet, ""
        self._share: float | None = None
        self._share_at_start: float | None = None if done else 0
        self._start = self._shown = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        if not self._quiet and sys.stderr.isatty():
            from rich import progress

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=20),
                progress.TextColumn("{task.fields[status]}", markup=False),
                console=console(stderr=True),
                redirect_stdout=sys.stdout.isatty(),
                refresh_per_second=4,
            )
            self._task = self._bar.add_task(self.label, total=None, status="")
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._show()
            self._bar.stop()

    def track(self, items: Iterable[T]) -> Iterator[T]:
        """Counts each item once it has been dealt with."""
        for item in items:
            yield item
            self.advance()

    def advance(self, n: int = 1, *, fraction: float | None = None, note: str = "") -> None:
        self.done += n
        self._note = note or self._note
        self._share = self.done / self.total if self.total and fraction is None else fraction
        if self._share_at_start is None:  # resumed work does not start from nothing
            self._share_at_start = self._share
        pause = 0.1 if self._bar else SECONDS_BETWEEN_LINES
        if not self._quiet and time.monotonic() - self._shown >= pause:
            self._show()

    def _show(self) -> None:
        self._shown = time.monotonic()
        elapsed = max(self._shown - self._start, 1e-9)
        rate = (self.done - self._done_at_start) / elapsed
        of_total = f" of {self.total:,}" if self.total else ""
        parts = [f"{self.done:,}{of_total} {self.unit}", f"{rate:,.{0 if rate >= 100 else 1}f}/s"]
        if self._share and (gained := self._share - (self._share_at_start or 0)) > 0:
            left = elapsed * max(1 - self._share, 0) / gained
            parts.append(msg("{time} left", time=duration(min(left, 1e9))))
        status = ", ".join(filter(None, [*map(translated, parts), safe(self._note)]))
        if self._bar:
            total = None if self._share is None else 1
            self._bar.update(self._task, total=total, completed=self._share, status=status)
        else:
            warn(f"{self.label}: {status}")
