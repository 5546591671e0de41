"""Packed decisions on their way to a network, and the sorts of rows that a model learns from."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.decisions import Choice

RowKind = Literal["all", "discard", "riichi", "chi", "pon", "kan"]
ROW_KINDS: tuple[RowKind, ...] = get_args(RowKind)
NO_GAME = -1

CHOICE_GROUPS = {
    "riichi": (Choice.RIICHI,),
    "chi": (Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH),
    "pon": (Choice.PON,),
    "kan": (Choice.KAN,),
    "win": (Choice.WIN,),
    "abort": (Choice.ABORT,),
}


@dataclass(frozen=True, eq=False)
class Batch:
    features: NDArray[np.uint8]
    """Packed as the dataset's `layout` says."""
    actions: NDArray[np.void]
    """ACTION records."""
    weights: NDArray[np.float32]
    """1, or 0 for padding: a blank row that legally discards the first kind."""
    games: NDArray[np.int64]
    """The number of each row's game in the manifest's order; NO_GAME for padding."""
    rows: NDArray[np.int32]
    """Each row's place in its game, as in the index."""
    hidden: NDArray[np.uint8] | None = None
    """Packed as the dataset's `hidden_layout` says."""
    outcomes: NDArray[np.void] | None = None
    """OUTCOME records."""
    history: NDArray[np.void] | None = None
    """`(rows, longest)` events of the round as the seat saw them, padded with the type -1."""
    stakes: NDArray[np.void] | None = None
    """STAKES records."""

    @classmethod
    def of(
        cls,
        features: NDArray[np.uint8],
        actions: NDArray[np.void],
        hidden: NDArray[np.uint8] | None = None,
        outcomes: NDArray[np.void] | None = None,
    ) -> Self:
        """Rows that come from no dataset, such as the simulator's."""
        size = len(actions)
        weights, games = np.ones(size, np.float32), np.full(size, NO_GAME)
        rows = np.arange(size, dtype=np.int32)
        return cls(features, actions, weights, games, rows, hidden, outcomes)

    def __len__(self) -> int:
        return len(self.actions)


def was_legal(actions: NDArray[np.void], group: str) -> NDArray[np.bool_]:
    """The rows in which any choice of one of the `CHOICE_GROUPS` was legal."""
    return actions["legal_choices"] & sum(1 << choice for choice in CHOICE_GROUPS[group]) != 0


def row_mask(actions: NDArray[np.void], kind: RowKind) -> NDArray[np.bool_]:
    """The rows of a kind: discards chosen freely, or those where the named choice was legal."""
    if kind == "all":
        return np.ones(len(actions), bool)
    if kind == "discard":
        choices = actions["choice"]
        discarded = (choices == Choice.DISCARD.value) | (choices == Choice.RIICHI.value)
        return discarded & (np.bitwise_count(actions["legal_discards"]) > 1)
    return was_legal(actions, kind)


def count_rows(actions: NDArray[np.void]) -> dict[str, int]:
    """How many rows are of each kind, as the manifest gives it for a shard."""
    return {kind: int(row_mask(actions, kind).sum()) for kind in ROW_KINDS if kind != "all"}
