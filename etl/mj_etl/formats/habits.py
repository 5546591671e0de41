"""Ways in which exporters misstate results. Each function gives a game's claims put right."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from mj_engine.hand.yaku_list import Yaku
from mj_engine.rules.events import DECLARES_RIICHI, MOVES, ROUND_ENDS, SEATS, EventType
from mj_engine.rules.game import HONBA_SHARE, RIICHI_STICK, Game
from mj_engine.rules.results import UNSTATED

_SEATS = np.arange(SEATS)

Habit = Callable[[Game], NDArray[np.void]]


def without_ronned_sticks(game: Game) -> NDArray[np.void]:
    """The winner is given the stick of a riichi whose tile it won on, which was never paid."""
    claims = game.claims.copy()
    for index, end, moves in _stated_results(game):
        if end["type"] == EventType.WIN and moves[-1]["flags"] & DECLARES_RIICHI:
            claims["changes"][index, end["seat"]] -= RIICHI_STICK
    return claims


def without_deposits_in_draws(game: Game) -> NDArray[np.void]:
    """The payments of a round without a winner include its riichi deposits."""
    claims = game.claims.copy()
    for index, end, moves in _stated_results(game):
        if end["type"] == EventType.RYUUKYOKU:
            declarers = moves["seat"][moves["flags"] & DECLARES_RIICHI != 0]
            claims["changes"][index, declarers] += RIICHI_STICK
    return claims


def without_honba_for_later_winners(game: Game) -> NDArray[np.void]:
    """Each winner on one tile is given the honba, which only the nearest was paid."""
    claims, types = game.claims.copy(), game.events["type"]
    for index, at in enumerate(np.flatnonzero(np.isin(types, ROUND_ENDS)).tolist()):
        if types[at - 1] == types[at] == EventType.WIN and claims["changes"][index, 0] != UNSTATED:
            _, winner, _, _, source = game.events[at].item()
            honba = game.events["value"][:at][types[:at] == EventType.HONBA][-1:].sum()
            bonus = honba * HONBA_SHARE * (game.rules.players - 1)
            changes = claims["changes"][index]
            changes += np.where(source == _SEATS, bonus, 0) - np.where(winner == _SEATS, bonus, 0)
    return claims


def without_sorts_of_dora(game: Game) -> NDArray[np.void]:
    """Ura dora and red fives are listed as dora, so only their sum can be checked."""
    claims = game.claims.copy()
    for claim in claims:
        if claim["yaku"][Yaku.DORA] > 0:
            claim["han"] = claim["yaku"].sum()
            claim["yaku"][[Yaku.DORA, Yaku.URA, Yaku.RED_FIVE]] = UNSTATED
    return claims


HABITS: tuple[Habit, ...] = (
    without_ronned_sticks,
    without_deposits_in_draws,
    without_honba_for_later_winners,
    without_sorts_of_dora,
)


def _stated_results(game: Game) -> Iterator[tuple[int, np.void, NDArray[np.void]]]:
    """Of each round whose first result states payments: its place, its event, and the moves."""
    types = game.events["type"]
    rounds, is_move = np.cumsum(types == EventType.ROUND), np.isin(types, MOVES)
    ends = np.flatnonzero(np.isin(types, ROUND_ENDS))
    for index in np.unique(rounds[ends], return_index=True)[1].tolist():
        moves = game.events[is_move & (rounds == rounds[ends[index]])]
        if len(moves) and game.claims["changes"][index, 0] != UNSTATED:
            yield index, game.events[ends[index]], moves
