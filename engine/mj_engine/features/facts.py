"""What self-play's critic is told of a decision: facts that need the other hands.

A small critic would take long to work these out from the tiles. None of them reaches a policy.
"""

from typing import Any

import numpy as np

from mj_engine.compiling.bits import has, members, only_if, size
from mj_engine.compiling.jit import Record, inlined, inner
from mj_engine.features.declarations import BUILT_IN
from mj_engine.features.planes import read_plane
from mj_engine.hand.hand import Hand
from mj_engine.hand.scoring import yakuhai_han
from mj_engine.hand.tiles import DRAGONS, HONOURS, KINDS, MAN, ORPHANS, PIN, SOU
from mj_engine.rules.events import OPPONENTS
from mj_engine.rules.table import Table, furiten_kinds, round_wind, seat_after, seat_wind

_WHOLE = 240  # a share of 1

# Each count, with its usual size.
OF_EACH_OPPONENT = {
    "dora": 2,  # concealed
    "live_waits": 3,  # copies in the wall
    "waits_held_by_others": 3,  # copies with the other two opponents
    "dangerous_kinds": 1,  # of the viewer's hand
    "dangerous_keepers": _WHOLE,  # the share of the discards that keep shanten
    "deal_in": 0.5,  # by discard
    "genbutsu": 4,  # copies in the viewer's hand
    "holds_accepted": 4,  # copies of what the viewer's hand accepts
    **{"dragon_pairs": 1, "dragon_triplets": 1, "orphans": 4},
    "off_suit": 4,  # suited tiles outside its longest suit
}
_OF_DISCARDS = {
    **{"keeps_shanten": 1, "acceptance": 24, "good_acceptance": 12},
    **{"most_han": 3, "riichi_danger": 4},
}
OF_THE_VIEWER = {
    **{"live_accepted": 12, "live_winners": 3, "live_dora": 2},  # copies in the wall
    **{"value_pairs": 1, "value_triplets": 1},  # their han, of dragons and winds
    **_OF_DISCARDS,
}
_NAMES = [*OF_EACH_OPPONENT] * OPPONENTS + [*OF_THE_VIEWER]
SIZES = tuple(float((OF_EACH_OPPONENT | OF_THE_VIEWER)[name]) for name in _NAMES)
BY_DISCARD = tuple(at for at, name in enumerate(_NAMES) if name in ("deal_in", *_OF_DISCARDS))
"""The counts that depend on the discard. They are left at 0, and `by_discard` has them by kind."""

FACTS = np.dtype(
    [
        ("opponents", [(name, "u1") for name in OF_EACH_OPPONENT], OPPONENTS),
        ("viewer", [(name, "u1") for name in OF_THE_VIEWER]),
        ("by_discard", "u1", (len(BY_DISCARD), KINDS)),
    ]
)

_UNSEEN, _DORA, _ACCEPTED, _WAIT_HAN = (
    BUILT_IN.slots[name][0] for name in ("unseen", "dora", "accepted", "wait_han")
)
_DISCARD_SLOTS = tuple(BUILT_IN.slots[name][0] for name in _OF_DISCARDS)


@inner
def write_facts(table: Table, seat: int, row: Any, facts: Record) -> None:
    """`row` has the seat's features."""
    for index, slot in enumerate(_DISCARD_SLOTS):
        for kind in range(KINDS):
            facts.by_discard[OPPONENTS + index, kind] = read_plane(row, slot, kind)
    accepted = keepers = 0
    for kind in range(KINDS):
        accepted |= only_if(read_plane(row, _ACCEPTED, kind) != 0, kind)
        keepers |= only_if(facts.by_discard[OPPONENTS, kind] != 0, kind)
    own = table.round.seats[seat].hand
    for place in range(table.players - 1):
        player = table.round.seats[seat_after(table, seat, 1 + place)]
        barred, of_it = furiten_kinds(player), facts.opponents[place]
        deadly = player.waits & own.held & ~barred
        for kind in range(KINDS):
            facts.by_discard[place, kind] = has(deadly, kind)
        of_it.dangerous_kinds, of_it.genbutsu = size(deadly), _copies(own, barred)
        of_it.dangerous_keepers = _WHOLE * size(deadly & keepers) // max(size(keepers), 1)
        of_it.holds_accepted = _copies(player.hand, accepted)
        of_it.live_waits = of_it.waits_held_by_others = 0
        for kind in members(player.waits):
            live = _in_wall(table, seat, row, kind)
            of_it.live_waits += live
            elsewhere = read_plane(row, _UNSEEN, kind) - live - player.hand.counts[kind]
            of_it.waits_held_by_others += elsewhere
        _of_hand(player.hand, row, of_it)
    _of_viewer(table, seat, row, accepted, facts.viewer)


@inner
def _of_hand(hand: Hand, row: Any, facts: Record) -> None:
    facts.dora, facts.orphans = size(hand.reds), _copies(hand, ORPHANS)
    for kind in members(hand.held):
        facts.dora += hand.counts[kind] * read_plane(row, _DORA, kind)
    facts.dragon_pairs = facts.dragon_triplets = 0
    for kind in members(hand.paired & DRAGONS):
        facts.dragon_pairs += hand.counts[kind] == 2
        facts.dragon_triplets += hand.counts[kind] > 2
    man, pin, sou = _copies(hand, MAN), _copies(hand, PIN), _copies(hand, SOU)
    facts.off_suit = man + pin + sou - max(man, pin, sou)


@inner
def _of_viewer(table: Table, seat: int, row: Any, accepted: int, facts: Record) -> None:
    facts.live_accepted = facts.live_winners = facts.live_dora = 0
    for kind in members(accepted):
        live = _in_wall(table, seat, row, kind)
        facts.live_accepted += live
        facts.live_winners += live if read_plane(row, _WAIT_HAN, kind) > 1 else 0
        facts.live_dora += live * read_plane(row, _DORA, kind)
    hand, facts.value_pairs, facts.value_triplets = table.round.seats[seat].hand, 0, 0
    for kind in members(hand.paired & HONOURS):
        han = yakuhai_han(kind, seat_wind(table, seat), round_wind(table))
        facts.value_pairs += han if hand.counts[kind] == 2 else 0
        facts.value_triplets += han if hand.counts[kind] > 2 else 0


@inlined
def _copies(hand: Hand, kinds: int) -> int:
    """Concealed ones."""
    copies = size(hand.held & kinds)
    for kind in members(hand.paired & kinds):
        copies += hand.counts[kind] - 1
    return copies


@inlined
def _in_wall(table: Table, seat: int, row: Any, kind: int) -> int:
    copies = read_plane(row, _UNSEEN, kind) + table.round.seats[seat].hand.counts[kind]
    for player in table.round.seats:
        copies -= player.hand.counts[kind]
    return copies
