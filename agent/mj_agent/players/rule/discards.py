"""Which tile to let go: a merit for each kind, counted in accepted tiles."""

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.player import Flags
from mj_agent.players.rule.sight import IS_HONOUR, IS_ORPHAN, KIND, Sight
from mj_agent.players.rule.style import DANGER_COST, DORA_WORTH
from mj_engine.hand.tiles import RANKS

Merits = NDArray[np.float32]

# Each outweighs all that come after it.
_SAFETY, _YAKU, _SHANTEN = np.float32(4000), np.float32(1000), 250
_WORTH = {
    "keeps_shanten": _SHANTEN,
    "acceptance": 1,
    "regular_rank": 1,
    "good_acceptance": 0.5,
    "most_han": 1,
    "leaves_furiten": -2,
}
_VALUE_TILE, _VALUE_PAIR = np.float32(0.3), np.float32(4.3)  # for each han of their triplet

# Between equals: honours go first, then tiles from the outside in.
_FROM_EDGE = np.minimum(KIND % RANKS, RANKS - 1 - KIND % RANKS).clip(max=2)
_USEFULNESS = np.where(IS_HONOUR, 0, 0.25 + 0.25 * _FROM_EDGE).astype(np.float32)


def discard_merits(sight: Sight) -> Merits:
    """Fewest shanten, then most acceptance; but a yaku comes first, and safety when folding."""
    merits = _efficiency(sight)
    if len(rows := np.flatnonzero(sight.scalar("calls"))):
        merits[rows] += _YAKU * _towards_yaku(sight.only(rows))
    if len(rows := np.flatnonzero(sight.scalar("riichi_count"))):
        merits[rows] -= _risk(sight.only(rows))
    return merits


def _efficiency(sight: Sight) -> Merits:
    hand = sight.plane("hand")
    dora = sight.plane("dora") + (sight.plane("red_five") & (hand == 1))
    could_pay = sight.honour_han * (sight.plane("unseen") + hand >= 3)
    merits = -_USEFULNESS - np.float32(DORA_WORTH) * dora
    merits -= could_pay * np.where(hand == 2, _VALUE_PAIR, _VALUE_TILE)
    for name, worth in _WORTH.items():
        merits += np.float32(worth) * sight.plane(name)
    return merits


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
    cost = np.where(folds, _SAFETY, np.float32(DANGER_COST))
    return np.multiply(cost[:, None], sight.plane("riichi_danger"), dtype=np.float32)
