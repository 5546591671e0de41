"""A Parquet file with a row for each decision: the index's columns, and the model's answer."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mj_agent import Prediction
from mj_agent.model.moves import MOVES, move_numbers
from mj_common.files import replacing
from mj_datasets import Batch, Dataset, Index
from mj_engine import TILE_NAMES

_CHOICES = {move: choice.name.lower() for move, (choice, _) in enumerate(MOVES)}
_TILES = {move: TILE_NAMES[kind] for move, (_, kind) in enumerate(MOVES) if kind >= 0}


def answers_to(batch: Batch, prediction: Prediction) -> pl.DataFrame:
    """Some 20 bytes for each decision, so that those of a whole dataset can be kept."""
    logs, rows = prediction.log_policy(), np.arange(len(batch))
    made, likeliest = move_numbers(batch.actions["choice"], batch.actions["tile"]), logs.argmax(1)
    columns: dict[str, Any] = {
        "number": batch.games.astype(np.uint32),
        "row": batch.rows,
        "probability": np.exp(logs[rows, made]).astype(np.float32),
        "model_move": likeliest.astype(np.int16),
        "model_probability": np.exp(logs[rows, likeliest]).astype(np.float32),
        "agrees": made == likeliest,
    }
    # A move that no trained head gives is not a miss. Padding has only one move.
    is_judged = np.isfinite(logs[rows, made]) & (np.isfinite(logs).sum(1) > 1)
    return pl.DataFrame(columns).filter(is_judged)


def write_decisions(parts: list[pl.DataFrame], dataset: Dataset, split: str, path: Path) -> None:
    index, move = Index(dataset), pl.col("model_move")
    decisions = index.decisions if split == "all" else index.decisions.filter(split=split)
    answers = pl.concat(parts).lazy().cast({"row": decisions.collect_schema()["row"]})
    numbers = index.games.select("game_id").with_row_index("number")
    rows = decisions.join(numbers, on="game_id", maintain_order="left")
    rows = rows.join(answers, on=["number", "row"], maintain_order="left").with_columns(
        model_choice=move.replace_strict(_CHOICES),
        model_tile=move.replace_strict(_TILES, default=None),
    )
    with replacing(path) as partial, partial.open("wb") as file:
        rows.drop("number", "model_move").sink_parquet(file)
