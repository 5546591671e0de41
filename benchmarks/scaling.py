"""Whether time is linear and memory flat, from a tenth of a store's games to all of them.

python -m benchmarks.soak DATA && python -m benchmarks.scaling DATA
"""

import tempfile
import time
from pathlib import Path

import polars as pl
import tyro

from benchmarks.measuring import run
from mj_datasets.store.logs import Log, LogStore

EPOCH = "import sys, mj_datasets as m; print(sum(map(len, m.Stream(sys.argv[1], hidden=True))))"


def measure(data: Path, workers: int, lean: bool) -> None:
    flags = "--workers", workers, "--rebuild", "--json", *(["--lean"] if lean else [])
    built = run("mj-build-shards", "--data", data, *flags)
    loaded = run("python", "-c", EPOCH, data / "shards")
    start = time.perf_counter()
    decisions = pl.scan_parquet(data / "shards/index/decisions/*.parquet")
    groups = decisions.group_by("turn", "choice").agg(pl.len(), pl.col("shanten").mean()).collect()
    seconds, games = time.perf_counter() - start, built.result["games"]
    print(
        f"{games:,} games, {built.result['failed']} failed, {groups['len'].sum():,} decisions: "
        f"build {built.seconds:.0f} s ({1000 * built.cpu_seconds / games:.2f} CPU ms a game), "
        f"{built.megabytes:.0f} MB; epoch {loaded.seconds:.0f} s, {loaded.megabytes:.0f} MB; "
        f"group-by {seconds:.2f} s",
        flush=True,
    )


def main(data: Path, /, workers: int = 1, lean: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with (
            LogStore(data / "logs.sqlite") as whole,
            LogStore(Path(folder, "logs.sqlite"), write=True) as tenth,
            tenth.transaction(),
        ):
            for log in whole.read(through=whole.count() // 10):
                tenth.add(Log(log.game_id, log.source, log.format, log.data))
        measure(Path(folder), workers, lean)
    measure(data, workers, lean)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
