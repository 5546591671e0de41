"""The speeds of mjforge beside its peers', in one run.

    python -m benchmarks LOGS... [--only building loading]

LOGS are mjlogs of four-player games, as mj-import takes them. All is on one core unless it says
otherwise. A *floor* is a part of the job that no way of doing it is spared.
"""

import tempfile
from pathlib import Path
from typing import Literal, get_args

import tyro

from benchmarks import acting, building, learning, loading, networks, self_play, shanten, starting
from benchmarks.measuring import Section, run

Job = Literal[
    "building", "self-play", "acting", "learning", "shanten", "loading", "starting", "networks"
]


def show(section: Section) -> None:
    peer = dict(section.figures).get(section.peer or "")
    print(f"\n{section.title:<58}{section.unit:>14}{'Ratio' if peer else '':>8}")
    for name, value in section.figures:
        ratio = f"{value / peer:.2f}" if peer else ""
        print(f"  {name:<56}{value:>14,.{0 if value >= 100 else 2}f}{ratio:>8}")
    print(f"  {section.note}" if section.note else "", flush=True)


def main(
    logs: list[Path],
    /,
    only: tuple[Job, ...] = get_args(Job),
    repeats: int = 3,
    against: str = "3cd5bb3",
    device: str = "auto",
    batch_size: int = 512,
    compiled: bool = False,
) -> None:
    """
    Args:
        repeats: The median of this many is shown, but for the networks.
        against: The commit beside which training, self-play and the arena are timed.
        device: Of the networks, as are the next two.
        compiled: Also train with torch.compile.
    """
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        if {"building", "loading", "networks"} & set(only):
            run("mj-build-shards", *logs, "--data", data, "--json")
        jobs = {
            "building": lambda: [building.measure(data, repeats)],
            "self-play": lambda: [self_play.measure(repeats)],
            "acting": lambda: acting.measure(repeats),
            "learning": lambda: learning.measure(logs, against, repeats),
            "shanten": lambda: [shanten.measure(repeats)],
            "loading": lambda: [loading.measure(data / "shards", repeats)],
            "starting": lambda: [starting.measure(repeats)],
            "networks": lambda: networks.measure(data / "shards", device, batch_size, compiled),
        }
        for job in only:
            for section in jobs[job]():
                show(section)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
