"""Subsets of a dataset's decisions, chosen by an expression over the index."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from mj_common.errors import BadValue, UsageError
from mj_datasets.indexing.tables import scan_table
from mj_datasets.loading.conditions import as_meant, column_names
from mj_datasets.loading.where import Where, in_words
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard
from mj_datasets.shards.row_kinds import RowKind

MAX_CONDITION = 100_000
"""Characters of SQL: room for a list of some thousand players."""

_KEYS = {
    "decisions": [],
    "games": ["game_id", "seat"],
    "rounds": ["game_id", "round", "seat"],
    "discards": ["game_id", "event", "seat"],
    "wins": ["game_id", "round", "seat"],
}
_OUTCOMES = {
    "games": ("rounds", "decisions", "final_score", "final_rank", "final_points"),
    "rounds": (
        *("ending", "draw", "winner", "loser", "winning_tile", "points", "han", "fu", "yaku"),
        *("change", "won", "dealt_in", "riichi", "discards", "tenpai"),
    ),
    "discards": ("called", "dealt_in", "hit"),
}
"""The columns that say what came after the decision, as all those of `wins` do."""
_OTHER_LISTS = ("yaku", "rule_changes")  # the rest have an entry for each seat
_ROW_COLUMNS = {"all": pl.lit(True), "discard": pl.col("free_discard")}


class Selection:
    """The decisions that are of the kind `rows`, and satisfy all of `where`.

    `where` may name the columns of `decisions`; those of `games` and `rounds` as the deciding seat
    has them; and those of the discard that it made and of its win in that round. A bare name means
    the first table that has it, and may not be an outcome. Any name may have its table before it.
    """

    def __init__(self, dataset: Dataset, rows: RowKind, where: "Where") -> None:
        self._dataset, self._where = dataset, where
        self._conditions = where if isinstance(where, list) else [where]
        self._kind = _ROW_COLUMNS.get(rows, pl.col(f"can_{rows}"))
        self._checked: dict[str, str] = {}
        if any(isinstance(each, str) and len(each) > MAX_CONDITION for each in self._conditions):
            raise UsageError(f"A condition may have {MAX_CONDITION:,} characters at most.")

    def __call__(self, shard: Shard) -> NDArray[np.bool_]:
        table = cache(lambda name: _by_seat(scan_table(self._dataset, shard, name), name))
        try:
            decisions = _with_columns(table, self._names)
            for each in self._conditions:
                if isinstance(each, str):  # only a query knows the types, and so can read a date
                    if each not in self._checked:
                        self._checked[each] = as_meant(each, decisions)
                    decisions = decisions.sql(f"SELECT * FROM self WHERE {self._checked[each]}")
                else:
                    decisions = decisions.filter(each)
            places = decisions.filter(self._kind).select("_place").collect().to_series().to_numpy()
        except RecursionError as error:
            raise UsageError("Cannot select by a condition that is nested so deeply.") from error
        except BadValue as error:
            raise UsageError(f"Cannot select by {in_words(self._where)}: {error}.") from error
        except pl.exceptions.PolarsError as error:
            columns = dict.fromkeys(
                _prefixed(name, column) if _is_outcome(name, column) else column
                for name in _KEYS
                for column in table(name).collect_schema()
            )
            fault = str(error).strip().partition("\n")[0].partition("; valid columns")[0]
            raise UsageError(
                f"Cannot select by {in_words(self._where)}: {fault}. "
                f"The columns are {', '.join(columns)}."
            ) from error
        chosen = np.zeros(shard.decisions, bool)
        chosen[places] = True
        return chosen

    @cached_property
    def _names(self) -> set[str]:
        names: set[str] = set()
        for each in self._conditions:
            names.update(column_names(each) if isinstance(each, str) else each.meta.root_names())
        return names


def _with_columns(table: Callable[[str], pl.LazyFrame], names: set[str]) -> pl.LazyFrame:
    """The decisions, with the columns of these names from whichever tables have them."""
    wanted: dict[str, dict[str, pl.Expr]] = defaultdict(dict)
    for name in sorted(names):
        prefix, _, column = name.rpartition(".")
        holders = (
            each
            for each in _KEYS
            if prefix in ("", each, each[:-1]) and column in table(each).collect_schema()
        )
        if name in ("discard", "win"):  # the whole row, as polars' `struct.field` takes it
            wanted[f"{name}s"][name] = pl.struct(pl.all())
        elif first := next(holders, None):
            if not prefix and _is_outcome(first, column):
                choices = " or ".join(_prefixed(each, column) for each in (first, *holders))
                raise BadValue(f"{name} is not known at the decision. Name its table: {choices}")
            wanted[first][name] = pl.col(column)
    decisions = table("decisions").with_columns(**wanted.pop("decisions", {}))
    decisions = decisions.with_row_index("_place")
    for name, columns in wanted.items():
        seats = table(name).select(*_KEYS[name], **columns)
        decisions = decisions.join(seats, on=_KEYS[name], how="left", maintain_order="left")
    return decisions


def _is_outcome(table: str, column: str) -> bool:
    return table == "wins" or column in _OUTCOMES.get(table, ())


def _prefixed(table: str, column: str) -> str:
    return f"{table[:-1]}.{column}"


def _by_seat(rows: pl.LazyFrame, table: str) -> pl.LazyFrame:
    """Each row is about one seat."""
    if table in ("games", "rounds"):
        lists = [name for name, type in rows.collect_schema().items() if type == pl.List]
        rows = rows.explode([name for name in lists if name not in _OTHER_LISTS])
    # Most numbers are stored in a byte, in which `turn * 10` would wrap around.
    return rows.with_columns(cs.integer().cast(pl.Int64))
