"""A dataset's index as polars frames, and the way from its rows to their tensors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_common.errors import MjError
from mj_common.files import size_of
from mj_datasets.indexing.tables import scan_table, upgraded
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.manifest import Shard, paths_to_try
from mj_datasets.shards.storage import Folder
from mj_engine.features.layout import Layout
from mj_engine.rules.decisions import ACTION, OUTCOME, Decisions

if TYPE_CHECKING:
    from torch import Tensor

_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # bytes of a path that polars cannot open


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Some decisions. Every array has an entry for each along its first axis."""

    _packed: Decisions
    _layout: Layout
    _hidden_layout: Layout

    def __len__(self) -> int:
        return len(self._packed)

    def __repr__(self) -> str:
        return f"<{len(self):,} rows of {len(self.names)} features>"

    @property
    def names(self) -> tuple[str, ...]:
        """Of the features."""
        return self._layout.names

    @property
    def packed(self) -> NDArray[np.uint8]:
        """The features as `Model.predict` takes them."""
        return self._packed.features

    @property
    def actions(self) -> NDArray[np.void]:
        """Records of what was legal and what was chosen."""
        return self._packed.actions

    @property
    def outcomes(self) -> NDArray[np.void]:
        """Records of how the round and the game ended for the seat."""
        return self._packed.outcomes

    def feature(self, name: str) -> NDArray[np.uint8]:
        """A plane `(rows, 34)` or a scalar `(rows,)`, with a second axis if it has seats."""
        return self._layout.unpack(self._packed.features, name)

    def hidden(self, name: str) -> NDArray[np.uint8]:
        """The same for a label that the seat could not see, such as `opponent_hand`."""
        return self._hidden_layout.unpack(self._packed.hidden, name)

    def tensors(self, names: Sequence[str] | None = None) -> "tuple[Tensor, Tensor]":
        """A network's input: planes `(rows, 34, channels)` and scalars `(rows, channels)`."""
        from mj_datasets.loading.tensors import Expander

        return Expander(self._layout, names)(self._packed.features)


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
        wanted, dataset = frame.select(address).with_row_index("place").collect(), self.dataset
        loaded = Decisions(
            features=np.zeros((len(wanted), dataset.layout.width), np.uint8),
            actions=np.zeros(len(wanted), ACTION),
            hidden=np.zeros((len(wanted), dataset.hidden_layout.width), np.uint8),
            outcomes=np.zeros(len(wanted), OUTCOME),
        )
        shards = {shard.name: shard for shard in dataset.manifest.shards}
        for (name,), of_shard in wanted.group_by("shard"):  # so that each is read only once
            stored = dataset.samples(shards[name]) if name in shards else ()
            samples = {sample.game_id: sample for sample in stored}
            for game_id, places, numbers in of_shard.group_by("game_id").agg("place", "row").rows():
                decisions = samples[game_id].decisions() if game_id in samples else ()
                if beyond := [row for row in numbers if row not in range(len(decisions))]:
                    raise MjError(
                        f"{dataset.location} has no row {beyond[0]} of the game {game_id} in the "
                        f"shard {name}. If it was built again since these rows were read, open it "
                        "and select them again."
                    )
                for array, values in vars(decisions).items():
                    getattr(loaded, array)[places] = values[numbers]
        return Rows(loaded, dataset.layout, dataset.hidden_layout)

    def _scan(self, table: str) -> pl.LazyFrame:
        storage, shards = self.dataset.storage, self.dataset.manifest.shards
        is_stored = all(table in shard.files for shard in shards)
        if is_stored and isinstance(storage, Folder) and not _NOT_UTF8.search(storage.location):
            paths = [_local_path(storage.root, shard, table) for shard in shards]
            return upgraded(pl.scan_parquet(paths, glob=False), table)

        # polars could fetch a URL itself, but without the dataset's retries, checksums and cache.
        def fetch(shard: Shard) -> pl.DataFrame:
            return scan_table(self.dataset, shard, table).collect()

        schema = fetch(shards[0]).schema
        return pl.concat(pl.defer(partial(fetch, shard), schema=schema) for shard in shards)


def _local_path(root: Path, shard: Shard, table: str) -> Path:
    """A build since the dataset was opened may have retired the shard, or just this table."""
    paths = [root / path for path in paths_to_try(shard, table)]
    return next((path for path in paths if size_of(path) == shard.files[table].size), paths[0])
