"""A dataset's index as polars frames, and the way from its rows to their tensors."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from mj_common.errors import MjError
from mj_datasets.indexing.tables import scan_table, upgraded
from mj_datasets.inspecting.rows import Rows, load_rows
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard, retired_path
from mj_datasets.shards.storage import Folder

_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # bytes of a path that polars cannot open


class Index:
    """The tables of a dataset in a folder or at a URL, as its manifest lists them."""

    def __init__(self, dataset: Dataset | str | Path) -> None:
        self.dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        if not self.dataset.manifest.shards:
            raise MjError(f"{self.dataset.location} holds no games. Add some with mj-build-shards.")

    @property
    def games(self) -> pl.LazyFrame:
        return self._scan("games")

    @property
    def rounds(self) -> pl.LazyFrame:
        return self._scan("rounds")

    @property
    def decisions(self) -> pl.LazyFrame:
        return self._scan("decisions")

    @property
    def wins(self) -> pl.LazyFrame:
        return self._scan("wins")

    @property
    def discards(self) -> pl.LazyFrame:
        return self._scan("discards")

    def load(self, rows: pl.DataFrame | pl.LazyFrame | Mapping[str, Any]) -> Rows:
        """What the shards hold for some rows of `decisions`, in their order.

        They need the columns `shard`, `game_id` and `row`. A mapping is a single row.
        """
        frame = (pl.DataFrame([dict(rows)]) if isinstance(rows, Mapping) else rows).lazy()
        address = ["shard", "game_id", "row"]
        if missing := [name for name in address if name not in frame.collect_schema()]:
            raise MjError(
                f"These rows do not say where they lie: they lack {', '.join(missing)}. "
                f"Keep the columns {', '.join(address)} of the decisions table."
            )
        return load_rows(self.dataset, frame.select(address).collect().rows())

    def _scan(self, table: str) -> pl.LazyFrame:
        storage, shards = self.dataset.storage, self.dataset.manifest.shards
        is_stored = all(table in shard.files for shard in shards)
        if is_stored and isinstance(storage, Folder) and not _NOT_UTF8.search(storage.location):
            paths = [_local_path(storage.root, shard, table) for shard in shards]
            return upgraded(pl.scan_parquet(paths, glob=False), table)

        # polars could fetch a URL itself, but without the dataset's retries, checksums and cache.
        def batches(
            columns: list[str] | None, where: pl.Expr | None, limit: int | None, _size: int | None
        ) -> Iterator[pl.DataFrame]:
            for shard in shards:
                frame = read_table(self.dataset, shard, table)
                if limit is not None:
                    frame = frame.head(limit)
                    limit -= len(frame)
                frame = frame if where is None else frame.filter(where)
                yield frame if columns is None else frame.select(columns)
                if limit == 0:
                    return

        schema = read_table(self.dataset, shards[0], table).schema
        return register_io_source(batches, schema=schema)


def read_table(
    dataset: Dataset, shard: Shard, table: str, columns: list[str] | None = None
) -> pl.DataFrame:
    """One shard's part of a table, checked against the manifest."""
    return scan_table(dataset, shard, table).select(columns or pl.all()).collect()


def _local_path(root: Path, shard: Shard, table: str) -> Path:
    """A build since the dataset was opened may have retired the shard, or just this table."""
    placed, retired = root / shard.files[table].path, root / retired_path(shard.name, table)
    size = shard.files[table].size
    return next((p for p in (placed, retired) if p.exists() and p.stat().st_size == size), placed)
