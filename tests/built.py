"""Small datasets of generated games, built by the real command."""

import contextlib
import io
import json
from dataclasses import replace
from datetime import date, timedelta
from functools import cache

from mj_engine.rules.game import PlayerInfo
from mj_etl.commands import build_shards
from mj_etl.formats import write_game
from tests.games import played_games

FIRST_DAY = date(2024, 1, 1)
SPLIT_SIZES = {"train": 36, "val": 2, "test": 2}
PLAYERS = [PlayerInfo(f"プレイヤー{n}", 13 + n, 1800.0 + 100 * n) for n in range(6)]
"""Of fourth to ninth dan."""


@cache
def sample_games():
    """40 Phoenix hanchan, one a day from FIRST_DAY, with games for every split."""
    # The split follows from the deal. Of the first 37, one is for validation.
    held_out = [played_games(20, seed)[n] for seed, n in ((2000, 0), (2000, 13), (4000, 18))]
    return tuple(named(game, number) for number, game in enumerate(played_games(37) + held_out))


def named(game, number):
    """The game with the id of the day `number`, and four of the PLAYERS."""
    flags = 0xA1 | 0x08 * game.rules.hanchan
    return replace(
        game,
        game_id=f"{FIRST_DAY + timedelta(number):%Y%m%d}12gm-{flags:04x}-0000-{number:08x}",
        players=tuple(PLAYERS[(number + seat) % len(PLAYERS)] for seat in range(4)),
        room="phoenix",
        lobby=0,
    )


def write_logs(folder, games, format="mjlog", ids=True):
    """A file for each game, named after its id unless `ids` is false. Returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, game in enumerate(games):
        name = game.game_id if ids else f"game-{number:04d}"
        (folder / f"{name}.{format}").write_bytes(write_game(replace(game, game_id=None), format))
    return folder


def build(data, *arguments, code=0):
    """Run mj-build-shards in this process, and return its JSON."""
    flags = [] if "--workers" in arguments else ["--workers", "1"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exit_code = build_shards.main([*map(str, arguments), *flags, "--data", str(data), "--json"])
    assert exit_code == code, output.getvalue()
    return json.loads(output.getvalue())


def small_data(tmp_path_factory):
    """A data folder with `sample_games` in shards of four, built once. Copy it to change it."""
    data = tmp_path_factory.getbasetemp() / "small-data"
    if not (data / "shards" / "manifest.json").exists():
        logs = write_logs(tmp_path_factory.mktemp("small-logs"), sample_games())
        build(data, logs, "--games-per-shard", 4)
    return data


def contents(shards):
    """The bytes of each file of a dataset, but for the retired ones."""
    files = {path.relative_to(shards).as_posix(): path for path in shards.rglob("*")}
    return {
        name: path.read_bytes()
        for name, path in files.items()
        if path.is_file() and not name.startswith(("retired/", ".lock"))
    }
