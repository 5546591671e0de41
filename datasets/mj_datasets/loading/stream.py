"""Batches of decisions, in an order that is a function of the seed alone.

Each epoch lays the shards end to end in a random order and cuts that line into an equal share for
each reader, which so opens only its own shards. A reader takes a few of them at a time, shuffles
their games while still compressed, unpacks these into a window, and shuffles the window's rows.
All sizes follow from counts that are known beforehand, so any position is reached at once.
"""

import copy
import hashlib
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from mj_common.errors import MjError, UsageError
from mj_datasets.loading.batch import Batch
from mj_datasets.loading.sources import GameRows, cut, find_sources, games_of
from mj_datasets.loading.where import Where, in_words
from mj_datasets.loading.windows import Window, in_windows
from mj_datasets.shards.dataset import Dataset
from mj_datasets.shards.row_kinds import ROW_KINDS, RowKind

STATE_VERSION = 1
SHARDS_AT_ONCE = 8
MOST_GAMES_IN_WINDOW = 2048
"""Keeps the wait for a window short when the selected rows are rare."""

_SHARD_ORDER, _GAME_ORDER, _ROW_ORDER = range(3)
T = TypeVar("T")


class NoRows(MjError):
    """The split, row kind and expression leave nothing to read."""


class Position(NamedTuple):
    """Where the next batch begins. After as many batches, it is the same for every reader."""

    epoch: int = 0
    window: int = 0
    offset: int = 0
    """In rows."""


