"""A match's results, gathered as they come and turned into two tables."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mj_agent.players.player import Integers, Player, streams
from mj_engine import Ended, Ending, Rules
from mj_engine.drivers.simulator.reports import STANDINGS
from mj_engine.rules.game import RIICHI_STICK, placement_points
from mj_engine.rules.results import RESULT

RATES = ("won", "dealt_in", "called", "riichi")
MIXED = "mixed"
"""The variant of a seat that several played in one game."""

_ROUNDS_IN_A_DEAL = 1.33  # with repeats


class Records:
    """`sides` are the opponent and the challenger."""

    def __init__(self, sides: Sequence[Player], seed: int, games: int, rules: Rules) -> None:
        self._sides, self._seed = sides, seed
        self._standings = np.zeros(games, STANDINGS)
        self._results: list[bytes] = []
        self._result_games: list[Integers] = []
        self._rounds = self._games = self._first_open = 0
        self._usual_rounds = games * _ROUNDS_IN_A_DEAL * rules.players * (1 + rules.hanchan)
        self._rules, self._players = rules, rules.players

    def add(self, ended: Ended) -> None:
        if len(ended.results):
            self._standings[ended.games["game"]] = ended.games
            self._results.append(ended.results.tobytes())
            self._result_games.append(ended.result_games)
            self._rounds += len(ended.results)
            self._games += len(ended.games)

    def share_done(self) -> float:
        """By rounds, because all tables end their games at about the same time."""
        return max(min(self._rounds / self._usual_rounds, 0.95), self._games / len(self._standings))

    def games_done(self) -> int:
        """Before the first one that is still open."""
        ranks = self._standings["ranks"]
        while self._first_open < len(ranks) and ranks[self._first_open, 0]:
            self._first_open += 1
        return self._first_open

    def ranks_by_seed(self, seeds: int) -> NDArray[Any]:
        """The challenger's mean rank on each of the first seeds."""
        ranks = self._standings["ranks"][: self._players * seeds].reshape(seeds, self._players, -1)
        return ranks.trace(axis1=1, axis2=2) / self._players

    def frames(self, games: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Of the first `games`: a row for each game and seat, and one for each round and seat."""
        self._standings = self._standings[:games]
        rounds = self._round_rows().filter(pl.col("game") < games)
        game, seat, number = (rounds[name].to_numpy() for name in ("game", "seat", "round"))
        is_challenger = pl.col("seat") == pl.col("game") % self._players
        names = (side.variants(streams(self._seed, game, seat), number) for side in self._sides)
        others, own = (pl.lit(n if n is None else pl.Series(n), pl.String) for n in names)
        rounds = rounds.with_columns(
            challenger=is_challenger, variant=pl.when(is_challenger).then(own).otherwise(others)
        )
        variant = pl.col("variant")
        in_game = pl.when(variant.n_unique() > 1).then(pl.lit(MIXED)).otherwise(variant.first())
        sums = rounds.group_by("game", "seat").agg(
            pl.col("challenger").first(),
            in_game.alias("variant"),
            pl.len().alias("rounds"),
            pl.col(*RATES).sum(),
        )
        return self._seat_rows().join(sums, on=["game", "seat"]).sort("game", "seat"), rounds

    def _seat_rows(self) -> pl.DataFrame:
        scores, ranks = (self._standings[name][:, : self._players] for name in ("scores", "ranks"))
        points = list(map(placement_points, scores.tolist(), ranks.tolist(), repeat(self._rules)))
        games = {"game": self._standings["game"], "seed": self._standings["seed"]}
        return self._by_seat(games, rank=ranks, score=scores, points=np.array(points))

    def _round_rows(self) -> pl.DataFrame:
        results = np.frombuffer(b"".join(self._results), RESULT)
        seats = np.arange(self._players)
        is_ron = results["ending"] == Ending.RON.value
        rows = self._by_seat(
            {"game": np.concatenate(self._result_games), "round": results["round"]},
            won=results["winner"][:, None] == seats,
            dealt_in=(results["source"][:, None] == seats) & is_ron[:, None],
            called=results["calls"] > 0,
            riichi=results["riichi"] > 0,
            change=results["changes"],
            stick=RIICHI_STICK * results["sticks_paid"].astype(np.int32),
        )
        change = pl.col("change").sum() - pl.col("stick").first()  # a double ron has two results
        merged = rows.group_by("game", "round", "seat").agg(pl.col(*RATES).any(), change)
        return merged.sort("game", "round", "seat")

    def _by_seat(self, shared: dict[str, NDArray[Any]], **own: NDArray[Any]) -> pl.DataFrame:
        columns = {name: values.repeat(self._players) for name, values in shared.items()}
        columns["seat"] = np.arange(len(columns["game"])) % self._players
        columns |= {name: values[:, : self._players].flatten() for name, values in own.items()}
        return pl.DataFrame(columns)
