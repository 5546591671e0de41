"""Subsets of a dataset's decisions, chosen by an expression over the index."""

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from mj_common.errors import UsageError
from mj_datasets.indexing.tables import scan_table
from mj_datasets.loading.batch import RowKind
from mj_datasets.loading.conditions import misreadings
from mj_datasets.loading.sources import Where, in_words
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import TABLES, Shard

MAX_CONDITION = 100_000
"""Characters of SQL: room for a list of some thousand players."""

_KEYS = {
    "games": ["game_id", "seat"],
    "rounds": ["game_id", "round", "seat"],
    "discards": ["game_id", "event", "seat"],
    "wins": ["game_id", "round", "seat"],
}
_STRUCTS = {"discards": "discard", "wins": "win"}
_OTHER_LISTS = ("yaku", "rule_changes")  # the rest have an entry for each seat
_ROW_COLUMNS = {"discard": "free_discard"}


class Selection:
    """The decisions that are of the kind `rows`, and satisfy all of `where`.

    `where` may name the columns of `decisions`; those of `games` and `rounds` as the deciding seat
    has them; and those of the discard that it made and of its win in that round. A name that
    several tables have means the first of these, so `discard.` or `win.` may go before one.
    """

    def __init__(self, dataset: Dataset, rows: RowKind, where: "Where") -> None:
        self._dataset, self._where = dataset, where
        self._conditions = where if isinstance(where, list) else [where]
        self._kind = (
            pl.col(_ROW_COLUMNS.get(rows, f"can_{rows}")) if rows != "all" else pl.lit(True)
        )
        self._unchecked = [each for each in self._conditions if isinstance(each, str)]
        if any(len(each) > MAX_CONDITION for each in self._unchecked):
            raise UsageError(f"A condition may have {MAX_CONDITION:,} characters at most.")

    def __call__(self, shard: Shard) -> NDArray[np.bool_]:
        try:
            decisions = self._with_named_columns(shard)
            while self._unchecked:
                for fault in misreadings(self._unchecked.pop(), decisions):
                    raise UsageError(f"Cannot select by {in_words(self._where)}: {fault}.")
            for each in self._conditions:
                if isinstance(each, str):  # only a query knows the types, and so can read a date
                    decisions = decisions.sql(f"SELECT * FROM self WHERE ({each}\n)")
                else:
                    decisions = decisions.filter(each)
            places = decisions.filter(self._kind).select("_place").collect().to_series().to_numpy()
        except pl.exceptions.PolarsError as error:
            schemas = (scan_table(self._dataset, shard, table).collect_schema() for table in TABLES)
            columns = ", ".join(dict.fromkeys(name for schema in schemas for name in schema))
            fault = str(error).strip().partition("\n")[0].partition("; valid columns")[0]
            raise UsageError(
                f"Cannot select by {in_words(self._where)}: {fault}. The columns are {columns}."
            ) from error
        chosen = np.zeros(shard.decisions, bool)
        chosen[places] = True
        return chosen

    def _with_named_columns(self, shard: Shard) -> pl.LazyFrame:
        parsed = [pl.sql_expr(each) if isinstance(each, str) else each for each in self._conditions]
        names = {name for expression in parsed for name in expression.meta.root_names()}
        decisions = _widened(scan_table(self._dataset, shard, "decisions")).with_row_index("_place")
        for table, key in _KEYS.items():
            if missing := names - set(decisions.collect_schema()):
                seats = _by_seat(scan_table(self._dataset, shard, table), table)
                if found := sorted(missing & set(seats.collect_schema())):
                    seats = seats.select(*key, *found)
                    decisions = decisions.join(seats, on=key, how="left", maintain_order="left")
        return decisions


def _by_seat(rows: pl.LazyFrame, table: str) -> pl.LazyFrame:
    """Each row is about one seat."""
    if table in _STRUCTS:
        return _widened(rows).with_columns(pl.struct(pl.all()).alias(_STRUCTS[table]))
    lists = [name for name, type in rows.collect_schema().items() if type == pl.List]
    return _widened(rows.explode([name for name in lists if name not in _OTHER_LISTS]))


def _widened(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Most numbers are stored in a byte, in which `turn * 10` would wrap around."""
    return rows.with_columns(cs.integer().cast(pl.Int64))
