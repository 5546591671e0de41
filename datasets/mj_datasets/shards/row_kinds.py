"""The sorts of rows that a model learns from, which the manifest counts and the index marks."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.decisions import Choice

RowKind = Literal["all", "discard", "riichi", "chi", "pon", "kan"]
ROW_KINDS: tuple[RowKind, ...] = get_args(RowKind)

CHOICE_GROUPS = {
    "riichi": (Choice.RIICHI,),
    "chi": (Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH),
    "pon": (Choice.PON,),
    "kan": (Choice.KAN,),
    "win": (Choice.WIN,),
    "abort": (Choice.ABORT,),
}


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
