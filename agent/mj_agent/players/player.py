"""What a player is asked, what it answers, and how several share a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mj_agent.model.starters import SHIPPED, check_players
from mj_agent.players import rng
from mj_common.plugins import Registry
from mj_engine.drivers.simulator.moves import USUAL
from mj_engine.drivers.simulator.reports import Pending
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import Rules, usual_rules

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def streams(seed: int, games: ArrayLike, seats: ArrayLike) -> rng.Keys:
    return rng.keys(seed, games, seats)


@dataclass(frozen=True, eq=False)
class Questions:
    """A row for each decision, with all that the seat may know and nothing else."""

    features: NDArray[np.uint8]
    """Packed as `FEATURES` lays them out."""
    actions: NDArray[np.void]
    """ACTION records: the seat, round and turn, and what is legal."""
    table: Integers
    """With the seat, a small index under which a player can keep state while a game lasts."""
    stream: rng.Keys
    """Stands for this seat in this game, and seeds its random numbers."""
    serial: Integers
    """How many decisions the seat has made in this game."""

    @classmethod
    def of(cls, pending: Pending, seed: int = 0) -> Self:
        """A simulator's rows, with a random stream for each seat of each game."""
        stream = streams(seed, pending.game, pending.actions["seat"])
        return cls(pending.features, pending.actions, pending.table, stream, pending.serial)

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, rows: Integers) -> Self:
        """Only these rows, which must be in ascending order."""
        if len(rows) == len(self):
            return self
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))

    def keys(self) -> rng.Keys:
        """A random key for each decision."""
        return rng.keys(self.stream, self.serial)


class Moves(NamedTuple):
    """The arguments of `Simulator.step`."""

    choices: Integers
    tiles: Integers
    """A kind where the choice is a discard, a riichi or a kan; elsewhere it is not read."""
    flags: Integers

    @classmethod
    def of(cls, choices: ArrayLike, tiles: ArrayLike) -> Self:
        """Moves that leave red fives and tsumogiri to the simulator's usual way."""
        chosen = np.asarray(choices, np.int64)
        return cls(chosen, np.asarray(tiles, np.int64), np.full(len(chosen), USUAL))


class Player(ABC):
    """Answers many decisions at once, for any seats of any tables."""

    for_players: int | None = None
    """The number of players in the games that it can play; None if it plays any."""

    @abstractmethod
    def decide(self, questions: Questions) -> Moves:
        """A legal move for each row, which must not depend on the other rows."""

    def variants(self, streams: rng.Keys, rounds: Integers) -> NDArray[np.str_] | None:
        """The name of the variant that plays each of these seats' rounds, if there are several."""
        return None

    def parts(self) -> list["Player"]:
        """The players that make its moves: itself, or a mixture's variants."""
        return [self]


class Watcher(Player):
    """Needs a table's events, beside its rows."""

    tables: int
    """How many it should play at once."""
    _game_at: Callable[[int], Game] | None = None

    @contextmanager
    def watching(self, game_at: Callable[[int], Game]) -> Iterator[None]:
        """While a match lasts. `game_at(table)` is that table's game so far."""
        self._game_at = game_at
        try:
            yield
        finally:
            self._game_at = None

    def finish(self, table: int, game: Game) -> None:
        """That table's game is over."""


PLAYERS: Registry[Callable[..., Player]] = Registry("player", reserved=SHIPPED)
register_player = PLAYERS.register


def rules_for(players: Mapping[str, Player], rules: Rules | None) -> Rules:
    """`rules`, or Tenhou's for as many as these players, by name, can play. All must suit them."""
    needs = [(name, part.for_players) for name, each in players.items() for part in each.parts()]
    rules = rules or usual_rules(next((count for _, count in needs if count), 4))
    for name, count in needs:
        check_players(name, count or rules.players, rules.players)
    return rules


def decide_together(players: Sequence[Player], who: Integers, questions: Questions) -> Moves:
    """Let `players[who[row]]` answer each row. One that is listed twice gets a single batch."""
    places = np.array([players.index(player) for player in players])[who]
    answers = np.full((len(Moves._fields), len(questions)), USUAL)
    for place, player in enumerate(players):
        if len(rows := np.flatnonzero(places == place)):
            for column, values in zip(answers, player.decide(questions.take(rows)), strict=True):
                column[rows] = values
    return Moves(*answers)
