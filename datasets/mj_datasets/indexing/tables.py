"""A shard's tables, with the columns of today's index whichever version stored them."""

import io

import polars as pl

from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard


def scan_table(dataset: Dataset, shard: Shard, table: str) -> pl.LazyFrame:
    """Checked against the manifest. A table that the shard lacks is made from its events."""
    if table in shard.files:
        return upgraded(pl.scan_parquet(io.BytesIO(dataset.read(shard, table))), table)
    from mj_datasets.indexing.play import play_tables_of

    return pl.scan_parquet(io.BytesIO(play_tables_of(dataset.samples(shard, ()), shard)[table]))


def game_ids(dataset: Dataset, shard: Shard) -> list[str]:
    """In the order of its tar."""
    return scan_table(dataset, shard, "games").select("game_id").collect().to_series().to_list()


def upgraded(rows: pl.LazyFrame, table: str) -> pl.LazyFrame:
    """Version 1 named no rulesets, and held all games to Tenhou's."""
    if table != "games" or "ruleset" in rows.collect_schema():
        return rows
    changes = (pl.when(~pl.col(n)).then(pl.lit(f"{n}=false")) for n in ("red_fives", "open_tanyao"))
    return rows.with_columns(
        ruleset=pl.lit("tenhou"), rule_changes=pl.concat_list(changes).list.drop_nulls()
    )
