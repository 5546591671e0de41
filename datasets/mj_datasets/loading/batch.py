"""Packed decisions on their way to a network."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

NO_GAME = -1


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
