"""How fast mj-import reads another crawler's database, and whether its memory stays flat.

    python -m benchmarks.importing LOGS... [--games 20000 200000] [--compression gzip|bz2]

The databases are filled with the given logs, repeated under new ids and made distinct by a
comment. The baseline only reads and decompresses the same rows, which any importer must do.
"""

import bz2
import gzip
import itertools
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Literal

import tyro

from benchmarks.measuring import run
from mj_datasets.store.logs import Log
from mj_etl.importing import find_logs

CODECS = {"gzip": gzip, "bz2": bz2}
SAMPLE = 500


def write_database(path: Path, packed: list[bytes], games: int, compression: str) -> None:
    compress = CODECS[compression].compress
    rows = (
        (f"2018010100gm-00a9-0000-{n * 2654435761 % 2**32:08x}", log + compress(b"<!--%d-->" % n))
        for n, log in zip(range(games), itertools.cycle(packed))
    )
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE logs (id TEXT PRIMARY KEY, is_processed, was_error, log)")
        database.executemany("INSERT INTO logs VALUES (?, 1, 0, ?)", rows)


def baseline_seconds(path: Path, compression: str) -> float:
    start = time.perf_counter()
    with closing(sqlite3.connect(path)) as database:
        for (log,) in database.execute("SELECT log FROM logs"):
            CODECS[compression].decompress(log)
    return time.perf_counter() - start


def main(
    logs: list[Path],
    /,
    games: tuple[int, ...] = (20_000, 200_000),
    compression: Literal["gzip", "bz2"] = "gzip",
) -> None:
    found = (log for log in find_logs(logs) if isinstance(log, Log) and log.format == "mjlog")
    packed = [CODECS[compression].compress(log.data) for log in itertools.islice(found, SAMPLE)]
    for count in games:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "peer.db"
            write_database(path, packed, count, compression)
            baseline = baseline_seconds(path, compression)
            result, wall, cpu, megabytes = run("mj-import", path, "--data", folder, "--json")
        if result["added"] != count:
            raise SystemExit(f"mj-import did not add all {count:,} games: {result}")
        print(
            f"{count:,} games: {count / wall:,.0f} games/s ({count / cpu:,.0f} a CPU second), "
            f"{megabytes:.0f} MB at most; decompressing alone {count / baseline:,.0f} games/s, "
            f"ratio {baseline / wall:.2f}"
        )


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
