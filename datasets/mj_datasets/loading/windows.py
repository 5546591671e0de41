"""Windows: the unpacked rows of many games, from which batches are drawn."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_datasets.loading.batch import NO_GAME, Batch
from mj_datasets.loading.sources import GameRows
from mj_datasets.shards.dataset import Dataset
from mj_engine.rules.decisions import ACTION, OUTCOME, Choice

Arrays = dict[str, NDArray[np.uint8]]


def blank_arrays(dataset: Dataset, size: int, hidden: bool) -> Arrays:
    # Records are kept as bytes, because numpy would copy them one field at a time.
    widths = {"features": dataset.layout.width, "actions": ACTION.itemsize}
    if hidden:
        widths |= {"hidden": dataset.hidden_layout.width, "outcomes": OUTCOME.itemsize}
    return {name: np.zeros((size, width), np.uint8) for name, width in widths.items()}


class Window:
    """A row of `arrays` for each entry of `order`, in which they are handed out."""

    def __init__(self, arrays: Arrays, order: NDArray[np.intp]) -> None:
        size = len(order)
        self._order = order
        self._filled = 0
        self._arrays = {name: array[:size] for name, array in arrays.items()}
        self._places = np.full((size, 2), (NO_GAME, 0), np.int32)  # each row's game and number

    def __len__(self) -> int:
        return len(self._order)

    @property
    def room(self) -> int:
        return len(self) - self._filled

    def add(self, game: GameRows) -> None:
        place = slice(self._filled, self._filled + len(game.rows))
        total = len(game.actions)
        for name, array in self._arrays.items():
            values = game.actions if name == "actions" else game.sample.array(name, total)
            values = values.view(np.uint8).reshape(total, -1)
            values.take(game.rows, axis=0, out=array[place], mode="clip")  # "raise" copies twice
        self._places[place, 0], self._places[place, 1] = game.number, game.rows
        self._filled = place.stop

    def pad(self) -> None:
        """Make the unfilled rows harmless to a loss, and put them last."""
        for array in self._arrays.values():
            array[self._filled :] = 0
        blank = _records(self._arrays["actions"], ACTION)[self._filled :]
        blank["legal_choices"], blank["legal_discards"] = 1 << Choice.DISCARD, 1
        self._order = self._order[np.argsort(self._order >= self._filled, kind="stable")]

    def batch(self, start: int, stop: int) -> Batch:
        picks = self._order[start:stop]
        arrays = {name: array.take(picks, axis=0) for name, array in self._arrays.items()}
        games, rows = self._places.take(picks, axis=0).T
        return Batch(
            features=arrays["features"],
            actions=_records(arrays["actions"], ACTION),
            weights=(picks < self._filled).astype(np.float32),
            games=games.astype(np.int64),
            rows=rows.copy(),
            hidden=arrays.get("hidden"),
            outcomes=_records(arrays["outcomes"], OUTCOME) if "outcomes" in arrays else None,
        )


def fill_windows(
    games: Iterator[GameRows], orders: Iterable[NDArray[np.intp]], arrays: Iterator[Arrays]
) -> Iterator[Window]:
    """A window for each order, filled from `games` in turn and padded once they run out."""
    rest: GameRows | None = None
    for order in orders:
        window = Window(next(arrays), order)
        while (room := window.room) and (game := rest or next(games, None)):
            rest = game._replace(rows=game.rows[room:]) if len(game.rows) > room else None
            window.add(game._replace(rows=game.rows[:room]) if rest else game)
        if window.room:
            window.pad()
        yield window


def _records(rows: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[np.void]:
    return rows.reshape(-1).view(dtype)
