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


def blank_arrays(dataset: Dataset, size: int, hidden: bool, stakes: bool) -> Arrays:
    # Records are kept as bytes, because numpy would copy them one field at a time.
    widths = {"features": dataset.layout.width, "actions": ACTION.itemsize}
    if hidden:
        widths |= {"hidden": dataset.hidden_layout.width, "outcomes": OUTCOME.itemsize}
    if stakes:
        widths["stakes"] = STAKES.itemsize
    return {name: np.zeros((size, width), np.uint8) for name, width in widths.items()}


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

    @property
    def room(self) -> int:
        return len(self) - self._filled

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
        actions = _records(arrays["actions"], ACTION)
        return Batch(
            features=arrays["features"],
            actions=actions,
            weights=(picks < self._filled).astype(np.float32),
            games=games.astype(np.int64),
            rows=rows.copy(),
            hidden=arrays.get("hidden"),
            outcomes=_records(arrays["outcomes"], OUTCOME) if "outcomes" in arrays else None,
            stakes=_records(arrays["stakes"], STAKES) if "stakes" in arrays else None,
            history=self._pasts.histories(picks, actions, arrays["features"])
            if self._pasts
            else None,
        )


class _Pasts:
    """The events of a window's games, end to end, and where each row lies in them."""

    def __init__(self, size: int) -> None:
        self._games = [event_array([event(EventType.ROUND)])]  # all that padding has seen
        self._stops, self._length = np.ones(size, np.int64), 1
        self._layout, self._players = BUILT_IN, SEATS

    def add(self, game: GameRows, place: slice) -> None:
        events, stops = game.sample.past()
        self._games.append(events)
        self._stops[place], self._length = (
            self._length + stops[game.rows],
            self._length + len(events),
        )
        self._layout, self._players = game.sample.layout, len(game.sample.header["scores"])

    @cached_property
    def _rounds(self) -> "Rounds":
        from mj_engine.features.history import Rounds

        return Rounds(np.concatenate(self._games), self._players)

    def histories(
        self, picks: NDArray[np.intp], actions: NDArray[np.void], features: NDArray[np.uint8]
    ) -> NDArray[np.void]:
        return self._rounds.histories(self._stops[picks], actions["seat"], features, self._layout)


def fill_windows(
    games: Iterator[GameRows],
    orders: Iterable[NDArray[np.intp]],
    arrays: Iterator[Arrays],
    history: bool,
    threads: int,
) -> Iterator[Window]:
    """A window for each order, filled from `games` in turn and padded once they run out."""
    rest: GameRows | None = None
    for order in orders:
        window = Window(next(arrays), order, history)
        with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
            submit, unpacked = pool.submit if threads > 1 else run_now, []
            while (room := window.room) and (game := rest or next(games, None)):
                rest = game._replace(rows=game.rows[room:]) if len(game.rows) > room else None
                part = game._replace(rows=game.rows[:room]) if rest else game
                unpacked.append(submit(window.add(part)))
        for each in unpacked:
            each.result()
        if window.room:
            window.pad()
        yield window


def _records(rows: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[np.void]:
    return rows.reshape(-1).view(dtype)
