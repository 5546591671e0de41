"""The second of a build's two tasks: replay some games into one shard."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa

from mj_common.errors import MjError
from mj_datasets.indexing.columns import parquet
from mj_datasets.indexing.notes import joined
from mj_datasets.indexing.play import play_tables, play_tables_of, rounds_table
from mj_datasets.shards.card import count_sites
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import REBUILD, File, Shard, part_path
from mj_datasets.shards.row_kinds import count_rows
from mj_datasets.shards.samples import TarWriter
from mj_datasets.shards.storage import Storage
from mj_datasets.store.logs import StoredLog
from mj_engine.drivers.replay import Replay, of_seats, replay
from mj_engine.features.declarations import BUILT_IN
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import nearest_preset
from mj_etl.building.checking import Reject, check_logs
from mj_etl.building.filters import Filters, dan_of
from mj_etl.building.staging import stage, stage_file

_NO_FEATURES: Any = {"features": None, "hidden": None}  # they would fill the memory
_GAMES = pa.schema(
    {
        "game_id": pa.string(),
        "split": pa.string(),
        "date": pa.timestamp("us"),
        "room": pa.string(),
        "lobby": pa.int32(),
        "hanchan": pa.bool_(),
        "red_fives": pa.bool_(),
        "open_tanyao": pa.bool_(),
        "ruleset": pa.string(),
        "rule_changes": pa.list_(pa.string()),
        "rounds": pa.int16(),
        "decisions": pa.int32(),
        "shard": pa.string(),
        "seat": pa.list_(pa.int8()),
        "player": pa.list_(pa.string()),
        "dan": pa.list_(pa.int8()),
        "rating": pa.list_(pa.float64()),
        "final_score": pa.list_(pa.int32()),
        "final_rank": pa.list_(pa.int8()),
        "final_points": pa.list_(pa.float64()),
        "selected": pa.list_(pa.bool_()),
    }
)


def make_shard(
    place: str,
    recipe: str,
    sources: Mapping[str, Game | StoredLog],
    filters: Filters,
    storage: Storage,
    lean: bool,
) -> Shard:
    """`place` is as in `train-000012`. `sources` are by id: the game, if it was just checked."""
    tar, games, replays = TarWriter(lean), [], []
    for game_id, source in sources.items():
        game = source if isinstance(source, Game) else _read_again(source, filters)
        game = game if game.game_id == game_id else replace(game, game_id=game_id)
        seats = filters.seats(game)
        played = of_seats(replay(game, None if lean else BUILT_IN), seats)
        tar.add(game, played.decisions, scores=played.scores, ranks=played.ranks, seats=seats)
        games.append(game)
        replays.append(replace(played, decisions=replace(played.decisions, **_NO_FEATURES)))

    data, split = tar.finish(), place.partition("-")[0]
    checksum = hashlib.sha256(data).hexdigest()
    name = f"{place}-{checksum[:16]}"
    with ThreadPoolExecutor(1) as disk:  # which takes its time, while the index is made
        writing = disk.submit(stage_file, storage, name, "tar", data)
        rows = [
            _game_row(game, played, filters.seats(game)) | {"split": split, "shard": name}
            for game, played in zip(games, replays, strict=True)
        ]
        tables = {
            "games": parquet(pa.Table.from_pylist(rows, _GAMES)),
            "rounds": rounds_table(list(sources), replays, split),
            **play_tables(games, replays, name),
        }
        writing.result()
    actions = joined([played.decisions.actions for played in replays])
    files = {"tar": File(part_path(name, "tar"), len(data), checksum)} | _files(name, tables)
    kinds, sites = count_rows(actions), count_sites(sources)
    shard = Shard(name, split, len(games), len(actions), kinds, recipe, files, sites)
    stage(storage, shard, tables)
    return shard


def add_play_tables(dataset: Dataset, shard: Shard) -> Shard:
    """Give a shard of an earlier release today's tables of play, from its own events."""
    samples = list(dataset.samples(shard, ()))
    tables, sites = play_tables_of(samples, shard), count_sites(s.game_id for s in samples)
    shard = replace(shard, files=shard.files | _files(shard.name, tables), sites=sites)
    stage(dataset.storage, shard, tables)
    return shard


def _files(shard: str, tables: Mapping[str, bytes]) -> dict[str, File]:
    return {table: File.of(shard, table, data) for table, data in tables.items()}


def _game_row(game: Game, played: Replay, seats: Sequence[int]) -> dict[str, Any]:
    scores, ranks = played.scores, played.ranks
    return {
        "game_id": game.game_id,
        "date": game.date and game.date.replace(tzinfo=None),
        "room": game.room,
        "lobby": game.lobby,
        **vars(game.rules),
        **dict(zip(("ruleset", "rule_changes"), nearest_preset(game.rules), strict=True)),
        "rounds": int(played.results["round"][-1]) + 1,
        "decisions": len(played.decisions),
        "seat": list(range(len(scores))),
        "player": [player.name.encode(errors="replace").decode() for player in game.players],
        "dan": [dan_of(player) for player in game.players],
        "rating": [player.rating for player in game.players],
        "final_score": scores,
        "final_rank": ranks,
        "final_points": game.points(scores, ranks) or [None] * len(scores),
        "selected": [seat in seats for seat in range(len(scores))],
    }


def _read_again(log: StoredLog, filters: Filters) -> Game:
    (verdict,) = check_logs([log], filters)
    if isinstance(verdict, Reject):
        if not log.is_sound:
            raise MjError(f"A shard needs {log.source}, and {verdict.detail}.")
        raise MjError(
            f"{log.source} was taken by an earlier build and now is not ({verdict.reason}: "
            f"{verdict.detail}). Make the dataset again with {REBUILD}."
        )
    return verdict.game
