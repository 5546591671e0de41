"""The shanten of random hands of 13 tiles, each tool being given them in its own form.

The peers are called from Python, a hand at a time. Ours is called from compiled code, as it always
is, and first fills each hand from its tiles.
"""

from typing import Any

import numpy as np
from jansou.analysis.shanten import shanten_counts
from riichienv import calculate_shanten

from benchmarks.measuring import Section, medians, one_core, rate
from mj_engine.compiling.jit import blank, kernel
from mj_engine.hand.hand import HAND, change_count
from mj_engine.hand.shanten import efficiency, shanten
from mj_engine.hand.tiles import COPIES, KINDS
from mj_engine.rules.events import HAND_SIZE

PEER, HANDS = "riichienv", 100_000


@kernel
def _judge(deals: Any, hands: Any, accepts: bool, answers: Any) -> int:
    hand = hands[0]
    for row in range(len(deals)):
        hands[0] = hands[1]
        for kind in deals[row]:
            change_count(hand, kind, 1)
        answers[row] = efficiency(hand).accepted if accepts else shanten(hand)
    return len(deals)


def measure(repeats: int) -> Section:
    tile_ids = np.random.default_rng(0).random((HANDS, KINDS * COPIES)).argsort()[:, :HAND_SIZE]
    deals, answers, hands = tile_ids // COPIES, np.empty(HANDS, np.int64), blank(2, HAND)
    listed = tile_ids.tolist()
    counts = [np.bincount(deal, minlength=KINDS).tolist() for deal in deals]
    _judge(deals, hands, False, answers)
    agreed = int((answers == list(map(calculate_shanten, listed))).sum())
    ways = {
        "mj_engine": lambda: rate(lambda: _judge(deals, hands, False, answers), 0.3),
        "with the accepted tiles": lambda: rate(lambda: _judge(deals, hands, True, answers), 0.3),
        PEER: lambda: rate(lambda: len(list(map(calculate_shanten, listed))), 0.3),
        "jansou": lambda: rate(lambda: len([shanten_counts(each, 0) for each in counts]), 0.3),
    }
    note = f"riichienv gives the same for {agreed:,} of {HANDS:,} hands"
    with one_core():
        return Section("Shanten", "hands/s", medians(ways, repeats), PEER, note)
