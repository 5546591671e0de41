"""mj-build-shards on one core, beside riichienv's replay with its basic `encode()`.

    python -m benchmarks.building LOGS...

Ours is the whole command, from the store to finished shards and their index. riichienv gets the
games as mjai, converted beforehand, and keeps no result.
"""

import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import tyro
from riichienv import MjaiReplay

from benchmarks.measuring import run
from mj_datasets.store import LogStore
from mj_etl.formats import replay_log, write_game


def peer_games_per_second(data: Path, games: int) -> float:
    paths = []
    with LogStore(data / "logs.sqlite") as store:
        for log in islice(store.read(), games):
            game, played = replay_log(log.data, log.format)  # which also compiles our engine
            paths.append(data / f"{log.sequence}.json")
            paths[-1].write_bytes(write_game(game, "mjai", played))
    start = time.perf_counter()
    for path in paths:
        for round in MjaiReplay.from_jsonl(str(path)).take_kyokus():
            for _, observation, _ in round.steps():
                observation.encode()
    return len(paths) / (time.perf_counter() - start)


def main(logs: list[Path], /, peer_games: int = 200, repeats: int = 3) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("mj-import", *logs, "--data", folder, "--json")
        peers, builds = [], []
        for _ in range(repeats):
            peers.append(peer_games_per_second(Path(folder), peer_games))
            builds.append(
                run("mj-build-shards", "--data", folder, "--workers", 1, "--rebuild", "--json")
            )
    peer, built = median(peers), sorted(builds, key=lambda each: each.seconds)[repeats // 2]
    games, decisions = built.result["games"], built.result["decisions"]
    ours = games / built.seconds
    print(
        f"mj-build-shards: {ours:,.0f} games/s, {games:,} games, {built.megabytes:,.0f} MB at most"
    )
    print(f"riichienv:       {peer:,.0f} games/s; ratio {ours / peer:.1f}")
    print(f"{built.result['bytes'] / decisions:.0f} bytes a decision, with labels and index")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
