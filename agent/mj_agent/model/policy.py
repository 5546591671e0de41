"""From a network's logits to probabilities of legal moves."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mj_agent.networks.heads import Head
from mj_datasets.loading.batch import CHOICE_GROUPS
from mj_engine.compiling import bits
from mj_engine.compiling.jit import kernel
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import KINDS, NO_TILE
from mj_engine.rules.decisions import TILE_MASKS, Choice

MASKED = -1e9
"""The logit of a move that is ruled out. It is finite, so that 0 × log 0 is 0 in an entropy."""

TILE_CHOICES = tuple(TILE_MASKS)
"""The choices that go on to name a tile, in the order of the tile logits."""
TILE_HEADS = (Head.DISCARD, Head.RIICHI, Head.KAN)
"""The head that each row of tile logits belongs to."""
LEGAL_KINDS = tuple(TILE_MASKS[choice] for choice in TILE_CHOICES)
"""The field of an ACTION record that masks each."""

FURITEN = 2  # the value of the feature `safe`

Floats = NDArray[np.float32]


def known_choices(heads: Collection[Head]) -> NDArray[np.bool_]:
    """The choices whose logits mean something. DISCARD and PASS, fixed at 0, always do."""
    known = np.zeros(len(Choice), bool)
    known[[Choice.DISCARD, Choice.PASS]] = True
    known[[choice for head in heads for choice in CHOICE_GROUPS.get(head, ())]] = True
    return known


def members(sets: NDArray[np.integer], count: int) -> NDArray[np.bool_]:
    """With an axis of `count` added: the lowest bits of each set of choices or kinds."""
    octets = sets.astype("<i8")[..., None].view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little").view(np.bool_)


def legal_tile_logits(logits: Floats, actions: NDArray[np.void]) -> Floats:
    """With MASKED for what is illegal."""
    masked = np.full(logits.shape, MASKED, np.float32)
    legal = np.stack([actions[name] for name in LEGAL_KINDS], axis=1) & (1 << KINDS) - 1
    _copy_members(np.ascontiguousarray(logits), legal, masked)
    return masked


@kernel
def _copy_members(logits: Any, sets: Any, copies: Any) -> None:
    for row in range(len(sets)):
        for head in range(sets.shape[1]):
            for kind in bits.members(sets[row, head]):
                copies[row, head, kind] = logits[row, head, kind]


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def best_choices(logits: Floats) -> NDArray[np.int64]:
    """The likeliest choice of each row. The runs of a chi count together against the rest."""
    probabilities, runs = softmax(logits), list(CHOICE_GROUPS["chi"])
    best_run = np.take(runs, probabilities[:, runs].argmax(1))
    probabilities[np.arange(len(probabilities)), best_run] = probabilities[:, runs].sum(1)
    return probabilities.argmax(1)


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
    """`(rows, 4, 4)`: the chance that a seat, counted from the viewer, ends in each place.
    With three players, the last seat is the empty one, here and among the opponents."""
    memory: Floats | None = None
    """What a model with memory is to be given at the seat's next decision of the round."""
    extras: dict[str, Floats] | None = None
    """The raw outputs of the model's `EXTRA_HEADS`, by name."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**_joined([vars(part) for part in parts]))

    def choice_probabilities(self) -> Floats:
        return softmax(self.choice_logits)

    def move_probabilities(self, row: int) -> dict[tuple[Choice, int], float]:
        """The chance of each move of a row: a choice, and its kind or NO_TILE. Best first."""
        choices, tiles = softmax(self.choice_logits[row]), softmax(self.tile_logits[row])
        moves = {}
        for choice in map(Choice, np.flatnonzero(self.choice_logits[row] > MASKED / 2).tolist()):
            if choice in TILE_CHOICES:
                head = TILE_CHOICES.index(choice)
                for kind in np.flatnonzero(self.tile_logits[row, head] > MASKED / 2).tolist():
                    moves[choice, kind] = float(choices[choice] * tiles[head, kind])
            else:
                moves[choice, NO_TILE] = float(choices[choice])
        return dict(sorted(moves.items(), key=lambda move: -move[1]))

    def discard_probabilities(self) -> Floats:
        """`(rows, 34)`: each kind's chance, given that one is discarded, with riichi or not."""
        manner = softmax(self.choice_logits[:, [Choice.DISCARD, Choice.RIICHI]])
        return (manner[:, :, None] * softmax(self.tile_logits[:, :2])).sum(1)


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return None if parts[0] is None else np.concatenate(parts)


def ron_risks(prediction: Prediction, features: NDArray[np.uint8]) -> Floats:
    """`(rows, 3, 34)`: the chance that a kind completes an opponent's hand, and is no furiten."""
    assert prediction.waits is not None
    return prediction.waits * (FEATURES.unpack(features, "safe") < FURITEN)
