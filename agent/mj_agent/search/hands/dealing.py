"""Dealing the hands that a seat cannot see, by the hand model's chances."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from mj_agent.search.hands.blocks import (
    BLOCKS,
    CHOICES,
    KINDS_OF,
    NONE,
    SHANTEN_OF,
    STEPS,
    WAITS_OF,
    Sort,
    take,
    ways,
)
from mj_agent.search.hands.model import HandModel
from mj_agent.search.sight import Sight, tiles_for_the_wall
from mj_engine.compiling.bits import has, members
from mj_engine.compiling.jit import blank, inner, kernel
from mj_engine.drivers.simulator.referee import MATCH
from mj_engine.drivers.simulator.tables import Bytes
from mj_engine.hand.hand import change_count, red_five
from mj_engine.hand.shanten import shanten, waits
from mj_engine.hand.tiles import COPIES, FIVES, KINDS
from mj_engine.rules.events import HAND_SIZE
from mj_engine.rules.table import Table, seat_after
from mj_engine.rules.winning import value_of

_TRIES_A_FORM, _FORMS, _DEALS = 40, 8, 25
_FAR = 3  # from this shanten on, a form need not be exact
# Blocks know nothing of these two, which are fitted to real hands:
_RED_ODDS = 1.35  # how much likelier a held five is the red one than a five in the wall
_NO_YAKU = 0.3, 0.03  # how often to keep a tenpai without riichi or yaku: a closed and an open one
_NO_YAKU_AT_LAST = 0.5
_LAST_DRAWS = 12


class CannotDeal(ValueError):
    """The position shows too many tiles, or no hand fits what it says of an opponent."""


class Dealer:
    def __init__(self, model: HandModel) -> None:
        self._model = model
        self._known = WeakKeyDictionary[Sight, tuple[np.ndarray, np.ndarray]]()
        with torch.no_grad():
            self._affinities = model.affinities().exp().numpy()

    def deal(self, sight: Sight, count: int, seed: int) -> Bytes:
        """Positions for `Tables.seat_positions`, which needs seeds to give them walls."""
        (match := blank(1, MATCH))["table"] = sight.tables
        positions = match.view(np.uint8)[None].repeat(count, 0)
        seen, chances = (sight.seat, sight.unseen(), sight.unseen_reds()), self._chances(sight)
        if not _deal(positions.view(MATCH)[:, 0], *seen, *chances, self._affinities, seed % 2**32):
            raise CannotDeal("the tiles that are left make no hands for the other seats")
        return positions

    @torch.no_grad()
    def _chances(self, sight: Sight) -> tuple[np.ndarray, np.ndarray]:
        """Of each opponent's forms, and its blocks' weights."""
        if sight not in self._known:
            round, opponents = sight.round, sight.seat + np.arange(1, sight.players)
            melds = round["seats"]["hand"]["melds"][opponents % sight.players]
            if tiles_for_the_wall(sight.unseen(), melds, round["indicators_named"]) < round["wall"]:
                raise CannotDeal("the rivers leave too few tiles for the wall")
            forms, logits = self._model(sight.features, melds[None])
            self._known[sight] = forms[0].exp().numpy(), (logits[0] - logits.mean()).exp().numpy()
        return self._known[sight]


@kernel
def _deal(
    matches: Any,
    viewer: int,
    unseen: Any,
    reds: int,
    forms: Any,
    weights: Any,
    affinities: Any,
    seed: int,
) -> bool:
    np.random.seed(seed)
    left, spelled = unseen.copy(), np.empty(HAND_SIZE, np.int64)
    work = np.empty((2, BLOCKS), np.float32)
    for match in matches:
        table, is_dealt = match.table, False
        for _ in range(_DEALS):
            for kind in range(KINDS):
                left[kind] = unseen[kind]
            is_dealt = True
            for place in range(len(forms)):
                seat, model = seat_after(table, viewer, 1 + place), (weights[place], affinities)
                is_dealt = is_dealt and _deal_hand(
                    table, seat, forms[place], model, left, spelled, work
                )
            if is_dealt:
                break
        if not is_dealt:
            return False
        for kind in range(KINDS):
            table.round.used[kind] = COPIES - left[kind]
        for five in members(FIVES if table.rules.red_fives else 0):
            is_out = not (has(reds, five) and _stays_in_wall(table, viewer, five, left[five]))
            table.round.used[five] -= is_out
            table.round.used[red_five(five)] = is_out
    return True


@inner
def _deal_hand(
    table: Table, seat: int, forms: Any, model: Any, left: Any, spelled: Any, work: Any
) -> bool:
    """A hand that does not fit is spelled again with the same form and wait, so that those keep
    the chances that were learned."""
    player = table.round.seats[seat]
    hand = player.hand
    player.unknown, hand.reds = False, 0
    for _ in range(_FORMS):
        form = _draw(forms)
        steps = STEPS[form, hand.melds]
        for at in range(HAND_SIZE):
            spelled[at] = NONE
        for _ in range(_TRIES_A_FORM):
            for kind in members(hand.held):
                change_count(hand, kind, -hand.counts[kind])
            hand.size = 0
            is_whole = _spell(hand, steps, model, left, spelled, work)
            player.waits = waits(hand) if is_whole else 0
            if is_whole and _fits(table, seat, form, spelled):
                return True
            for kind in members(hand.held):
                left[kind] += hand.counts[kind]
    return False


@inner
def _spell(hand: Any, steps: Any, model: Any, left: Any, spelled: Any, work: Any) -> bool:
    (weights, affinities), now, chances = model, work[0], work[1]
    for block in range(BLOCKS):
        now[block] = weights[block]
    for at in range(HAND_SIZE):
        step = steps[at]
        if step == NONE:
            break
        if step >= Sort.RUN or spelled[at] == NONE:
            for choice in range(CHOICES[step]):
                chances[choice] = now[step * KINDS + choice] * ways(step * KINDS + choice, left)
            picked = _draw(chances[: CHOICES[step]])
            if picked == NONE:
                return False
            spelled[at] = step * KINDS + picked
        take(spelled[at], left)
        for kind in KINDS_OF[spelled[at]]:
            if kind != NONE:
                change_count(hand, kind, 1)
        affinity = affinities[spelled[at]]
        for block in range(BLOCKS):
            now[block] *= affinity[block]
    return True


@inner
def _fits(table: Table, seat: int, form: int, spelled: Any) -> bool:
    """Blocks can join up by chance, to a better hand or to a wait that its owner let pass."""
    player = table.round.seats[seat]
    if min(shanten(player.hand), _FAR) != min(SHANTEN_OF[form], _FAR):
        return False
    meant = WAITS_OF[spelled[0]] | (0 if spelled[1] == NONE else WAITS_OF[spelled[1]])
    if player.waits & ~meant & (player.discarded | player.let_pass | player.passed_unchanged):
        return False
    if player.riichi or not player.waits:
        return True
    has_yaku = False
    for kind in members(player.waits):
        has_yaku |= value_of(table, seat, player.hand, kind, False, 0, 0).base > 0
    kept = (
        _NO_YAKU[min(player.hand.calls, 1)] if table.round.wall > _LAST_DRAWS else _NO_YAKU_AT_LAST
    )
    return has_yaku or np.random.random() < kept


@inner
def _stays_in_wall(table: Table, viewer: int, five: int, in_wall: int) -> bool:
    """Of a red five that is unseen. Else it gives it to a seat that holds a five, if any does."""
    total = float(in_wall)
    for steps in range(1, table.players):
        total += _RED_ODDS * table.round.seats[seat_after(table, viewer, steps)].hand.counts[five]
    point = np.random.random() * total
    for steps in range(1, table.players):
        hand = table.round.seats[seat_after(table, viewer, steps)].hand
        point -= _RED_ODDS * hand.counts[five]
        if point < 0:
            hand.reds |= 1 << five
            return False
    return in_wall > 0


@inner
def _draw(weights: Any) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    point = np.random.random() * total
    for at in range(len(weights)):
        point -= weights[at]
        if point < 0:
            return at
    return NONE
