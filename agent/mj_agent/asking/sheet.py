"""The rows of a problem set, from a CSV file as spreadsheets and people save one."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mj_common.errors import MjError
from mj_common.files import expanded
from mj_common.text import text_of

MAX_BYTES = 16 * 2**20
MAX_ROWS = 100_000
"""Filled ones. A spreadsheet may save a million empty ones after them."""

_COLUMNS = ("hand", "dora", "indicator", "answer", "seat", "round", "turn", "drawn")
_SYNONYMS = {
    "dora indicator": "indicator",
    "answers": "answer",
    "seat wind": "seat",
    "round wind": "round",
}
_SEPARATORS = ",;\t|"
_LONGEST_NAME = 100  # normalising can take time that grows with the square of the length
_MOST_COLUMNS = 2**14  # as in Excel

Row = tuple[int, dict[str, str], bool]
"""Its line, its filled cells of the columns that we know, and whether it overflows the header."""


def read_rows(path: Path) -> list[Row]:
    with expanded(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise MjError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a set of problems.")
    try:
        rows = list(islice(_rows(text_of(data), path), MAX_ROWS + 1))
    except csv.Error as error:
        raise MjError(
            f"{path} is not CSV: {error}. Look for a quote that is not closed."
        ) from error
    if len(rows) > MAX_ROWS:
        raise MjError(f"{path} has over {MAX_ROWS:,} rows, too many for a set of problems.")
    return rows


def _rows(text: str, path: Path) -> Iterator[Row]:
    """Each filled row below the header, which is the first row to name a hand and an answer."""
    for separator in _SEPARATORS:
        lines = io.StringIO(text, newline="")
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        names = map(_names, islice(rows, MAX_ROWS))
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
        cells = [cell.strip() for cell in row]
        if any(cells) and _names(cells) != header:
            known = {n: c for n, c in zip(header, cells, strict=False) if n in _COLUMNS and c}
            yield rows.line_num + body.line_num, known, any(cells[len(header) :])


def _names(row: list[str]) -> list[str]:
    plain = (unicodedata.normalize("NFKC", cell[:_LONGEST_NAME]) for cell in row[:_MOST_COLUMNS])
    names = (" ".join(cell.lower().replace("_", " ").split()) for cell in plain)
    return [_SYNONYMS.get(name, name) for name in names]
