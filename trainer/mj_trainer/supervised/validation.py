"""Validation, shared among the ranks."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

from mj_agent import Model
from mj_common import cli
from mj_datasets import Batch, Dataset
from mj_trainer.evaluation.scores import Scores
from mj_trainer.evaluation.selection import stream_for
from mj_trainer.run.world import World

_BATCH_SIZE = 1024


class Validation:
    def __init__(self, model: Model, dataset: Dataset, where: Any, world: World) -> None:
        """Raises `NoRows` if the validation split has none for the model."""
        self._model, self._world = model, world
        ways = {"where": where, "prefetch": False, **world.share}
        self._stream = stream_for([model], dataset, "val", _BATCH_SIZE, **ways)
        self._kept: list[Batch] = []

    def report(self, rows: int | None = None) -> dict[str, Any]:
        """Scores on every row, or on about so many `rows`, which are the same each time."""
        stream, world = self._stream, self._world
        stream.set_epoch(0)
        own, total = (Scores(self._model, stream.dataset) for _ in range(2))
        quiet = bool(rows) or not world.is_first
        with cli.Progress("Validating", stream.rows, "decisions", quiet=quiet) as bar:
            for batch in self._sample(rows) if rows else stream:
                own.add(batch)
                bar.advance(int(batch.weights.sum()) * world.size)
        for tallies in world.gather(own.tallies):
            for name, tally in tallies.items():
                total.tallies[name].sums.update(tally.sums)
        return total.report()

    def _sample(self, rows: int) -> Iterable[Batch]:
        batches = math.ceil(rows / self._world.size / _BATCH_SIZE)
        self._kept = self._kept or list(islice(self._stream, batches))
        return self._kept
