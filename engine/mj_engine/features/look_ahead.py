"""Where each discard or call would leave the hand: shanten, acceptance, waits and their value."""

import numpy as np

from mj_engine.compiling.bits import has, members, only_if
from mj_engine.compiling.jit import inner, lookup
from mj_engine.features.planes import mark
from mj_engine.features.safety import Unseen, count_unseen, live_kinds
from mj_engine.features.view import View, Workspace, scalar_index
from mj_engine.hand.hand import Hand, add_tile, change_count, kind_of, plainest, remove_tile
from mj_engine.hand.shanten import (
    efficiency,
    orphans_shanten,
    pairs_shanten,
    regular_shanten,
    shanten,
    spare_kinds,
)
from mj_engine.hand.tiles import NORTH
from mj_engine.rules.decisions import CHOICE_OF_MELD, Choice
from mj_engine.rules.events import EventType
from mj_engine.rules.legal import CALL_CHOICES, Legal, kuikae, meld_of_call
from mj_engine.rules.melding import make_meld
from mj_engine.rules.table import Phase, Table
from mj_engine.rules.winning import riichi_yaku, value_of, win_value

Merit = tuple[int, int, int]  # minus the shanten, the acceptance and the best wait_han
GOOD_WAIT = 5  # unseen winning tiles
_FAR = 99
_NEARNESS_BY_GAP = np.array([7, 6, 5, 4, 4, 3, 3, 2, 2, 2, 2, 1])
_CALL_SHANTEN, _CALL_GAIN, _CALL_ACCEPTANCE, _CALL_HAN = (  # by choice: a place in `view.scalars`
    lookup({call: scalar_index(f"{call.name.lower()}_{name}") for call in CHOICE_OF_MELD.values()})
    for name in ("shanten", "gain", "acceptance", "han")
)


@inner
def look_ahead(table: Table, seat: int, moves: Legal, unseen: Unseen, work: Workspace) -> None:
    view = work.features
    work.hand = table.round.seats[seat].hand
    view.regular_shanten = regular_shanten(work.hand)
    view.pairs_shanten = pairs_shanten(work.hand)
    view.orphans_shanten = orphans_shanten(work.hand)
    mark(view.can_discard, moves.discards, 1)
    mark(view.can_riichi, moves.riichis, 1)
    mark(view.can_kan, moves.kans, 1)
    if has(moves.choices, Choice.WIN):
        view.win_han = win_value(table, seat, 0).han
    if table.round.phase == Phase.TURN:
        _try_discards(table, seat, moves.discards, unseen, work)
    else:
        now = efficiency(work.hand)
        view.shanten, view.best_acceptance = now.shanten, count_unseen(unseen, now.accepted)
        mark(view.accepted, now.accepted, 1)
        if now.shanten == 0:
            _see_waits(table, seat, work.hand, now.accepted, True, view)
    for choice in members(moves.choices & CALL_CHOICES):
        _try_call(table, seat, choice, moves.kans, unseen, work)


@inner
def _see_waits(
    table: Table, seat: int, hand: Hand, waits: int, is_shown: bool, view: View
) -> tuple[int, int]:
    """The least and most wait_han of a hand in tenpai; each goes in the view if `is_shown`."""
    least, most = _FAR, 0
    for wait in members(waits):
        han = 1 + value_of(table, seat, hand, wait, False, riichi_yaku(table, seat), 0).han
        least, most = min(least, han), max(most, han)
        if is_shown:
            view.wait_han[wait] = max(view.wait_han[wait], han)
            view.best_han = max(view.best_han, han)
    return least, most


@inner
def _try_discards(table: Table, seat: int, discards: int, unseen: Unseen, work: Workspace) -> None:
    view, hand = work.features, work.hand
    best, best_regular = least_shanten(hand, discards)
    view.shanten = best
    keeping = keeping_regular = most = most_regular = 0
    for kind in members(discards):
        change_count(hand, kind, -1)
        after = efficiency(hand)
        view.keeps_regular[kind] = 3 + best - after.regular_shanten
        view.keeps_pairs[kind] = 3 + best - pairs_shanten(hand)
        view.keeps_orphans[kind] = 3 + best - orphans_shanten(hand)
        change_count(hand, kind, 1)
        acceptance = count_unseen(unseen, after.accepted)
        regular_acceptance = count_unseen(unseen, after.regular_accepted)
        view.acceptance[kind], work.regular_acceptance[kind] = acceptance, regular_acceptance
        work.accepted_after[kind] = after.accepted
        discarded = table.round.seats[seat].discarded | 1 << kind
        view.leaves_furiten[kind] = after.accepted & discarded != 0
        keeping |= only_if(after.shanten == best, kind)
        keeping_regular |= only_if(after.regular_shanten == best_regular, kind)
        most = max(most, acceptance if has(keeping, kind) else 0)
        most_regular = max(most_regular, regular_acceptance if has(keeping_regular, kind) else 0)

    view.best_acceptance = most
    mark(view.keeps_shanten, keeping, 1)
    for kind in members(keeping_regular):
        view.regular_rank[kind] = _nearness(most_regular - work.regular_acceptance[kind])
    accepted = 0
    for kind in members(keeping):
        view.acceptance_rank[kind] = _nearness(most - view.acceptance[kind])
        accepted |= work.accepted_after[kind] if view.acceptance[kind] == most else 0
    mark(view.accepted, accepted, 1)
    if best == 1:
        _see_good_acceptance(keeping, unseen, work)
    for kind in members(keeping if best == 0 else 0):
        tile, is_shown = plainest(hand, kind), view.acceptance[kind] == most
        remove_tile(hand, tile)
        hans = _see_waits(table, seat, hand, work.accepted_after[kind], is_shown, view)
        view.least_han[kind], view.most_han[kind] = hans
        add_tile(hand, tile)


