"""Telling the formats apart by content, without parsing."""

import re
from typing import Literal

from mj_common.text import text_of

Format = Literal["mjlog", "mjai", "tenhou6"]

_MJLOG = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+<mjloggm\b", re.S
)
_JSON = re.compile(r"\s*[\[{]")
# A quote inside a JSON string is escaped, so no player's name can match these.
_MJAI = re.compile(r'"type"\s*:\s*"start_(?:game|kyoku)"')
_TENHOU6 = re.compile(r'"log"\s*:\s*\[\s*\[\s*\[')


def recognise(data: bytes) -> Format | None:
    """The format that `data` is in, be it whole and sound or not."""
    text = text_of(data)
    if not _JSON.match(text):
        return "mjlog" if _MJLOG.match(text) else None
    if _MJAI.search(text):
        return "mjai"
    return "tenhou6" if _TENHOU6.search(text) else None
