"""Naming the rule by which a game from another site parts from Tenhou's.

mjai and tenhou.net/6 also carry games of Mahjong Soul and of bots' simulators. Most of those never
meet a rule that differs, and replay as they are. When replay does object, the place and the
payments tell a known difference from a broken log.
"""

from dataclasses import replace

import numpy as np

from mj_engine.drivers.replay import ReplayError, replay_game
from mj_engine.hand.yaku_list import YAKUMAN_HAN, Yaku
from mj_engine.rules.events import SEATS, EventType
from mj_engine.rules.game import TARGET_SCORE, Game
from mj_engine.rules.results import UNSTATED, unstated_results

_DOUBLED_ELSEWHERE = [
    Yaku.SUUANKOU_TANKI,
    Yaku.PURE_CHUUREN,
    Yaku.KOKUSHI_THIRTEEN,
    Yaku.DAISUUSHII,
]
_YAKUMAN, _DEALER_YAKUMAN = 32_000, 48_000
_NEARLY_MANGAN = ((4, 30), (3, 60))  # han and fu
_MOST_ROUNDED_UP = 400  # from 11,600 to 12,000


def differing_rule(game: Game, error: ReplayError) -> str | None:
    """The other site's rule that explains `error`, if one is known."""
    if error.event >= len(game.events):
        return None
    types = game.events["type"][: error.event + 1].tolist()
    if types[-1] == EventType.ROUND:
        return _why_play_goes_on(game, error.event)
    if types[-1] not in (EventType.WIN, EventType.URA):
        return None
    moves = [type for type in types if type not in (EventType.DORA, EventType.URA)]
    if moves[-3:] == [EventType.WIN] * 3:
        return "three seats win on one tile, which Tenhou makes a draw"
    if EventType.CLOSED_KAN in moves[-2:] and moves[-1] != EventType.DRAW:
        return "a closed kan is robbed, which Tenhou never allows"
    return _why_payments_differ(game, error.event) if types[-1] == EventType.WIN else None


def why_it_ends_early(game: Game) -> str | None:
    """The other site's rule that ends a game in its last round, where Tenhou would play on."""
    try:
        played = replay_game(replace(game, final_scores=None), decisions=False)
    except ReplayError:
        return None
    rounds = game.events["value"][game.events["type"] == EventType.ROUND]
    has_result = len(played.results) and played.results[-1]["round"] == len(rounds) - 1
    winds = 2 if game.rules.hanchan else 1
    if played.finished or not has_result or rounds[-1] < SEATS * winds - 1:
        return None
    if max(played.scores) < TARGET_SCORE:
        return f"the game ends although nobody has {TARGET_SCORE:,} points"
    return "the game ends although the last dealer is to deal again"


def _without_claims(game: Game, end: int) -> Game:
    return replace(game, events=game.events[:end], claims=unstated_results(0), final_scores=None)


def _why_play_goes_on(game: Game, at: int) -> str | None:
    before = replay_game(_without_claims(game, at), decisions=False)
    if not before.finished:
        return None
    if min(before.scores) < 0:
        return "play goes on with a seat below zero"
    last, number = before.results[-1], game.events["value"][at]
    return "a leading last dealer plays on" if number == last["number"] else None


def _why_payments_differ(game: Game, at: int) -> str | None:
    try:
        results = replay_game(_without_claims(game, at + 1), decisions=False).results
    except ReplayError:
        return None
    if len(game.claims) < len(results):
        return None
    result, claimed = results[-1], game.claims[len(results) - 1]["changes"]
    if (claimed == UNSTATED).any():
        return None
    winner = result["winner"]
    extra = int(claimed[winner]) - int(result["changes"][winner])
    doubled = np.count_nonzero(result["yaku"][_DOUBLED_ELSEWHERE] == YAKUMAN_HAN)
    yakuman = _DEALER_YAKUMAN if winner == result["dealer"] else _YAKUMAN
    if doubled and extra == doubled * yakuman:
        return "a double yakuman is paid, which Tenhou counts as single"
    if (result["han"], result["fu"]) in _NEARLY_MANGAN and 0 < extra <= _MOST_ROUNDED_UP:
        return "a hand is rounded up to mangan (kiriage)"
    is_shared_otherwise = extra == 0 and (claimed != result["changes"]).any()
    if is_shared_otherwise and 0 <= result["liable"] < SEATS:
        return "a liable seat (pao) pays another share than on Tenhou"
    return None