@inner
def least_shanten(hand: Hand, discards: int) -> tuple[int, int]:
    """After the best of these discards: in any form, and as four sets and a pair."""
    if discards == hand.held and shanten(hand) >= 0:
        return shanten(hand), regular_shanten(hand)
    best = best_regular = _FAR
    for kind in members(discards):
        change_count(hand, kind, -1)
        best, best_regular = min(best, shanten(hand)), min(best_regular, regular_shanten(hand))
        change_count(hand, kind, 1)
    return best, best_regular


@inner
def _nearness(gap: int) -> int:
    return _NEARNESS_BY_GAP[min(gap, len(_NEARNESS_BY_GAP) - 1)]


@inner
def _see_good_acceptance(keeping: int, unseen: Unseen, work: Workspace) -> None:
    """Two discards and a draw give one hand in either order, so each pair is tried once."""
    hand, good_after, tried = work.hand, work.good_after, 0
    good_after[:] = 0
    for first in members(keeping):
        change_count(hand, first, -1)
        for drawn in members(work.accepted_after[first] & live_kinds(unseen)):
            change_count(hand, drawn, 1)
            # Seven pairs wait on one kind, and thirteen orphans nearly always: never a good wait.
            for second in members(spare_kinds(hand) & ~tried if regular_shanten(hand) == 0 else 0):
                change_count(hand, second, -1)
                waits = efficiency(hand).accepted
                change_count(hand, second, 1)
                winning_tiles = count_unseen(unseen, waits) - (1 if has(waits, drawn) else 0)
                good_after[first] |= only_if(winning_tiles >= GOOD_WAIT, drawn)
                good_after[second] |= only_if(winning_tiles >= GOOD_WAIT, drawn)
            change_count(hand, drawn, -1)
        change_count(hand, first, 1)
        work.features.good_acceptance[first] = count_unseen(unseen, good_after[first])
        tried |= 1 << first


@inner
def _try_call(
    table: Table, seat: int, choice: int, kans: int, unseen: Unseen, work: Workspace
) -> None:
    """Describe the best that a call, or the best of a seat's own kans, can lead to."""
    round, hand = table.round, work.hand
    best = (-_FAR, 0, 0)
    for kind in members(kans if choice == Choice.KAN else 1 << kind_of(round.tile)):
        work.hand = round.seats[seat].hand
        if round.phase != Phase.TURN:
            make_meld(hand, meld_of_call(choice), round.tile, True)
        elif kind == NORTH and table.players == 3:
            remove_tile(hand, NORTH)
            hand.norths += 1
        else:
            meld = EventType.ADDED_KAN if has(hand.pons, kind) else EventType.CLOSED_KAN
            make_meld(hand, meld, kind, True)
        if choice == Choice.KAN:
            best = _better_merit(best, table, seat, hand, unseen, work.features)
            continue
        discards = hand.held & ~kuikae(meld_of_call(choice), kind)
        for discard in members(discards & spare_kinds(hand) or discards):
            tile = plainest(hand, discard)
            remove_tile(hand, tile)
            best = _better_merit(best, table, seat, hand, unseen, work.features)
            add_tile(hand, tile)
    view, after = work.features, -best[0]
    view.scalars[_CALL_SHANTEN[choice]] = 1 + after
    view.scalars[_CALL_GAIN[choice]] = min(max(2 + view.shanten - after, 1), 3)
    view.scalars[_CALL_ACCEPTANCE[choice]], view.scalars[_CALL_HAN[choice]] = best[1:]


@inner
def _better_merit(
    best: Merit, table: Table, seat: int, hand: Hand, unseen: Unseen, view: View
) -> Merit:
    after = efficiency(hand)
    han = _see_waits(table, seat, hand, after.accepted, False, view)[1] if not after.shanten else 0
    merit = -after.shanten, count_unseen(unseen, after.accepted), han
    return merit if merit > best else best
