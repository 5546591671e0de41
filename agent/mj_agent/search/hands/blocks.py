"""A hand as players count it: sets, pairs, parts of runs, and lone tiles.

A hand's *form* is how many blocks of each sort it has, which gives its shanten. The form lists the
*steps* in which the hand is spelled, one block at a time. In tenpai, the wait comes first.
"""

from enum import IntEnum
from itertools import product
from typing import Any

import numpy as np

from mj_engine.compiling.jit import as_int, inner, kernel
from mj_engine.hand.suit_tables import MAX_SETS
from mj_engine.hand.tiles import EAST, KINDS, RANKS
from mj_engine.rules.events import HAND_SIZE

NONE = -1


class Sort(IntEnum):
    LONE_WAIT = 0
    PAIR_WAIT = 1
    SIDES_WAIT = 2
    GAP_WAIT = 3
    RUN = 4
    TRIPLET = 5
    PAIR = 6
    SIDES = 7
    GAP = 8
    LONE = 9


_SHAPES = [(0,), (0, 0), (0, 1), (0, 2), (0, 1, 2), (0, 0, 0), (0, 0), (0, 1), (0, 2), (0,)]
_WAITS = [(0,), (0,), (-1, 2), (1,)]

BLOCKS = len(Sort) * KINDS
"""A block's number is its sort's times 34, plus its lowest kind."""
KINDS_OF = np.full((BLOCKS, 3), NONE)
"""Nothing for a run that would leave its suit."""
WAITS_OF = np.zeros(BLOCKS, np.int64)
"""A kind set."""
for _sort, _kind in product(Sort, range(KINDS)):
    _suit = range(_kind - _kind % RANKS, _kind - _kind % RANKS + RANKS) if _kind < EAST else [_kind]
    if _kind + _SHAPES[_sort][-1] in _suit:
        KINDS_OF[_sort * KINDS + _kind, : len(_SHAPES[_sort])] = np.add(_kind, _SHAPES[_sort])
        for _far in _WAITS[_sort] if _sort < Sort.RUN else ():
            WAITS_OF[_sort * KINDS + _kind] |= 1 << _kind + _far if _kind + _far in _suit else 0

CHOICES = np.array([2 if s in (Sort.SIDES_WAIT, Sort.RUN, Sort.SIDES) else 1 for s in Sort]) * KINDS
"""A step is named by a sort. It chooses among so many blocks, from the first of that sort on."""
MOST_CHOICES = 2 * KINDS

FORMS = [
    (sets, pairs, parts)
    for sets, pairs, parts in product(range(MAX_SETS + 1), range(7), range(7))
    if 3 * sets + 2 * (pairs + parts) <= HAND_SIZE
]
"""Melds count as sets."""


def _shanten(sets: int, pairs: int, parts: int) -> int:
    regular = 8 - 2 * sets - min(pairs + parts, MAX_SETS - sets + (pairs > 0))
    return regular if sets else min(regular, 6 - pairs)


def _steps(sets: int, pairs: int, parts: int, melds: int) -> list[int]:
    lone = HAND_SIZE - 3 * sets - 2 * (pairs + parts)
    runs = [Sort.RUN] * (sets - melds)
    if _shanten(sets, pairs, parts):
        return [*runs, *[Sort.PAIR] * pairs, *[Sort.SIDES] * parts, *[Sort.LONE] * lone]
    if lone:
        return [Sort.LONE_WAIT, *runs, *[Sort.PAIR] * pairs]
    return [Sort.SIDES_WAIT, *runs, Sort.PAIR] if parts else [*[Sort.PAIR_WAIT] * 2, *runs]


SHANTEN_OF = np.array([_shanten(*form) for form in FORMS])
SETS_OF = np.array([sets for sets, _, _ in FORMS])
STEPS = np.full((len(FORMS), MAX_SETS + 1, HAND_SIZE), NONE)
"""By form and by the number of melds."""
_FORM_OF = np.zeros((MAX_SETS + 1, 7, 7), np.int64)
for _number, _form in enumerate(FORMS):
    _FORM_OF[_form] = _number
    for _melds in range(_form[0] + 1):
        _own = _steps(*_form, _melds)
        STEPS[_number, _melds, : len(_own)] = _own

