"""Freeze a small data folder as this version writes it: python -m tests.release.freeze NAME

An archive in frozen/ is never made again or edited. See docs/storage.md.
"""

import contextlib
import hashlib
import json
import shutil
import signal
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import safetensors.torch
import torch

from mj_agent import Head, Model, NetworkSettings, load_model, save_model
from mj_agent.arena import match
from mj_agent.model.checkpoint import write_tensors
from mj_agent.networks.settings import QuickSettings
from mj_agent.search.coach import Coach, load_coach, save_coach
from mj_datasets import Stream
from mj_datasets.store.logs import LogStore
from mj_engine import FEATURES, Game, Rules, Simulator
from mj_etl.building.filters import Filters
from mj_etl.formats import deal_hash, write_game
from mj_trainer.commands import rl, train
from mj_trainer.run.metrics import Metrics
from tests.built import build, named, write_logs
from tests.games import played_games

FROZEN = Path(__file__).with_name("frozen")
STOP = 3
_COMMON = "--device cpu --precision fp32 --data data"
COMMANDS = {
    "supervised": "all --name supervised --steps 6 --batch-size 64 --symmetries 1 --log-steps 1 "
    "--network quick@width=16@inner_width=4@context=4 "
    f"--learning-rate 0.02 {_COMMON}",
    "rl": "ppo --name rl --init start.safetensors --steps 5 --iterations 2 --rollout 128 "
    "--batch-size 64 --cloning-weight 0.05 "
    f"--cloning-rows 16 --tables 2 --trial-games 8 --actors 0 {_COMMON}",
}
PENDING = "2024020112gm-00a9-0000-00000000"


def short_trials() -> contextlib.AbstractContextManager[Any]:
    return mock.patch.object(match, "Simulator", partial(Simulator, rounds=1))


def outputs(checkpoint: str, shards: str = "data/shards") -> dict[str, np.ndarray]:
    """All that a model says of every twentieth decision of the validation split."""
    stream = Stream(shards, "val", 160, shuffle=False)
    batch = next(iter(stream))
    rows, actions = batch.features[::20], batch.actions[::20]
    prediction = load_model(checkpoint).predict(rows, actions, layout=stream.dataset.layout)
    return {name: value for name, value in vars(prediction).items() if value is not None}


def weight_sums(coach: Coach) -> dict[str, float]:
    parts = {"player": coach.player.network, "hands": coach.hands, "estimate": coach.estimate}
    return {
        name: sum(weight.double().square().sum().item() for weight in part.state_dict().values())
        for name, part in parts.items()
    }


def losses(run: str) -> list[float]:
    lines = map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines())
    return [line["training_loss/total"] for line in lines if "training_loss/total" in line]


def _games() -> list[Game]:
    """East-only games: one for the validation split, then four for training."""
    splits: dict[str, list[Game]] = {"train": [], "val": [], "test": []}
    for game in played_games(200, rules=Rules(hanchan=False)):
        splits[Filters().split(game, deal_hash(named(game, 0)))].append(game)
    shortest = {
        split: sorted(each, key=lambda game: len(game.events)) for split, each in splits.items()
    }
    chosen = [*shortest["val"][:1], *shortest["train"][:4]]
    return [named(game, number) for number, game in enumerate(chosen)]


def _make_dataset() -> dict[str, Any]:
    *games, later = _games()
    Path("later.mjlog").write_bytes(write_game(later, "mjlog"))
    write_logs(Path("logs"), games[:3])
    write_logs(Path("logs"), games[3:], "mjai")
    totals = build("data", "logs", "--games-per-shard", 2)
    with LogStore(Path("data/logs.sqlite"), write=True) as store:
        store.query("INSERT INTO downloads (game_id, players, hanchan) VALUES (?, 4, 1)", [PENDING])
    logs = {
        log.stem: hashlib.sha256(log.read_bytes()).hexdigest() for log in Path("logs").iterdir()
    }
    shutil.rmtree("logs")
    return {"logs": dict(sorted(logs.items())), "decisions": totals["decisions"]}


