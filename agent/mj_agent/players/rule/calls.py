"""Whether to chi or pon: only to get nearer to tenpai, and only with a yaku in sight."""

import numpy as np

from mj_agent.players.player import Flags, Integers
from mj_agent.players.rule.sight import IS_ORPHAN, Sight
from mj_agent.players.rule.style import CALL_SHANTEN, FLUSH_STRAYS, SIMPLES_STRAYS
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import Choice

CALLS = np.array([Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH, Choice.PON])
KEEPS, LOWERS = 2, 3
"""What a `_gain` feature says of the shanten."""

_IS_PON = (CALLS == Choice.PON)[:, None]
_LOWEST = np.array([[0], [-1], [-2], [0]])  # each call's meld, from the offered kind
_HIGHEST = np.array([[2], [1], [0], [0]])
_NAMES = [Choice(call).name.lower() for call in CALLS]


def best_calls(sight: Sight, legal: Flags) -> Integers:
    """A call or PASS for each row. `legal`, as the arrays here, is `(calls, rows)`."""
    shanten, gain, acceptance, han = (
        np.array([sight.scalar(f"{name}_{what}") for name in _NAMES], np.int16)
        for what in ("shanten", "gain", "acceptance", "han")
    )
    shanten -= 1
    kind = sight.plane("offered").argmax(1)
    offered = np.arange(len(kind)), kind
    is_open = sight.scalar("calls") > 0

    makes_value = _IS_PON & (sight.honour_han[offered] > 0) & (sight.plane("hand")[offered] == 2)
    for_simples = (
        sight.melds_are_simple
        & ~(IS_ORPHAN[(kind + _LOWEST) % KINDS] | IS_ORPHAN[(kind + _HIGHEST) % KINDS])
        & (is_open | (sight.scalar("held_orphans") <= SIMPLES_STRAYS))
        & (is_open | (shanten <= CALL_SHANTEN))
    )
    for_flush = (
        sight.melds_are_flush
        & sight.flush_kinds[offered]
        & (sight.scalar("off_suit") <= FLUSH_STRAYS)
    )
    has_yaku = sight.has_value_triplet | for_simples | for_flush | is_open & (han > 1)
    helps = (gain == LOWERS) & has_yaku | (gain >= KEEPS) & makes_value
    is_ready = (sight.scalar("shanten") == 0) & (~is_open | (sight.scalar("best_han") > 1))
    wanted = legal & helps & ~is_ready & ~sight.folds_at(shanten)
    best = np.where(wanted, 1 + acceptance, 0).argmax(0)
    return np.where(wanted.any(0), CALLS[best], Choice.PASS.value)
