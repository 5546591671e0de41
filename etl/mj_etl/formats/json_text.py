"""The JSON values in a file, however they are laid out over its lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mj_etl.formats.errors import Skipped, SkipReason, Unreadable

MAX_VALUES = 250_000
"""A long game has about 10,000 as mjai. Parsed, a value can take thirty times its bytes."""

NOT_UTF8 = "the JSON is not in UTF-8, but perhaps in Shift JIS; save it again as UTF-8"

_VALUE = re.compile(r"\S")
_CLOSER = re.compile(r"[\]}]")


def json_items(text: str, unparsed: re.Pattern[str] | None = None) -> Iterator[tuple[int, Any]]:
    """Each value, or each item of an array, after the offset at which that value begins.

    Where `unparsed` matches, the match stands for the values.
    """
    if len(text) > MAX_VALUES and sum(map(text.count, ",[{")) > MAX_VALUES:
        raise Unreadable(
            f"it has more than {MAX_VALUES:,} JSON values; save each game in a file of its own"
        )
    decode, end = json.JSONDecoder().raw_decode, 0
    while found := _VALUE.search(text, end):
        start = found.start()
        if unparsed and (match := unparsed.match(text, start)):
            end = match.end()
            yield start, match
            continue
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            if "\ufffd" in text[max(error.pos - 40, 0) : error.pos]:
                raise Unreadable(f"line {error.lineno}: {NOT_UTF8}") from error
            if error.msg.startswith("Unterminated") or not _CLOSER.search(text, error.pos):
                raise Skipped(SkipReason.UNFINISHED, "the file is cut short") from error
            place = f"line {error.lineno}, column {error.colno}"
            raise Unreadable(f"{place}: the JSON is broken") from error
        except (RecursionError, ValueError) as error:
            fault = "the JSON is nested too deeply, or has a number that is too long"
            raise Unreadable(f"line {line_of(text, start)}: {fault}") from error
        for item in value if isinstance(value, list) else (value,):
            yield start, item


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
