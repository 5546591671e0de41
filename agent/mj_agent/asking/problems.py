"""A set of "what would you discard" problems, and a model's score on it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mj_agent.asking.answer import Asked, model_answer
from mj_agent.asking.notation import is_japanese, read_tiles
from mj_agent.asking.question import Question, read_question
from mj_agent.asking.sheet import read_rows
from mj_agent.model.model import Model
from mj_common import cli
from mj_common.intervals import wilson_interval
from mj_engine.hand.tiles import KIND_OF, TILE_NAMES, dora_of, format_tiles
from mj_engine.rules.ruleset import usual_rules


class Problem(NamedTuple):
    line: int
    question: Question
    answers: list[str]
    """Kinds."""


def read_problems(path: Path, players: int = 4) -> tuple[list[Problem], list[str]]:
    """The problems, and a sentence for each row that is none."""
    problems, faults = [], []
    for line, cells, overflows in read_rows(path):
        try:
            problems.append(_problem(line, cells, overflows, players))
        except ValueError as error:
            faults.append(f"{path}, line {line}: {error}.")
    return problems, faults


def _problem(line: int, cells: dict[str, str], overflows: bool, players: int) -> Problem:
    if overflows:
        raise ValueError("it has more cells than the header; put several answers in one cell")
    if any("\ufffd" in cell for cell in cells.values()):
        raise ValueError("it is not in UTF-8; save the sheet as CSV UTF-8")
    if "hand" not in cells or "answer" not in cells:
        raise ValueError(f"it has no {'answer' if 'hand' in cells else 'hand'}")
    if "dora" not in cells and "indicator" not in cells:
        raise ValueError("it has no dora")
    facts: dict[str, Any] = {name: cell for name, cell in cells.items() if name != "answer"}
    if "turn" in facts:
        facts["turn"] = _turn(facts["turn"])
    question = read_question(**facts, rules=usual_rules(players))
    listed = re.sub(r"(?i)\bor\b", " ", cells["answer"])
    answers = read_tiles(listed, japanese=is_japanese(cells["hand"]))
    kinds = sorted(set(KIND_OF[answers].tolist()))
    if strays := [kind for kind in kinds if kind not in KIND_OF[list(question.known.hand)]]:
        raise ValueError(f"the answer {TILE_NAMES[strays[0]]} is not in the hand")
    if not kinds:
        raise ValueError("it has no answer")
    return Problem(line, question, [TILE_NAMES[kind] for kind in kinds])


def _turn(cell: str) -> int:
    """As `7`, `7,0` or `7巡目`."""
    with suppress(ValueError):
        if (number := float(cell.rstrip("巡目").replace(",", "."))).is_integer():
            return int(number)
    raise ValueError(f"the turn {cell!r:.40} is not a whole number")


def score_problems(problems: list[Problem], model: Model) -> dict[str, Any]:
    misses, in_top_three = [], 0
    with cli.Progress("Solving", len(problems), "problems") as progress:
        for line, question, answers in problems:
            _, ranked = model_answer(Asked.of(question), model)
            in_top_three += any(each.tile in answers for each in ranked[:3])
            if (best := ranked[0]).tile not in answers:
                dora = (dora_of(tile, model.players) for tile in question.known.indicators)
                miss = {
                    "line": line,
                    "hand": format_tiles(question.known.hand),
                    "dora": [TILE_NAMES[kind] for kind in dora],
                    "answer": answers,
                    "answer_probability": sum(e.probability for e in ranked if e.tile in answers),
                    "model": best.tile,
                    "model_probability": best.probability,
                }
                misses.append(miss)
            progress.advance()
    n, right = len(problems), len(problems) - len(misses)
    shares = {"top1": right / n, "ci95": wilson_interval(right, n), "top3": in_top_three / n}
    return {"n": n, **shares, "misses": misses}
