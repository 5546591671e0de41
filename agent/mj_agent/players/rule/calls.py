"""Whether to chi or pon: only to get nearer to tenpai, and only with a yaku in sight."""

import numpy as np

from mj_agent.players.player import Flags, Integers
from mj_agent.players.rule.observations import IS_ORPHAN, KEEPS, LOWERS, NO_YAKU, Observations
from mj_agent.players.rule.style import CALL_SHANTEN, FLUSH_STRAYS, SIMPLES_STRAYS
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import Choice

CALLS = np.array([Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH, Choice.PON])

_IS_PON = (CALLS == Choice.PON)[:, None]
_LOWEST = np.array([[0], [-1], [-2], [0]])  # each call's meld, from the offered kind
_HIGHEST = np.array([[2], [1], [0], [0]])
_NAMES = [Choice(call).name.lower() for call in CALLS]


def best_calls(obs: Observations, legal: Flags) -> Integers:
    """A call or PASS for each row. `legal`, as the arrays here, is `(calls, rows)`."""
    shanten, gain, acceptance, han = (
        np.array([obs.scalar(f"{name}_{what}") for name in _NAMES], np.int16)
        for what in ("shanten", "gain", "acceptance", "han")
    )
    shanten -= 1  # the feature keeps 0 for an illegal call
    kind = obs.plane("offered").argmax(1)
    offered = np.arange(len(kind)), kind
    is_open = obs.scalar("calls") > 0

    makes_value = _IS_PON & (obs.honour_han[offered] > 0) & (obs.plane("hand")[offered] == 2)
    for_simples = (
        obs.melds_are_simple
        & ~(IS_ORPHAN[(kind + _LOWEST) % KINDS] | IS_ORPHAN[(kind + _HIGHEST) % KINDS])
        & (is_open | (obs.scalar("held_orphans") <= SIMPLES_STRAYS))
        & (is_open | (shanten <= CALL_SHANTEN))
    )
    for_flush = (
        obs.melds_are_flush & obs.flush_kinds[offered] & (obs.scalar("off_suit") <= FLUSH_STRAYS)
    )
    has_yaku = obs.has_value_triplet | for_simples | for_flush | (is_open & (han > NO_YAKU))
    helps = ((gain == LOWERS) & has_yaku) | ((gain >= KEEPS) & makes_value)
    is_tenpai = obs.scalar("shanten") == 0
    can_win = is_tenpai & (~is_open | (obs.scalar("best_han") > NO_YAKU))
    wanted = legal & helps & ~can_win & ~obs.folds_at(shanten)
    best = np.where(wanted, acceptance, -1).argmax(0)
    return np.where(wanted.any(0), CALLS[best], Choice.PASS.value)
