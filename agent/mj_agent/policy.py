"""From a network's logits to probabilities of legal moves."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mj_agent.network.settings import Head
from mj_datasets.batch import CHOICE_GROUPS
from mj_engine.decisions import Choice

MASKED = -1e9
"""The logit of a move that is ruled out. It is finite, so that 0 × log 0 is 0 in an entropy."""

TILE_HEADS = (Head.DISCARD, Head.RIICHI, Head.KAN)
"""The head that each row of tile logits belongs to."""

Floats = NDArray[np.float32]


def known_choices(heads: Collection[Head]) -> NDArray[np.bool_]:
    """The choices whose logits mean something. DISCARD and PASS, fixed at 0, always do."""
    known = np.zeros(len(Choice), bool)
    known[[Choice.DISCARD, Choice.PASS]] = True
    known[[choice for head in heads for choice in CHOICE_GROUPS.get(head, ())]] = True
    return known


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's answer, a row for each decision. What no trained head gives is None."""

    choice_logits: Floats
    """`(rows, 10)`, by `Choice`; MASKED where illegal or untrained. DISCARD and PASS are 0."""
    tile_logits: Floats
    """`(rows, 3, 34)` for a discard, a riichi and a kan; MASKED where illegal, 0 if untrained."""
    tenpai: Floats | None = None
    """`(rows, 3)`: the chance that each opponent is in tenpai, the next to play first."""
    waits: Floats | None = None
    """`(rows, 3, 34)`: the chance that a kind completes that opponent's hand."""
    value: Floats | None = None
    """`(rows,)`: the points that the seat can expect to gain in this round."""
    win: Floats | None = None
    """`(rows,)`: the chance that the seat wins this round."""
    deal_in: Floats | None = None
    """`(rows,)`: the chance that it deals in."""
    placements: Floats | None = None
    """`(rows, 4, 4)`: the chance that a seat, counted from the viewer, ends in each place."""

    def choice_probabilities(self) -> Floats:
        return softmax(self.choice_logits)

    def discard_probabilities(self) -> Floats:
        """`(rows, 34)`: each kind's chance, given that one is discarded, with riichi or not."""
        manner = softmax(self.choice_logits[:, [Choice.DISCARD, Choice.RIICHI]])
        return (manner[:, :, None] * softmax(self.tile_logits[:, :2])).sum(1)
