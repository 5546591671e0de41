"""Ways into the compiled engine for hands that lie on no table."""

import numpy as np

from mj_engine.compiling.jit import blank, kernel
from mj_engine.hand.hand import HAND, add_tile, change_count
from mj_engine.hand.scoring import hand_value
from mj_engine.hand.shanten import (
    efficiency,
    orphans_shanten,
    pairs_shanten,
    regular_shanten,
    spare_kinds,
)
from mj_engine.hand.yaku import Win
from mj_engine.rules.melding import make_meld
from mj_engine.rules.ruleset import Rules
from mj_engine.rules.table import new_tables


def shantens(counts):
    """For rows of 34 counts: regular, orphans and pairs shanten, then accepted or spare kinds."""
    answers = np.zeros((len(counts), 4), np.int64)
    _shantens(np.asarray(counts, np.int64), blank(len(counts), HAND), answers)
    return answers


@kernel
def _shantens(counts, hands, answers):
    for row in range(len(counts)):
        hand = hands[row]
        for kind in range(34):
            change_count(hand, kind, counts[row, kind])
        hand.melds = 4 - hand.size // 3
        answers[row, 0], answers[row, 1] = regular_shanten(hand), orphans_shanten(hand)
        answers[row, 2] = pairs_shanten(hand)
        answers[row, 3] = efficiency(hand).accepted if hand.size % 3 == 1 else spare_kinds(hand)


def value(tiles, melds, *win):
    """`tiles` has those that `melds`, pairs of event type and kind, take from the hand."""
    *win, open_tanyao = win
    rules = Rules(open_tanyao=open_tanyao)
    melds = np.array(melds, np.int64).reshape(-1, 2)
    return _value(blank(1, HAND), np.array(tiles), melds, tuple(win), new_tables(1, rules))


@kernel
def _value(hands, tiles, melds, win, tables):
    for tile in tiles:
        add_tile(hands[0], tile)
    for index in range(len(melds)):
        make_meld(hands[0], melds[index, 0], melds[index, 1], False)
    return hand_value(hands[0], Win(*win, tables[0].rules))
