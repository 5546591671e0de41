"""Windows: the unpacked rows of many games, from which batches are drawn."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_datasets.loading.batch import NO_GAME, Batch
from mj_datasets.loading.sources import GameRows
from mj_datasets.loading.stakes import STAKES, stakes_of
from mj_datasets.shards.dataset import Dataset
from mj_engine.rules.decisions import ACTION, OUTCOME, Choice
from mj_engine.rules.events import EventType, event, event_array

_RECORDS = {"actions": ACTION, "outcomes": OUTCOME, "stakes": STAKES}
"""A window keeps these as bytes, because numpy would copy them one field at a time."""


def in_windows(games: Iterable[GameRows], size: int) -> Iterator[list[GameRows]]:
    """Lists of `size` rows, then the rest, then empty ones. A game may lie across two."""
    window, room = list[GameRows](), size
    for game in games:
        while len(game.rows) >= room:
            yield [*window, game._replace(rows=game.rows[:room])]
            game, window, room = game._replace(rows=game.rows[room:]), [], size
        if len(game.rows):
            window.append(game)
            room -= len(game.rows)
    yield window
    yield from repeat([])


class Window:
    """Room for `size` rows of the arrays `names`, which can be filled again and again."""

    def __init__(self, dataset: Dataset, size: int, names: Iterable[str], history: bool) -> None:
        widths = {name: record.itemsize for name, record in _RECORDS.items()}
        widths |= {"features": dataset.layout.width, "hidden": dataset.hidden_layout.width}
        self._arrays = {name: np.zeros((size, widths[name]), np.uint8) for name in names}
        self._places = np.zeros((size, 2), np.int32)  # each row's game and number
        self._dataset, self._has_history = dataset, history

    def __len__(self) -> int:
        return len(self._order)

    def fill(self, games: Sequence[GameRows], order: NDArray[np.intp], threads: int) -> None:
        """With a row for each entry of `order`, in which they are handed out. Padding is last."""
        *starts, filled = accumulate((len(game.rows) for game in games), initial=0)
        self._order = order[np.argsort(order >= filled, kind="stable")]
        if self._has_history:
            self._join_events(games, starts)
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            for_each = pool.map if threads > 1 else map
            list(for_each(self._unpack, games, starts))
        self._pad(slice(filled, len(order)))

    def batch(self, start: int, stop: int) -> Batch:
        picks = self._order[start:stop]
        own = {name: _typed(name, each.take(picks, axis=0)) for name, each in self._arrays.items()}
        if self._has_history:
            own["history"] = self._rounds.histories(
                self._stops[picks], own["actions"]["seat"], own["features"], self._dataset.layout
            )
        games, rows = self._places.take(picks, axis=0).T
        weights = (games != NO_GAME).astype(np.float32)
        return Batch(weights=weights, games=games.astype(np.int64), rows=rows.copy(), **own)

    def _unpack(self, game: GameRows, start: int) -> None:
        place, total = slice(start, start + len(game.rows)), len(game.actions)
        self._places[place, 0], self._places[place, 1] = game.number, game.rows
        given = game.sample.arrays(self._arrays.keys() - {"actions", "stakes"}, total)
        if "stakes" in self._arrays:
            given["stakes"] = stakes_of(game.sample.game(), game.actions)
        for name, array in self._arrays.items():
            values = given.get(name, game.actions).view(np.uint8).reshape(total, -1)
            values.take(game.rows, axis=0, out=array[place], mode="clip")  # "raise" copies twice

    def _pad(self, place: slice) -> None:
        """Make these rows harmless to a loss."""
        self._places[place] = NO_GAME, 0
        for array in self._arrays.values():
            array[place] = 0
        blank = _typed("actions", self._arrays["actions"])[place]
        blank["legal_choices"], blank["legal_discards"] = 1 << Choice.DISCARD, 1

    def _join_events(self, games: Sequence[GameRows], starts: Sequence[int]) -> None:
        """Lay the games' events end to end, and note how many come before each row."""
        from mj_engine.features.history import Rounds

        parts, length = [event_array([event(EventType.ROUND)])], 1  # all that padding has seen
        self._stops = np.ones(len(self), np.int64)
        for game, start in zip(games, starts, strict=True):
            events, stops = game.sample.past()
            self._stops[start : start + len(game.rows)] = length + stops[game.rows]
            parts.append(events)
            length += len(events)
        self._rounds = Rounds(np.concatenate(parts), self._dataset.manifest.players)


def _typed(name: str, rows: NDArray[np.uint8]) -> NDArray[Any]:
    return rows.reshape(-1).view(_RECORDS[name]) if name in _RECORDS else rows
