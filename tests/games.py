"""Games for tests, played in the simulator by a quick player that is part sense and part whim."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from mj_engine import FEATURES, Choice, Rules, Simulator
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES
from mj_engine.rules.game import PlayerInfo

# How much the player likes each Choice, before up to 1 of noise is added.
TASTES = np.array([0, 0.7, -0.5, -0.5, -0.5, -0.2, 0.6, 2, 0.3, 0])


def bits(sets, count):
    return sets.astype(np.int64)[:, None] >> np.arange(count) & 1 == 1


def noise(pending, count, seed=0, first=0):
    """Numbers in [0, 1) that depend on the game, counted from `first`, its seat and decision."""
    game = first + pending.game
    key = (game * 4 + pending.actions["seat"]) * 4096 + pending.serial + seed * 7919**3
    state = key.astype(np.uint64)[:, None] * np.uint64(64) + np.arange(count, dtype=np.uint64)
    for _ in range(3):
        state = (state ^ state >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return (state >> np.uint64(40)) / 2**24


def answers(pending, seed=0, tastes=TASTES, sense=1.0, first=0):
    """A choice and a tile for each row. With no `sense`, every legal tile is as likely."""
    actions, whims = pending.actions, noise(pending, CHOICES + KINDS, seed, first)
    legal = bits(actions["legal_choices"], CHOICES)
    choices = np.where(legal, tastes + whims[:, :CHOICES], -np.inf).argmax(1)
    kinds = np.select(
        [choices == Choice.RIICHI, choices == Choice.KAN],
        [actions["legal_riichis"], actions["legal_kans"]],
        actions["legal_discards"],
    )
    merit = FEATURES.unpack(pending.features, "acceptance_rank") * sense / 3
    return choices, np.where(bits(kinds, KINDS), merit + whims[:, CHOICES:], -1).argmax(1)


def play_out(simulator, **style):
    """The logs of all the simulator's games, in the order of their seeds."""
    logs = {}
    while len(simulator.pending):
        ended = simulator.step(*answers(simulator.pending, **style))
        logs.update(zip(ended.games["game"].tolist(), ended.logs, strict=True))
    return [logs[game] for game in sorted(logs)]


_played = defaultdict(list)


def played_games(count, seed=0, rules=Rules()):
    """Whole games with results and final scores. Game i is the same for any `count`."""
    games = _played[seed, rules]
    if seeds := range((seed << 20) + len(games), (seed << 20) + count):
        simulator = Simulator(seeds, tables=len(seeds), rules=rules, record=True)
        players = tuple(PlayerInfo(f"seat {seat}", 16 + seat, 2000.0 + seat) for seat in range(4))
        new = play_out(simulator, seed=seed, first=len(games))
        games += [replace(game, players=players) for game in new]
    return games[:count]
