"""Many games at once: the loss and its trend, the leaks, the rates of play, and the problems."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from mj_agent.players.phoenix import PHOENIX_LEAKS, PHOENIX_RATES
from mj_agent.review.page import Summary
from mj_agent.review.practice import mixed
from mj_common.intervals import student_quantile, wilson_interval
from mj_common.language import msg, sentences

LEAKS = {
    "efficiency": msg("The choice among discards that are about as safe: shape, speed and value."),
    "pushing": msg("A dangerous discard where a safer one was better."),
    "folding": msg("A safe discard where going on was better."),
    "calling": msg("A chi, pon, kan or kita that was made or missed."),
    "riichi": msg("A riichi that was declared or withheld."),
    "winning": msg("A win or an abortive draw that was taken or passed."),
}

_EXAMPLES = 3
_WINDOW = 10  # games in the trend's moving mean, at most


class Mean(NamedTuple):
    value: float
    margin: float | None
    """Of its 95% interval; None for a single value."""


def mean_of(values: Sequence[float]) -> Mean:
    if (freedom := len(values) - 1) < 1:
        return Mean(fmean(values), None)
    return Mean(fmean(values), student_quantile(freedom) * stdev(values) / math.sqrt(len(values)))


def overview(summaries: Mapping[str, Summary]) -> dict[str, Any]:
    """`summaries` are by their page's name. A game counts once, and an excerpt of it not again."""
    named: list[Summary] = [summary | {"page": page} for page, summary in summaries.items()]
    games = sorted(_each_once(named), key=_order)
    whole = [game for game in games if game["rank"]] or games  # an excerpt would flatter the mean
    losses = [game["loss"] for game in whole]
    window = max(min(_WINDOW, len(whole) // 3), 1)
    problems = [each | {"page": game["page"]} for game in games for each in game["problems"]]
    return {
        "games": games,
        "whole": whole,
        "opinions": sum(not game["playouts"] for game in whole),
        "players": [name for name, _ in Counter(game["player"] for game in games).most_common()],
        "loss": mean_of(losses),
        "moving": [fmean(losses[max(end - window, 0) : end]) for end in range(1, len(whole) + 1)],
        "window": window,
        "trend": _trend(losses),
        "leaks": (found := _leaks(whole)),
        "weakness": _weakness(found),
        "rates": {count: _rates(games, count) for count in sorted({g["players"] for g in games})},
        "problems": mixed(problems),
    }


def _each_once(games: list[Summary]) -> list[Summary]:
    kept: dict[str, tuple[Summary, set[str]]] = {}
    for game in sorted(games, key=lambda game: (not game["rank"], -len(game["costs"]))):
        own = set(game["moments"])
        if game["rank"] or not (own and any(own <= others for _, others in kept.values())):
            kept.setdefault(game["game"], (game, own))
    return [game for game, _ in kept.values()]


def _weakness(leaks: list[dict[str, Any]]) -> str:
    """Everybody loses most to efficiency, so the largest leak says little of a player."""
    if leaks[0]["phoenix"] is None:
        return ""
    leak = max(leaks, key=lambda leak: leak["loss"].value - leak["phoenix"])
    loss, phoenix = leak["loss"], leak["phoenix"]
    if loss.value <= phoenix:
        return msg("No leak is larger than that of Phoenix players.")
    is_sure = loss.margin is not None and loss.value - loss.margin > phoenix
    slots = {"leak": leak["name"], "loss": f"{loss.value:.2f}", "theirs": f"{phoenix:.2f}"}
    text = msg(
        "Beside Phoenix players the weakest point is {leak}, at {loss} against {theirs}.", **slots
    )
    return sentences(text, None if is_sure else msg("That may be chance."))


def _leaks(games: Sequence[Summary]) -> list[dict[str, Any]]:
    """The largest first. Their costs add up to the loss."""
    found: list[dict[str, Any]] = []
    for kind, meaning in LEAKS.items():
        costs = [[cost for cost in game["costs"] if cost["kind"] == kind] for game in games]
        mistakes = [
            cost | {"page": game["page"], "title": game["title"]}
            for game, own in zip(games, costs, strict=True)
            for cost in own
            if cost["verdict"] == "mistake"
        ]
        mistakes.sort(key=lambda cost: cost["margin"] - cost["cost"])
        loss = mean_of([sum(cost["loss"] for cost in own) for own in costs])
        if loss.value or kind != "winning":
            leak = {"kind": kind, "name": msg(kind), "meaning": meaning, "mistakes": len(mistakes)}
            examples = [each for each in mistakes if each["loss"]][:_EXAMPLES]
            phoenix = _phoenix(games, kind)
            found.append(leak | {"loss": loss, "phoenix": phoenix, "examples": examples})
    return sorted(found, key=lambda leak: -leak["loss"].value)


def _phoenix(games: Sequence[Summary], kind: str) -> float | None:
    """What Phoenix players lose in as many rounds. Playouts find some loss in everybody."""
    if not all(game["is_usual"] for game in games):
        return None
    return fmean(PHOENIX_LEAKS[kind][g["players"]] * g["play"].get("rounds", 0) for g in games)


def _order(game: Summary) -> tuple[str, list[str]]:
    """By date, and then by name, with game 9 before game 10."""
    return game["date"] or "", [
        part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", game["title"])
    ]


def _trend(losses: Sequence[float]) -> str:
    half = len(losses) // 2
    if half < 2:
        return msg("A trend needs four games.")
    early, late = mean_of(losses[:half]), mean_of(losses[-half:])
    margin = math.hypot(early.margin or 0, late.margin or 0)
    verdict = msg("That is within chance.")
    if late.value < early.value - margin:
        verdict = msg("The loss has fallen by more than chance would explain.")
    elif late.value > early.value + margin:
        verdict = msg("The loss has risen by more than chance would explain.")
    slots = {"count": half, "early": f"{early.value:.2f}", "late": f"{late.value:.2f}"}
    facts = msg(
        "The first {count} games lost {early} each, and the last {count} lost {late}.", **slots
    )
    return sentences(facts, verdict)


def _rates(games: Sequence[Summary], players: int) -> dict[str, Any]:
    games = [game for game in games if game["players"] == players]
    counts: Counter[str] = sum((Counter(game["play"]) for game in games), Counter())
    rounds, rates = counts["rounds"], {}
    for name, theirs in PHOENIX_RATES[players].items() if rounds else ():
        rates[name] = counts[name] / rounds, wilson_interval(counts[name], rounds), theirs
    ranks = [game["rank"] for game in games if game["rank"]]
    # Games that all ended in one place say nothing of how much the place varies.
    rank = mean_of(ranks if len(set(ranks)) > 1 else ranks[:1]) if ranks else None
    return {"rounds": rounds, "rates": rates, "rank": rank}
