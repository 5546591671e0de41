"""Training, self-play and the arena with `quick` on all cores, beside an earlier commit's."""

import io
import json
import os
import subprocess
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.measuring import Section, medians, run

ROOT = Path(__file__).parents[1]
GAMES = 4096


def source_of(commit: str, folder: Path) -> str:
    """A value for PYTHONPATH, under which the commands run that commit's code."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return os.pathsep.join(str(package.parent) for package in folder.glob("*/mj_*"))


def learning_rate(*command: object) -> float:
    """The median over the run's later half, when its pipeline has filled."""
    with tempfile.TemporaryDirectory() as data:
        folder = run(*command, "--data", data, "--json").result["run"]
        lines = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
        rates = [each for line in lines for name, each in line.items() if name.startswith("speed/")]
    return median(rates[len(rates) // 2 :])


def arena_rate(start: str) -> float:
    with tempfile.TemporaryDirectory() as data:
        began = time.perf_counter()
        run("mj-arena", start, start, "--games", GAMES, "--data", data, "--json")
        return GAMES / (time.perf_counter() - began)


def measure(logs: list[Path], commit: str, repeats: int) -> list[Section]:
    with tempfile.TemporaryDirectory() as folder:
        sources = {"now": "", commit: source_of(commit, Path(folder, "source"))}

        def under(source: str, work):
            with patch.dict(os.environ, PYTHONPATH=source):
                return work()

        # The earlier code makes the data and the start, since both can read those.
        data, short = ("--data", folder, "--json"), ("--iterations", 1, "--trial-games", 8)
        under(sources[commit], lambda: run("mj-build-shards", *logs, *data))
        train = "mj-train", "all", "--steps", 600, "--shards", Path(folder, "shards")
        start = under(sources[commit], lambda: run(*train, *data)).result["run"]
        for source in sources.values():  # so that each has compiled its engine
            under(source, lambda: run("mj-arena", start, start, "--games", 4, *data))
        self_play = "--init", start, "--steps", 16, *short
        jobs = [
            ("mj-train all", "samples/s", partial(learning_rate, *train)),
            ("mj-rl ppo", "decisions/s", partial(learning_rate, "mj-rl", "ppo", *self_play)),
            ("mj-rl impala", "decisions/s", partial(learning_rate, "mj-rl", "impala", *self_play)),
            ("mj-arena, with its start", "games/s", partial(arena_rate, start)),
        ]
        return [
            Section(title, unit, medians(ways, repeats), commit)
            for title, unit, job in jobs
            for ways in [{name: partial(under, each, job) for name, each in sources.items()}]
        ]
