"""Subsets of a dataset's decisions, chosen by an expression over the index."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_common.errors import UsageError
from mj_datasets.loading.batch import RowKind
from mj_datasets.loading.sources import Where, in_words
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard
from mj_datasets.shards.tables import scan_table

_KEYS = {"games": ["game_id", "seat"], "rounds": ["game_id", "round", "seat"]}
_OTHER_LISTS = ("yaku", "rule_changes")  # the rest have an entry for each seat
_ROW_COLUMNS = {"discard": "free_discard"}


def select(dataset: Dataset, shard: Shard, rows: RowKind, where: "Where") -> NDArray[np.bool_]:
    """Which of a shard's decisions are of the kind `rows` and satisfy all of `where`.

    `where` may name the columns of `decisions`, and those of `games` and `rounds` as the deciding
    seat has them. A name that several tables have means the first of these.
    """
    decisions = scan_table(dataset, shard, "decisions").with_row_index("_place")
    conditions = where if isinstance(where, list) else [where]
    try:
        parsed = [pl.sql_expr(each) if isinstance(each, str) else each for each in conditions]
        names = {name for expression in parsed for name in expression.meta.root_names()}
        for table, key in _KEYS.items():
            if missing := names - set(decisions.collect_schema()):
                seats = _by_seat(scan_table(dataset, shard, table))
                if found := sorted(missing & set(seats.collect_schema())):
                    seats = seats.select(*key, *found)
                    decisions = decisions.join(seats, on=key, how="left", maintain_order="left")
        kind = pl.lit(True) if rows == "all" else pl.col(_ROW_COLUMNS.get(rows, f"can_{rows}"))
        for each in conditions:  # only a query knows the types, and so reads '2024-03-01' as a date
            is_sql = isinstance(each, str)
            decisions = (
                decisions.sql(f"SELECT * FROM self WHERE ({each}\n)")
                if is_sql
                else decisions.filter(each)
            )
        places = decisions.filter(kind).select("_place").collect().to_series().to_numpy()
    except pl.exceptions.PolarsError as error:
        schemas = (
            scan_table(dataset, shard, table).collect_schema() for table in ("decisions", *_KEYS)
        )
        columns = ", ".join(dict.fromkeys(name for schema in schemas for name in schema))
        fault = str(error).strip().partition("\n")[0].partition("; valid columns")[0]
        raise UsageError(
            f"Cannot select by {in_words(where)}: {fault}. The columns are {columns}."
        ) from error
    chosen = np.zeros(shard.decisions, bool)
    chosen[places] = True
    return chosen


def _by_seat(table: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each seat."""
    lists = [name for name, type in table.collect_schema().items() if type == pl.List]
    return table.explode([name for name in lists if name not in _OTHER_LISTS])
