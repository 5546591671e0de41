"""What the tables and the simulator tell their callers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import Game

STANDING = np.dtype([("number", "i4"), ("honba", "i4"), ("sticks", "i4"), ("scores", "i4", SEATS)])
"""All that one round leaves to the next."""

NEWS = np.dtype(
    [
        # Of the table's new row:
        ("game", "i8"),
        ("serial", "i4"),  # how many decisions its seat has made in this game
        # Of the way there from the row before:
        ("luck", "f4", LUCK_SHAPE),
        ("ends_round", "i2"),
        ("ends_game", "i2"),
        # Of the last round that ended:
        ("before", STANDING),
        ("after", STANDING),
        ("won", "i1", SEATS),
        ("dealt_in", "i1", SEATS),
        ("ranks", "i2", SEATS),  # 1 is first, and an empty seat has 0
    ]
)

STANDINGS = np.dtype(
    [
        ("game", "i8"),
        ("seed", "i8"),
        ("table", "i8"),
        ("scores", "i8", SEATS),
        ("ranks", "i8", SEATS),  # 1 is first, and an empty seat has 0
    ]
)


class IllegalAction(ValueError):
    """An action that the rules do not allow. No table has changed."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True, eq=False)
class Pending:
    """A row for each seat that must decide. Seats that may claim one tile are asked together."""

    features: NDArray[np.uint8]
    """Packed as `FEATURES` lays them out."""
    actions: NDArray[np.void]
    """ACTION records: the seat, round and turn, and what is legal."""
    hidden: NDArray[np.uint8]
    """The other hands, packed as `HIDDEN` lays them out. Not for a policy."""
    table: NDArray[np.int64]
    game: NDArray[np.int64]
    """The place of the game's seed among the seeds."""
    serial: NDArray[np.int64]
    """How many decisions the seat has made in this game."""

    def __len__(self) -> int:
        return len(self.actions)


@dataclass(frozen=True, eq=False)
class Ended:
    """The rounds and games that one step brought to their end."""

    results: NDArray[np.void]
    """RESULT records: one for each winner, or for a round without one."""
    result_tables: NDArray[np.int64]
    result_games: NDArray[np.int64]
    games: NDArray[np.void]
    """STANDINGS records."""
    logs: list[Game]
    """One for each of `games`, if the simulator records."""
