"""Whether the deal-in risks that a review shows are true probabilities.

    python -m benchmarks.risks starter data/shards --split test

It takes every tile that a player held at a discard, and asks whether it was an opponent's wait.
"""

from itertools import pairwise

import numpy as np
import tyro

from mj_agent import load_model
from mj_agent.model.policy import FURITEN, ron_risks
from mj_datasets import Stream

EDGES = 0, 0.01, 0.03, 0.06, 0.1, 0.15, 1


def main(model: str, shards: str, /, split: str = "val") -> None:
    loaded, sums = load_model(model), np.zeros((3, len(EDGES) - 1))
    stream = Stream(shards, split, 4096, rows="discard", hidden=True, shuffle=False)
    layout, hidden_layout = stream.dataset.layout, stream.dataset.hidden_layout
    for batch in stream:
        prediction = loaded.predict(batch.features, batch.actions, layout=layout)
        shown = 1 - (1 - ron_risks(prediction, batch.features)).prod(1)
        waits = hidden_layout.unpack(batch.hidden, "opponent_waits") > 0
        is_wait = (waits & (layout.unpack(batch.features, "safe") < FURITEN)).any(1)
        held = (layout.unpack(batch.features, "hand") > 0) & (batch.weights > 0)[:, None]
        for row, weights in zip(sums, (None, shown[held], is_wait[held] * 1.0), strict=True):
            row += np.histogram(shown[held], EDGES, weights=weights)[0]
    print("| Risk shown | Tiles | Its mean | Tiles that were waits |")
    for (low, high), (tiles, shown, waits) in zip(pairwise(EDGES), sums.T, strict=True):
        cells = f"{low:.0%} to {high:.0%}", f"{tiles:,.0f}", f"{shown / tiles:.2%}"
        print("|", " | ".join([*cells, f"{waits / tiles:.2%}"]), "|")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
