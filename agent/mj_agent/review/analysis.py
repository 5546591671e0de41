"""Each of a seat's decisions with its costs, its reasons and the model's policy, as plain data."""

from typing import Any

import numpy as np

from mj_agent.coach.coach import Coach
from mj_agent.coach.judgement import judge
from mj_agent.coach.red_fives import with_twins
from mj_agent.coach.situation import CALLS, Situation
from mj_agent.model.model import Model
from mj_agent.model.moves import Move
from mj_agent.model.policy import Prediction, ron_risks
from mj_agent.players.memories import predict_in_order
from mj_agent.review.rounds import follow
from mj_engine import Choice, Game
from mj_engine.drivers.replay import Replay
from mj_engine.rules.ruleset import rules_as_text

_BOLDER = 0.015  # the chance to deal in that makes one discard a push beside another


def analyse(
    game: Game, played: Replay, seat: int, model: Model, coach: Coach, symmetries: int
) -> dict[str, Any]:
    """The seat must have made a decision."""
    rows = np.flatnonzero(played.decisions.actions["seat"] == seat)
    features, actions = played.decisions.features[rows], played.decisions.actions[rows]
    prediction = predict_in_order(model, features, actions, symmetries)
    appraisal = coach.appraise(features, actions)
    forecast = appraisal.prediction if prediction.waits is None else prediction
    assert forecast.tenpai is not None and appraisal.prediction.win is not None
    risks, players = ron_risks(forecast, features), game.rules.players
    rounds, moments = follow(game, seat, played.results)
    decisions = []
    for row, at in enumerate(played.event_index[rows].tolist()):
        made, costs = (
            (Choice(actions[row]["choice"]), int(actions[row]["tile"])),
            appraisal.costs(row),
        )
        if made not in costs:  # a one-seat log's host may have had other rules
            continue
        situation = Situation(
            moments[at].tables, seat, risks[row], float(appraisal.prediction.win[row])
        )
        costs, exact = with_twins(situation, costs), situation.as_played(made, game.events[at])
        policy, best = prediction.move_probabilities(row), next(iter(costs))
        decisions.append(
            {
                "round": int(actions[row]["round"]),
                "event": at,
                "step": moments[at].step,
                "turn": int(actions[row]["turn"]),
                "place": round(float(appraisal.place[row]), 3),
                "tenpai": forecast.tenpai[row, : players - 1].astype(float).round(2).tolist(),
                "standings": situation.standings.advice,
                "moves": [
                    vars(each) | {"chance": round(policy[move], 3) if move in policy else None}
                    for move, each in zip(costs, judge(situation, costs), strict=True)
                ],
                "played": list(costs).index(exact),
                "leak": _leak(situation, made, best),
                "agreed": _agrees(prediction, row, policy, made) and exact == made,
            }
        )
    return {
        "seat": seat,
        "names": [player.name for player in game.players],
        "rules": rules_as_text(game.rules),
        "rounds": rounds,
        "decisions": decisions,
        "final": _final(game, played, rounds[-1]),
    }


def _leak(situation: Situation, made: Move, best: Move) -> str:
    """The kind of skill that tells the two moves apart."""
    choices = {made[0], best[0]}
    if choices & {Choice.WIN, Choice.ABORT}:
        return "winning"
    if choices & CALLS or choices == {Choice.PASS}:
        return "calling"
    bolder = situation.risk(made[1]) - situation.risk(best[1])
    if bolder >= _BOLDER:
        return "pushing"
    if len(choices) > 1:
        return "riichi"
    return "folding" if bolder <= -_BOLDER else "efficiency"


def _agrees(prediction: Prediction, row: int, policy: dict[Move, float], made: Move) -> bool | None:
    """Whether the model would make the move; None if no trained head speaks of it."""
    if made not in policy and made[0] == Choice.RIICHI:
        made = Choice.DISCARD, made[1]
    if made not in policy or len(policy) < 2:
        return None
    choice = prediction.of_row(row).policy().best()[0].item()
    return made == next(move for move in policy if move[0] == choice)


def _final(game: Game, played: Replay, last: dict[str, Any]) -> dict[str, Any]:
    """A log of one seat has only the scores that it states."""
    if played.scores:
        return {"finished": played.finished, "scores": played.scores, "ranks": played.ranks}
    scores = np.array(game.final_scores or last["after"])
    ranks = 1 + np.argsort(-scores, kind="stable").argsort()
    return {"finished": bool(game.final_scores), "scores": scores.tolist(), "ranks": ranks.tolist()}
