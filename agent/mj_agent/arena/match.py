"""One against the rest in duplicate: every seed is played with the challenger in each seat."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_agent.arena.interval import anytime_interval, is_clear, mean_interval
from mj_agent.arena.records import Records
from mj_agent.players.player import Player, Questions, Watcher, decide_together, rules_for
from mj_common.errors import MjError
from mj_engine import Game, IllegalAction, Rules, Simulator

MAX_SEED = 2**31 - 1
MAX_GAMES = 10_000_000
_FEWEST_TABLES, _MOST_TABLES = 1024, 4096  # more make larger batches, and the first results later


@dataclass(frozen=True, eq=False)
class Match:
    seats: pl.DataFrame
    """A row for each game and seat."""
    rounds: pl.DataFrame
    """A row for each round and seat."""
    until_sure: bool = False
    """Whether it could stop early, which calls for a wider interval."""

    @property
    def players(self) -> int:
        return self.seats["seat"].n_unique()

    @property
    def games(self) -> int:
        return len(self.seats) // self.players

    @property
    def mean_rank(self) -> float:
        """The challenger's; 2.5 is even, or 2 with three players."""
        return float(ranks_by_seed(self).mean())

    @property
    def ci95(self) -> tuple[float, float]:
        """Over seeds, because the games of one share their walls."""
        interval = anytime_interval if self.until_sure else mean_interval
        low, high = interval(ranks_by_seed(self), self.players)
        return max(low, 1), min(high, self.players)


class BrokenOff(MjError):
    """A player failed. `match` has the games before that one, if there are any."""

    match: Match | None = None


def ranks_by_seed(match: Match) -> NDArray[Any]:
    """The challenger's mean rank in each seed's games."""
    ranks = match.seats.filter("challenger").sort("game")["rank"].to_numpy()
    whole_seeds = ranks[: len(ranks) - len(ranks) % match.players]
    return whole_seeds.reshape(-1, match.players).mean(1, dtype=np.float64)


def play_match(
    challenger: Player,
    opponent: Player,
    games: int,
    seed: int = 0,
    *,
    rules: Rules = Rules(),
    threads: int = 1,
    tables: int | None = None,
    on_log: Callable[[int, Game], None] | None = None,
    on_progress: Callable[[int, float], None] | None = None,
    until_sure: bool = False,
) -> Match:
    """`games` is rounded up to whole seeds. In game g, the challenger has seat g % players.

    Matches with different seeds share no wall. `on_log` gets each game's number and log, and
    `on_progress` the number of games that a step ended and a guess at the share that is done.
    With `until_sure` it stops as soon as the interval leaves out the even rank.
    """
    if not (0 <= seed <= MAX_SEED and 1 <= games <= MAX_GAMES):
        raise ValueError(f"seed must be from 0 to {MAX_SEED}, and games from 1 to {MAX_GAMES:,}")
    seats = rules_for({"The challenger": challenger, "The opponent": opponent}, rules).players
    games += -games % seats
    players = opponent, challenger
    watchers = {part for each in players for part in each.parts() if isinstance(part, Watcher)}
    usual = _FEWEST_TABLES if until_sure or on_log else max(_MOST_TABLES, _FEWEST_TABLES * threads)
    usual = min((watcher.tables for watcher in watchers), default=usual)
    simulator = Simulator(
        ((seed << 32) + game // seats for game in range(games)),
        tables=min(tables or usual, games),
        rules=rules,
        threads=threads,
        record=bool(on_log or watchers),
    )
    records, next_look = Records(players, seed, games, rules), 1
    with ExitStack() as seated:
        for watcher in watchers:
            seated.enter_context(watcher.watching(simulator.game))
        while len(pending := simulator.pending):
            who = (pending.actions["seat"] == pending.game % seats).astype(np.int64)
            try:
                ended = simulator.step(*decide_together(players, who, Questions.of(pending, seed)))
            except (IllegalAction, MjError) as error:
                cause = str(error)
                if isinstance(error, IllegalAction):
                    cause = f"{players[who[error.row]]} made an illegal move, in {error}."
                broken = BrokenOff(cause)
                if done := records.games_done():
                    broken.match = Match(*records.frames(done), until_sure)
                raise broken from error
            records.add(ended)
            for standing, log in zip(ended.games, ended.logs, strict=False):
                for watcher in watchers:
                    watcher.finish(int(standing["table"]), log)
                if on_log:
                    on_log(int(standing["game"]), log)
            if on_progress:
                on_progress(len(ended.games), records.share_done())
            # Only the seeds before the first open game count, since short games end first.
            if until_sure and (done := records.games_done() // seats) >= next_look:
                next_look = done + 1 + done // 50
                if is_clear(records.ranks_by_seed(done), seats):
                    games = seats * done
                    break
    return Match(*records.frames(games), until_sure)
