"""The rows that a stream draws on: which they are, and reading any run of them."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_datasets.loading.where import Where
from mj_datasets.shards.dataset import DamagedShard, Dataset
from mj_datasets.shards.manifest import Shard
from mj_datasets.shards.row_kinds import RowKind, row_mask
from mj_datasets.shards.samples import Sample


class Source(NamedTuple):
    """A shard, and how many of its rows are selected."""

    shard: Shard
    first_game: int
    size: int
    kind: RowKind
    chosen: NDArray[np.uint8] | None = None
    """A bit for each decision, if an expression chose among them."""


class GameRows(NamedTuple):
    """Some rows of one game, whose features are still compressed."""

    sample: Sample
    number: int
    actions: NDArray[np.void]
    """Of the whole game."""
    rows: NDArray[np.intp]


def find_sources(
    dataset: Dataset, split: str, kind: RowKind, where: "Where | None"
) -> list[Source]:
    """The shards of a split that hold selected rows. Without `where`, the manifest tells."""
    if where is not None:
        from mj_datasets.loading.selection import Selection  # and polars with it, so only now

        select = Selection(dataset, kind, where)
    shards, sources = dataset.manifest.shards, []
    starts = accumulate((shard.games for shard in shards), initial=0)
    first_games = dict(zip((shard.name for shard in shards), starts, strict=False))
    for shard in dataset.manifest.of_split(split):
        count, bits = shard.decisions if kind == "all" else shard.rows[kind], None
        if where is not None:
            chosen = select(shard)
            count, bits = int(chosen.sum()), np.packbits(chosen)
        if count:
            sources.append(Source(shard, first_games[shard.name], count, kind, bits))
    return sources


def cut(sources: Iterable[Source], start: int, stop: int) -> Iterator[tuple[Source, range]]:
    """Each source's part of the rows `start` to `stop`, with the sources laid end to end."""
    for source in sources:
        if part := range(max(start, 0), min(stop, source.size)):
            yield source, part
        start, stop = start - source.size, stop - source.size


def games_of(dataset: Dataset, source: Source, part: range, arrays: set[str]) -> Iterator[GameRows]:
    chosen = None if source.chosen is None else np.unpackbits(source.chosen)
    shard, decisions, selected = source.shard, 0, 0
    for number, sample in enumerate(dataset.samples(shard, arrays), source.first_game):
        actions = sample.actions()
        if chosen is None:
            rows = np.flatnonzero(row_mask(actions, source.kind))
        else:
            rows = np.flatnonzero(chosen[decisions : decisions + len(actions)])
        wanted = rows[max(part.start - selected, 0) : max(part.stop - selected, 0)]
        decisions, selected = decisions + len(actions), selected + len(rows)
        if len(wanted):
            yield GameRows(sample, number, actions, wanted)
    if (decisions, selected) != (shard.decisions, source.size):
        raise DamagedShard(
            f"{dataset.location}/{shard.files['tar'].path} does not hold the rows that the "
            "manifest counts. Run mj-inspect verify and then mj-build-shards to repair it.",
            shard.name,
        )
