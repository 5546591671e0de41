"""Each legal move with its cost and the reasons, as the review and mj-ask give them."""

from dataclasses import dataclass
from typing import Literal

from mj_agent.coach.reasons import compare
from mj_agent.coach.situation import Situation
from mj_agent.model.moves import Move
from mj_agent.search.costs import FEWEST_PLAYOUTS, Costs
from mj_engine import Choice
from mj_engine.rules.decisions import DISCARDING

Verdict = Literal["best", "style", "unclear", "mistake"]

_AS_GOOD = 0.02  # places that a move may cost, at the high end of its margin
_DISLIKED = 0.25  # of the chance that the model gives the best move


@dataclass(frozen=True)
class Judgement:
    choice: str
    tiles: list[str]
    cost: float
    """The places that it is expected to lose against the best move."""
    margin: float
    points: int
    verdict: Verdict
    is_opinion: bool
    """Whether its place among the moves is only the model's word, and no playouts show it."""
    playouts: int
    """Behind the cost. With none, that is an estimate."""
    rates: dict[str, float] | None
    """How often those playouts won and dealt in, and for how much."""
    final_place: float | None
    """Exact, for a win that ends the game."""
    chance: float | None
    """How often the model that is shown would make it."""
    shanten: int | None
    acceptance: int | None
    risk: float | None
    """Of a discard: the chance to deal in."""
    reasons: list[dict[str, str]]
    """Why the best move is better, the weightiest first: a `kind` and a `text` each."""
    but: str | None
    """The most that can be said for this move."""


def judge(situation: Situation, costs: Costs, move: Move, chance: float | None) -> Judgement:
    """`costs` begins with the best move."""
    best, cost = next(iter(costs)), costs[move]
    outlook, goes_on = situation.outlook(move), move[0] not in (Choice.WIN, Choice.ABORT)
    reasons, but = ([], None) if move == best else compare(situation, best, move, costs)
    is_as_good = cost.playouts >= FEWEST_PLAYOUTS and cost.places + cost.margin < _AS_GOOD
    verdict: Verdict = "mistake" if cost.is_mistake else "style" if is_as_good else "unclear"
    is_opinion = not cost.playouts or cost.chance < _DISLIKED * costs[best].chance
    if move == best:
        verdict = "best"
        is_opinion = cost.is_models_own and not any(each.is_mistake for each in costs.values())
    return Judgement(
        choice=outlook.word,
        tiles=outlook.tiles,
        cost=round(max(cost.places, 0), 4),
        margin=round(cost.margin, 4),
        points=round(cost.points),
        verdict=verdict,
        is_opinion=is_opinion and verdict in ("best", "unclear") and cost.final_place != 1,
        playouts=cost.playouts,
        rates=cost.rates and {name: round(n, 3) for name, n in cost.rates._asdict().items()},
        final_place=cost.final_place and round(cost.final_place, 4),
        chance=None if chance is None else round(chance, 3),
        shanten=outlook.shanten if goes_on else None,
        acceptance=outlook.acceptance if goes_on else None,
        risk=round(situation.risk(outlook.discard), 4) if move[0] in DISCARDING else None,
        reasons=[{"kind": reason.kind, "text": reason.text} for reason in reasons],
        but=but.text if but else None,
    )
