"""How long a user waits before anything happens, beside Python importing numba."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

from benchmarks.measuring import Figure, Section, medians, one_core

PLAY_AND_REPLAY = """
from mj_agent import Questions, load_player
from mj_engine import Simulator
from mj_etl.formats import replay_log, write_game

player, simulator = load_player("random"), Simulator([0], tables=1, record=True)
while len(simulator.pending):
    ended = simulator.step(*player.decide(Questions.of(simulator.pending)))
replay_log(write_game(ended.logs[0], "mjlog"), "mjlog")
"""
# Collecting garbage as a command does, or the floor would lie above it.
IMPORTS = "from mj_common import cli; cli.collect_garbage_rarely(); import numba, torch"


def seconds(program: str, *arguments: str, **variables: str) -> float:
    words, start = [Path(sys.executable).with_name(program), *arguments], time.perf_counter()
    subprocess.run(words, env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - start


def measure(repeats: int) -> Section:
    commands = sorted(point.name for point in distribution("mjforge").entry_points)
    with one_core(), tempfile.TemporaryDirectory() as cache:
        engine = partial(seconds, "python", "-c", PLAY_AND_REPLAY, NUMBA_CACHE_DIR=cache)
        first = Figure("first compilation, to a game played and replayed", engine())
        ways = {
            "a later start, to the same": engine,
            "floor: importing numba": partial(seconds, "python", "-c", "import numba"),
        }
        later = medians(ways, repeats)
        helps = medians({f"{c} --help": partial(seconds, c, "--help") for c in commands}, repeats)
    name, slowest = max(helps, key=lambda figure: figure.value)
    figures = [first, *later, Figure(f"{name}, the slowest", slowest), *asking(repeats)]
    return Section("Starting", "seconds", figures)


def asking(repeats: int) -> list[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        ask = partial(seconds, "mj-ask", "6678m3445p4567s44z", "--seconds=0", NUMBA_CACHE_DIR=cache)
        first = Figure("the first mj-ask, on all cores", ask())
        floor = partial(seconds, "python", "-c", IMPORTS)
        ways = {"a later mj-ask": ask, "floor: importing numba and torch": floor}
        return [first, *medians(ways, repeats)]
