"""Which tile to let go: a merit for each kind, counted in accepted tiles."""

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.player import Flags, Integers
from mj_agent.players.rule.sight import IS_HONOUR, IS_ORPHAN, KIND, Sight
from mj_engine.tiles import RANKS

Merits = NDArray[np.float32]

# Each outweighs all that come after it.
_SAFETY, _YAKU, _SHANTEN = map(np.float32, (4000, 1000, 250))

# Between equals: honours go first, then tiles from the outside in.
_FROM_EDGE = np.minimum(KIND % RANKS, RANKS - 1 - KIND % RANKS).clip(max=2)
_USEFULNESS = np.where(IS_HONOUR, 0, 0.25 + 0.25 * _FROM_EDGE).astype(np.float32)


def best_discards(sight: Sight, allowed: Flags) -> Integers:
    """Fewest shanten, then most acceptance; but a yaku comes first, and safety when folding."""
    merits = _efficiency(sight)
    if len(rows := np.flatnonzero(sight.scalar("calls"))):
        merits[rows] += _YAKU * _towards_yaku(sight.only(rows))
    if len(rows := np.flatnonzero(sight.scalar("riichi_count"))):
        merits[rows] -= _risk(sight.only(rows))
    return np.where(allowed, merits, -np.inf).argmax(1)


def _efficiency(sight: Sight) -> Merits:
    hand = sight.plane("hand")
    dora = sight.plane("dora") + (sight.plane("red_five") & (hand == 1))
    could_pay = sight.honour_han * (sight.plane("unseen") + hand >= 3)
    return (
        _SHANTEN * sight.plane("keeps_shanten")
        + sight.plane("acceptance")
        + np.float32(W["reg"]) * sight.plane("regular_rank")
        + np.float32(W["good"]) * sight.plane("good_acceptance")
        + np.float32(W["han"]) * sight.plane("most_han")
        - np.float32(W["fur"]) * sight.plane("leaves_furiten")
        - np.float32(sight.style.dora_worth) * dora
        - np.float32(W["pay"]) * could_pay
        - np.float32(W["pair"]) * (could_pay * (hand == 2))
        - _USEFULNESS * W["use"]
    )

W = dict(reg=1, good=0.5, han=1, fur=2, pay=0.3, pair=4, use=1)


def _towards_yaku(sight: Sight) -> Flags:
    """For open hands: the discards that give tenpai with a yaku, or else bring a yaku nearer."""
    ready = sight.plane("most_han") > 1
    flush_is_nearer = sight.scalar("off_suit") < sight.scalar("held_orphans")
    for_flush = sight.melds_are_flush & (flush_is_nearer | ~sight.melds_are_simple)
    strays = np.where(
        for_flush[:, None], ~sight.flush_kinds, IS_ORPHAN & sight.melds_are_simple[:, None]
    )
    return ready | strays & ~(sight.has_value_triplet | ready.any(1))[:, None]


def _risk(sight: Sight) -> Merits:
    folds = sight.folds_at(sight.scalar("shanten"))
    cost = np.where(folds, _SAFETY, np.float32(sight.style.danger_cost))
    return cost[:, None] * sight.plane("riichi_danger")
