"""mj-build-shards beside riichienv's replay with its basic `encode()`, and jansou's with none.

Ours is the whole command, from the store to finished shards and their index. riichienv gets the
games as mjai, converted beforehand, and keeps no result.
"""

from itertools import islice
from pathlib import Path

from jansou.io.mjlog import parse_mjlog
from jansou.validation.check import check_paifu
from lxml import etree
from riichienv import MjaiReplay

from benchmarks.measuring import Section, Usage, medians, one_core, rate, run
from mj_datasets.shards.samples import TarWriter
from mj_datasets.store.logs import LogStore
from mj_etl.formats import replay_log, write_game

PEER, PEER_GAMES = "riichienv's replay with encode()", 200


def measure(data: Path, repeats: int) -> Section:
    with LogStore(data / "logs.sqlite") as store:
        spread = islice(store.read(), 0, None, max(store.count() // PEER_GAMES, 1))
        logs = [log.data for log in spread]
    games = [replay_log(log, "mjlog") for log in logs]
    paths = [data / f"{number}.json" for number in range(len(games))]
    for path, (game, played) in zip(paths, games, strict=True):
        path.write_bytes(write_game(game, "mjai", played))
    builds: dict[bool, Usage] = {}

    def ours(lean: bool) -> int:
        flags = ["--lean", "--shards", data / "lean"] if lean else []
        builds[lean] = run(
            "mj-build-shards", "--data", data, "--workers", 1, "--rebuild", "--json", *flags
        )
        return builds[lean].result["games"]

    def replay_only() -> int:
        return sum(replay_log(log, "mjlog")[1].finished for log in logs)

    def riichienv() -> int:
        for path in paths:
            for round in MjaiReplay.from_jsonl(str(path)).take_kyokus():
                for _, observation, _ in round.steps():
                    observation.encode()
        return len(paths)

    def jansou() -> int:
        return len([check_paifu(parse_mjlog(log)) for log in logs])

    def compress() -> int:
        tar = TarWriter()
        for game, played in games:
            tar.add(game, played.decisions)
        return len(games)

    def parse() -> int:
        return len([[element.tag for element in etree.fromstring(log)] for log in logs])

    ways = {
        "mj-build-shards, all features": lambda: rate(lambda: ours(lean=False)),
        "with --lean": lambda: rate(lambda: ours(lean=True)),
        "only its reading and replay, all features": lambda: rate(replay_only),
        PEER: lambda: rate(riichienv),
        "jansou's reading and checking, no features": lambda: rate(jansou),
        "floor: compressing the rows into a tar": lambda: rate(compress),
        "lxml visiting every element, no more": lambda: rate(parse),
    }
    with one_core():
        figures = medians(ways, repeats)
    full, lean = (builds[kind].result for kind in (False, True))
    tensors, events = (
        (each["bytes"] - each["index_bytes"]) / each["decisions"] for each in (full, lean)
    )
    note = (
        f"{full['games']:,} games. Bytes a decision: {tensors:.0f} in full, {events:.1f} lean, "
        f"and {full['index_bytes'] / full['decisions']:.1f} more for the index"
    )
    return Section("Building", "games/s", figures, PEER, note)
