"""A model of the hands that a seat cannot see, given the rivers, melds and riichi that it can.

For each opponent it gives the chance of each form, and a logit for each block. A step then picks a
block in proportion to exp(its logit + its affinity to the blocks so far), times the number of ways
in which the tiles that are left could make it. So whatever it deals is a hand that can be.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag, pad

from mj_agent.model.moves import members
from mj_agent.model.policy import masked
from mj_agent.search.hands import blocks
from mj_agent.search.hands.blocks import BLOCKS, FORMS, MOST_CHOICES, NONE, Sort
from mj_engine.features.declarations import BUILT_IN, HIDDEN
from mj_engine.hand.tiles import EAST, KINDS, RANKS, SUITS, WHITE
from mj_engine.rules.events import HAND_SIZE, OPPONENTS, SEATS

Rows = NDArray[np.uint8]

_GROUPS = SUITS + 1  # the honours are the last
_TILE_WIDTH, _SUIT_WIDTH, _HAND_WIDTH = 32, 128, 160
_DIRECT_GAIN = 4  # so that what all but rules a block out, such as furiten, is soon learned
_WAIT_WEIGHT = 3  # in the loss, beside another block's: a discard's risk rests on the waits
_SORT_OF_KIND = np.r_[np.tile(np.arange(RANKS), SUITS), [RANKS] * 4, [RANKS + 1] * (KINDS - WHITE)]
_SORTS_OF_KIND = RANKS + 2  # a rank, a wind or a dragon
_BY_SORT = len(Sort), KINDS, KINDS
_HELD = (blocks.KINDS_OF[..., None] == np.arange(KINDS)).any(1).reshape(_BY_SORT).astype("f4")
_WAITS = members(blocks.WAITS_OF, KINDS).reshape(_BY_SORT).astype("f4")


class HandModel(nn.Module):
    def __init__(self, players: int) -> None:
        super().__init__()
        self.players = players
        planes, scalars = _inputs(np.zeros((1, BUILT_IN.width), np.uint8), players)
        channels = planes.shape[-1]
        self.suit = nn.Linear(RANKS * channels + 1, _SUIT_WIDTH)
        self.situation = nn.Linear(scalars.shape[-1], _HAND_WIDTH)
        self.from_suits = nn.ModuleList(nn.Linear(3 * _SUIT_WIDTH, _HAND_WIDTH) for _ in range(2))
        self.to_suits = nn.ModuleList(nn.Linear(_HAND_WIDTH, _SUIT_WIDTH) for _ in range(2))
        self.within_suits = nn.ModuleList(nn.Linear(_SUIT_WIDTH, _SUIT_WIDTH) for _ in range(2))
        self.tile = nn.Linear(channels, _TILE_WIDTH)
        self.to_tiles = nn.Linear(_HAND_WIDTH, _TILE_WIDTH)
        self.by_tile = nn.Linear(_TILE_WIDTH, len(Sort))
        self.directly = nn.Parameter(torch.zeros(len(Sort), channels))
        self.by_suit = nn.Linear(_SUIT_WIDTH, RANKS * len(Sort))
        self.form = nn.Sequential(
            nn.Linear(_HAND_WIDTH, _HAND_WIDTH), nn.ReLU(), nn.Linear(_HAND_WIDTH, len(FORMS))
        )
        self.affinity = nn.Parameter(torch.zeros(2 * (len(Sort) * _SORTS_OF_KIND) ** 2))

    def forward(self, features: Rows, melds: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """For each row and opponent: the forms' log-probabilities, and the blocks' logits.

        `melds` counts each opponent's, closed kans too.
        """
        planes, scalars = map(torch.from_numpy, _inputs(features, self.players))
        by_suit = pad(planes, (0, 0, 0, _GROUPS * RANKS - KINDS)).unflatten(2, (_GROUPS, -1))
        is_honours = (torch.arange(_GROUPS) == SUITS).expand(by_suit.shape[:3])[..., None]
        suits = self.suit(torch.cat([by_suit.flatten(3), is_honours], 3)).relu()
        hand = self.situation(scalars).relu()
        for up, down, within in zip(self.from_suits, self.to_suits, self.within_suits, strict=True):
            suited = suits[:, :, :SUITS]
            pooled = torch.cat([suited.mean(2), suited.amax(2), suits[:, :, SUITS]], 2)
            hand = hand + up(pooled).relu()
            suits = suits + within((suits + down(hand)[:, :, None]).relu())
        tiles = self.by_tile((self.tile(planes) + self.to_tiles(hand)[:, :, None]).relu())
        tiles = tiles + planes @ (_DIRECT_GAIN * self.directly.T)
        logits = tiles + self.by_suit(suits).view(*tiles.shape[:2], -1, len(Sort))[:, :, :KINDS]
        in_riichi = BUILT_IN.unpack(features, "riichi")[:, 1 : self.players, None] > 0
        can_be = (melds[..., None] <= blocks.SETS_OF) & ~(in_riichi & (blocks.SHANTEN_OF > 0))
        forms = masked(self.form(hand), torch.from_numpy(can_be))
        return forms.log_softmax(2), logits.mT.flatten(2)

    def affinities(self) -> Tensor:
        """`[earlier, later]`. It is the same in every suit."""
        sorts, kinds = np.divmod(np.arange(BLOCKS), KINDS)
        own = sorts * _SORTS_OF_KIND + _SORT_OF_KIND[kinds]
        suit = np.where(kinds < EAST, kinds // RANKS, kinds)
        pairs = own[:, None] * len(Sort) * _SORTS_OF_KIND + own
        which = torch.from_numpy(2 * pairs + (suit[:, None] == suit))
        return self.affinity.index_select(0, which.flatten()).view(BLOCKS, BLOCKS)

    def surprise(self, features: Rows, hidden: Rows, seed: int) -> Tensor:
        """Minus the log-likelihood of the true hands, for each on average."""
        hands, shantens = (
            HIDDEN.unpack(hidden, f"opponent_{name}")[:, : self.players - 1].astype(np.int64)
            for name in ("hand", "shanten")
        )
        forms, spelled = np.empty(shantens.shape, int), np.empty((*shantens.shape, HAND_SIZE), int)
        offers = np.zeros((*spelled.shape, MOST_CHOICES), np.uint8)
        unseen = BUILT_IN.unpack(features, "unseen")
        blocks.spell(hands, shantens, unseen, seed, forms, spelled, offers)
        of_forms, of_blocks = self(features, melds := (HAND_SIZE - hands.sum(2)) // 3)
        known = forms != NONE
        total = -of_forms[(*np.nonzero(known), forms[known])].sum()

        rows, places, at = cells = np.nonzero(spelled != NONE)
        steps = blocks.STEPS[forms[rows, places], melds[rows, places], at]
        own = torch.from_numpy((rows * (self.players - 1) + places) * len(Sort) + steps)
        logits = _by_step(of_blocks.flatten(0, 1)).index_select(0, own)
        earlier = spelled[rows, places] * len(Sort) + steps[:, None]
        bags = earlier[np.arange(HAND_SIZE) < at[:, None]], at.cumsum() - at
        codes, offsets = map(torch.from_numpy, bags)
        logits += embedding_bag(codes, _by_step(self.affinities()), offsets, mode="sum")
        logits += torch.from_numpy(offers[cells]).clamp(min=1e-20).log()
        chosen = torch.from_numpy(spelled[cells] - steps * KINDS)
        weights = torch.from_numpy(np.where(steps < Sort.RUN, _WAIT_WEIGHT, 1))
        total += (weights * cross_entropy(logits, chosen, reduction="none")).sum()
        return total / known.sum()


def _by_step(of_blocks: Tensor) -> Tensor:
    """For each row of blocks and each step, a row of that step's choices."""
    by_sort = pad(of_blocks, (0, KINDS)).unflatten(1, (-1, KINDS))
    return torch.cat([by_sort[:, :-1], by_sort[:, 1:]], 2).flatten(0, 1)


