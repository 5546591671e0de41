"""Which positions are posed again: mistakes, and like positions in which the player was right."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from mj_agent.review.rounds import as_problem

Problem = dict[str, Any]

_OF_A_GAME, _OF_A_LEAK = 8, 25  # mistakes


def problems_of(review: dict[str, Any], moments: Sequence[str]) -> list[Problem]:
    """A problem keeps its `id` whenever its game is reviewed, so that progress is kept too."""
    seat = review["seat"]
    found = [
        {
            "id": moment,
            "seat": seat,
            "round": as_problem(review["rounds"][decision["round"]], seat, decision["step"]),
            "decision": decision,
        }
        for moment, decision in zip(moments, review["decisions"], strict=True)
        if decision["teaches"]
    ]
    mistakes, right = _costliest_first(found)
    return mistakes[:_OF_A_GAME] + right


def mixed(problems: Sequence[Problem]) -> list[Problem]:
    """A mistake, a right move of a leak that has as many mistakes, and so on by turns."""
    mistakes, right = _costliest_first(list({each["id"]: each for each in problems}.values()))
    mistakes = _within(mistakes, Counter(dict.fromkeys(map(_leak, mistakes), _OF_A_LEAK)))
    right = _within(right, Counter(map(_leak, mistakes)))
    return list(filter(None, chain(*zip_longest(mistakes, right))))


def _leak(problem: Problem) -> str:
    return problem["decision"]["teaches"]


def _within(problems: list[Problem], room: Counter[str]) -> list[Problem]:
    kept = []
    for problem in problems:
        room[_leak(problem)] -= 1
        kept += [problem] if room[_leak(problem)] >= 0 else []
    return kept


def _costliest_first(problems: list[Problem]) -> tuple[list[Problem], list[Problem]]:
    problems.sort(key=lambda each: -each["decision"]["moves"][each["decision"]["rival"]]["cost"])
    right = [each for each in problems if not each["decision"]["played"]]
    return [each for each in problems if each["decision"]["played"]], right
