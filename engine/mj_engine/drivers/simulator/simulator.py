"""The simulator as Python sees it: it hands out seeds and walls, and shares out the tables."""

import operator
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_engine.drivers.simulator import batch
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.drivers.simulator.referee import MATCH, MAX_WINNERS
from mj_engine.drivers.simulator.reports import STANDINGS, Ended, IllegalAction, Pending
from mj_engine.drivers.simulator.walls import shuffled_walls, tile_set
from mj_engine.features.rows import all_features, empty_rows, finish_rows
from mj_engine.features.view import WORKSPACE
from mj_engine.hand.tiles import TILE_NAMES, TILES, format_tiles
from mj_engine.rules.decisions import CHOICES, NAMING_A_TILE, Choice, legal_moves
from mj_engine.rules.describe import concealed_tiles
from mj_engine.rules.events import HAND_SIZE
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import Rules, rules_from_text
from mj_engine.rules.table import new_tables

Integers = NDArray[np.int64]
Walls = Callable[[Integers, Integers, Integers], ArrayLike]

_TABLES_A_THREAD = 64  # with fewer, waking a thread costs more than it saves


class Simulator:
    """Plays one game for each seed, `tables` at a time; `itertools.count()` plays for ever.

    `rules` may name a preset. A game stops after `rounds` rounds, if that is given. With `record`,
    each game's events are kept. `walls(seeds, numbers, honbas)` replaces the shuffle. With `luck`,
    that of the draws is tallied.
    """

    pending: Pending
    """The decisions that `step` must answer; none when every game is over."""

    def __init__(
        self,
        seeds: Iterable[int],
        *,
        tables: int = 1024,
        rules: Rules | str = Rules(),
        rounds: int | None = None,
        threads: int = 1,
        record: bool = False,
        walls: Walls | None = None,
        luck: bool = False,
    ) -> None:
        for name, count in ("tables", tables), ("rounds", rounds), ("threads", threads):
            if count is not None and count < 1:
                raise ValueError(f"{name} must be at least 1, not {count}")
        self.rules = rules_from_text(rules) if isinstance(rules, str) else rules
        self._rounds, self._layout = rounds, all_features()
        self._seeds = enumerate(seeds)
        self._tile_set = tile_set(self.rules)
        self._walls = (
            partial(self._checked, walls) if walls else partial(shuffled_walls, self._tile_set)
        )
        self._matches = np.zeros(tables, MATCH)
        self._blank = np.zeros(1, MATCH)
        self._blank["table"] = new_tables(1, self.rules)
        self._blank["tallies_luck"], self._blank["wall_size"] = luck, len(self._tile_set)
        self._workspaces = [np.zeros(1, WORKSPACE) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(max(threads - 1, 1))
        self._past: list[list[Any]] | None = [[] for _ in range(tables)] if record else None

        self._tables = self._seat_games(np.arange(tables))
        self._deal(self._tables)
        self._ask(np.ones(len(self._tables), np.int64))

    def step(self, choices: ArrayLike, tiles: ArrayLike, flags: ArrayLike = USUAL) -> Ended:
        """Answer every pending row with a Choice and, for a discard, riichi or kan, a tile kind.

        `flags` makes a row's move exact: 0, TSUMOGIRI or USES_RED, and a red five as the tile.
        With three players a kan of north sets it aside, unless its `flags` are 0.
        """
        answers = self._legal_answers(choices, tiles, flags)
        row_counts = np.empty(len(self._tables), np.int64)
        self._in_threads(
            lambda part, _: batch.advance(
                self._matches, self._tables[part], self._first_rows[part], row_counts[part], answers
            )
        )
        between = np.flatnonzero(row_counts == 0)
        ended = self._collect(self._tables[between])
        idle = ended.games["table"][len(self._seat_games(ended.games["table"])) :]
        row_counts[between] = 1  # a round begins with the dealer's decision
        row_counts[np.searchsorted(self._tables, idle)] = 0
        self._deal(self._tables[between[row_counts[between] > 0]])
        self._tables = self._tables[row_counts > 0]
        self._ask(row_counts[row_counts > 0])
        return ended

    @property
    def luck(self) -> NDArray[np.float64]:
        """`(tables, 4, 6)`: running sums over all of a table's games, as `luck.py` describes."""
        return self._matches["luck"]

    def game(self, table: int) -> Game:
        """A table's game so far, with every hand shown."""
        if self._past is None:
            raise ValueError("only a simulator with record=True keeps its games")
        match = self._matches[table]
        rounds = [*self._past[table], *([_round_record(match)] if match["deciders"] else [])]
        events, results = (
            np.frombuffer(b"".join(part), np.uint8) for part in zip(*rounds, strict=True)
        )
        return Game(
            events.view(MATCH["events"].base).copy(),
            self.rules,
            results.view(MATCH["results"].base).copy(),
            tuple(match["scores"][: self.rules.players].tolist()) if match["finished"] else None,
        )

    def _legal_answers(self, choices: ArrayLike, tiles: ArrayLike, flags: ArrayLike) -> Integers:
        answers = np.empty((3, len(self._actions)), np.int64)
        for index, (name, given) in enumerate(
            [("choices", choices), ("tiles", tiles), ("flags", flags)]
        ):
            values = np.asarray(given)
            if values.dtype.kind not in "iu" or values.shape not in ((), answers.shape[1:]):
                raise ValueError(f"{name} must be {answers.shape[1]} integers, one for each row")
            answers[index] = values
        row = batch.first_illegal(self._matches, self._table_of_row, self._actions, answers)
        if row != batch.ALL_LEGAL:
            match = self._matches[self._table_of_row[row]]
            raise IllegalAction(_refusal(match, self._actions[row], row, *answers[:, row]), row)
        return answers

    def _collect(self, tables: Integers) -> Ended:
        """Report on tables whose round is over."""
        matches = self._matches
        is_result = np.arange(MAX_WINNERS) < matches["result_count"][tables, None]
        result_tables = tables[np.nonzero(is_result)[0]]
        is_over = matches["finished"][tables]
        if self._rounds:
            is_over |= matches["table"]["rounds"][tables] >= self._rounds
        over = tables[is_over]
        games = np.empty(len(over), STANDINGS)
        games["table"] = over
        for field in "game", "seed", "scores", "ranks":
            games[field] = matches[field][over]
        logs = []
        if self._past is not None:
            for table in tables:
                self._past[table].append(_round_record(matches[table]))
            logs = [self.game(table) for table in over]
        results = matches["results"][tables][is_result]
        return Ended(results, result_tables, matches["game"][result_tables], games, logs)

    def _seat_games(self, tables: Integers) -> Integers:
        """Give the next seeds to these tables; return those that got one."""
        games = list(islice(self._seeds, len(tables)))
        for table, (game, seed) in zip(tables, games, strict=False):
            if not 0 <= operator.index(seed) < 2**63:
                raise ValueError(f"a seed must be from 0 to 2**63 - 1, not {seed}")
            self._blank["game"], self._blank["seed"] = game, seed
            self._blank["luck"] = self.luck[table]
            self._matches[table : table + 1].view(np.uint8)[:] = self._blank.view(np.uint8)
            if self._past is not None:
                self._past[table] = []
        return tables[: len(games)]

    def _deal(self, tables: Integers) -> None:
        if not len(tables):
            return
        matches = self._matches
        walls = self._walls(
            *(matches[name][tables] for name in ("seed", "next_number", "next_honba"))
        )
        dealt = self.rules.players * HAND_SIZE
        walls[:, :dealt] = np.sort(walls[:, :dealt].reshape(-1, HAND_SIZE)).reshape(-1, dealt)
        matches["wall"][tables, : len(self._tile_set)] = walls
        unused = np.zeros(len(tables), np.int64)
        batch.advance(matches, tables, unused, unused, np.empty((0, 0), np.int64))

    def _checked(self, walls: Walls, seeds: Integers, numbers: Integers, honbas: Integers) -> Any:
        given = np.asarray(walls(seeds, numbers, honbas))
        shape = len(seeds), len(self._tile_set)
        if given.shape != shape or (np.sort(given) != np.sort(self._tile_set)).any():
            raise ValueError(f"walls must return {shape[0]} orders of the {shape[1]} tiles")
        return given.astype(np.int8)

    def _ask(self, row_counts: Integers) -> None:
        self._first_rows = np.cumsum(row_counts) - row_counts
        rows = empty_rows(int(row_counts.sum()), self._layout)
        places = np.empty((3, len(rows.actions)), np.int64)
        self._in_threads(
            lambda part, work: batch.write_rows(
                self._matches, self._tables[part], self._first_rows[part], work, rows, places
            )
        )
        # Compiled code trusts these, so the caller gets other copies.
        self._actions = rows.actions.view(np.uint8).copy().view(rows.actions.dtype)
        self._table_of_row = places[0].copy()
        finish_rows(rows, self._layout, self.rules.players, self._rounds_so_far)
        self.pending = Pending(*rows, *places)

    def _rounds_so_far(self) -> tuple[NDArray[np.void], Integers]:
        """The events of each row's round, end to end, and where each row's end."""
        events, counts = (self._matches[n][self._table_of_row] for n in ("events", "event_count"))
        return events[np.arange(events.shape[1]) < counts[:, None]], counts.cumsum()

    def _in_threads(self, task: Callable[[slice, Any], None]) -> None:
        count = len(self._tables)
        threads = min(len(self._workspaces), max(count // _TABLES_A_THREAD, 1))
        edges = pairwise(count * thread // threads for thread in range(threads + 1))
        own, *others = zip((slice(*edge) for edge in edges), self._workspaces, strict=False)
        running = [self._pool.submit(task, *share) for share in others]
        task(*own)
        for future in running:
            future.result()


def _round_record(match: Any) -> tuple[bytes, bytes]:
    return (
        match["events"][: match["event_count"]].tobytes(),
        match["results"][: match["result_count"]].tobytes(),
    )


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
