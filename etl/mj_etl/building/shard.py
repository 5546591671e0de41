"""The second of a build's two tasks: replay some games into one shard."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from mj_common.errors import MjError
from mj_datasets.loading.batch import count_rows
from mj_datasets.shards.manifest import File, Shard, part_path
from mj_datasets.shards.samples import TarWriter
from mj_datasets.shards.storage import Storage
from mj_datasets.store.logs import StoredLog
from mj_engine.rules.decisions import Decisions
from mj_engine.rules.game import Game
from mj_etl.building.checking import Reject, check_logs
from mj_etl.building.filters import Filters
from mj_etl.building.staging import stage

if TYPE_CHECKING:
    from mj_engine.drivers.replay import Replay


@dataclass(frozen=True)
class ShardTask:
    split: str
    number: int
    recipe: str
    """A hash of the logs and settings that decide what the shard holds."""
    games: Mapping[str, Game | StoredLog]
    """By id. Those that were just checked need not be read again."""


def make_shard(task: ShardTask, filters: Filters, storage: Storage) -> Shard:
    from mj_engine.drivers.replay import replay_game
    from mj_etl.building.index import IndexWriter

    tar, index = TarWriter(), IndexWriter(task.split)
    for game_id, source in task.games.items():
        game = source if isinstance(source, Game) else _read_again(source, filters)
        game, seats = replace(game, game_id=game_id), filters.seats(game)
        played = _of_seats(replay_game(game), seats)
        scores, ranks = list(map(int, played.scores)), list(map(int, played.ranks))
        index.add(game, played, seats)
        tar.add(game, played.decisions, scores=scores, ranks=ranks, seats=seats)

    contents = {"tar": tar.finish()}
    checksums = {"tar": hashlib.sha256(contents["tar"]).hexdigest()}
    name = f"{task.split}-{task.number:06d}-{checksums['tar'][:16]}"
    for table, data in index.finish(name).items():
        contents[table], checksums[table] = data, hashlib.sha256(data).hexdigest()
    shard = Shard(
        name=name,
        split=task.split,
        games=len(task.games),
        decisions=len(index.actions),
        rows=count_rows(index.actions),
        recipe=task.recipe,
        files={p: File(part_path(name, p), len(contents[p]), checksums[p]) for p in contents},
    )
    stage(storage, shard, contents)
    return shard


def _read_again(log: StoredLog, filters: Filters) -> Game:
    (verdict,) = check_logs([log], filters)
    if isinstance(verdict, Reject):
        raise MjError(
            f"{log.source} was taken by an earlier build and now is not ({verdict.reason}: "
            f"{verdict.detail}). Make the dataset again with mj-build-shards --rebuild."
        )
    return verdict.game


def _of_seats(played: "Replay", seats: Sequence[int]) -> "Replay":
    if len(seats) == len(played.scores):
        return played
    kept = np.isin(played.decisions.actions["seat"], seats)
    decisions = Decisions(**{name: rows[kept] for name, rows in vars(played.decisions).items()})
    return replace(played, decisions=decisions, event_index=played.event_index[kept])
