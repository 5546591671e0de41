"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple


class Usage(NamedTuple):
    result: Any
    seconds: float
    cpu_seconds: float
    megabytes: float
    """At its peak, the largest of the command's processes."""


def run(command: str, *arguments: object) -> Usage:
    """Run a program of this environment that prints JSON."""
    words = [str(word) for word in (Path(sys.executable).with_name(command), *arguments)]
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(words)} failed: {output.decode()}")
    seconds = time.perf_counter() - start
    return Usage(
        json.loads(output), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


class Figure(NamedTuple):
    name: str
    value: float


class Section(NamedTuple):
    title: str
    unit: str
    figures: list[Figure]
    peer: str | None = None
    """The name of the figure that the others are divided by."""
    note: str = ""


def medians(ways: Mapping[str, Callable[[], float]], repeats: int) -> list[Figure]:
    """The ways take turns, so that a slow minute of the machine hurts them all alike."""
    values = [[way() for way in ways.values()] for _ in range(repeats)]
    return list(map(Figure, ways, map(median, zip(*values, strict=True))))


def rate(work: Callable[[], float], seconds: float = 0) -> float:
    """The sum of what `work` returns, a second. It is called until `seconds` are over."""
    start, done = time.perf_counter(), work()
    while time.perf_counter() - start < seconds:
        done += work()
    return done / (time.perf_counter() - start)


@contextmanager
def one_core() -> Iterator[None]:
    """For this thread, and the threads and processes that it starts. Needs Linux."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
