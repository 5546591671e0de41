"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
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
