"""The friendly face of the tables: it takes any seeds, checks its input, and keeps the games."""

import operator
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.drivers.simulator.referee import MATCH, MAX_WINNERS
from mj_engine.drivers.simulator.reports import STANDINGS, Ended, Pending
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.drivers.simulator.tables import Integers, Tables
from mj_engine.drivers.simulator.walls import tile_set
from mj_engine.rules.decisions import Choice
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import Rules, rules_from_text

Walls = Callable[[Integers, Integers, Integers], ArrayLike]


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
        self._seeds, self._rounds, self._walls = enumerate(seeds), rounds, walls
        pause = Pause.AFTER_ROUND if record or walls or rounds else Pause.AFTER_GAME
        self._tables = Tables(tables, self.rules, threads=threads, luck=luck, pause=pause)
        self._matches, self._tallies_luck = self._tables.matches, luck
        self._luck = np.zeros((tables, *LUCK_SHAPE))
        self._past: list[list[Any]] | None = [[] for _ in range(tables)] if record else None
        self._playing = self._seat_games(self._tables.all)
        self._ask()

    def step(self, choices: ArrayLike, tiles: ArrayLike, flags: ArrayLike = USUAL) -> Ended:
        """Answer every pending row with a Choice and, for a discard, riichi or kan, a tile kind.

        `flags` makes a row's move exact: 0, TSUMOGIRI or USES_RED, and a red five as the tile.
        With three players a kan of north sets it aside, unless its `flags` are 0.
        """
        tables, playing = self._tables, self._playing
        answers = tables.checked(self._table_of_row, self._actions, choices, tiles, flags)
        is_last = np.diff(self._table_of_row, append=-1) != 0
        earlier = self._table_of_row[~is_last], self._actions["seat"][~is_last]
        self._matches["answers"][earlier] = answers[:, ~is_last].T
        tables.step(*answers[:, is_last], which=playing)
        if self._tallies_luck:
            self._luck[playing] += tables.news["luck"][playing]
        ended = self._collect(playing[tables.news["ends_round"][playing] > 0])
        if len(over := ended.games["table"]):
            self._playing = np.setdiff1d(playing, over[len(self._seat_games(over)) :], True)
        self._ask()
        return ended

    @property
    def luck(self) -> NDArray[np.float64]:
        """`(tables, 4, 6)`: running sums over all of a table's games, as `luck.py` describes."""
        return self._luck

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

    def _collect(self, tables: Integers) -> Ended:
        """Report on tables whose round has ended."""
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
        for table, (_, seed) in zip(tables, games, strict=False):
            if not 0 <= operator.index(seed) < 2**63:
                raise ValueError(f"a seed must be from 0 to 2**63 - 1, not {seed}")
            if self._past is not None:
                self._past[table] = []
        numbers, seeds = np.array(games, np.int64).reshape(-1, 2).T
        self._tables.seat_games(seeds, numbers, tables[: len(games)])
        return tables[: len(games)]

    def _deal(self, tables: Integers) -> None:
        if self._walls:
            rounds = (self._matches[name][tables] for name in ("seed", "next_number", "next_honba"))
            given, tiles = np.asarray(self._walls(*rounds)), np.sort(tile_set(self.rules))
            if given.shape != (len(tables), len(tiles)) or (np.sort(given) != tiles).any():
                raise ValueError(
                    f"walls must return {len(tables)} orders of the {len(tiles)} tiles"
                )
            self._tables.give_walls(given, tables)
        self._tables.step(which=tables)

    def _ask(self) -> None:
        """A table asks its deciders in turn. So all but the last pass, until `step` knows more."""
        tables, which = self._tables, self._playing
        if len(paused := which[~self._matches["has_asked"][which]]):
            self._deal(paused)
        counts = np.bitwise_count(self._matches["deciders"][which]).astype(np.int64)
        self._table_of_row, first_rows = which.repeat(counts), counts.cumsum() - counts
        self.pending = tables.pending(self._table_of_row)
        for turn in range(1, counts.max(initial=0)):
            tables.step(Choice.PASS.value, 0, which=which[counts > turn])
            later = tables.pending(which[counts > turn])
            for name, column in vars(self.pending).items():
                column[first_rows[counts > turn] + turn] = getattr(later, name)
        # Compiled code trusts these, so the caller has another copy.
        self._actions = self.pending.actions.view(np.uint8).copy().view(self.pending.actions.dtype)


def _round_record(match: Any) -> tuple[bytes, bytes]:
    return (
        match["events"][: match["event_count"]].tobytes(),
        match["results"][: match["result_count"]].tobytes(),
    )