def _inputs(features: Rows, players: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """`(rows, opponents, 34, channels)` and `(rows, opponents, channels)`."""
    places = np.arange(1, players)

    def own(name: str, steps: int = 0) -> np.ndarray:
        """Of each opponent, or of the seat so many steps after it."""
        values = BUILT_IN.unpack(features, name)
        seats = BUILT_IN.features[name].seats
        if seats == 1:
            return values[:, None].repeat(len(places), 1)
        return values[:, places - 1 if seats == OPPONENTS else (places + steps) % players]

    def at_least(name: str, *counts: int) -> list[np.ndarray]:
        return [own(name) >= count for count in counts]

    wind, order = (places - own("dealer").astype(int)) % players, own("river_order")
    # Of a block that begins at the kind: what it would wait on, and what it would hold.
    waits, held = _WAITS[[Sort.SIDES_WAIT, Sort.GAP_WAIT]], _HELD[[Sort.RUN, Sort.SIDES, Sort.GAP]]
    planes = [
        *(barred @ each.T > 0 for barred in at_least("safe", 1, 2) for each in waits),
        *(own("unseen") @ each.T / 4 for each in waits),
        *(own("dora") @ each.T for each in held),
        *(*at_least("river", 1, 2), order / 18, *((order > 0) & (order <= n) for n in (2, 5))),
        *(*at_least("river_recency", 1, 2, 3), *at_least("from_hand", 1, 2, 3), own("riichi_tile")),
        *(*at_least("melds", 1, 3), *at_least("safe", 1, 2), *at_least("open_sides", 1, 2)),
        *(*at_least("unseen", 1, 2, 3, 4), own("dora"), own("hand") / 2, own("offered")),
        *(own("river", -1) > 0, own("river_recency", -1) / 3),  # what it could have called
        sum(own("river", steps) for steps in range(1, players)) / 2,
        *(own("round_wind"), np.arange(KINDS) == EAST + wind[..., None]),
        np.broadcast_to(np.arange(KINDS) >= WHITE, order.shape),
    ]
    threats = sum(own("riichi", steps) for steps in range(1, players))
    scalars = [
        *(own("riichi"), own("ippatsu"), threats > 0, threats > 1, *at_least("calls", 1, 2, 3, 4)),
        *(*at_least("melded_dora", 1, 2, 3), *at_least("melded_honours", 1, 2)),
        *(*at_least("tsumogiri_streak", 1, 2, 4), *at_least("rank", 1, 2, 3), own("score") / 50),
        *(own("wall") / 35, *at_least("wall", 4, 10, 18, 28, 40, 52, 62), own("river").sum(2) / 9),
        *(*at_least("rounds_left", 1, 2, 4), wind == 0, own("offered_by") == places),
        *(np.broadcast_to(places == place, wind.shape) for place in range(1, SEATS)),
        *at_least("moment", 1, 2),
    ]
    return np.stack(planes, 3, dtype=np.float32), np.stack(scalars, 2, dtype=np.float32)
