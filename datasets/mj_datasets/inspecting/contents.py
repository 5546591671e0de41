"""Whether a shard's tar makes sense, and its tables and its counts say the same."""

import tarfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import zstandard
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import TABLES, Shard
from mj_datasets.shards.row_kinds import CHOICE_GROUPS, count_rows, row_mask, was_legal
from mj_datasets.shards.samples import Sample, read_samples
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import KINDS, NO_TILE, TILE_NAMES
from mj_engine.rules.decisions import CHOICES, TILE_MASKS, Choice
from mj_engine.rules.events import EventType

Columns = dict[str, Any]

_UNREADABLE = (
    *(ValueError, LookupError, TypeError, MjError),
    *(tarfile.TarError, zstandard.ZstdError, pl.exceptions.PolarsError),
)


def content_problems(
    dataset: Dataset, shard: Shard, data: dict[str, bytes]
) -> Iterator[tuple[str, str]]:
    """Each part of a shard that is at fault, and how. `data` has the bytes of every part."""
    part = "tar"
    try:
        samples = list(read_samples(data[part], layout=dataset.layout))
        games = [_index_of(sample, dataset.hidden_layout) for sample in samples]
        ids = [sample.game_id for sample in samples]
        tables = {table: _joined(ids, [game[table] for game in games]) for table in TABLES}
        actions = tables["decisions"].pop("actions")
        problem = _label_problem(actions, tables["decisions"])
        if problem := problem or _count_problem(shard, len(games), actions):
            yield part, problem
            return
        place = {"split": shard.split, "shard": shard.name}
        tables["games"] |= place
        tables["rounds"] |= {"split": shard.split}
        tables["decisions"] |= place | _action_columns(actions)
        for part in (table for table in TABLES if table in data):
            if problem := _table_problem(pl.read_parquet(data[part]), pl.DataFrame(tables[part])):
                yield part, problem
    except _UNREADABLE as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error.args[0])
        yield part, f"cannot be read ({reason.strip().splitlines()[0]})"


def _index_of(sample: Sample, hidden: Layout) -> dict[str, Columns]:
    """Some columns that each table should have for a game, with its `actions` beside them."""
    decisions, count = sample.decisions(), sample.header["decisions"]
    shapes = [values.shape for values in vars(decisions).values()]
    widths = (sample.layout.width,), (), (hidden.width,), ()
    if len(decisions) != count or (count and shapes != [(count, *each) for each in widths]):
        raise ValueError(f"the arrays of {sample.game_id} do not have {count} whole rows")
    features, types = decisions.features.reshape(count, *widths[0]), sample.array("events")["type"]
    rounds = np.count_nonzero(types == EventType.ROUND.value)
    scalars = {name: sample.layout.unpack(features, name).copy() for name in ("shanten", "wall")}
    return {
        "games": {"rounds": [rounds], "decisions": [count]},
        "rounds": {"round": np.arange(rounds)},
        "decisions": {"row": np.arange(count), "actions": decisions.actions, **scalars},
        "wins": {"event": np.flatnonzero(types == EventType.WIN.value)},
        "discards": {"event": np.flatnonzero(types == EventType.DISCARD.value)},
    }


def _joined(ids: list[str], games: list[Columns]) -> Columns:
    columns = {name: np.concatenate([game[name] for game in games]) for name in games[0]}
    numbers = np.repeat(np.arange(len(games)), [len(next(iter(game.values()))) for game in games])
    return {"game_id": pl.Series(ids).gather(numbers), **columns}


def _action_columns(actions: NDArray[np.void]) -> Columns:
    own = {name: actions[name].copy() for name in ("round", "seat", "turn", "choice", "tile")}
    return own | {
        "choice": pl.Series([choice.name.lower() for choice in Choice]).gather(own["choice"]),
        "tile": pl.Series([*TILE_NAMES, None]).gather(own["tile"]),  # NO_TILE is -1
        "free_discard": row_mask(actions, "discard"),
        **{f"can_{group}": was_legal(actions, group) for group in CHOICE_GROUPS},
    }


def _label_problem(actions: NDArray[np.void], columns: Columns) -> str | None:
    choices, tiles = actions["choice"].astype(np.int64), actions["tile"].astype(np.int64)

    def has(sets: NDArray[Any], bits: NDArray[np.int64], width: int) -> NDArray[np.bool_]:
        return (bits >= 0) & (bits < width) & (sets >> bits.clip(0, width) & 1 == 1)

    tile_fits = tiles == NO_TILE
    for choice, mask in TILE_MASKS.items():
        tile_fits = np.where(choices == choice, has(actions[mask], tiles, KINDS), tile_fits)
    outside = np.flatnonzero(~(has(actions["legal_choices"], choices, CHOICES) & tile_fits))
    if not len(outside):
        return None
    first = f"row {columns['row'][outside[0]]} of {columns['game_id'][int(outside[0])]}"
    return f"has a label outside its mask in {len(outside):,} of its rows, first in {first}"


def _count_problem(shard: Shard, games: int, actions: NDArray[np.void]) -> str | None:
    counts = {"games": (games, shard.games), "decisions": (len(actions), shard.decisions)}
    counts |= {f"{kind} rows": (n, shard.rows[kind]) for kind, n in count_rows(actions).items()}
    for what, (found, listed) in counts.items():
        if found != listed:
            return f"holds {found:,} {what}, and the manifest counts {listed:,}"
    return None


def _table_problem(table: pl.DataFrame, expected: pl.DataFrame) -> str | None:
    if len(table) != len(expected):
        return f"has {len(table):,} rows, and the tar has {len(expected):,}"
    for column in expected:
        if column.name not in table.columns:
            return f"lacks the column {column.name}"
        if (row := table[column.name].ne_missing(column).index_of(True)) is not None:
            return (
                f"has the {column.name} {table[column.name][row]} where the tar has {column[row]}, "
                f"in the game {expected['game_id'][row]}"
            )
    return None
