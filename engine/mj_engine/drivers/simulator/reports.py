"""What the simulator tells its caller."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mj_engine.rules.events import SEATS
from mj_engine.rules.game import Game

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

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message, row)
        self.row = row

    def __str__(self) -> str:
        return str(self.args[0])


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
