"""How to fill in a bare hand: real quiet positions, cut down to hand, dora, winds and turn.

    python -m benchmarks.bare_hands data/shards --split val

Quiet: the seat's hand is closed, nobody is in riichi or has two calls, it is not the last round,
and the turn is 3 to 12.
"""

from collections import defaultdict

import numpy as np
import polars as pl
import tyro

from mj_agent import load_model
from mj_agent.asking.filling import USUAL_TURN, fill
from mj_agent.asking.question import read_question
from mj_common.intervals import Z95
from mj_datasets import Index
from mj_engine import TILE_NAMES
from mj_engine.drivers.position import observe_positions


def main(shards: str, /, model: str = "starter", split: str = "val", positions: int = 2000) -> None:
    index, network = Index(shards), load_model(model)
    closed = index.decisions.filter(
        "free_discard",
        pl.col("turn").is_between(3, 12),
        split=split,
        calls=0,
        opponents_in_riichi=0,
    )
    table = closed.collect().sample(fraction=1, shuffle=True, seed=0).head(3 * positions)
    rows = index.load(table)
    is_quiet = (rows.feature("calls").max(1) < 2) & (rows.feature("rounds_left") > 0)
    is_quiet &= rows.feature("hand").sum(1) == 14  # a closed kan is no call
    dora, winds = (
        rows.feature("dora"),
        [rows.feature(name).argmax(1) for name in ("seat_wind", "round_wind")],
    )
    probabilities = defaultdict(list)
    for at in np.flatnonzero(is_quiet)[:positions].tolist():
        row = table.row(at, named=True)
        question = read_question(
            row["hand"],
            dora=" ".join(TILE_NAMES[kind] for kind in np.repeat(np.arange(34), dora[at])),
            seat=TILE_NAMES[winds[0][at]],
            round=TILE_NAMES[winds[1][at]],
        )
        ways = {
            "empty rivers, the first turn": fill(question, 1, 1, rivers=False),
            "empty rivers, the turn's wall": fill(question, row["turn"], 1, rivers=False),
            "the same, each tile as the drawn one": fill(question, row["turn"], 14, rivers=False),
            "drawn rivers, once": fill(question, row["turn"], 1),
            "drawn rivers, 28 times": fill(question, row["turn"]),
            "the same, turn not given": fill(question, USUAL_TURN[row["shanten"]]),
        }
        seen = {way: observe_positions(each)[:2] for way, each in ways.items()}
        seen["the whole real position"] = rows.packed[at : at + 1], rows.actions[at : at + 1]
        for way, (features, actions) in seen.items():
            policy = network.predict(features, actions).discard_probabilities().mean(0)
            made = TILE_NAMES.index(row["tile"])
            probabilities[way].append((policy.argmax() == made, -np.log(max(policy[made], 1e-7))))
    for way, scores in probabilities.items():
        top1, loss = np.mean(scores, axis=0)
        margin = Z95 * np.sqrt(top1 * (1 - top1) / len(scores))
        print(f"{way:<40} {top1:.1%} ± {margin:.1%} of {len(scores):,}, log loss {loss:.3f}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
