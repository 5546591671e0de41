"""What each final place is worth to the player, from `--value`. Needs no torch."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from mj_common.errors import UsageError
from mj_common.language import msg
from mj_engine.rules.events import SEATS
from mj_engine.rules.ruleset import RULESETS, Rules

PLACE = "place"

# The points for first and second in an east-only game. A hanchan has half as much again.
_TENHOU_ROOMS = {"ippan": (20, 10), "joukyuu": (40, 10), "tokujou": (50, 20), "phoenix": (60, 30)}
_DANS = range(1, 11)
# For east-only games and for hanchan: those points, and by rank what fourth loses with each star.
_SOUL_ROOMS = {
    "bronze": ((10, 5), (20, 10)),
    "silver": ((20, 10), (40, 20)),
    "gold": ((40, 20), (80, 40)),
    "jade": ((55, 30), (110, 55)),
    "throne": ((60, 30), (120, 60)),
}
_SOUL_RANKS = {
    "adept": ((10, 20, 30), (20, 40, 60)),
    "expert": ((40, 50, 60), (80, 100, 120)),
    "master": ((80, 90, 100), (165, 180, 195)),
    "saint": ((110, 120, 130), (210, 225, 240)),
}
_NUMBER = r"[+-]?\d{1,9}(?:\.\d{1,9})?"


def worth_of(value: str | Sequence[float], rules: Rules) -> list[float]:
    """What each place loses against the first. The last loses what it does in plain places, so
    that costs keep their scale."""
    points = _points(value, rules) if isinstance(value, str) else list(value)
    if len(points) != rules.players:
        raise UsageError(
            msg("--value needs a number for each of {count} places.", count=rules.players)
        )
    span = points[0] - points[-1]
    lost = [(points[0] - each) / (span or 1) * (rules.players - 1) for each in points]
    if not (span and all(better <= worse for better, worse in pairwise(lost))):
        raise UsageError(
            msg("--value needs its numbers in order, from the first place to the last.")
        )
    return lost + lost[-1:] * (SEATS - rules.players)


def check_value(value: str) -> None:
    """For any game, before one is read."""
    is_for_three = len(_points(value, RULESETS["tenhou"])) == 3
    worth_of(value, RULESETS["tenhou3" if is_for_three else "tenhou"])


def with_value_joined(arguments: Sequence[str]) -> list[str]:
    """`--value 90 45 0 -135` as one argument, which leaves a log after it alone."""
    joined: list[str] = []
    for argument in arguments:
        last = joined[-1] if joined else ""
        if last == "--value":
            joined[-1] += f"={argument}"
        elif re.fullmatch(rf"--value=[\d\s.,+-]+ {_NUMBER},?", f"{last} {argument}"):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined


def _points(value: str, rules: Rules) -> list[float]:
    text = unicodedata.normalize("NFKC", value).replace("−", "-").strip(" []()").lower()
    if text == PLACE:
        return [-place for place in range(rules.players)]
    if all(re.fullmatch(_NUMBER, each) for each in re.split(r"[\s,;/]+", text)):
        return list(map(float, re.findall(_NUMBER, text)))
    named = re.fullmatch(r"([a-z]+)[\s:_-]*?(?:[\s:_-]([a-z]+))?[\s:_-]*(\d{1,2})(?: ?dan)?", text)
    room, rank, grade = (named[1], named[2], int(named[3])) if named else ("", None, 0)
    points: list[float] = []
    if room in _TENHOU_ROOMS and not rank and grade in _DANS:
        points = [*_TENHOU_ROOMS[room], 0, -10 * (grade + 2)]
    elif room in _SOUL_ROOMS and rank in _SOUL_RANKS and 1 <= grade <= 3:
        lost = _SOUL_RANKS[rank][rules.hanchan][grade - 1]
        bonuses = *_SOUL_ROOMS[room][rules.hanchan], 0, -lost
        points = [sum(pair) for pair in zip(bonuses, RULESETS["majsoul"].uma, strict=True)]
    if not points:
        raise UsageError(
            msg(
                "--value {value} is not known. Give place, a number for each place as in "
                "90,45,0,-135, a room of Tenhou's ({tenhou}) and a dan as in phoenix:7, or a room "
                "of Mahjong Soul's ({soul}) and a rank ({ranks}) as in jade:master2.",
                value=f"{value!r:.60}",
                tenhou=", ".join(_TENHOU_ROOMS),
                soul=", ".join(_SOUL_ROOMS),
                ranks=", ".join(_SOUL_RANKS),
            )
        )
    if rules.players != SEATS:
        raise UsageError(msg("The ladders are for four players. Give --value three numbers."))
    return points
