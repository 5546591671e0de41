"""What a player reads, in their language.

A message is its English wherever a string is wanted, as in JSON. It keeps its template and its
slots, and is translated only where it is shown.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from pathlib import Path
from typing import Any

from mj_common.errors import UsageError

ENGLISH = "en"
LOCALES = Path(__file__).with_name("locale")

_SLOT = re.compile(r"\{(\w+)\}")
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # in gettext's order
_spoken = ENGLISH


class Message(str):
    template: str
    slots: dict[str, Any]


def msg(template: str, /, **slots: object) -> str:
    """A slot that the template spells with a capital, as in {Move}, begins with one."""
    message, named = Message(_filled(template, slots)), _SLOT.findall(template.lower())
    message.template, message.slots = template, {k: v for k, v in slots.items() if k in named}
    return message


def sentences(*each: str | None) -> str:
    """Some languages put no space between them."""
    return reduce(lambda a, b: msg("{sentence} {next}", sentence=a, next=b), filter(None, each))


def listed(words: list[str]) -> str:
    *most, last = words
    if not most:
        return last
    some = reduce(lambda a, b: msg("{some}, {next}", some=a, next=b), most)
    return msg("{some} and {last}", some=some, last=last)


def languages() -> list[str]:
    return [ENGLISH, *sorted(path.parts[-3] for path in LOCALES.glob("*/*/messages.po"))]


def speak(name: str | None) -> None:
    """For the whole process. With no name, the locale's language or else English."""
    global _spoken
    wanted = name or next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), "")
    known = [code for code in re.findall("(?:^|:)([a-z]+)", wanted.lower()) if code in languages()]
    if name and not known:
        raise UsageError(f"--lang takes one of {', '.join(languages())}, and not {name!r:.40}.")
    _spoken = known[0] if known else ENGLISH


def spoken() -> str:
    return _spoken


@cache
def catalogue(language: str) -> dict[str, str]:
    """By template. The .po file itself is read, so that a correction needs no compiling."""
    if language == ENGLISH:
        return {}
    from babel.messages.pofile import read_po

    with (LOCALES / language / "LC_MESSAGES/messages.po").open("rb") as file:
        entries = read_po(file)
    return {str(e.id): str(e.string) for e in entries if e.id and e.string and not e.fuzzy}


def translated(text: object) -> str:
    """Of a message, an error, or English that borrowed.txt lists. All else stays as it is."""
    if isinstance(text, Exception) and text.args and isinstance(text.args[0], Message):
        text = text.args[0]
    message = text if isinstance(text, Message) or _spoken == ENGLISH else _known(str(text))
    if _spoken == ENGLISH or not isinstance(message, Message):
        return str(text)
    slots = {  # the others may be the user's own words
        name: translated(value) if isinstance(value, Message) or name == "cause" else value
        for name, value in message.slots.items()
    }
    return _filled(catalogue(_spoken).get(message.template, message.template), slots)


def packed(data: Any) -> Any:
    """For a page's script to translate: each message becomes its template and its slots."""
    if isinstance(data, Message):
        return [data.template, packed(data.slots)]
    if isinstance(data, dict):
        return {key: packed(value) for key, value in data.items()}
    return list(map(packed, data)) if isinstance(data, list) else data


def borrowed(lines: Iterable[bytes], *_: Any, **__: Any) -> Iterator[tuple[int, str, str, list]]:
    """The templates of borrowed.txt, as one of Babel's extractors gives them."""
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith(b"#"):
            yield number, "msg", line.decode().strip(), []


def _known(text: str) -> str:
    for template, pattern in _patterns():
        if found := pattern.fullmatch(text):
            return msg(template, **found.groupdict())
    return text


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    lines = (LOCALES / "borrowed.txt").read_bytes().splitlines()
    return [
        (each, re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+?)", re.escape(each)), re.DOTALL))
        for _, _, each, _ in borrowed(lines)
    ]


def _filled(template: str, slots: dict[str, Any]) -> str:
    def value(slot: re.Match[str]) -> str:
        text = str(slots.get(slot[1].lower(), slot[0]))
        return text[:1].upper() + text[1:] if slot[1][0].isupper() else text

    return _SLOT.sub(value, template)
