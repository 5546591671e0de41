"""Playouts on disk, in parts. Each follows from its number, so a stopped run loses one at most."""

from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mj_agent.coach.playouts import play_out, sample_positions
from mj_agent.model.checkpoint import load_model
from mj_agent.model.hardware import keep_freed_memory
from mj_agent.model.moves import NO_MOVE
from mj_agent.model.policy import Floats
from mj_agent.players.player import Integers
from mj_common import cli
from mj_common.files import replacing
from mj_common.processes import child_processes
from mj_engine.rules.ruleset import usual_rules

GAMES_A_PART = 200
MOVES_TRIED = 4

_EAST_ONLY = 4  # one part in so many
_FLATTENING, _LEAST_LOG = 0.4, -7  # of the policy, so that bad moves are tried too


def measure(player: Path, folder: Path, games: int, workers: int) -> list[Path]:
    """The parts for so many games, of which it makes those that are missing."""
    counts = [min(GAMES_A_PART, games - first) for first in range(0, games, GAMES_A_PART)]
    paths = [folder / f"{number:05}-{count}.npz" for number, count in enumerate(counts)]
    missing = [number for number, path in enumerate(paths) if not _is_whole(path)]
    done = games - sum(counts[number] for number in missing)
    pool = child_processes(workers)
    try:
        jobs = {pool.submit(_write_part, player, paths[n], n, counts[n]): n for n in missing}
        with cli.Progress("Playing out", games, done=done) as progress:
            for job in as_completed(jobs):
                job.result()
                progress.advance(counts[jobs[job]])
    finally:
        pool.shutdown(cancel_futures=True)
    return paths


def _is_whole(part: Path) -> bool:
    """A zip file has a checksum for each of its members."""
    try:
        with np.load(part) as arrays:
            return dict(arrays).keys() == {"features", "actions", "games", "moves", "playouts"}
    except Exception:  # zipfile, zlib and numpy each have errors of their own
        return False


def _write_part(checkpoint: Path, path: Path, number: int, games: int) -> None:
    keep_freed_memory()
    torch.set_num_threads(1)
    player, first = load_model(checkpoint), number * GAMES_A_PART
    rules = replace(usual_rules(player.players), hanchan=number % _EAST_ONLY != 1)
    positions = sample_positions(player, rules, range(first, first + games))
    prediction = player.predict(positions.features, positions.actions, forecasts=False)
    moves = _moves_to_try(prediction.log_policy(), np.random.default_rng([number, games]))
    playouts = play_out(player, positions, moves)
    with replacing(path) as partial, partial.open("wb") as file:
        rows: dict[str, Any] = {"features": positions.features, "actions": positions.actions}
        np.savez_compressed(file, **rows, games=positions.games, moves=moves, playouts=playouts)


def _moves_to_try(logs: Floats, random: np.random.Generator) -> Integers:
    """The likeliest, and then others drawn without replacement."""
    keys = _FLATTENING * logs.clip(_LEAST_LOG) + random.gumbel(size=logs.shape)
    keys[np.isinf(logs)] = -np.inf
    keys[np.arange(len(keys)), logs.argmax(1)] = np.inf
    moves = np.argsort(-keys, axis=1)[:, :MOVES_TRIED]
    return np.where(np.take_along_axis(keys, moves, axis=1) > -np.inf, moves, NO_MOVE)