_TRIES = 200


@inner
def ways(block: int, left: Any) -> int:
    """In how many ways the block can be picked from these copies of each kind."""
    first, second, third = KINDS_OF[block, 0], KINDS_OF[block, 1], KINDS_OF[block, 2]
    if first == NONE or left[first] <= 0:
        return 0
    if second == first:
        return left[first] * (left[first] - 1) * (1 if third == NONE else max(left[first] - 2, 0))
    return left[first] * (
        1 if second == NONE else left[second] * (1 if third == NONE else left[third])
    )


@inner
def take(block: int, left: Any) -> None:
    for place in range(3):
        if KINDS_OF[block, place] != NONE:
            left[KINDS_OF[block, place]] -= 1


@kernel
def spell(
    hands: Any, shantens: Any, unseen: Any, seed: int, forms: Any, blocks: Any, offers: Any
) -> None:
    """For learning: each real hand's form and blocks, and the `ways` of all that each step offered.

    A row's hands take their tiles from its `unseen` in turn. Thirteen orphans has no form.
    """
    np.random.seed(seed)
    order, found = np.arange(MOST_CHOICES), np.empty(HAND_SIZE, np.int64)
    left, rest = np.empty(KINDS, np.int64), np.empty(KINDS, np.int64)
    for row in range(len(hands)):
        left[:] = unseen[row]
        for place in range(hands.shape[1]):
            melds, form = as_int(HAND_SIZE - hands[row, place].sum()) // 3, NONE
            for _ in range(_TRIES if hands[row, place].any() else 0):
                rest[:] = hands[row, place]
                form = _split(rest, melds, order, found)
                if SHANTEN_OF[form] == shantens[row, place]:
                    break
                form = NONE
            forms[row, place], blocks[row, place] = form, NONE
            for at in range(HAND_SIZE if form != NONE else 0):
                step = STEPS[form, melds, at]
                if step != NONE:
                    for choice in range(CHOICES[step]):
                        offers[row, place, at, choice] = ways(step * KINDS + choice, left)
                    blocks[row, place, at] = _pop(found, step)
                    take(blocks[row, place, at], left)


@kernel
def _split(rest: Any, melds: int, order: Any, found: Any) -> int:
    """One random way to split a hand, which may not be its best. Returns the form."""
    found[:], style = NONE, np.random.randint(8)
    pairs = _take_all(rest, Sort.PAIR.value, 7 if style == 0 else style % 2, order, found)
    sets = _take_all(rest, Sort.RUN.value, MAX_SETS, order, found)
    pairs += _take_all(rest, Sort.PAIR.value, 7, order, found)
    parts = _take_all(rest, Sort.SIDES.value, 7, order, found)
    _take_all(rest, Sort.LONE.value, HAND_SIZE, order, found)
    return _FORM_OF[sets + melds, pairs, parts]


@kernel
def _take_all(rest: Any, step: int, most: int, order: Any, found: Any) -> int:
    count = 0
    while count < most:
        options = 0
        for block in range(step * KINDS, step * KINDS + CHOICES[step]):
            if ways(block, rest):
                order[options], options = block, options + 1
        if not options:
            break
        block = order[np.random.randint(options)]
        found[found.argmin()], count = block, count + 1
        take(block, rest)
    return count


@inner
def _pop(found: Any, step: int) -> int:
    """The first block that can be this step's. For a wait, it changes its sort."""
    plain = step
    if step < Sort.RUN:
        plain = Sort.LONE.value if step == Sort.LONE_WAIT else step + Sort.PAIR - Sort.PAIR_WAIT
    for at in range(HAND_SIZE):
        if 0 <= found[at] - plain * KINDS < CHOICES[plain]:
            block, found[at] = found[at], NONE
            return block + (step - plain) * KINDS
    return NONE
