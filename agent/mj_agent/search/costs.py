"""What moves cost, from fresh playouts: no figure rests on those that chose it.

Of several noisy figures the largest is likely too large. So a review has three stages, each with
deals of its own. One chooses the best moves, one tests the player's against them, and one measures
those that failed the test.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mj_agent.model.moves import Move
from mj_agent.search.choosing import ROUNDS, Belief, choose
from mj_agent.search.decision import WIN, Decision
from mj_agent.search.estimate import HARMS
from mj_agent.search.measuring import Measurer, Playouts, Trial
from mj_common.intervals import Z95

LEAST_MISTAKE = 0.005
"""In places. Playouts must show that a mistake costs at least this."""
FEWEST_PLAYOUTS = 16
"""Fewer show nothing, since their mean is far from normal."""

_FALSE_ALARMS = 0.05  # in a game, or among the moves of a question
_CHOOSING, _TESTING, _MEASURING = 0.2, 0.6, 0.2  # shares of a review's playouts
_TEST, _MEASURE = ROUNDS, ROUNDS + 1
_EVENLY = 0.3  # the share of a test that is spread evenly, so that the sum of all has little noise
_PROVABLE, _PLAIN = 0.025, 0.08  # costs; one above the second shows in fewer playouts
_OTHERS_SHARE = 0.15  # of the best move's playouts, for a move that is no rival


class Rates(NamedTuple):
    """How a move's playouts ended. The points are the mean of those that ended so."""

    win: float
    win_points: float
    deal_in: float
    deal_in_points: float


class Cost(NamedTuple):
    """What a move loses beside the best."""

    places: float
    """Noise can put it below 0."""
    margin: float
    """Of `places`, either way."""
    chance: float = 0
    """That the model would make it."""
    is_models_own: bool = False
    points: float = 0
    """In this round. It is below 0 if the best move gives up points for a place."""
    playouts: int = 0
    """With none, `places` is the learned estimate."""
    is_mistake: bool = False
    rates: Rates | None = None
    final_place: float | None = None
    """Exact, for a win that ends the game."""


Costs = dict[Move, Cost]
"""The best move first."""


class Finding(NamedTuple):
    costs: Costs
    loss: float = 0
    """An estimate without bias of what the player's move cost, for sums."""
    margin: float = 0


