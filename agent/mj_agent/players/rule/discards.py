"""Which tile to let go: a merit for each kind, counted in accepted tiles."""

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.player import Flags
from mj_agent.players.rule.observations import IS_ORPHAN, NO_YAKU, Observations
from mj_agent.players.rule.style import DANGER_COST, DORA_WORTH
from mj_engine.hand.tiles import FROM_END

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
_USEFULNESS = (0.25 * FROM_END.clip(max=3)).astype(np.float32)


def discard_merits(obs: Observations) -> Merits:
    """Fewest shanten, then most acceptance; but a yaku comes first, and safety when folding."""
    merits = _efficiency(obs)
    if len(rows := np.flatnonzero(obs.scalar("calls"))):
        merits[rows] += np.where(_towards_yaku(obs.only(rows)), _YAKU, 0)
    if len(rows := np.flatnonzero(obs.scalar("riichi_count"))):
        merits[rows] -= _risk(obs.only(rows))
    return merits


def _efficiency(obs: Observations) -> Merits:
    hand = obs.plane("hand")
    dora = obs.plane("dora") + np.where(hand == 1, obs.plane("red_five"), 0)
    triplet_han = np.where(obs.plane("unseen") + hand >= 3, obs.honour_han, 0)
    merits = -_USEFULNESS - np.float32(DORA_WORTH) * dora
    merits -= triplet_han * np.where(hand == 2, _VALUE_PAIR, _VALUE_TILE)
    for name, worth in _WORTH.items():
        merits += np.float32(worth) * obs.plane(name)
    return merits


def _towards_yaku(obs: Observations) -> Flags:
    """For open hands: the discards that give tenpai with a yaku, or else bring a yaku nearer."""
    tenpai = obs.plane("most_han") > NO_YAKU
    flush_is_nearer = obs.scalar("off_suit") < obs.scalar("held_orphans")
    for_flush = obs.melds_are_flush & (flush_is_nearer | ~obs.melds_are_simple)
    strays = np.where(
        for_flush[:, None], ~obs.flush_kinds, IS_ORPHAN & obs.melds_are_simple[:, None]
    )
    needs_yaku = ~obs.has_value_triplet & ~tenpai.any(1)
    return tenpai | (strays & needs_yaku[:, None])


def _risk(obs: Observations) -> Merits:
    folds = obs.folds_at(obs.scalar("shanten"))
    cost = np.where(folds, _SAFETY, np.float32(DANGER_COST))
    return np.multiply(cost[:, None], obs.plane("riichi_danger"), dtype=np.float32)