class Stream:
    """Every selected decision once an epoch, over all ranks, in batches of exactly `batch_size`.

    Every rank gets `batches_per_epoch` batches; rows of weight 0 make up the difference.
    Iteration goes on from `position` until `epochs` are over, or for ever if that is None. So a
    loop that is left can be taken up again, and one more after the end needs `set_epoch`.
    """

    def __init__(
        self,
        dataset: Dataset | str | Path,
        split: str = "train",
        batch_size: int = 512,
        *,
        rows: RowKind = "all",
        where: "Where | None" = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        hidden: bool = False,
        stakes: bool = False,
        history: bool = False,
        epochs: int | None = 1,
        prefetch: bool = True,
        window_rows: int = 2**18,
        threads: int = 1,
    ) -> None:
        if batch_size < 1 or window_rows < 1:
            raise UsageError("The batch size and the window must be at least 1.")
        if not 0 <= rank < world_size:
            raise UsageError(f"There is no rank {rank} in a world of size {world_size}.")
        if rows not in ROW_KINDS:
            raise UsageError(f"There are no rows {rows!r}: choose one of {', '.join(ROW_KINDS)}.")
        self.dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        self.split, self.batch_size, self.shuffle, self.seed = split, batch_size, shuffle, seed
        self.rank, self.world_size, self.hidden, self.epochs = rank, world_size, hidden, epochs
        self.position, self._threads, self._stakes = Position(), threads, stakes
        self._kind, self._prefetch, self._history = rows, prefetch, history
        self._sources = find_sources(self.dataset, split, rows, where)
        self.rows = sum(source.size for source in self._sources)
        if not self.rows:
            what = "decisions" if rows == "all" else f"{rows} decisions"
            place = "" if split == "all" else f" in its {split} split"
            condition = "" if where is None else f" where {in_words(where)}"
            raise NoRows(f"{self.dataset.location} has no {what}{place}{condition}.")
        games = sum(source.shard.games for source in self._sources)
        self._window_limit = min(window_rows, self.rows * MOST_GAMES_IN_WINDOW // games)

    @property
    def batches_per_epoch(self) -> int:
        return -(-self.rows // (self.world_size * self.batch_size))

    def for_worker(self, worker: int, workers: int) -> Self:
        """One of several streams that share this rank's rows, at this stream's position."""
        stream = copy.copy(self)
        stream.rank, stream.world_size = self.rank * workers + worker, self.world_size * workers
        return stream

    def set_epoch(self, epoch: int) -> None:
        """Make the next iteration that whole epoch and no more, as with torch's samplers."""
        self.position, self.epochs = Position(epoch), epoch + 1

    def position_after(self, batches: int) -> Position:
        """Where the stream will be after that many more batches."""
        epoch, window, offset = self.position
        return self._normalised(epoch, window, offset + batches * self.batch_size)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out, and what it depends on. Fits any rank."""
        return {"version": STATE_VERSION, "position": list(self.position), **self._order()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, value in {"version": STATE_VERSION, **self._order()}.items():
            if state.get(name) != value:
                raise MjError(
                    f"The stream cannot go on where it stopped: its {name.replace('_', ' ')} "
                    f"was {state.get(name)} and is now {value}."
                )
        self.position = Position(*state["position"])

    def __iter__(self) -> Iterator[Batch]:
        windows = self._windows(self.position)
        with closing(prefetched(windows) if self._prefetch else windows) as ready:
            for (epoch, number, start), window in ready:
                for offset in range(start, len(window), self.batch_size):
                    self.position = self._normalised(epoch, number, offset + self.batch_size)
                    yield window.batch(offset, offset + self.batch_size)

    def _order(self) -> dict[str, Any]:
        chosen = (source.chosen.tobytes() for source in self._sources if source.chosen is not None)
        return {
            "dataset": self.dataset.manifest.digest,
            "split": self.split,
            "rows": self._kind,
            "selection": hashlib.sha256(b"".join(chosen)).hexdigest()[:16],
            "shuffle": self.shuffle,
            "seed": self.seed,
            "batch_size": self.batch_size,
            "world_size": self.world_size,
            "window_size": self._window_size,
        }

    @property
    def _epoch_size(self) -> int:
        return self.batches_per_epoch * self.batch_size

    @property
    def _window_size(self) -> int:
        """Whole batches, and as even as may be, so that the last window mixes well too."""
        windows = -(-self.batches_per_epoch // max(self._window_limit // self.batch_size, 1))
        return -(-self.batches_per_epoch // windows) * self.batch_size

    def _normalised(self, epoch: int, window: int, offset: int) -> Position:
        epochs, row = divmod(window * self._window_size + offset, self._epoch_size)
        return Position(epoch + epochs, *divmod(row, self._window_size))

    def _windows(self, position: Position) -> Generator[tuple[Position, Window]]:
        epoch, first, offset = self._normalised(*position)
        size, copies = self._window_size, 2 if self._prefetch else 1
        optional = {"hidden": self.hidden, "outcomes": self.hidden, "stakes": self._stakes}
        names = {"features", "actions", *(name for name in optional if optional[name])}
        # Used in turn, since fresh memory is slow: one is filled while the other is handed out.
        windows = cycle(Window(self.dataset, size, names, self._history) for _ in range(copies))
        while self.epochs is None or epoch < self.epochs:
            games = in_windows(self._games(epoch, names, skip=first * size), size)
            for start in range(first * size, self._epoch_size, size):
                rows, window = min(size, self._epoch_size - start), next(windows)
                order = self._permutation(rows, _ROW_ORDER, epoch, start)
                window.fill(next(games), order, self._threads)
                yield Position(epoch, start // size, offset), window
                offset = 0
            epoch, first = epoch + 1, 0

    def _games(self, epoch: int, arrays: set[str], skip: int) -> Iterator[GameRows]:
        """This reader's share of an epoch, but for its first `skip` rows."""
        order = self._permutation(len(self._sources), _SHARD_ORDER, epoch)
        start, stop = (self.rows * rank // self.world_size for rank in (self.rank, self.rank + 1))
        pieces = list(cut((self._sources[i] for i in order), start, stop))
        groups = -(-len(pieces) // SHARDS_AT_ONCE) if self.shuffle else len(pieces)
        for number in range(groups):
            group = pieces[number::groups]
            if skip >= (size := sum(len(part) for _, part in group)):
                skip -= size
                continue
            games = [game for piece in group for game in games_of(self.dataset, *piece, arrays)]
            games = [games[i] for i in self._permutation(len(games), _GAME_ORDER, epoch, number)]
            games.reverse()
            while games:  # each game is let go as it is used
                game = games.pop()
                if skip < len(game.rows):
                    yield game._replace(rows=game.rows[skip:])
                skip = max(skip - len(game.rows), 0)

    def _permutation(self, size: int, purpose: int, epoch: int, place: int = 0) -> np.ndarray:
        if not self.shuffle:
            return np.arange(size)
        rank = 0 if purpose == _SHARD_ORDER else self.rank
        key = np.random.SeedSequence(self.seed % 2**64, spawn_key=(purpose, epoch, rank, place))
        return np.random.default_rng(key).permutation(size)


def prefetched(items: Iterator[T]) -> Generator[T]:
    """`items`, each made in a thread while the one before is in use."""
    thread = ThreadPoolExecutor(1, thread_name_prefix="mj-stream")
    try:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