def _make_start() -> None:
    """It reads few features, which keeps the critic small, and has a memory."""
    torch.manual_seed(0)
    features = ["hand", "keeps_shanten", "acceptance_rank", "shanten"]
    model = Model(NetworkSettings(8, 1, 0, 1, memory=2), Head, features)
    with torch.no_grad():  # some weights begin at 0, and would hide the others
        for parameter in model.network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    save_model(model, Path("start.safetensors"))


def _make_coach() -> dict[str, float]:
    """Its weights repeat a short pattern, so that they take no room in the archive."""
    player = Model(QuickSettings(8, 4, 1, 4), Head, FEATURES.names)
    coach = replace(load_coach("coach"), player=player, history={"games": 8})
    for network in player.network, coach.hands, coach.estimate:
        for number, weight in enumerate(network.state_dict().values()):
            weight.copy_(((torch.arange(weight.numel()) + number) % 7 - 3).view_as(weight) / 64)
    save_coach(coach, Path("data/runs/coach/coach.safetensors"))
    return weight_sums(coach)


def _interrupt(main: Callable[[Sequence[str]], int], command: str) -> None:
    log = Metrics.log

    def log_and_stop(metrics: Metrics, step: int, values: dict[str, float]) -> None:
        log(metrics, step, values)
        if step == STOP:
            signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(Metrics, "log", log_and_stop), short_trials():
        assert main(command.split()) == 130


def _slim(data: Path) -> None:
    """Drop what only saves time or shows curves, and what tells of this machine."""
    for folder in (data / "builds", *data.glob("runs/*/tensorboard")):
        shutil.rmtree(folder)
    for file in (*data.rglob(".lock"), *data.glob("runs/*/curves.png"), Path("start.safetensors")):
        file.unlink(missing_ok=True)
    for file in data.glob("runs/*/config.json"):
        config = json.loads(file.read_text()) | {"dataset": "data/shards"}
        file.write_text(json.dumps(config, indent=2))
    for file in data.rglob("*.safetensors"):  # with fewer bits set, weights pack to a third
        with safetensors.safe_open(file, "pt") as opened:
            ((key, description),) = opened.metadata().items()
        description = {k: v for k, v in json.loads(description).items() if k != "checksum"}
        if "config" in description:
            description["config"]["dataset"] = "data/shards"
        tensors = safetensors.torch.load(file.read_bytes())
        coarse = {
            name: (t.view(torch.int32) & -(1 << 19)).view(t.dtype) for name, t in tensors.items()
        }
        write_tensors(file, coarse, key, description)


def _losses_when_resumed() -> list[float]:
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree("data", Path(copy, "data"))
        with contextlib.chdir(copy):
            assert train.main(COMMANDS["supervised"].split()) == 0
            return losses("data/runs/supervised")


def _files() -> Iterator[tuple[tarfile.TarInfo, Path]]:
    for path in sorted(filter(Path.is_file, Path().rglob("*"))):
        assert str(Path.cwd()).encode() not in path.read_bytes(), path
        member = tarfile.TarInfo(path.as_posix())  # with no owner and no time
        member.size = path.stat().st_size
        yield member, path


def freeze(archive: Path) -> None:
    if archive.exists():
        raise SystemExit(f"{archive} is frozen. Choose another name.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        record = _make_dataset() | {"pending": PENDING, "commands": COMMANDS}
        _make_start()
        _interrupt(train.main, COMMANDS["supervised"])
        _interrupt(rl.main, COMMANDS["rl"])
        _slim(Path("data"))
        record["coach"] = _make_coach()
        for run in COMMANDS:
            np.savez(f"{run}-outputs.npz", allow_pickle=False, **outputs(f"data/runs/{run}"))
        record["losses"] = _losses_when_resumed()
        Path("record.json").write_text(json.dumps(record, indent=1))
        members = list(_files())
        with tarfile.open(archive, "x:xz") as tar:
            for member, path in members:
                with path.open("rb") as file:
                    tar.addfile(member, file)


if __name__ == "__main__":
    (name,) = sys.argv[1:]
    freeze(FROZEN / f"{name}.tar.xz")
