"""Validation, shared among the ranks."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from mj_agent.model.model import Model
from mj_common import cli
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.stream import NoRows, Position, Stream
from mj_datasets.loading.where import Where
from mj_datasets.shards.dataset import Dataset
from mj_trainer.evaluation.scores import Scores, needs_hidden, rows_for
from mj_trainer.run.world import World

_BATCH_SIZE = 1024


class Validation:
    """Reports are empty if the validation split has no row for the model."""

    def __init__(
        self,
        model: Model,
        dataset: Dataset | None,
        where: "Where | None",
        sample_rows: int,
        world: World,
    ) -> None:
        self._model, self._world = model, world
        share = -(-sample_rows // world.size)
        self._sample_batches = -(-share // _BATCH_SIZE)
        self._sample: list[Batch] = []
        self._stream: Stream | None = None
        if dataset is None:
            return
        dataset = dataset.with_history(model.network.reads_history)
        self._layouts = dataset.layout, dataset.hidden_layout
        with suppress(NoRows):
            self._stream = Stream(
                dataset,
                "val",
                _BATCH_SIZE,
                rows=rows_for(model.heads),
                where=where,
                rank=world.rank,
                world_size=world.size,
                hidden=needs_hidden(model.heads),
                prefetch=False,
            )

    @property
    def rows(self) -> int:
        return self._stream.rows if self._stream else 0

    def on_sample(self) -> dict[str, Any]:
        """Scores on the same few rows each time."""
        if not self._sample:
            self._sample = list(islice(self._batches(), self._sample_batches))
        return self._score(self._sample, quiet=True)

    def on_split(self) -> dict[str, Any]:
        """Scores on every row, once."""
        return self._score(self._batches(), quiet=not self._world.is_first)

    def _batches(self) -> Iterable[Batch]:
        if self._stream is None:
            return ()
        self._stream.position = Position()
        return self._stream

    def _score(self, batches: Iterable[Batch], quiet: bool) -> dict[str, Any]:
        if self._stream is None:
            return {}
        own, total = (Scores(self._model, self._layouts) for _ in range(2))
        with cli.Progress("Validating", self.rows, "decisions", quiet=quiet) as bar:
            for batch in batches:
                bar.advance(own.add(batch) * self._world.size)
        for tallies in self._world.gather(own.tallies):
            for name, tally in tallies.items():
                total.tallies[name].merge(tally)
        return total.report()
