"""What the critic is told of a decision: facts that need the other hands, or the policy itself.

A small critic would take long to work these out from the tiles. None of them reaches a policy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.policy import FURITEN, Floats
from mj_engine.compiling.bits import has
from mj_engine.compiling.jit import inlined, kernel
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.reading import read_plane
from mj_engine.hand.tiles import EAST, KINDS, ORPHANS, RANKS, SUITS, WHITE
from mj_engine.rules.decisions import CHOICES, Choice
from mj_engine.rules.events import OPPONENTS

# Of each opponent:
(
    DORA,  # concealed
    LIVE_WAITS,  # copies in the wall
    WAITS_HELD_BY_OTHERS,  # copies with the other two opponents
    DANGEROUS_KINDS,  # of the viewer's hand
    DANGEROUS_KEEPERS,  # the share of the discards that keep shanten
    DEAL_IN,  # its probability under the policy, in this very move
    GENBUTSU,  # copies in the viewer's hand
    HOLDS_ACCEPTED,  # copies of what the viewer's hand accepts
    DRAGON_PAIRS,
    DRAGON_TRIPLETS,
    ORPHANS_HELD,
    OFF_SUIT,  # suited tiles outside its longest suit
    _OF_EACH,
) = range(13)
# Of the viewer. Those after the first five are means over the policy's discards.
(
    LIVE_ACCEPTED,
    LIVE_WINNERS,  # with a yaku
    LIVE_DORA,
    VALUE_PAIRS,  # of dragons and of the winds that count
    VALUE_TRIPLETS,
    KEEPS_SHANTEN,
    ACCEPTANCE,
    GOOD_ACCEPTANCE,
    HAN,
    DANGER,
    _OF_VIEWER,
) = range(OPPONENTS * _OF_EACH, OPPONENTS * _OF_EACH + 11)
FACTS = _OF_VIEWER + CHOICES
"""The last are the policy's probability of each choice."""

_SLOTS = {name: tuple(slots) for name, slots in (FEATURES.slots | HIDDEN.slots).items()}
_HAND, _UNSEEN, _DORA, _ACCEPTED, _WAIT_HAN, _SEAT_WIND, _ROUND_WIND = (
    _SLOTS[name][0]
    for name in ("hand", "unseen", "dora", "accepted", "wait_han", "seat_wind", "round_wind")
)
_KEEPS, _ACCEPTANCE, _GOOD, _HAN, _DANGER = (
    _SLOTS[name][0]
    for name in ("keeps_shanten", "acceptance", "good_acceptance", "most_han", "riichi_danger")
)
_SAFE, _HANDS, _REDS, _WAITS = (
    _SLOTS[name] for name in ("safe", "opponent_hand", "opponent_red_five", "opponent_waits")
)


def critic_facts(
    features: NDArray[np.uint8], hidden: NDArray[np.uint8], probabilities: Floats
) -> Floats:
    """`(rows, FACTS)`, each scaled to about 1. `probabilities` are those of `Samples`."""
    facts = np.zeros((len(features), FACTS), np.float32)
    _fill(features, hidden, probabilities, facts)
    return facts


@kernel
def _fill(features: Any, hidden: Any, probabilities: Any, facts: Any) -> None:
    wall, discard = np.empty(KINDS, np.int32), np.empty(KINDS, np.float32)
    for row in range(len(facts)):
        seen, unseen, policy = features[row], hidden[row], probabilities[row]
        for kind in range(KINDS):
            discard[kind] = policy[0, Choice.DISCARD.value] * policy[1, kind]
            discard[kind] += policy[0, Choice.RIICHI.value] * policy[2, kind]
            wall[kind] = read_plane(seen, _UNSEEN, kind)
            for opponent in range(OPPONENTS):
                wall[kind] -= read_plane(unseen, _HANDS[opponent], kind)
        for opponent in range(OPPONENTS):
            own = facts[row, opponent * _OF_EACH : (opponent + 1) * _OF_EACH]
            _of_opponents_hand(seen, unseen, opponent, own)
            _of_opponents_waits(seen, unseen, opponent, wall, discard, own)
        _of_viewer(seen, wall, discard, facts[row])
        for choice in range(CHOICES):
            facts[row, _OF_VIEWER + choice] = policy[0, choice]


