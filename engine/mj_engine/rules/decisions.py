"""Decisions: the moments at which a seat had more than one legal move."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.tiles import kinds_in
from mj_engine.rules.events import KANS, MELDS, SEATS


class Choice(IntEnum):
    """The first level of an action. DISCARD, RIICHI and KAN go on to name a tile kind."""

    DISCARD = 0
    RIICHI = 1
    CHI_LOW = 2  # the called tile is the lowest of the run
    CHI_MIDDLE = 3
    CHI_HIGH = 4
    PON = 5
    KAN = 6  # with three players, a "kan" of north sets it aside (kita)
    WIN = 7
    ABORT = 8  # nine terminals
    PASS = 9


CHOICES = len(Choice)
DISCARDING = (Choice.DISCARD, Choice.RIICHI)
NAMING_A_TILE = (*DISCARDING, Choice.KAN)
CHOICE_OF_MELD: dict[int, Choice] = {m: Choice.KAN if m in KANS else Choice[m.name] for m in MELDS}

ACTION = np.dtype(
    [
        ("legal_discards", "<i8"),  # kind sets. After riichi, only the drawn kind can be discarded
        ("legal_riichis", "<i8"),
        ("legal_kans", "<i8"),
        ("legal_choices", "<i2"),  # bit c for Choice c
        ("round", "<i2"),  # counted from 0 in the game
        ("seat", "i1"),
        ("turn", "i1"),  # the seat's discards so far, plus 1
        ("choice", "i1"),
        ("tile", "i1"),  # a kind, for DISCARD, RIICHI and KAN; else NO_TILE
    ]
)

TILE_MASKS = {
    Choice.DISCARD: "legal_discards",
    Choice.RIICHI: "legal_riichis",
    Choice.KAN: "legal_kans",
}
"""For each choice that names a tile, the field of an action that says which it may."""

# What became of the deciding seat; seats are counted from it.
OUTCOME = np.dtype(
    [
        ("round_change", "<i2", SEATS),  # in hundreds, from this round's start to its end
        ("final_rank", "i1", SEATS),  # 1 is first; 0 for an empty seat or an unfinished game
        ("won", "i1"),
        ("dealt_in", "i1"),
    ]
)


@dataclass(frozen=True, eq=False)
class Decisions:
    """A row for each decision. Only `features` and the legal moves may reach a policy."""

    features: NDArray[np.uint8]
    """Packed as `FEATURES` lays them out."""
    actions: NDArray[np.void]
    """ACTION records."""
    hidden: NDArray[np.uint8]
    """The other hands, packed as `HIDDEN` lays them out."""
    outcomes: NDArray[np.void]
    """OUTCOME records."""

    def __len__(self) -> int:
        return len(self.actions)


def legal_moves(action: np.void) -> dict[Choice, list[int]]:
    """The choices that an ACTION record allows, each with the kinds that it may name, if any."""
    return {
        choice: kinds_in(int(action[TILE_MASKS[choice]])) if choice in TILE_MASKS else []
        for choice in Choice
        if action["legal_choices"] >> choice & 1
    }
