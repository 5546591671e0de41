"""Packed rows, read by name, and what the rules of thumb conclude from them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mj_agent.players.player import Flags, Integers
from mj_agent.players.rule.style import CHEAP_FOLD_SHANTEN, FOLD_SHANTEN, PUSH_DORA
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import DRAGONS, EAST, KINDS, ORPHANS, RANKS, SUITS, kinds_in

Bytes = NDArray[np.uint8]

KIND = np.arange(KINDS)
IS_ORPHAN = np.isin(KIND, kinds_in(ORPHANS))
FLUSH_KINDS = (np.arange(SUITS)[:, None] == KIND // RANKS) | (KIND >= EAST)
"""`(3, 34)`: what a half flush in each suit may hold."""
KEEPS, LOWERS = 2, 3
"""What a `_gain` feature says of the shanten."""
NO_YAKU = 1
"""A `_han` feature is this plus the han of a win, or 0 out of tenpai."""

_DRAGON_HAN = np.where(np.isin(KIND, kinds_in(DRAGONS)), 1, 0).astype(np.uint8)


class Observations:
    """Some of a batch's rows. Copying is slow, so only the bytes that are asked for are read."""

    def __init__(self, features: Bytes, rows: Integers) -> None:
        self._features, self._rows = features, rows
        self._strips: dict[int, Bytes] = {}

    def only(self, rows: Integers) -> "Observations":
        return Observations(self._features, self._rows[rows])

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
        return self.plane("seat_wind") + self.plane("round_wind") + _DRAGON_HAN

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
        return np.where(self.flush_kinds, 0, self.plane("melds")).max(1) == 0

    def folds_at(self, shanten: NDArray[np.integer]) -> Flags:
        """Whether a hand of this shanten gives up, because of a riichi."""
        is_cheap = self.scalar("held_dora") < PUSH_DORA
        is_far = (shanten >= FOLD_SHANTEN) | (is_cheap & (shanten >= CHEAP_FOLD_SHANTEN))
        return (self.scalar("riichi_count") > 0) & is_far