def compare_all(decision: Decision, budget: int, measurer: Measurer) -> Costs:
    """For a question, in which every move is of interest."""
    belief = Belief(decision)
    choose([[belief]], budget // 2, measurer)
    best, rivals = belief.best, np.argsort(belief.means)[:3].tolist()
    for stage in _TEST, _MEASURE:
        (playouts,) = measurer.run([_all_moves(decision, [best, *rivals], budget // 2)], stage)
        costs = _costs(belief, best, playouts, measurer, _sureness(len(decision.moves) - 1))
        better = [decision.moves.index(move) for move, cost in costs.items() if _is_better(cost)]
        if best and costs[decision.moves[0]].places <= 0:  # the model's own move was no worse
            better.append(0)
        if not (better := [move for move in better if decision.may_be_best[move]]):
            break
        best = better[0]  # which is rare, and worth measuring again
    return costs


def review(
    decisions: Sequence[Decision], played: Sequence[Move], budget: int, measurer: Measurer
) -> list[Finding]:
    """For one seat's game."""
    beliefs = [Belief(decision) for decision in decisions]
    choose([beliefs], round(_CHOOSING * budget), measurer)
    best = [belief.best for belief in beliefs]
    # A log's host may have allowed a move that these rules do not.
    own = [
        belief.decision.moves.index(move) if move in belief.decision.moves else belief.best
        for belief, move in zip(beliefs, played, strict=True)
    ]
    findings = [Finding(_costs(b, b.best, {}, measurer)) for b in beliefs]

    doubted = [at for at in range(len(beliefs)) if own[at] != best[at]]
    shares = _shares([beliefs[at] for at in doubted], [own[at] for at in doubted])
    counts = (shares * _TESTING * budget / 2).astype(int).clip(2 if budget else 0).tolist()
    trials = [
        Trial(decisions[at], dict.fromkeys((best[at], own[at]), count))
        for at, count in zip(doubted, counts, strict=True)
    ]
    for at, playouts in zip(doubted, measurer.run(trials, _TEST), strict=True):
        costs = _costs(beliefs[at], best[at], playouts, measurer, _sureness(len(doubted)))
        cost = costs[played[at]]
        if _is_better(cost) and decisions[at].may_be_best[own[at]]:  # the player was right
            costs = _costs(beliefs[at], own[at], {}, measurer)
        findings[at] = Finding(costs, cost.places, cost.margin)

    failed = [at for at in doubted if findings[at].costs[played[at]].is_mistake]
    each = round(_MEASURING * budget / max(len(failed), 2))
    trials = [_all_moves(decisions[at], [best[at], own[at]], each) for at in failed]
    for at, playouts in zip(failed, measurer.run(trials, _MEASURE), strict=True):
        sureness = np.full(count := len(decisions[at].moves), _sureness(count))
        sureness[own[at]] = NormalDist().inv_cdf(1 - _FALSE_ALARMS)  # it has passed a harder test
        costs = _costs(beliefs[at], best[at], playouts, measurer, sureness)
        findings[at] = findings[at]._replace(costs=costs)
    return findings


def _sureness(comparisons: int) -> float:
    """The standard errors that it takes, by Bonferroni's rule."""
    return NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(comparisons, 2))


def _is_better(cost: Cost) -> bool:
    """Than the move that was thought best, beyond doubt."""
    return cost.playouts >= FEWEST_PLAYOUTS and cost.places + 1.5 * cost.margin < -LEAST_MISTAKE


def _shares(beliefs: Sequence[Belief], moves: Sequence[int]) -> np.ndarray:
    """Of a test's playouts. Most go to the moves that they could show to be mistakes."""
    needs = np.zeros(len(beliefs))
    for at, (belief, move) in enumerate(zip(beliefs, moves, strict=True)):
        cost = max(belief.means[move] - belief.means[belief.best], _PLAIN)
        needs[at] = max(belief.chance_to_cost(move, _PROVABLE) ** 2 * _PLAIN / cost, 1e-9)
    return _EVENLY / max(len(needs), 1) + (1 - _EVENLY) * needs / needs.sum()


def _all_moves(decision: Decision, foremost: Sequence[int], budget: int) -> Trial:
    shares = [1 if move in foremost else _OTHERS_SHARE for move in range(len(decision.moves))]
    counts = {move: int(budget * share / sum(shares)) for move, share in enumerate(shares)}
    return Trial(decision, {move: n for move, n in counts.items() if n >= FEWEST_PLAYOUTS})


def _costs(
    belief: Belief,
    best: int,
    playouts: dict[int, Playouts],
    measurer: Measurer,
    sureness: float | np.ndarray = np.inf,
) -> Costs:
    decision, costs = belief.decision, {}
    for at, move in enumerate(decision.moves):
        guess = max(decision.guesses[at] - decision.guesses[best], 0)
        doubt = math.hypot(*decision.doubts[[at, best]], guess * HARMS.std())
        opinion = float(decision.chances[at]), at == 0
        cost = Cost(float(guess), Z95 * doubt, *opinion)
        if at in playouts:
            own, rival = playouts[at], playouts[best][: len(playouts[at])]
            mean, error = measurer.difference(own, rival, decision.worth)
            least = mean - np.broadcast_to(sureness, len(decision.moves))[at] * error
            points = float(rival["points"].mean() - own["points"].mean())
            is_mistake = bool(least >= LEAST_MISTAKE)
            cost = Cost(mean, Z95 * error, *opinion, points, len(own), is_mistake, _rates(own))
        if move == WIN and decision.final_places is not None:
            cost = cost._replace(final_place=float(decision.final_places @ np.arange(1, 5)))
        costs[move] = cost._replace(places=0, margin=0) if at == best else cost
    first = decision.moves[best]
    return dict(sorted(costs.items(), key=lambda each: (each[0] != first, each[1].places)))


def _rates(playouts: Playouts) -> Rates:
    wins, deal_ins = (playouts["points"][playouts[name]] for name in ("won", "dealt_in"))
    won, lost = (float(points.sum()) / max(len(points), 1) for points in (wins, deal_ins))
    return Rates(len(wins) / len(playouts), won, len(deal_ins) / len(playouts), abs(lost))
