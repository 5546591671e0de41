"""Whole positions that a question may have come from.

A network has never seen a mid-game hand beside four empty rivers, so what is unknown is drawn as
it falls in real games, several times. `benchmarks/bare_hands.py` compares the ways of doing it.
"""

from dataclasses import replace

import numpy as np

from mj_agent.asking.question import Question, plays_earlier
from mj_agent.search.sight import tiles_for_the_wall
from mj_engine.drivers.position import Discard, Position
from mj_engine.hand.tiles import FROM_END, KIND_OF, KINDS, dora_of, ranks_apart
from mj_engine.rules.events import DECLARES_RIICHI, TSUMOGIRI
from mj_engine.rules.table import LIVE_DRAWS

SAMPLES = 28  # each of 14 tiles is the drawn one twice

# Measured on Phoenix discards with no riichi on the table.
USUAL_TURN = (10, 8, 5, 3, 2, 1, 1)
"""The median, by shanten."""
_TSUMOGIRI_RATES = (0.15, 0.35, 0.46, 0.53, 0.56)  # for each three turns
_DISCARD_RATES = np.array(  # for each three turns: of an honour, a 1 or 9, 2 or 8, 3 or 7, the rest
    [
        [7.3, 5.1, 1.7, 0.6, 0.5],
        [4.5, 3.9, 3.2, 2.0, 1.5],
        [3.2, 3.7, 3.2, 2.6, 2.2],
        [3.1, 3.7, 3.2, 2.7, 2.3],
        [3.2, 3.5, 3.1, 2.8, 2.3],
    ]
)

_COLUMN = FROM_END.clip(max=4)  # of those rates
_CONNECTS = np.eye(KINDS, dtype=bool) | ranks_apart(1) | ranks_apart(2)
_CONNECTING_WEIGHT = 0.02  # the asker will rarely have discarded a tile that connects with the hand
_DORA_WEIGHT, _NEVER = 0.3, 1e-9


def fill(
    question: Question, turn: int, samples: int = SAMPLES, rivers: bool = True
) -> list[Position]:
    """The same question always gives the same positions."""
    random, known = np.random.default_rng(0), question.known
    positions = []
    for sample in range(samples):
        hand = list(known.hand)
        if not question.knows_drawn:
            hand.append(hand.pop(sample % len(hand)))
        position = replace(known, hand=hand)
        if rivers:
            position = replace(position, rivers=_rivers(question, turn, random))
        positions.append(replace(position, wall=_wall(question, turn, position)))
    return positions


def _wall(question: Question, turn: int, position: Position) -> int:
    """As the turn has it, unless the tiles that lie open say otherwise."""
    players = position.rules.players
    melds = map(len, position.melds[1:players])
    left = tiles_for_the_wall(position.unseen(), melds, len(position.indicators))
    if len(question.rivers_given) == players:
        return max(left - players * max(turn - len(position.rivers[0]) - 1, 0), 0)
    drawn = 1 + players * (turn - 1) + -position.dealer % players + sum(position.norths)
    drawn -= players - position.offered[0] if position.offered else 0
    return max(min(LIVE_DRAWS[players] - max(drawn, 1), left), 0)


def _rivers(question: Question, turn: int, random: np.random.Generator) -> list[list[Discard]]:
    known = question.known
    unseen, players = known.unseen(), known.rules.players
    own_weights = np.where(_CONNECTS[KIND_OF[list(known.hand)]].any(0), _CONNECTING_WEIGHT, 1)
    if known.offered:  # a made-up furiten would take a ron away
        own_weights[own_weights < 1] = _NEVER
    is_dora = np.isin(range(KINDS), [dora_of(tile, players) for tile in known.indicators])
    dora_weights = np.where(is_dora, _DORA_WEIGHT, 1)
    rivers = []
    for place, given in enumerate(known.rivers):
        length = turn if plays_earlier(place, -known.dealer % players, players) else turn - 1
        if known.offered and place >= known.offered[0]:  # its discard has yet to follow the asker's
            length = max(length - 1, 0)
        length = length if place < players else 0
        if place in question.riichi:
            length = max(length, 1)
        river: list[Discard] = []
        for index in range(len(given) if place in question.rivers_given else length):
            stage = min(index // 3, len(_TSUMOGIRI_RATES) - 1)
            flags = TSUMOGIRI if random.random() < _TSUMOGIRI_RATES[stage] else 0
            if place in question.rivers_given:
                river.append(Discard(given[index].tile, given[index].flags | flags))
            elif unseen.any():
                weights = unseen * _DISCARD_RATES[stage, _COLUMN] * dora_weights
                if place == 0:
                    weights *= own_weights
                point = random.random() * weights.sum()
                kind = int(np.searchsorted(weights.cumsum(), point, "right"))
                unseen[kind] -= 1
                river.append(Discard(kind, flags))
        rivers.append(_declared(river) if place in question.riichi else river)
    return rivers


def _declared(river: list[Discard]) -> list[Discard]:
    """With riichi on the last tile, unless another has it. All that follow it are tsumogiri."""
    marked = (index for index, discard in enumerate(river) if discard.flags & DECLARES_RIICHI)
    at = next(marked, len(river) - 1)
    declaring = [Discard(discard.tile, DECLARES_RIICHI) for discard in river[at : at + 1]]
    later = [Discard(discard.tile, TSUMOGIRI) for discard in river[at + 1 :]]
    return river[:at] + declaring + later
