"""Telling the formats apart by content, without parsing."""

import re
from typing import Literal

from mj_common.text import text_of

Format = Literal["mjlog", "mjai", "tenhou6", "majsoul"]

_MJLOG = re.compile(
    r"\s*+[^<]{0,1000}+"  # such as the sentence that a browser puts above XML
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+<mjloggm\b",
    re.S,
)
_JSON = re.compile(r"\s*[\[{]")
# A quote inside a JSON string is escaped, so no player's name can match these.
_MJAI = re.compile(r'"type"\s*:\s*"start_(?:game|kyoku)"')
_TENHOU6 = re.compile(r'"log"\s*:\s*\[\s*\[\s*\[')
_MAJSOUL = re.compile(r'"(?:name|@type)"\s*:\s*"[\w./]{0,40}RecordNewRound"')
_EDITOR_URL = re.compile(r"tenhou\.net/\d/?[\w?=&]{0,99}#json=")


def editor_urls(text: str) -> list[str]:
    """What follows `#json=` in each URL of the editor, up to the next one or the line's end."""
    parts = [] if re.match(r"\s*\{", text) else _EDITOR_URL.split(text)
    return [re.split(r"[\r\n]", part, maxsplit=1)[0] for part in parts[1:]]


def recognise(data: bytes) -> Format | None:
    """The format that `data` is in, be it whole and sound or not."""
    text = text_of(data)
    if _JSON.match(text):
        if _MJAI.search(text):
            return "mjai"
        if _TENHOU6.search(text):
            return "tenhou6"
        if _MAJSOUL.search(text):
            return "majsoul"
    elif _MJLOG.match(text):
        return "mjlog"
    return "tenhou6" if editor_urls(text) else None
