"""Stand-ins for the ura indicators of a log that shows none.

The payment says how many ura dora a winner had. The stand-ins are unseen tiles that give as many,
so a payment that no ura could explain is still refused. No player ever sees them.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mj_engine.drivers.replay import ReplayError, replay_game
from mj_engine.drivers.simulator.walls import tile_set
from mj_engine.hand.tiles import dora_of
from mj_engine.rules.events import (
    CALLS,
    DECLARES_RIICHI,
    MOVES,
    EventType,
    event_array,
    indicator_event,
)
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import MAX_KANS
from mj_etl.formats.melds import KIND

_TAKING = (EventType.DEAL, EventType.DRAW)


def with_stand_ins(game: Game) -> Game:
    types = game.events["type"]
    if not game.rules.ura_dora or (types == EventType.URA.value).any():
        return game
    starts = np.flatnonzero(types == EventType.ROUND.value).tolist()
    events = game.events[: starts[0]]
    for start, end in pairwise([*starts, len(types)]):
        ways = [np.concatenate([events, way]) for way in _ways(game.events[start:end], game.rules)]
        legal = next((way for way in ways if len(ways) == 1 or _is_legal(game, way)), None)
        if legal is None:  # so no replay gets any further
            return replace(game, events=np.concatenate([ways[0], game.events[end:]]))
        events = legal
    return replace(game, events=events)


def _is_legal(game: Game, events: NDArray[np.void]) -> bool:
    try:
        replay_game(replace(game, events=events, final_scores=None), decisions=False)
    except ReplayError:
        return False
    return True


def _ways(round: NDArray[np.void], rules: Rules) -> list[NDArray[np.void]]:
    """The round, once for each number of ura dora that its winners can have; the fewest first."""
    types, seats = round["type"], round["seat"]
    wins = np.flatnonzero(types == EventType.WIN.value)
    winners = set(seats[wins]) & set(seats[round["flags"] & DECLARES_RIICHI != 0])
    if not winners:
        return [round]
    hands = [_tiles_at_the_win(round, seat) for seat in winners]
    unseen = Counter(tile_set(rules).tolist())
    unseen -= Counter(round["tile"][np.isin(types, (*_TAKING, EventType.DORA))].tolist())
    by_han: dict[tuple[int, ...], list[int]] = {(0,) * len(hands): []}
    for _ in range(min(types.tolist().count(EventType.DORA), 1 + MAX_KANS)):
        by_han = {
            tuple(n + hand[dora] for n, hand in zip(han, hands, strict=True)): [*chosen, tile]
            for han, chosen in by_han.items()
            for tile in unseen
            for dora in [dora_of(tile, rules.players)]
            if chosen.count(tile) < unseen[tile]
        }
    uras = (
        event_array([indicator_event(tile, EventType.URA, rules.players) for tile in by_han[han]])
        for han in sorted(by_han)
    )
    return [np.insert(round, wins[0], ura) for ura in uras] or [round]


def _tiles_at_the_win(round: NDArray[np.void], winner: int) -> Counter[int]:
    """By kind, with melds and norths."""
    held: Counter[int] = Counter()
    for type, _, tile, _, _ in round[round["seat"] == winner].tolist():
        if type in (*_TAKING, *CALLS, EventType.DISCARD):
            held[KIND[tile]] += -1 if type == EventType.DISCARD else 1
    _, seat, tile, _, _ = round[np.isin(round["type"], MOVES)][-1].item()
    if seat != winner:
        held[KIND[tile]] += 1
    return held
