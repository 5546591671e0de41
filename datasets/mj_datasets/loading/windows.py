"""Windows: the unpacked rows of many games, from which batches are drawn."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mj_common.processes import run_now
from mj_datasets.loading.batch import NO_GAME, Batch
from mj_datasets.loading.sources import GameRows
from mj_datasets.loading.stakes import STAKES, stakes_of
from mj_datasets.shards.dataset import Dataset
from mj_engine.features.declarations import BUILT_IN
from mj_engine.rules.decisions import ACTION, OUTCOME, Choice
from mj_engine.rules.events import SEATS, EventType, event, event_array

if TYPE_CHECKING:
    from mj_engine.features.history import Rounds

Arrays = dict[str, NDArray[np.uint8]]
Rest = GameRows | None
_RECORDS = {"actions": ACTION, "outcomes": OUTCOME, "stakes": STAKES}
"""A window keeps these as bytes, because numpy would copy them one field at a time."""


def blank_arrays(dataset: Dataset, size: int, names: Iterable[str]) -> Arrays:
    widths = {name: record.itemsize for name, record in _RECORDS.items()}
    widths |= {"features": dataset.layout.width, "hidden": dataset.hidden_layout.width}
    return {name: np.zeros((size, widths[name]), np.uint8) for name in names}


class Window:
    """A row of `arrays` for each entry of `order`, in which they are handed out."""

    def __init__(self, arrays: Arrays, order: NDArray[np.intp], history: bool = False) -> None:
        size = len(order)
        self._pasts = _Pasts(size) if history else None
        self._order = order
        self._filled = 0
        self._arrays = {name: array[:size] for name, array in arrays.items()}
        self._places = np.full((size, 2), (NO_GAME, 0), np.int32)  # each row's game and number

    def __len__(self) -> int:
        return len(self._order)

    def fill(self, games: Iterator[GameRows], rest: Rest, threads: int) -> Rest:
        """From the `rest` that the last window left, then from `games`. Returns its own rest."""
        with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
            submit, unpacked = pool.submit if threads > 1 else run_now, []
            while (room := len(self) - self._filled) and (game := rest or next(games, None)):
                rest = game._replace(rows=game.rows[room:]) if len(game.rows) > room else None
                part = game._replace(rows=game.rows[:room]) if rest else game
                unpacked.append(submit(self.add(part)))
        for each in unpacked:
            each.result()
        if room:
            self._pad()
        return rest

    def add(self, game: GameRows) -> Callable[[], None]:
        """Make room for it. What is returned unpacks it there, on any thread."""
        place = slice(self._filled, self._filled + len(game.rows))
        self._places[place, 0], self._places[place, 1] = game.number, game.rows
        self._filled = place.stop
        if self._pasts:
            self._pasts.add(game, place)
        return partial(self._unpack, game, place)

    def _unpack(self, game: GameRows, place: slice) -> None:
        total = len(game.actions)
        given = game.sample.arrays(self._arrays.keys() - {"actions", "stakes"}, total)
        if "stakes" in self._arrays:
            given["stakes"] = stakes_of(game.sample.game(), game.actions)
        for name, array in self._arrays.items():
            values = given.get(name, game.actions).view(np.uint8).reshape(total, -1)
            values.take(game.rows, axis=0, out=array[place], mode="clip")  # "raise" copies twice

    def _pad(self) -> None:
        """Make the unfilled rows harmless to a loss, and put them last."""
        for array in self._arrays.values():
            array[self._filled :] = 0
        blank = _typed("actions", self._arrays["actions"])[self._filled :]
        blank["legal_choices"], blank["legal_discards"] = 1 << Choice.DISCARD, 1
        self._order = self._order[np.argsort(self._order >= self._filled, kind="stable")]

    def batch(self, start: int, stop: int) -> Batch:
        picks = self._order[start:stop]
        own = {name: _typed(name, each.take(picks, axis=0)) for name, each in self._arrays.items()}
        if self._pasts:
            own["history"] = self._pasts.histories(picks, own["actions"]["seat"], own["features"])
        games, rows = self._places.take(picks, axis=0).T
        weights = (picks < self._filled).astype(np.float32)
        return Batch(weights=weights, games=games.astype(np.int64), rows=rows.copy(), **own)


class _Pasts:
    """The events of a window's games, end to end, and where each row lies in them."""

    def __init__(self, size: int) -> None:
        self._games = [event_array([event(EventType.ROUND)])]  # all that padding has seen
        self._stops, self._length = np.ones(size, np.int64), 1
        self._layout, self._players = BUILT_IN, SEATS

    def add(self, game: GameRows, place: slice) -> None:
        events, stops = game.sample.past()
        self._games.append(events)
        self._stops[place] = self._length + stops[game.rows]
        self._length += len(events)
        self._layout, self._players = game.sample.layout, len(game.sample.header["scores"])

    @cached_property
    def _rounds(self) -> "Rounds":
        from mj_engine.features.history import Rounds

        return Rounds(np.concatenate(self._games), self._players)

    def histories(self, picks: NDArray, seats: NDArray, features: NDArray) -> NDArray[np.void]:
        return self._rounds.histories(self._stops[picks], seats, features, self._layout)


def _typed(name: str, rows: NDArray[np.uint8]) -> NDArray[Any]:
    return rows.reshape(-1).view(_RECORDS[name]) if name in _RECORDS else rows