@inlined
def _of_opponents_hand(seen: Any, unseen: Any, opponent: int, facts: Any) -> None:
    hand, reds, safe = _HANDS[opponent], _REDS[opponent], _SAFE[opponent]
    dora = accepted = orphans = genbutsu = 0
    for kind in range(KINDS):
        copies = read_plane(unseen, hand, kind)
        dora += copies * read_plane(seen, _DORA, kind) + read_plane(unseen, reds, kind)
        accepted += copies * read_plane(seen, _ACCEPTED, kind)
        orphans += copies if has(ORPHANS, kind) else 0
        genbutsu += read_plane(seen, _HAND, kind) if read_plane(seen, safe, kind) == FURITEN else 0
    facts[DORA], facts[HOLDS_ACCEPTED] = dora / 2, accepted / 4
    facts[ORPHANS_HELD], facts[GENBUTSU] = orphans / 4, genbutsu / 4
    for kind in range(WHITE, KINDS):
        if read_plane(unseen, hand, kind) >= 2:
            facts[DRAGON_PAIRS if read_plane(unseen, hand, kind) == 2 else DRAGON_TRIPLETS] += 1
    suited = longest = 0
    for suit in range(SUITS):
        length = 0
        for rank in range(RANKS):
            length += read_plane(unseen, hand, suit * RANKS + rank)
        suited, longest = suited + length, max(longest, length)
    facts[OFF_SUIT] = (suited - longest) / 4


@inlined
def _of_opponents_waits(
    seen: Any, unseen: Any, opponent: int, wall: Any, discard: Any, facts: Any
) -> None:
    keepers = dangerous_keepers = 0
    for kind in range(KINDS):
        keepers += read_plane(seen, _KEEPS, kind)
        if not read_plane(unseen, _WAITS[opponent], kind):
            continue
        elsewhere = (
            read_plane(seen, _UNSEEN, kind)
            - wall[kind]
            - read_plane(unseen, _HANDS[opponent], kind)
        )
        facts[LIVE_WAITS] += wall[kind] / 3
        facts[WAITS_HELD_BY_OTHERS] += elsewhere / 3
        if read_plane(seen, _HAND, kind) and read_plane(seen, _SAFE[opponent], kind) != FURITEN:
            facts[DANGEROUS_KINDS] += 1
            facts[DEAL_IN] += 2 * discard[kind]
            dangerous_keepers += read_plane(seen, _KEEPS, kind)
    facts[DANGEROUS_KEEPERS] = dangerous_keepers / max(keepers, 1)


@inlined
def _of_viewer(seen: Any, wall: Any, discard: Any, facts: Any) -> None:
    accepted = winners = dora = 0
    for kind in range(KINDS):
        accepted += wall[kind] * read_plane(seen, _ACCEPTED, kind)
        winners += wall[kind] if read_plane(seen, _WAIT_HAN, kind) > 1 else 0
        dora += wall[kind] * read_plane(seen, _ACCEPTED, kind) * read_plane(seen, _DORA, kind)
    facts[LIVE_ACCEPTED], facts[LIVE_WINNERS], facts[LIVE_DORA] = (
        accepted / 12,
        winners / 3,
        dora / 2,
    )
    for kind in range(EAST, KINDS):
        han = read_plane(seen, _SEAT_WIND, kind) + read_plane(seen, _ROUND_WIND, kind)
        han += 1 if kind >= WHITE else 0
        if read_plane(seen, _HAND, kind) >= 2:
            facts[VALUE_PAIRS if read_plane(seen, _HAND, kind) == 2 else VALUE_TRIPLETS] += han
    for kind in range(KINDS):
        if discard[kind] > 0.001:
            facts[KEEPS_SHANTEN] += discard[kind] * read_plane(seen, _KEEPS, kind)
            facts[ACCEPTANCE] += discard[kind] * read_plane(seen, _ACCEPTANCE, kind) / 24
            facts[GOOD_ACCEPTANCE] += discard[kind] * read_plane(seen, _GOOD, kind) / 12
            facts[HAN] += discard[kind] * read_plane(seen, _HAN, kind) / 3
            facts[DANGER] += discard[kind] * read_plane(seen, _DANGER, kind) / 4
