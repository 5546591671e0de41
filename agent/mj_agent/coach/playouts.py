"""Positions of self-play, and how each ends after one move or another.

The other hands of a simulated position are a fair sample of those that its seat cannot rule out.
So one playout is a noisy measurement of a move, and many are an unbiased one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.moves import NO_MOVE, answers, members
from mj_agent.model.policy import Floats
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import Integers, Questions, decide_together
from mj_agent.players.rule.player import RulePlayer
from mj_engine import FEATURES, Choice, Rules
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.drivers.simulator.stepping import Pause
from mj_engine.drivers.simulator.tables import Tables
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
    tables = Tables(len(seeds), rules, pause=Pause.AFTER_GAME)
    tables.seat_games(seeds, which := tables.all)
    tables.step()
    random, parts = np.random.default_rng(seeds[0]), []
    while len(which := tables.asked(which)):
        pending = tables.pending(which)
        kept = random.random(len(pending)) < _shares(pending.features, pending.actions)
        columns: tuple[Any, ...] = pending.features, pending.actions, pending.game
        parts.append((tables.copies(which[kept]), *(column[kept] for column in columns)))
        is_guest = pending.actions["seat"] == pending.game // len(players) % rules.players
        who = np.where(is_guest, pending.game % len(players), 0)
        tables.step(*decide_together(players, who, Questions.of(pending, seeds[0])), which=which)
    copies, features, actions, games = map(np.concatenate, zip(*parts, strict=True))
    return Positions(rules, copies, features, actions, np.take(seeds, games))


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
    tables = Tables(len(moves), positions.rules, luck=True, pause=Pause.AFTER_GAME)
    tables.seat_positions(positions.tables)
    tables.step()
    seats, news, which = positions.actions["seat"], tables.news, tables.all
    greedy, playouts = ModelPlayer([player]), np.zeros(len(moves), PLAYOUT)
    playouts["points"] = -tables.matches["table"]["scores"][which, seats]
    order, luck = seat_order(positions.rules.players), np.zeros((len(moves), *LUCK_SHAPE))
    is_settled = np.zeros(len(moves), bool)
    openings, dealers = np.zeros_like(positions.features), np.zeros(len(moves), np.int64)

    tables.step(*answers(moves))
    while True:
        over, open = which[news["ends_game"][which] > 0], which[~is_settled[which]]
        playouts["final_place"][over] = news["ranks"][over, seats[over]]
        luck[open] += news["luck"][open]
        ended = open[news["ends_round"][open] > 0]
        for name in "won", "dealt_in":
            playouts[name][ended] = news[name][ended, seats[ended]]
        playouts["points"][ended] += news["after"]["scores"][ended, seats[ended]]
        playouts["place"][ended], is_settled[ended] = playouts["final_place"][ended], True
        openings[ended] = tables.rows.features[ended]
        dealers[ended] = tables.rows.actions["seat"][ended]
        if not len(which := tables.asked(which if whole_game else which[~is_settled[which]])):
            break
        tables.step(*greedy.decide(Questions.of(tables.pending(which))), which=which)

    playouts["luck"] = _from_own_seat(luck, order[seats])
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
