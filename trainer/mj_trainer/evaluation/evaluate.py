"""One pass of a model over a split."""

from typing import Any

from mj_agent.model.model import Model
from mj_common import cli
from mj_datasets.loading.stream import Stream
from mj_datasets.shards.dataset import Dataset
from mj_trainer.evaluation.scores import Scores, needs_hidden, rows_for
from mj_trainer.evaluation.selection import condition

BATCH_SIZE = 2048


def evaluate(
    model: Model,
    dataset: Dataset,
    split: str = "val",
    *,
    where: str | None = None,
    player: str | None = None,
    symmetries: int = 1,
) -> dict[str, Any]:
    """The scores of each head that the model has, with every row counted once."""
    stream = Stream(
        dataset,
        split,
        BATCH_SIZE,
        rows=rows_for(model.heads),
        where=condition(where, player),
        shuffle=False,
        hidden=needs_hidden(model.heads),
    )
    scores = Scores(model, (dataset.layout, dataset.hidden_layout), symmetries)
    with cli.Progress("Evaluating", stream.rows, "decisions") as progress:
        for batch in stream:
            progress.advance(scores.add(batch))
    return scores.report()
