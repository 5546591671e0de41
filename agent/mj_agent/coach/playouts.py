"""Positions of self-play, and how each ends after one move or another.

The other hands of a simulated position are a fair sample of those that its seat cannot rule out.
So one playout is a noisy measurement of a move, and many are an unbiased one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.moves import CHOICE_OF, KIND_OF_MOVE, NO_MOVE
from mj_agent.model.policy import Floats, members
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import Integers, Questions, decide_together
from mj_agent.players.rule.player import RulePlayer
from mj_engine import FEATURES, Choice, Ending, Rules, Simulator
from mj_engine.drivers.simulator.branches import Branches, copy_tables
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.rules.decisions import ACTION, CHOICES
from mj_engine.rules.events import SEATS, seat_order

PLAYOUT = np.dtype(
    [
        # Once the round is over, for the seat that moved:
        ("place", "f4"),  # as the player expects it from the scores; 1 is first
        ("points", "f4"),  # gained since the move
        ("won", "f4"),
        ("dealt_in", "f4"),
        ("luck", "f2", LUCK_SHAPE),  # seats count from it
        ("final_place", "i1"),  # 0 unless the game was played to its end
    ]
)

_TABLES = 2048
_WILD = 2.5  # the temperature of a seat that makes the hands of a beginner
_USUAL_SHARE = 0.1
_SHARE_BY_CHOICE = {Choice.RIICHI: 0.5, Choice.KAN: 0.6, Choice.ABORT: 1, Choice.PON: 0.2}


@dataclass(frozen=True, eq=False)
class Positions:
    rules: Rules
    tables: NDArray[np.uint8]
    features: NDArray[np.uint8]
    actions: NDArray[np.void]
    games: Integers
    """The seed of each one's game."""

    def take(self, rows: Integers) -> "Positions":
        columns: tuple[Any, ...] = self.tables, self.features, self.actions, self.games
        return Positions(self.rules, *(column[rows] for column in columns))


def sample_positions(player: Model, rules: Rules, seeds: range) -> Positions:
    """From whole games of good and bad players. Only what a seat can see decides which are kept."""
    players = (
        ModelPlayer([player], temperature=1),
        RulePlayer(),
        ModelPlayer([player], temperature=_WILD),
    )
    simulator, random = (
        Simulator(seeds, tables=len(seeds), rules=rules),
        np.random.default_rng(seeds[0]),
    )
    parts = []
    while len(pending := simulator.pending):
        rows = np.flatnonzero(
            random.random(len(pending)) < _shares(pending.features, pending.actions)
        )
        tables = copy_tables(simulator, pending.table[rows])
        parts.append((tables, pending.features[rows], pending.actions[rows], pending.game[rows]))
        is_guest = pending.actions["seat"] == pending.game // len(players) % rules.players
        who = np.where(is_guest, pending.game % len(players), 0)
        simulator.step(*decide_together(players, who, Questions.of(pending, seeds[0])))
    tables, features, actions, games = map(np.concatenate, zip(*parts, strict=True))
    return Positions(rules, tables, features, actions, np.take(seeds, games))


def _shares(features: NDArray[np.uint8], actions: NDArray[np.void]) -> Floats:
    """Early moves take the longest to play out, and matter least. Rare choices need more."""
    shares = np.where(actions["turn"] <= 4, _USUAL_SHARE / 2, _USUAL_SHARE)
    is_threatened = (FEATURES.unpack(features, "riichi_count") > 0) & (
        actions["legal_discards"] != 0
    )
    shares = np.where(is_threatened, 2 * _USUAL_SHARE, shares)
    legal = members(actions["legal_choices"], CHOICES)
    for choice, share in _SHARE_BY_CHOICE.items():
        shares = np.where(legal[:, choice], shares.clip(share), shares)
    return shares


def play_out(
    player: Model, positions: Positions, moves: Integers, *, whole_game: bool = False
) -> NDArray[np.void]:
    """A PLAYOUT for each of `moves[position]` but NO_MOVE. Then `player` makes every move."""
    playouts = np.zeros(moves.shape, PLAYOUT)
    rows, columns = np.nonzero(moves != NO_MOVE)
    for start in range(0, len(rows), _TABLES):
        part = rows[start : start + _TABLES], columns[start : start + _TABLES]
        playouts[part] = _play(player, positions.take(part[0]), moves[part], whole_game)
    return playouts


def _play(
    player: Model, positions: Positions, moves: Integers, whole_game: bool
) -> NDArray[np.void]:
    branches, seats = Branches(positions.tables, positions.rules), positions.actions["seat"]
    greedy, playouts = ModelPlayer([player]), np.zeros(len(moves), PLAYOUT)
    playouts["points"] = -branches.scores[np.arange(len(seats)), seats]
    order = seat_order(positions.rules.players)
    is_settled = np.zeros(len(moves), bool)
    openings, dealers = np.zeros_like(positions.features), np.zeros(len(moves), np.int64)

    answers = greedy.decide(Questions.of(branches.pending))
    own = branches.pending.actions["seat"] == seats[branches.pending.table]
    answers.choices[own], answers.tiles[own] = CHOICE_OF[moves], KIND_OF_MOVE[moves]
    while True:
        ended, pending = branches.step(*answers), branches.pending
        over = ended.games["table"]
        playouts["final_place"][over] = ended.games["ranks"][np.arange(len(over)), seats[over]]
        is_first = ~is_settled[ended.result_tables]
        results, tables = ended.results[is_first], ended.result_tables[is_first]
        is_ron = results["ending"] == Ending.RON.value
        playouts["won"][tables[results["winner"] == seats[tables]]] = 1
        playouts["dealt_in"][tables[is_ron & (results["source"] == seats[tables])]] = 1

        tables = np.unique(tables)
        is_settled[tables], branches.stopped[tables] = True, not whole_game
        playouts["points"][tables] += branches.scores[tables, seats[tables]]
        playouts["luck"][tables] = _from_own_seat(branches.luck[tables], order[seats[tables]])
        playouts["place"][tables] = playouts["final_place"][tables]
        going_on = tables[playouts["final_place"][tables] == 0]
        rows = np.searchsorted(pending.table, going_on)
        openings[going_on], dealers[going_on] = (
            pending.features[rows],
            pending.actions["seat"][rows],
        )
        if not len(pending):
            break
        answers = greedy.decide(Questions.of(pending))

    unknown = np.flatnonzero(playouts["place"] == 0)
    placements = player.predict(openings[unknown], np.zeros(len(unknown), ACTION)).placements
    assert placements is not None
    from_dealer = order.argsort()[dealers[unknown], seats[unknown]]
    playouts["place"][unknown] = expected_place(placements[np.arange(len(unknown)), from_dealer])
    return playouts


def _from_own_seat(luck: NDArray[np.float64], orders: Integers) -> NDArray[np.float64]:
    luck = np.take_along_axis(luck, orders[:, :, None], axis=1)
    luck[..., :SEATS] = np.take_along_axis(luck, orders[:, None, :], axis=2)
    return luck


def expected_place(placements: Floats) -> Floats:
    return (placements @ np.arange(1, SEATS + 1)).astype(np.float32)
