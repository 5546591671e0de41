"""The second of a build's two tasks: replay some games into one shard."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mj_common.errors import MjError
from mj_datasets.shards.card import count_sites
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import REBUILD, File, Shard, part_path
from mj_datasets.shards.row_kinds import count_rows
from mj_datasets.shards.samples import TarWriter
from mj_datasets.shards.storage import Storage
from mj_datasets.store.logs import StoredLog
from mj_engine.features.declarations import BUILT_IN
from mj_engine.rules.game import Game
from mj_etl.building.checking import Reject, check_logs
from mj_etl.building.filters import Filters
from mj_etl.building.staging import stage


@dataclass(frozen=True)
class ShardTask:
    split: str
    number: int
    recipe: str
    """A hash of the logs and settings that decide what the shard holds."""
    games: Mapping[str, Game | StoredLog]
    """By id. Those that were just checked need not be read again."""


def make_shard(task: ShardTask, filters: Filters, storage: Storage, lean: bool) -> Shard:
    from mj_engine.drivers.replay import of_seats, replay
    from mj_etl.building.index import IndexWriter

    tar, index = TarWriter(lean), IndexWriter(task.split)
    for game_id, source in task.games.items():
        game = source if isinstance(source, Game) else _read_again(source, filters)
        game = game if game.game_id == game_id else replace(game, game_id=game_id)
        seats = filters.seats(game)
        played = of_seats(replay(game, None if lean else BUILT_IN), seats)
        index.add(game, played, seats)
        tar.add(game, played.decisions, scores=played.scores, ranks=played.ranks, seats=seats)

    data = tar.finish()
    checksum = hashlib.sha256(data).hexdigest()
    name = f"{task.split}-{task.number:06d}-{checksum[:16]}"
    tables, actions = index.finish(name), index.actions()
    shard = Shard(
        name=name,
        split=task.split,
        games=len(task.games),
        decisions=len(actions),
        rows=count_rows(actions),
        recipe=task.recipe,
        files={"tar": File(part_path(name, "tar"), len(data), checksum)} | _files(name, tables),
        sites=count_sites(task.games),
    )
    stage(storage, shard, {"tar": data} | tables)
    return shard


def add_play_tables(dataset: Dataset, shard: Shard) -> Shard:
    """Give a shard of an earlier release today's tables of play, from its own events."""
    from mj_datasets.indexing.play import play_tables_of

    samples = list(dataset.samples(shard, ()))
    tables, sites = play_tables_of(samples, shard), count_sites(s.game_id for s in samples)
    shard = replace(shard, files=shard.files | _files(shard.name, tables), sites=sites)
    stage(dataset.storage, shard, tables)
    return shard


def _files(shard: str, tables: Mapping[str, bytes]) -> dict[str, File]:
    return {table: File.of(shard, table, data) for table, data in tables.items()}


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
