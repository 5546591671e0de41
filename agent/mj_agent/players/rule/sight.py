"""Packed rows, read by name, and what the rules of thumb conclude from them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.player import Flags, Integers
from mj_agent.players.rule.style import FOLD_SHANTEN, PUSH_DORA
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import DRAGONS, EAST, KINDS, ORPHANS, RANKS, SUITS

Bytes = NDArray[np.uint8]

KIND = np.arange(KINDS)
IS_HONOUR = KIND >= EAST
IS_ORPHAN = ORPHANS >> KIND & 1 == 1
FLUSH_KINDS = (np.arange(SUITS)[:, None] == KIND // RANKS) | IS_HONOUR
"""`(3, 34)`: what a half flush in each suit may hold."""

_IS_DRAGON = (DRAGONS >> KIND & 1).astype(np.uint8)


class Sight:
    """Some of a batch's rows. Only the bytes that are asked for are copied, which is the cost."""

    def __init__(self, features: Bytes, rows: Integers) -> None:
        self._features, self._rows = features, rows
        self._strips: dict[int, Bytes] = {}

    def only(self, rows: Integers) -> "Sight":
        return Sight(self._features, self._rows[rows])

    def plane(self, name: str) -> Bytes:
        """`(rows, 34)`; the viewer's own, if each seat has one."""
        strip, shift, mask = FEATURES.slots[name][0]
        if strip not in self._strips:
            self._strips[strip] = self._features[self._rows, strip * KINDS : (strip + 1) * KINDS]
        return self._strips[strip] >> np.uint8(shift) & np.uint8(mask)

    def scalar(self, name: str) -> Bytes:
        return self._features[:, FEATURES.scalar_bytes[name][0]][self._rows]

    @cached_property
    def honour_han(self) -> Bytes:
        """What a triplet of each kind is worth."""
        return self.plane("seat_wind") + self.plane("round_wind") + _IS_DRAGON

    @cached_property
    def has_value_triplet(self) -> Flags:
        concealed = (self.plane("hand") >= 3) & (self.honour_han > 0)
        return (self.scalar("melded_honours") > 0) | concealed.any(1)

    @cached_property
    def melds_are_simple(self) -> Flags:
        """Whether all simples can still be this hand's yaku."""
        spoiled = self.plane("melds")[:, IS_ORPHAN].any(1)
        return (self.scalar("open_tanyao") > 0) & ~spoiled

    @cached_property
    def flush_kinds(self) -> Flags:
        """The honours and the longest suit."""
        held = (self.plane("hand") + self.plane("melds"))[:, :EAST]
        return FLUSH_KINDS[held.reshape(-1, SUITS, RANKS).sum(2).argmax(1)]

    @cached_property
    def melds_are_flush(self) -> Flags:
        return (self.plane("melds") * ~self.flush_kinds).max(1) == 0

    def folds_at(self, shanten: NDArray[np.integer]) -> Flags:
        """Whether a hand of this shanten gives up, because of a riichi."""
        is_cheap = self.scalar("held_dora") < PUSH_DORA
        return (self.scalar("riichi_count") > 0) & (shanten + is_cheap >= FOLD_SHANTEN)
