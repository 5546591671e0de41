"""The heads that a network can be trained on. Needs no torch."""

from dataclasses import dataclass
from enum import StrEnum


class Head(StrEnum):
    """A part of the network's output that is trained, or left untrained, as a whole."""

    DISCARD = "discard"
    RIICHI = "riichi"
    CHI = "chi"
    PON = "pon"
    KAN = "kan"
    WIN = "win"
    ABORT = "abort"
    HIDDEN = "hidden"  # the opponents' tenpai and waits
    VALUE = "value"  # the round's outcome
    RANK = "rank"  # the game's finishing order


FORECAST_HEADS = frozenset({Head.HIDDEN, Head.VALUE, Head.RANK})
MOVE_HEADS = frozenset(Head) - FORECAST_HEADS


@dataclass(frozen=True)
class ExtraHead:
    """A forecast that is learned beside the moves, and that no move reads."""

    outputs: int
    by_kind: bool = False
    """Whether it has that many outputs for each tile kind, rather than for the decision."""


EXTRA_HEADS: dict[str, ExtraHead] = {}
"""Heads of your own, by name. Each needs a loss in `mj_trainer.losses.EXTRA_LOSSES`."""
