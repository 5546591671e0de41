"""What it costs to throw a red five, or to leave it out of a call, where a plain one would do.

The coach's network knows only the usual way of each move. The other way gives up a han if the seat
wins, and pays one more if the tile deals in. It is a rule of thumb, with fitted constants.
"""

import math

from mj_agent.coach.coach import Cost
from mj_agent.coach.situation import Situation
from mj_agent.model.moves import Move
from mj_engine.rules.decisions import DISCARDING

_USUAL_HAN = {4: 1900, 3: 1400}  # in points, by the number of players
_SPARE_IS_LOST = 0.25  # how often a red five goes later, if a call left it with no use
_UNSURE = 1 / 3  # the estimate's margin, as a share of it
_STEEPEST = 0.0002  # places for a point


def with_twins(situation: Situation, costs: dict[Move, Cost]) -> dict[Move, Cost]:
    """Best first, and each twin after its move."""
    places, points = (
        sum(abs(getattr(cost, unit)) for cost in costs.values()) for unit in ("places", "points")
    )
    rate = min(places / max(points, 1), _STEEPEST)  # as the coach has it in this position
    twins = {}
    for move, cost in costs.items():
        if twin := situation.twin_of(move):
            lost = _points_lost(situation, move, twin, max(situation.win_chance - cost.wins, 0))
            twins[twin] = cost._replace(
                places=cost.places + rate * lost,
                margin=math.hypot(cost.margin, _UNSURE * rate * lost),
                points=cost.points + lost,
            )
    return dict(sorted((costs | twins).items(), key=lambda each: each[1].places))


def _points_lost(situation: Situation, move: Move, twin: Move, win_chance: float) -> float:
    usual, other = situation.outlook(move), situation.outlook(twin)
    own_han = han = float(_USUAL_HAN[situation.players])
    if move[0] in DISCARDING and usual.points and other.points:
        # Only half, since a tsumo, ura dora or a change of the hand will blur a ron's value.
        own_han = (han + max(usual.points - other.points, 0)) / 2
    lost = win_chance * own_han + situation.risk(situation.red_five_in(move)) * han
    return lost if move[0] in DISCARDING else _SPARE_IS_LOST * other.has_spare_red * lost
