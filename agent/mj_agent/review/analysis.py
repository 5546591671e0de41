"""Each of a seat's decisions with its costs, its reasons and the model's policy, as plain data."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mj_agent.coach.judgement import judge
from mj_agent.coach.situation import CALLS, Situation
from mj_agent.model.model import Model
from mj_agent.model.moves import Move
from mj_agent.model.policy import Prediction, ron_risks
from mj_agent.players.memories import predict_in_order
from mj_agent.review.rounds import follow
from mj_agent.search.costs import Finding, review
from mj_agent.search.decision import WIN, Decision
from mj_agent.search.effort import FOR_A_GAME, Effort
from mj_agent.search.searcher import Searcher
from mj_agent.search.sight import Sight, is_twin, rows_of
from mj_engine import USES_RED, Choice, Game
from mj_engine.drivers.replay import Replay
from mj_engine.hand.tiles import KIND_OF
from mj_engine.rules.decisions import DISCARDING
from mj_engine.rules.events import SEATS
from mj_engine.rules.ruleset import rules_as_text

_BOLDER = 0.015  # the chance to deal in that makes one discard a push beside another
_FOR_PRACTICE = 0.1  # of a game's playouts
_TEMPTING = 3e-4  # the least chance that the model gives a move that people still make
_TEMPTATIONS, _OF_A_LEAK = 5, 2  # that are tested in a game


class Searched(NamedTuple):
    """A seat's decisions in a game. Each list has an entry for each."""

    rows: list[int]
    """Of the replay."""
    sights: list[Sight]
    moves: list[Move]
    """As they were made."""
    findings: list[Finding]
    opinion: Prediction
    budget: int


def search_game(
    game: Game,
    played: Replay,
    seat: int,
    searcher: Searcher,
    effort: Effort,
    worth: Sequence[float],
) -> Searched:
    """The seat must have made a decision."""
    rows = np.flatnonzero(played.decisions.actions["seat"] == seat).tolist()
    sights = [Sight.in_game(game, played, row) for row in rows]
    moves = list(map(_as_played, sights, game.events[played.event_index[rows]]))
    decisions = searcher.decisions(sights, opinion := searcher.opinion(sights), worth)
    with searcher.spending(effort, FOR_A_GAME, decisions) as budget:
        spare = int(_FOR_PRACTICE * budget)
        findings = review(decisions, moves, budget - spare, searcher)
        searched = Searched(rows, sights, moves, findings, opinion, budget)
        # Practice needs right moves too. Each is known as a mistake is: by a review of its rival.
        rivals = _temptations(searched, decisions) if spare else {}
        tested = review([decisions[at] for at in rivals], list(rivals.values()), spare, searcher)
    for (at, rival), (costs, *_) in zip(rivals.items(), tested, strict=True):
        if costs[rival].is_mistake and next(iter(costs)) == moves[at]:
            findings[at] = findings[at]._replace(costs=costs)
    return searched


def _temptations(searched: Searched, decisions: Sequence[Decision]) -> dict[int, Move]:
    """Where the player was right: the moves that people might make, and that few playouts might
    show to be worse. Those of the leaks in which the player erred count double."""
    risks = ron_risks(searched.opinion, rows_of(searched.sights)[0])
    erred, found = set(), []
    for at, (made, decision) in enumerate(zip(searched.moves, decisions, strict=True)):
        costs, situation = searched.findings[at].costs, Situation(searched.sights[at], risks[at], 0)
        if made in costs and costs[made].is_mistake:
            erred.add(_leak(situation, made, next(iter(costs))))
        elif made == decision.moves[0] == next(iter(costs)) != WIN:
            stakes = decision.guesses + decision.doubts
            found += [
                (stakes[number], _leak(situation, made, move), at, move)
                for number, move in enumerate(decision.moves)
                if number and decision.chances[number] >= _TEMPTING and not is_twin(move)
            ]
    rivals: dict[int, Move] = {}
    leaks: list[str] = []
    for _, leak, at, move in sorted(found, key=lambda each: -each[0] * (1 + (each[1] in erred))):
        if at not in rivals and leaks.count(leak) < _OF_A_LEAK and len(rivals) < _TEMPTATIONS:
            rivals[at] = move
            leaks.append(leak)
    return rivals


def analyse(
    game: Game, played: Replay, searched: Searched, model: Model, symmetries: int
) -> dict[str, Any]:
    seat, opinion, players = searched.sights[0].seat, searched.opinion, game.rules.players
    features, actions = rows_of(searched.sights)
    prediction = predict_in_order(model, features, actions, symmetries)
    forecast = opinion if prediction.waits is None else prediction
    assert not (forecast.tenpai is None or opinion.win is None or opinion.placements is None)
    risks, places = ron_risks(forecast, features), opinion.placements[:, 0] @ range(1, SEATS + 1)
    rounds, steps = follow(game, seat, played.results)
    decisions = []
    for row, at in enumerate(played.event_index[searched.rows].tolist()):
        move, (costs, loss, _) = searched.moves[row], searched.findings[row]
        if move not in costs:  # a one-seat log's host may have had other rules
            continue
        situation = Situation(searched.sights[row], risks[row], float(opinion.win[row]))
        policy, made = prediction.move_probabilities(row), _numbered(actions[row])
        order = best, *others = list(costs)
        shown_worse = [each for each in others if costs[each].is_mistake]
        rival = max(shown_worse, key=lambda each: costs[each].playouts, default=others[0])
        rival = rival if move == best else move
        leak = _leak(situation, made, rival if move == best else best)
        decisions.append(
            {
                "round": int(actions[row]["round"]),
                "event": at,
                "step": steps[at],
                "turn": int(actions[row]["turn"]),
                "place": round(float(places[row]), 3),
                "tenpai": forecast.tenpai[row, : players - 1].astype(float).round(2).tolist(),
                "standings": situation.standings.advice,
                "moves": [vars(judge(situation, costs, each, policy.get(each))) for each in costs],
                "played": order.index(move),
                "rival": order.index(rival),
                "loss": round(loss, 4),
                "leak": _leak(situation, made, best),
                "teaches": leak if costs[rival].is_mistake else None,
                "agreed": _agrees(prediction, row, policy, made) and move == made,
            }
        )
    return {
        "seat": seat,
        "names": [player.name for player in game.players],
        "rules": rules_as_text(game.rules),
        "rounds": rounds,
        "decisions": decisions,
        "loss_margin": round(math.hypot(*(each.margin for each in searched.findings)), 4),
        "final": _final(game, played, rounds[-1]),
    }


def _numbered(action: np.void) -> Move:
    return Choice(action["choice"]), int(action["tile"])


def _as_played(sight: Sight, event: np.void) -> Move:
    """The move, or its twin if that is what the event shows."""
    move = _numbered(sight.actions[0])
    is_usual = event["tile"] == move[1] if move[0] in DISCARDING else event["flags"] & USES_RED
    return move if is_usual else sight.twin_of(move) or move


def _leak(situation: Situation, made: Move, best: Move) -> str:
    """The kind of skill that tells the two moves apart."""
    choices = {made[0], best[0]}
    if choices & {Choice.WIN, Choice.ABORT}:
        return "winning"
    if choices & CALLS or choices == {Choice.PASS}:
        return "calling"
    bolder = situation.risk(KIND_OF[made[1]]) - situation.risk(KIND_OF[best[1]])
    if bolder >= _BOLDER:
        return "pushing"
    if len(choices) > 1 and situation.outlook(made).shanten == 0:  # else tenpai was given up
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
