"""Each legal move with its cost and the reasons, as the review and mj-ask give them."""

from dataclasses import dataclass
from typing import Literal

from mj_agent.coach.coach import LEAST_MISTAKE, Cost
from mj_agent.coach.reasons import compare
from mj_agent.coach.situation import Situation
from mj_agent.model.moves import Move
from mj_engine import Choice
from mj_engine.rules.decisions import DISCARDING

Verdict = Literal["best", "style", "unclear", "mistake"]


@dataclass(frozen=True)
class Judgement:
    choice: str
    tiles: list[str]
    cost: float
    """The places that it is expected to lose against the best move."""
    margin: float
    points: int
    verdict: Verdict
    shanten: int | None
    acceptance: int | None
    risk: float | None
    """Of a discard: the chance to deal in."""
    reasons: list[dict[str, str]]
    """Why the best move is better, the weightiest first: a `kind` and a `text` each."""
    but: str | None
    """The most that can be said for this move."""


def judge(situation: Situation, costs: dict[Move, Cost]) -> list[Judgement]:
    """In the order of `costs`, which begins with the best."""
    best = next(iter(costs))
    return [_judgement(situation, move, best, cost) for move, cost in costs.items()]


def _judgement(situation: Situation, move: Move, best: Move, cost: Cost) -> Judgement:
    outlook, goes_on = situation.outlook(move), move[0] not in (Choice.WIN, Choice.ABORT)
    reasons, but = ([], None) if move == best else compare(situation, best, move, cost)
    return Judgement(
        choice="kita" if situation.is_kita(move) else move[0].name.lower().partition("_")[0],
        tiles=situation.tiles_of(move),
        cost=round(cost.places, 4),
        margin=round(cost.margin, 4),
        points=round(cost.points),
        verdict="best" if move == best else _verdict(cost),
        shanten=outlook.shanten if goes_on else None,
        acceptance=outlook.acceptance if goes_on else None,
        risk=round(situation.risk(outlook.discard), 4) if move[0] in DISCARDING else None,
        reasons=[{"kind": reason.kind, "text": reason.text} for reason in reasons],
        but=but.text if but else None,
    )


def _verdict(cost: Cost) -> Verdict:
    if cost.is_mistake:
        return "mistake"
    return "style" if cost.places < LEAST_MISTAKE else "unclear"
