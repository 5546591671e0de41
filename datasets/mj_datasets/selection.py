"""Subsets of a dataset's decisions, chosen by an expression over the index."""

import io

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_datasets.batch import RowKind
from mj_datasets.dataset import Dataset
from mj_datasets.errors import UsageError
from mj_datasets.manifest import Shard


def select(
    dataset: Dataset, shard: Shard, rows: RowKind, where: pl.Expr | str
) -> NDArray[np.bool_]:
    """Which of a shard's decisions are of the kind `rows` and satisfy `where`, SQL if it is text.

    `where` may name the columns of `decisions`, and those of `games` as the deciding seat has them.
    """
    decisions, games = (
        pl.scan_parquet(io.BytesIO(dataset.read(shard, table))) for table in ("decisions", "games")
    )
    of_game, of_decision = games.collect_schema(), decisions.collect_schema()
    seats = games.explode([name for name, type in of_game.items() if type == pl.List])
    seats = seats.drop(name for name in of_game if name in of_decision and name not in _KEY)
    try:
        condition = pl.sql_expr(where) if isinstance(where, str) else where
        if not set(condition.meta.root_names()) <= set(of_decision):
            decisions = decisions.join(seats, on=_KEY, how="left", maintain_order="left")
        kind = pl.lit(True) if rows == "all" else pl.col(_ROW_COLUMNS.get(rows, f"can_{rows}"))
        numbered = decisions.with_row_index("_place").filter(condition).filter(kind)
        places = numbered.select("_place").collect().to_series().to_numpy()
    except pl.exceptions.PolarsError as error:
        columns = ", ".join(dict.fromkeys([*of_decision, *of_game]))
        fault = str(error).strip().partition("\n")[0].partition("; valid columns")[0]
        raise UsageError(
            f"Cannot select by {where}: {fault}. The columns are {columns}."
        ) from error
    chosen = np.zeros(shard.decisions, bool)
    chosen[places] = True
    return chosen


_KEY = ["game_id", "seat"]
_ROW_COLUMNS = {"discard": "free_discard"}
