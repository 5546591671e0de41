"""What a move leaves, in the words of a player: shanten, accepted tiles and their value."""

from typing import Any

import numpy as np

from mj_engine.compiling.bits import has, members, only_if
from mj_engine.compiling.jit import Record, blank, inner, kernel
from mj_engine.features.look_ahead import GOOD_WAIT
from mj_engine.hand.hand import Hand, add_tile, plainest, remove_tile
from mj_engine.hand.scoring import ron_payment
from mj_engine.hand.shanten import efficiency, waits
from mj_engine.hand.tiles import COPIES, KINDS
from mj_engine.hand.yaku_list import YAKU_COUNT, Yaku
from mj_engine.rules.table import Table, is_first_turn
from mj_engine.rules.winning import open_dora, value_of

AS_IT_IS = KINDS
"""The place among a hand's prospects for discarding nothing."""

PROSPECT = np.dtype(
    [
        ("shanten", "i8"),
        ("accepted", "i8"),  # a kind set
        ("acceptance", "i8"),  # their unseen copies
        ("good_acceptance", "i8"),  # at one shanten: those that can give a good wait to ron on
        ("dora", "i8"),
        # At tenpai: of a ron on each kind, without and with riichi. 0 means no yaku.
        ("han", "i8", (KINDS, 2)),
        ("points", "i8", (KINDS, 2)),
        # At tenpai and one shanten: sums over the ways in which unseen tiles complete the hand.
        ("ways", "i8"),
        ("ron_ways", "i8", 2),  # those with a yaku, without and with riichi
        ("total_points", "i8", 2),
        ("yaku_ways", "i8", YAKU_COUNT),  # without riichi
    ]
)


def prospects_of(tables: np.ndarray, seat: int) -> np.ndarray:
    """A PROSPECT for each kind that the seat holds, if it must discard; else one `AS_IT_IS`."""
    prospects = blank(KINDS + 1, PROSPECT)
    _try_discards(tables, seat, np.empty(KINDS, np.int64), prospects)
    return prospects


@kernel
def _try_discards(tables: Any, seat: int, unseen: Any, prospects: Any) -> None:
    table = tables[0]
    hand = table.round.seats[seat].hand
    for kind in range(KINDS):
        unseen[kind] = COPIES - table.round.visible[kind] - hand.counts[kind]
    river = table.round.seats[seat].discarded
    if hand.size % 3 == 1:
        _describe(table, seat, hand, river, unseen, prospects[AS_IT_IS])
        return
    for kind in members(hand.held):
        tile = plainest(hand, kind)
        remove_tile(hand, tile)
        _describe(table, seat, hand, river | 1 << kind, unseen, prospects[kind])
        add_tile(hand, tile)


@inner
def _describe(
    table: Table, seat: int, hand: Hand, river: int, unseen: Any, prospect: Record
) -> None:
    now = efficiency(hand)
    prospect.shanten, prospect.accepted = now.shanten, now.accepted
    prospect.dora = open_dora(table, hand)
    for kind in members(now.accepted):
        prospect.acceptance += unseen[kind]
    if now.shanten == 0:
        _add_waits(table, seat, hand, unseen, 1, prospect)
    for drawn in members(now.accepted if now.shanten == 1 else 0):
        copies = unseen[drawn]
        if copies > 0:
            add_tile(hand, drawn)
            unseen[drawn] = copies - 1
            _add_best_tenpai(table, seat, hand, river, unseen, copies, prospect)
            unseen[drawn] = copies
            remove_tile(hand, drawn)


@inner
def _add_best_tenpai(
    table: Table, seat: int, hand: Hand, river: int, unseen: Any, weight: int, prospect: Record
) -> None:
    """The best has the most points on all of its winning tiles together."""
    best, most, widest = 0, -1, 0
    for kind in members(hand.held):
        tile = plainest(hand, kind)
        remove_tile(hand, tile)
        kinds, tiles, total = waits(hand), 0, 0
        riichi = only_if(hand.calls == 0, Yaku.RIICHI)
        for wait in members(0 if kinds & (river | 1 << kind) else kinds):
            base = value_of(table, seat, hand, wait, False, riichi, 0).base
            tiles, total = tiles + unseen[wait] * min(base, 1), total + unseen[wait] * base
        widest = max(widest, tiles)
        if kinds and total > most:
            best, most = tile, total
        add_tile(hand, tile)
    if widest >= GOOD_WAIT:
        prospect.good_acceptance += weight
    remove_tile(hand, best)
    _add_waits(table, seat, hand, unseen, weight, prospect)
    add_tile(hand, best)


@inner
def _add_waits(
    table: Table, seat: int, hand: Hand, unseen: Any, weight: int, prospect: Record
) -> None:
    is_double = prospect.shanten == 0 and is_first_turn(table, seat)
    declared = Yaku.DOUBLE_RIICHI.value if is_double else Yaku.RIICHI.value
    for wait in members(waits(hand)):
        ways = weight * unseen[wait]
        prospect.ways += ways
        for riichi in range(2):
            value = value_of(table, seat, hand, wait, False, only_if(riichi == 1, declared), 0)
            points = ron_payment(value.base, table.dealer == seat)
            prospect.ron_ways[riichi] += ways * min(points, 1)
            prospect.total_points[riichi] += ways * points
            if prospect.shanten == 0:
                prospect.han[wait, riichi], prospect.points[wait, riichi] = value.han, points
            for yaku in range(YAKU_COUNT if riichi == 0 else 0):
                if has(value.yaku, yaku):
                    prospect.yaku_ways[yaku] += ways
