"""Many tables in lock step: the one loop that all play goes through.

Each table has one row in buffers of fixed shape. A step gives it the answer to that row, plays on
through the ends of rounds and games, and writes its next decision in the same place.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_engine.compiling.jit import blank
from mj_engine.drivers.simulator import stepping
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.drivers.simulator.referee import MATCH
from mj_engine.drivers.simulator.reports import NEWS, IllegalAction, Pending
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.features.declarations import BUILT_IN, HIDDEN
from mj_engine.features.facts import FACTS
from mj_engine.features.rows import Rows, all_features, finish_rows
from mj_engine.features.view import WORKSPACE
from mj_engine.hand.tiles import TILE_NAMES, TILES, format_tiles
from mj_engine.rules.decisions import ACTION, CHOICES, NAMING_A_TILE, Choice, legal_moves
from mj_engine.rules.describe import concealed_tiles
from mj_engine.rules.events import CONNECTIONS, EVENT, EventType
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import new_tables

Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

_TABLES_A_THREAD = 64  # with fewer, waking a thread costs more than it saves


class Tables:
    """Seat games or positions at the tables, and `step` once for their first rows.

    `which` names tables in ascending order, by default all. The others wait, and keep their rows.
    `allocate(rows, width)` makes each buffer, as in memory from which a GPU can copy.
    Without `plug_ins`, a row has only the built-in features.
    """

    def __init__(
        self,
        count: int,
        rules: Rules = Rules(),
        threads: int = 1,
        luck: bool = False,
        facts: bool = False,
        pause: Pause = Pause.NEVER,
        allocate: Callable[..., Bytes] = lambda *shape: np.zeros(shape, np.uint8),
        plug_ins: bool = True,
    ) -> None:
        self.rules, self.all = rules, np.arange(count)
        self._layout = all_features() if plug_ins else BUILT_IN
        self.matches = blank(count, MATCH)
        self._bytes = self.matches.view(np.uint8).reshape(count, MATCH.itemsize)
        self._ways = {"tallies_luck": luck, "pause": pause.value}
        widths = self._layout.width, ACTION.itemsize, HIDDEN.width, NEWS.itemsize
        self.buffers = {
            name: allocate(count, width)
            for name, width in zip((*Rows._fields, "news"), widths, strict=True)
        }
        """As bytes: `rows`, `news`, and on request the critic's FACTS."""
        features, actions, hidden, news = self.buffers.values()
        self._facts = blank(0, FACTS)
        if facts:
            self.buffers["facts"] = allocate(count, FACTS.itemsize)
            self._facts = self.buffers["facts"].view(FACTS)[:, 0]
        self.rows = Rows(features, actions.view(ACTION)[:, 0], hidden)
        self.news = news.view(NEWS)[:, 0]
        self._answers = np.zeros((3, count), np.int64)
        self._workspaces = [blank(1, WORKSPACE) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)
        self._running: list[Future[None]] = []
        self._stepping = self.all

    def seat_games(
        self, seeds: ArrayLike, games: ArrayLike = 0, which: Integers | None = None, stride: int = 1
    ) -> None:
        """New games. Each next game at a table adds `stride` to its seed and its number."""
        fresh = blank(1, MATCH)
        fresh["table"], fresh["deals_next"] = new_tables(1, self.rules), True
        self._seat(which, fresh.view(np.uint8), seed=seeds, game=games, stride=stride)

    def seat_positions(
        self, positions: Bytes, which: Integers | None = None, seeds: ArrayLike | None = None
    ) -> None:
        """Go on from `copies` or from `position_after`, with a table's number as its game's.

        With `seeds`, the tiles that are left in each wall are shuffled, and so are later walls.
        """
        which = self.all if which is None else which
        self._seat(which, positions, game=which, has_asked=False)
        if seeds is not None:
            self.matches["seed"][which] = seeds
            stepping.shuffle_rests(self.matches, which)

    def give_walls(self, walls: NDArray[Any], which: Integers | None = None) -> None:
        """For the round in progress, or between rounds for the next. See `walls.py`."""
        which = self.all if which is None else which
        self.matches["wall"][which, : walls.shape[1]] = walls
        self.matches["is_wall_given"][which] = self.matches["deals_next"][which]

    def copies(self, which: Integers) -> Bytes:
        """A row of bytes for each, since numpy copies nested records one field at a time."""
        return self._bytes[which]

    def step(self, *answers: ArrayLike, which: Integers | None = None) -> None:
        """`answers` are those of `Simulator.step`, for each of `which`. With none, a table that
        has a row stays as it is."""
        own, *others = self._shares(answers, which)
        self._running = list(map(self._pool.submit, others))
        own()
        self.wait()

    def begin_step(self, *answers: ArrayLike) -> None:
        """A step of all tables that runs meanwhile. `wait` for it before anything else."""
        self._running = list(map(self._pool.submit, self._shares(answers, None)))

    def wait(self) -> None:
        while self._running:
            self._running.pop().result()
        which, self._stepping = self._stepping, self.all[:0]
        if not self._layout.is_built_in and len(which := self.asked(which)):
            rows = Rows(*(column[which] for column in self.rows))
            finish_rows(rows, self._layout, self.rules.players, partial(self._rounds_so_far, which))
            self.rows.features[which] = rows.features

    def asked(self, which: Integers) -> Integers:
        """Those that have a row, and are not at a pause."""
        return which[self.matches["has_asked"][which]]

    def pending(self, which: Integers) -> Pending:
        """A copy of these tables' rows."""
        features, actions, hidden = (self.buffers[n].take(which, axis=0) for n in Rows._fields)
        places = which.copy(), self.news["game"][which], self.news["serial"][which].astype(np.int64)
        return Pending(features, actions.view(ACTION)[:, 0], hidden, *places)

    def checked(self, tables: Integers, actions: Any, *answers: ArrayLike) -> Integers:
        """`(3, rows)`: the choices, tiles and flags, once they are known to be legal."""
        given = np.full((3, len(tables)), USUAL)
        for row, name, each in zip(given, ("choices", "tiles", "flags"), answers, strict=False):
            values = np.asarray(each)
            if values.dtype.kind not in "iu" or values.shape not in ((), row.shape):
                raise ValueError(f"{name} must be {len(row)} integers, one for each row")
            row[:] = values
        at = stepping.first_illegal(self.matches, tables, actions, given)
        if at != stepping.ALL_LEGAL:
            match = self.matches[tables[at]]
            raise IllegalAction(_refusal(match, actions[at], at, *given[:, at]), at)
        return given

    def _seat(self, which: Integers | None, matches: Bytes, **fields: Any) -> None:
        which = self.all if which is None else which
        self._bytes[which] = matches
        for name, values in (self._ways | fields).items():
            self.matches[name][which] = values

    def _shares(self, answers: Any, which: Integers | None) -> list[Callable[[], None]]:
        """The step's work, for each thread that it is worth."""
        which = self.all if which is None else which
        if answers:
            actions = self.buffers["actions"].take(which, axis=0).view(ACTION)[:, 0]
            self._answers[:, which] = self.checked(which, actions, *answers)
        else:
            which = which[~self.matches["has_asked"][which]]
        self._stepping = which
        threads = min(len(self._workspaces), max(len(which) // _TABLES_A_THREAD, 1))
        outputs = self.rows, self.news, self._facts
        return [
            partial(stepping.step, self.matches, part, self._answers, work, *outputs)
            for part, work in zip(np.array_split(which, threads), self._workspaces, strict=False)
        ]

    def _rounds_so_far(self, which: Integers) -> tuple[NDArray[np.void], Integers]:
        """The events of each table's round, at equal distances, and where each table's end."""
        counts = self.matches["event_count"][which]
        events = self.matches["events"].view("<i8")[which, : counts.max()]  # records copy slowly
        return events.reshape(-1).view(EVENT), np.arange(len(which)) * counts.max() + counts


def position_after(events: NDArray[np.void], rules: Rules) -> Bytes:
    """From the start of a game that replays, cut within a round. It needs a wall, or a seed."""
    start = np.flatnonzero(events["type"] == EventType.ROUND.value)
    events, match = events[start[-1] :], blank(1, MATCH)
    match["table"] = new_tables(1, rules)
    match["table"]["rounds"] = len(start) - 1
    stepping.play_events(match, events[~np.isin(events["type"], CONNECTIONS)])
    return match.view(np.uint8)


def _refusal(match: Any, action: Any, row: int, choice: int, tile: int, flags: int) -> str:
    words = Choice(choice).name.lower() if 0 <= choice < CHOICES else f"choice {choice}"
    if choice in NAMING_A_TILE:
        words += f" {TILE_NAMES[tile]}" if 0 <= tile < TILES else f" tile {tile}"
    words += "" if flags == USUAL else f" with flags {flags}"
    legal = ", ".join(each.name.lower() for each in legal_moves(action))
    hand = format_tiles(concealed_tiles(match["table"]["round"]["seats"][action["seat"]]["hand"]))
    return (
        f"row {row} (game {match['game']}, round {action['round']}, seat {action['seat']}): "
        f"{words} is not legal; the seat holds {hand} and may choose {legal}"
    )
