"""Whether a shard's tar makes sense, and its tables and its counts say the same."""

import io
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import zstandard
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard
from mj_datasets.shards.row_kinds import CHOICE_GROUPS, count_rows, row_mask, was_legal
from mj_datasets.shards.samples import read_samples
from mj_engine.hand.tiles import KINDS, NO_TILE, TILE_NAMES
from mj_engine.rules.decisions import CHOICES, TILE_MASKS, Choice
from mj_engine.rules.events import EventType

_FEATURE_COLUMNS = ("shanten", "wall")
_PLAYS = {"wins": EventType.WIN, "discards": EventType.DISCARD}
_UNREADABLE = (
    *(ValueError, LookupError, TypeError, MjError),
    *(tarfile.TarError, zstandard.ZstdError, pl.exceptions.PolarsError),
)


@dataclass(frozen=True)
class _Contents:
    """What a tar holds, in the form of the index that it should have."""

    tables: dict[str, pl.DataFrame]
    actions: NDArray[np.void]


def content_problems(
    dataset: Dataset, shard: Shard, data: dict[str, bytes]
) -> Iterator[tuple[str, str]]:
    """Each part of a shard that is at fault, and how. `data` has the bytes of every part."""
    part = "tar"
    try:
        contents = _read_tar(dataset, shard, data[part])
        if problem := _label_problem(contents) or _count_problem(shard, contents):
            yield part, problem
            return
        for part in (table for table in contents.tables if table in data):
            table = pl.read_parquet(io.BytesIO(data[part]))
            if problem := _table_problem(table, contents.tables[part]):
                yield part, problem
    except _UNREADABLE as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error.args[0])
        yield part, f"cannot be read ({reason.strip().splitlines()[0]})"


def _read_tar(dataset: Dataset, shard: Shard, tar: bytes) -> _Contents:
    games, action_parts = [], []
    plays: dict[str, list[NDArray[np.intp]]] = {table: [] for table in _PLAYS}
    scalars: dict[str, list[NDArray[np.uint8]]] = {name: [] for name in _FEATURE_COLUMNS}
    for sample in read_samples(tar, layout=dataset.layout):
        decisions = sample.decisions()
        count = sample.header["decisions"]
        shapes = [values.shape for values in vars(decisions).values()]
        widths = (dataset.layout.width,), (), (dataset.hidden_layout.width,), ()
        if len(decisions) != count or (count and shapes != [(count, *w) for w in widths]):
            raise ValueError(f"the arrays of {sample.game_id} do not have {count} whole rows")
        types = sample.array("events")["type"]
        games.append((sample.game_id, int(np.count_nonzero(types == EventType.ROUND)), count))
        for table, type in _PLAYS.items():
            plays[table].append(np.flatnonzero(types == type.value))
        action_parts.append(decisions.actions)
        for name in _FEATURE_COLUMNS if count else ():
            scalars[name].append(dataset.layout.unpack(decisions.features, name).copy())

    actions = np.concatenate(action_parts)
    ids, round_counts, row_counts = map(np.array, zip(*games, strict=True))
    place = {"split": pl.lit(shard.split), "shard": pl.lit(shard.name)}
    columns = {
        **_numbered(ids, row_counts, "row"),
        **{name: actions[name].copy() for name in ("round", "seat", "turn")},
        "choice": _named(actions["choice"], [choice.name.lower() for choice in Choice]),
        "tile": _named(actions["tile"], list(TILE_NAMES[:KINDS])),
        "free_discard": row_mask(actions, "discard"),
        **{f"can_{group}": was_legal(actions, group) for group in CHOICE_GROUPS},
        **{name: np.concatenate(parts) for name, parts in scalars.items() if parts},
    }
    of_games = {"game_id": ids, "rounds": round_counts, "decisions": row_counts}
    tables = {
        "games": pl.DataFrame(of_games).with_columns(**place),
        "rounds": pl.DataFrame(_numbered(ids, round_counts, "round")).with_columns(
            split=place["split"]
        ),
        "decisions": pl.DataFrame(columns).with_columns(**place),
    }
    for table, events in plays.items():
        listed = _numbered(ids, np.array(list(map(len, events))), "event")
        tables[table] = pl.DataFrame(listed | {"event": np.concatenate(events)})
    return _Contents(tables, actions)


def _numbered(ids: NDArray[np.str_], counts: NDArray[np.int64], number: str) -> dict[str, Any]:
    """Two columns: each game's id as often as `counts` says, and a count from 0 in each game."""
    games = np.repeat(np.arange(len(ids)), counts)
    starts = counts.cumsum() - counts
    return {"game_id": pl.Series(ids).gather(games), number: np.arange(len(games)) - starts[games]}


def _named(codes: NDArray[np.int8], names: list[str]) -> pl.Series:
    """Null for a code that has no name."""
    known = (codes >= 0) & (codes < len(names))
    return pl.Series([*names, None]).gather(np.where(known, codes, len(names)))


def _label_problem(contents: _Contents) -> str | None:
    actions = contents.actions
    choices, tiles = actions["choice"].astype(np.int64), actions["tile"].astype(np.int64)

    def has(sets: NDArray[Any], bits: NDArray[np.int64], width: int) -> NDArray[np.bool_]:
        return (bits >= 0) & (bits < width) & (sets >> bits.clip(0, width) & 1 == 1)

    tile_fits = tiles == NO_TILE
    for choice, mask in TILE_MASKS.items():
        tile_fits = np.where(choices == choice, has(actions[mask], tiles, KINDS), tile_fits)
    outside = np.flatnonzero(~(has(actions["legal_choices"], choices, CHOICES) & tile_fits))
    if not len(outside):
        return None
    first = contents.tables["decisions"].row(int(outside[0]), named=True)
    return (
        f"has a label outside its mask in {len(outside):,} of its rows, first in row "
        f"{first['row']} of {first['game_id']}"
    )


def _count_problem(shard: Shard, contents: _Contents) -> str | None:
    counts = {
        "games": (len(contents.tables["games"]), shard.games),
        "decisions": (len(contents.actions), shard.decisions),
    }
    for kind, count in count_rows(contents.actions).items():
        counts[f"{kind} rows"] = count, shard.rows[kind]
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
        if len(differing := table[column.name].ne_missing(column).arg_true()):
            row = differing[0]
            return (
                f"has the {column.name} {table[column.name][row]} where the tar has {column[row]}, "
                f"in the game {expected['game_id'][row]}"
            )
    return None
