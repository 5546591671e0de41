"""Which rows of a dataset a model learns from and is scored on."""

from collections.abc import Collection, Sequence
from typing import Any

from mj_agent import Head, Model
from mj_agent.networks.heads import FORECAST_HEADS
from mj_datasets import Dataset, Stream
from mj_datasets.loading.where import Where
from mj_datasets.shards.row_kinds import ROW_KINDS, RowKind


def rows_for(heads: Collection[Head]) -> RowKind:
    acting = set(heads) - {Head.HIDDEN}
    return next((kind for kind in ROW_KINDS if acting == {kind}), "all")


def condition(where: str | None, player: str | None) -> "Where | None":
    """What `--where` and `--player` select. A name is compared as a value, and never is SQL."""
    if player is None:
        return where
    import polars as pl

    is_player = pl.col("player") == player
    return is_player if where is None else [is_player, where]


def stream_for(
    models: Sequence[Model], dataset: Dataset, split: str, batch_size: int, **ways: Any
) -> Stream:
    """With the rows, the labels and the history that the models need, unless `ways` say else."""
    heads = {head for model in models for head in model.heads}
    needs: dict[str, Any] = {"rows": rows_for(heads), "hidden": bool(heads & FORECAST_HEADS)}
    dataset = dataset.with_history(any(model.network.reads_history for model in models))
    return Stream(dataset, split, batch_size, **needs | ways)
