"""Playing logged games again in the simulator, from walls that are rebuilt from their tiles."""

import numpy as np

from mj_engine import TSUMOGIRI, USES_RED, Choice, Ending, EventType, Simulator
from mj_engine.drivers.simulator import walls
from mj_engine.rules.events import CONNECTIONS, DECLARES_RIICHI, KANS, MOVES

DEAL, DORA, DRAW, DISCARD, URA, WIN, RYUUKYOKU = (
    EventType[name].value for name in ("DEAL", "DORA", "DRAW", "DISCARD", "URA", "WIN", "RYUUKYOKU")
)


def without_connections(events):
    return events[~np.isin(events["type"], CONNECTIONS)]


def walls_of(game):
    """By round number and honba. Tiles that the log does not show fill the places left over."""
    events, rebuilt = without_connections(game.events), {}
    tiles = walls.tile_set(game.rules)
    for round in np.split(events, np.flatnonzero(events["type"] == EventType.ROUND)[1:]):
        wall, types = np.full(len(tiles), -1), round["type"]
        moves = round[np.isin(types, MOVES)]
        replaces = np.isin(np.roll(moves["type"], 1), (*KANS, EventType.KITA)) & (
            np.arange(len(moves)) > 0
        )
        for first, own in [
            (0, round[types == DEAL]),
            (13 * game.rules.players, moves[(moves["type"] == DRAW) & ~replaces]),
            (walls.FIRST_INDICATOR, round[types == DORA]),
            (walls.FIRST_URA, round[types == URA]),
        ]:
            wall[first + np.arange(len(own))] = own["tile"]
        for earlier, tile in enumerate(moves["tile"][(moves["type"] == DRAW) & replaces]):
            wall[walls.replacement_place.py_func(earlier)] = tile
        left = np.bincount(tiles, minlength=37) - np.bincount(wall[wall >= 0], minlength=37)
        wall[wall < 0] = np.repeat(np.arange(37), left)
        rebuilt[round["value"][0], round["value"][1]] = wall
    return rebuilt


def answer(events, at, seat):
    """What a seat did when `at` events had happened."""
    while events[at][0] in (DORA, URA):
        at += 1
    type, who, tile, flags, value = events[at]
    if type == RYUUKYOKU and value in (Ending.NINE_TERMINALS, Ending.TRIPLE_RON):
        return Choice.ABORT if value == Ending.NINE_TERMINALS else Choice.WIN, 0, 0
    if type == WIN:
        winners = [event[1] for event in events[at : at + 3] if event[0] == WIN]
        return Choice.WIN if seat in winners else Choice.PASS, 0, 0
    if who != seat or type in (DRAW, RYUUKYOKU):
        return Choice.PASS, 0, 0
    if type == DISCARD:
        return Choice.RIICHI if flags & DECLARES_RIICHI else Choice.DISCARD, tile, flags & TSUMOGIRI
    if type == EventType.KITA:
        return Choice.KAN, tile, -1
    return min(Choice.CHI_LOW + type - EventType.CHI_LOW, Choice.KAN), tile, flags & USES_RED


def simulated(games):
    """The logs that the simulator writes when it is given these games' walls and moves."""
    rebuilt = [walls_of(game) for game in games]
    scripts = [without_connections(game.events).tolist() for game in games]
    starts = [[at for at, event in enumerate(script) if event[0] == 0] for script in scripts]
    simulator = Simulator(
        range(len(games)),
        tables=len(games),
        rules=games[0].rules,
        record=True,
        walls=lambda *rounds: [
            rebuilt[game][key, honba] for game, key, honba in zip(*rounds, strict=True)
        ],
    )
    logs, counts = {}, simulator._matches["event_count"]
    while len(pending := simulator.pending):
        places = (
            pending.game,
            pending.actions["round"],
            counts[pending.table],
            pending.actions["seat"],
        )
        moves = [
            answer(scripts[game], starts[game][round] + count, seat)
            for game, round, count, seat in zip(*(place.tolist() for place in places), strict=True)
        ]
        ended = simulator.step(*np.array(moves).T)
        logs.update(zip(ended.games["game"].tolist(), ended.logs, strict=True))
    return [logs[game] for game in range(len(games))]
