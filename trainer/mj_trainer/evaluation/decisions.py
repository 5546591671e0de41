"""A Parquet file with a row for each decision: the index's columns, and the model's answer."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from mj_agent.model.moves import CHOICE_OF, KIND_OF_MOVE, move_numbers
from mj_agent.model.policy import Prediction
from mj_common.files import replacing
from mj_datasets.indexing.tables import game_ids, scan_table
from mj_datasets.loading.batch import Batch
from mj_datasets.shards.dataset import Dataset
from mj_engine import TILE_NAMES, Choice


class DecisionRows:
    """Keeps 20 bytes for each decision, and joins the index to them a shard at a time."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []

    def add(self, batch: Batch, prediction: Prediction) -> None:
        logs, rows = prediction.log_policy(), np.arange(len(batch))
        made, likeliest = (
            move_numbers(batch.actions["choice"], batch.actions["tile"]),
            logs.argmax(1),
        )
        columns: dict[str, Any] = {
            "game": batch.games.astype(np.int32),
            "row": batch.rows,
            "probability": np.exp(logs[rows, made]).astype(np.float32),
            "model_move": likeliest.astype(np.int16),
            "model_probability": np.exp(logs[rows, likeliest]).astype(np.float32),
            "agrees": made == likeliest,
        }
        # A move that no trained head gives is not a miss.
        self._parts.append(
            pl.DataFrame(columns).filter(
                np.isfinite(logs[rows, made]) & (np.isfinite(logs).sum(1) > 1)
            )
        )

    def write(self, dataset: Dataset, split: str, path: Path) -> int:
        """Returns the number of rows."""
        answers = pl.concat(self._parts).sort("game")
        tables = (table.to_arrow() for table in self._by_shard(answers, dataset, split))
        first = next(tables)
        with replacing(path) as partial, pq.ParquetWriter(partial, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
        return len(answers)

    def _by_shard(
        self, answers: pl.DataFrame, dataset: Dataset, split: str
    ) -> Iterator[pl.DataFrame]:
        choices = pl.Series([Choice(choice).name.lower() for choice in CHOICE_OF])
        tiles = pl.Series([TILE_NAMES[kind] if kind >= 0 else None for kind in KIND_OF_MOVE])
        first = 0
        for shard in dataset.manifest.shards:
            if split in ("all", shard.split):
                start, stop = np.searchsorted(answers["game"], [first, first + shard.games])
                own = answers[start:stop]
                named = own.with_columns(
                    game_id=pl.Series(game_ids(dataset, shard)).gather(own["game"] - first),
                    model_choice=choices.gather(own["model_move"]),
                    model_tile=tiles.gather(own["model_move"]),
                ).drop("game", "model_move")
                index = scan_table(dataset, shard, "decisions").collect()
                keys = {name: index.schema[name] for name in ("game_id", "row")}
                yield index.join(named.cast(pl.Schema(keys)), on=list(keys), maintain_order="left")
            first += shard.games
