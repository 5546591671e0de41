"""Where each discard or call would leave the hand: shanten, acceptance, waits and their value."""

import numpy as np

from mj_engine.bits import has, members
from mj_engine.decisions import Choice
from mj_engine.events import EventType
from mj_engine.features.unseen import Unseen, count_unseen, live_kinds
from mj_engine.features.view import View, Workspace, mark
from mj_engine.hand import Hand, add_tile, change_count, kind_of, make_meld, plainest, remove_tile
from mj_engine.jit import inner
from mj_engine.legal import CALLS, Legal, kuikae, meld_of_call
from mj_engine.shanten import orphans_shanten, outlook, pairs_shanten, regular_shanten, shanten
from mj_engine.table import Phase, Table
from mj_engine.winning import riichi_yaku, value_of, win_value

Prospect = tuple[int, int, int]  # minus the shanten, the acceptance and the best wait_han
_GOOD_WAIT = 5  # unseen winning tiles
_FAR = 99
_NEARNESS_BY_GAP = np.array([7, 6, 5, 4, 4, 3, 3, 2, 2, 2, 2, 1])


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
        now = outlook(work.hand)
        view.shanten, view.best_acceptance = now.shanten, count_unseen(unseen, now.accepted)
        _see_accepted(table, seat, work.hand, now.accepted, view)
    for choice in members(moves.choices & CALLS):
        _try_call(table, seat, choice, moves.kans, unseen, work)


@inner
def _wait_han(table: Table, seat: int, hand: Hand, wait: int) -> int:
    return 1 + value_of(table, seat, hand, wait, False, riichi_yaku(table, seat), 0).han


@inner
def _han_range(table: Table, seat: int, hand: Hand, waits: int) -> tuple[int, int]:
    least, most = _FAR, 0
    for wait in members(waits):
        han = _wait_han(table, seat, hand, wait)
        least, most = min(least, han), max(most, han)
    return least, most


@inner
def _see_accepted(table: Table, seat: int, hand: Hand, accepted: int, view: View) -> None:
    mark(view.accepted, accepted, 1)
    if view.shanten == 0:
        for wait in members(accepted):
            view.wait_han[wait] = max(view.wait_han[wait], _wait_han(table, seat, hand, wait))
            view.best_han = max(view.best_han, view.wait_han[wait])


@inner
def _try_discards(table: Table, seat: int, discards: int, unseen: Unseen, work: Workspace) -> None:
    view, hand = work.features, work.hand
    best, best_regular = _least_shanten(hand, discards)
    view.shanten = best
    keeping = keeping_regular = most_regular = 0
    for kind in members(discards):
        tile = plainest(hand, kind)
        remove_tile(hand, tile)
        after = outlook(hand)
        work.accepted_after[kind] = after.accepted
        view.acceptance[kind] = count_unseen(unseen, after.accepted)
        view.keeps_regular[kind] = max(0, 3 + best - after.regular_shanten)
        view.keeps_pairs[kind] = max(0, 3 + best - pairs_shanten(hand))
        view.keeps_orphans[kind] = max(0, 3 + best - orphans_shanten(hand))
        discarded = table.round.seats[seat].discarded | 1 << kind
        view.leaves_furiten[kind] = after.accepted & discarded != 0
        if after.regular_shanten == best_regular:
            keeping_regular |= 1 << kind
            work.regular_acceptance[kind] = count_unseen(unseen, after.regular_accepted)
            most_regular = max(most_regular, work.regular_acceptance[kind])
        if after.shanten == best:
            keeping |= 1 << kind
            view.best_acceptance = max(view.best_acceptance, view.acceptance[kind])
            if best == 0:
                least, most = _han_range(table, seat, hand, after.accepted)
                view.least_han[kind], view.most_han[kind] = least, most
            elif best == 1:
                view.good_acceptance[kind] = _good_acceptance(hand, after.accepted, unseen)
        add_tile(hand, tile)

    for kind in members(keeping_regular):
        view.regular_rank[kind] = _nearness(most_regular - work.regular_acceptance[kind])
    for kind in members(keeping):
        view.keeps_shanten[kind] = 1
        view.acceptance_rank[kind] = _nearness(view.best_acceptance - view.acceptance[kind])
        if view.acceptance[kind] == view.best_acceptance:
            tile = plainest(hand, kind)
            remove_tile(hand, tile)
            _see_accepted(table, seat, hand, work.accepted_after[kind], view)
            add_tile(hand, tile)


@inner
def _least_shanten(hand: Hand, discards: int) -> tuple[int, int]:
    """After the best of these discards: in any form, and as four sets and a pair."""
    if discards == hand.held and shanten(hand) > 0:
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
def _good_acceptance(hand: Hand, accepted: int, unseen: Unseen) -> int:
    good = 0
    for drawn in members(accepted & live_kinds(unseen)):
        change_count(hand, drawn, 1)
        for kind in members(hand.held & ~(1 << drawn)):
            change_count(hand, kind, -1)
            # Seven pairs wait on one kind, and thirteen orphans nearly always: never a good wait.
            if regular_shanten(hand) == 0:
                waits = outlook(hand).accepted
                good |= (count_unseen(unseen, waits) - has(waits, drawn) >= _GOOD_WAIT) << drawn
            change_count(hand, kind, 1)
            if has(good, drawn):
                break
        change_count(hand, drawn, -1)
    return count_unseen(unseen, good)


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
        else:
            meld = EventType.ADDED_KAN if has(hand.pons, kind) else EventType.CLOSED_KAN
            make_meld(hand, meld, kind, True)
        if choice == Choice.KAN:
            best = _better_prospect(best, table, seat, hand, unseen)
            continue
        discards = hand.held & ~kuikae(meld_of_call(choice), kind)
        least = _least_shanten(hand, discards)[0]
        for discard in members(discards):
            tile = plainest(hand, discard)
            remove_tile(hand, tile)
            if regular_shanten(hand) == least:
                best = _better_prospect(best, table, seat, hand, unseen)
            add_tile(hand, tile)
    _see_call(work.features, choice, -best[0], best[1], best[2])


@inner
def _better_prospect(
    best: Prospect, table: Table, seat: int, hand: Hand, unseen: Unseen
) -> Prospect:
    after = outlook(hand)
    han = _han_range(table, seat, hand, after.accepted)[1] if after.shanten == 0 else 0
    prospect = -after.shanten, count_unseen(unseen, after.accepted), han
    return prospect if prospect > best else best


@inner
def _see_call(view: View, choice: int, after: int, acceptance: int, han: int) -> None:
    values = 1 + after, min(max(2 + view.shanten - after, 1), 3), acceptance, han
    if choice == Choice.CHI_LOW:
        view.chi_low_shanten, view.chi_low_gain, view.chi_low_acceptance, view.chi_low_han = values
    elif choice == Choice.CHI_MIDDLE:
        (
            view.chi_middle_shanten,
            view.chi_middle_gain,
            view.chi_middle_acceptance,
            view.chi_middle_han,
        ) = values
    elif choice == Choice.CHI_HIGH:
        view.chi_high_shanten, view.chi_high_gain, view.chi_high_acceptance, view.chi_high_han = (
            values
        )
    elif choice == Choice.PON:
        view.pon_shanten, view.pon_gain, view.pon_acceptance, view.pon_han = values
    else:
        view.kan_shanten, view.kan_gain, view.kan_acceptance, view.kan_han = values
