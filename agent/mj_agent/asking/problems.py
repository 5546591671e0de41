"""A set of "what would you discard" problems, from a spreadsheet's CSV, and a model's score."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mj_agent.asking.answer import answer
from mj_agent.asking.notation import read_tiles
from mj_agent.asking.question import Question, read_question
from mj_agent.model import Model
from mj_datasets import cli
from mj_datasets.errors import MjError
from mj_engine.tiles import KIND_OF, TILE_NAMES
from mj_etl.formats.sniff import text_of

MAX_BYTES = 16 * 2**20
_COLUMNS = ("hand", "dora", "indicator", "answer", "seat", "round", "turn", "drawn")
_SYNONYMS = {
    "dora indicator": "indicator",
    "answers": "answer",
    "seat wind": "seat",
    "round wind": "round",
}
_SEPARATORS = ",;\t|"
_Z95 = 1.96


@dataclass(frozen=True)
class Problem:
    line: int
    question: Question
    answers: list[str]
    """Kinds."""


def read_problems(path: Path) -> tuple[list[Problem], list[str]]:
    """The problems, and a sentence for each row that is none."""
    with path.expanduser().open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise MjError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a set of problems.")
    problems, faults = [], []
    try:
        for line, header, cells in _rows(text_of(data), path):
            try:
                problems.append(_problem(line, header, cells))
            except ValueError as error:
                faults.append(f"{path}, line {line}: {error}.")
    except csv.Error as error:
        raise MjError(
            f"{path} is not CSV: {error}. Look for a quote that is not closed."
        ) from error
    return problems, faults


def _rows(text: str, path: Path) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each filled row below the header, which is the first row to name a hand and an answer."""
    for separator in _SEPARATORS:
        lines = io.StringIO(text, newline="")
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        names = (list(map(_column, row)) for row in rows)
        if header := next((row for row in names if "hand" in row and "answer" in row), None):
            break
    else:
        raise MjError(
            f"{path} has no header with the columns hand and answer. Save the sheet as CSV in "
            "UTF-8, with the columns hand, dora or indicator, and answer."
        )
    if "dora" not in header and "indicator" not in header:
        raise MjError(f"{path}, line {rows.line_num}: the header has neither dora nor indicator.")
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise MjError(f"{path}, line {rows.line_num}: the header has {twice[0]} twice.")
    body = csv.reader(lines, rows.dialect, strict=True)
    for row in body:
        if any(cell.strip() for cell in row) and list(map(_column, row)) != header:
            yield rows.line_num + body.line_num, header, row


def _column(cell: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", cell).lower().replace("_", " ").split())
    return _SYNONYMS.get(name, name)


def _problem(line: int, header: list[str], row: list[str]) -> Problem:
    if any(cell.strip() for cell in row[len(header) :]):
        raise ValueError("it has more cells than the header; put several answers in one cell")
    cells: Mapping[str, Any] = {
        name: cell.strip()
        for name, cell in zip(header, row, strict=False)
        if name in _COLUMNS and cell.strip()
    }
    if any("\ufffd" in cell for cell in cells.values()):
        raise ValueError("it is not in UTF-8; save the sheet as CSV UTF-8")
    if "hand" not in cells or "answer" not in cells:
        raise ValueError(f"it has no {'answer' if 'hand' in cells else 'hand'}")
    if "dora" not in cells and "indicator" not in cells:
        raise ValueError("it has no dora")
    facts = {name: cell for name, cell in cells.items() if name != "answer"}
    if "turn" in facts:
        facts["turn"] = _turn(facts["turn"])
    question = read_question(**facts)
    kinds = sorted(set(KIND_OF[read_tiles(re.sub(r"(?i)\bor\b", " ", cells["answer"]))].tolist()))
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
    raise ValueError(f"the turn {cell!r} is not a whole number")


def score_problems(problems: list[Problem], model: Model) -> dict[str, Any]:
    misses, in_top_three = [], 0
    with cli.Progress("Solving", len(problems), "problems") as progress:
        for problem in problems:
            given = answer(problem.question, model)
            chances = {discard.tile: discard.probability for discard in given.discards}
            best, *_ = ranked = list(chances)
            in_top_three += not set(ranked[:3]).isdisjoint(problem.answers)
            if best not in problem.answers:
                misses.append(
                    {
                        "line": problem.line,
                        "hand": given.hand,
                        "dora": given.dora,
                        "answer": problem.answers,
                        "answer_probability": sum(chances[tile] for tile in problem.answers),
                        "model": best,
                        "model_probability": chances[best],
                    }
                )
            progress.advance()
    n, right = len(problems), len(problems) - len(misses)
    return {
        "n": n,
        "top1": right / n,
        "ci95": wilson_interval(right, n),
        "top3": in_top_three / n,
        "misses": misses,
    }


def wilson_interval(right: int, n: int) -> list[float]:
    middle = (right + _Z95**2 / 2) / (n + _Z95**2)
    margin = _Z95 * math.sqrt(right * (n - right) / n + _Z95**2 / 4) / (n + _Z95**2)
    return [max(middle - margin, 0), min(middle + margin, 1)]
