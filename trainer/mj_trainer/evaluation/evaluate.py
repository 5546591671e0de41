"""One pass of some models over a split."""

from collections.abc import Callable, Sequence

from mj_agent.model.model import Model
from mj_agent.model.policy import Prediction
from mj_common import cli
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.stream import Stream
from mj_datasets.shards.dataset import Dataset
from mj_trainer.evaluation.scores import Scores, needs_hidden, rows_for
from mj_trainer.evaluation.selection import condition

BATCH_SIZE = 2048


def evaluate(
    models: Sequence[Model],
    dataset: Dataset,
    split: str = "val",
    *,
    where: str | None = None,
    player: str | None = None,
    symmetries: int = 1,
    on_prediction: Callable[[Batch, Prediction], None] | None = None,
) -> list[Scores]:
    """Each model's scores on the same rows, every one of which is counted once."""
    heads = {head for model in models for head in model.heads}
    dataset = dataset.with_history(any(model.network.reads_history for model in models))
    stream = Stream(
        dataset,
        split,
        BATCH_SIZE,
        rows=rows_for(heads),
        where=condition(where, player),
        shuffle=False,
        hidden=needs_hidden(heads),
    )
    layouts = dataset.layout, dataset.hidden_layout
    scores = [Scores(model, layouts, symmetries) for model in models]
    scores[0].on_prediction = on_prediction
    with cli.Progress("Evaluating", stream.rows, "decisions") as progress:
        for batch in stream:
            progress.advance(max(each.add(batch) for each in scores))
    return scores
