"""Compiled reading of XML tags, for `scan`. Only the plainest spelling of one is understood."""

from enum import IntEnum
from typing import Any, cast

import numpy as np

from mj_engine.compiling.jit import Record, inner

NOT_PLAIN = -1
MOST_NUMBERS = 40

_NAMES = (
    *("hai0", "hai1", "hai2", "hai3", "n0", "n1", "n2", "n3"),  # in the seats' order
    *("who", "m", "step", "ten", "ba", "doraHai", "doraHaiUra", "fromWho", "hai", "machi", "owari"),
    *("oya", "paoWho", "sc", "seed", "shuffle", "type", "yaku", "yakuman"),
)
Attribute = cast(Any, IntEnum)("Attribute", _NAMES, start=0)

Tag = Record
TAG = np.dtype(
    [
        ("name", "i8"),  # a word
        ("attributes", "i8"),  # a set
        ("starts", "i8", len(Attribute)),  # of their values
        ("numbers", "i8", MOST_NUMBERS),  # of the value that was read last
    ]
)

_LETTERS = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_LETTER_BITS, _LONGEST_WORD = 6, 10
_LETTER_CODES = np.array([_LETTERS.find(byte) + 1 for byte in range(256)], np.uint8)
_IN_VALUES = np.array([byte in _LETTERS + b",.-%" for byte in range(256)])
_SPACE, _EQUALS, _QUOTE, _SLASH, _CLOSE, _COMMA, _MINUS, _ZERO = b' ="/>,-0'
_LONGEST_NUMBER = 6


def word(text: str) -> int:
    """A short name as one integer."""
    value = 0
    for byte in text.encode():
        value = value << _LETTER_BITS | int(_LETTER_CODES[byte])
    return value


_ATTRIBUTE_WORDS = np.array([word(name) for name in _NAMES])


@inner
def read_tag(text: Any, at: int, tag: Tag) -> int:
    """Read on from just after a `<`, and return the place after the `/>`, or NOT_PLAIN.

    Nothing here checks for the end of `text`: every loop stops at the `<` of its closing tag.
    """
    tag.name, at = read_word(text, at)
    tag.attributes = 0
    while text[at] == _SPACE and text[at + 1] != _SLASH:
        name, at = read_word(text, at + 1)
        attribute = place_of(name, _ATTRIBUTE_WORDS)
        if attribute < 0 or tag.attributes >> attribute & 1:
            return NOT_PLAIN
        if text[at] != _EQUALS or text[at + 1] != _QUOTE:
            return NOT_PLAIN
        tag.attributes |= 1 << attribute
        tag.starts[attribute] = at = at + 2
        while _IN_VALUES[text[at]]:
            at += 1
        if text[at] != _QUOTE:
            return NOT_PLAIN
        at += 1
    return after_tag(text, at + (text[at] == _SPACE))


@inner
def after_tag(text: Any, at: int) -> int:
    return at + 2 if text[at] == _SLASH and text[at + 1] == _CLOSE else NOT_PLAIN


@inner
def read_word(text: Any, start: int) -> tuple[int, int]:
    """The word, or its first ten letters, and the place after that."""
    value, at = 0, start
    while _LETTER_CODES[text[at]] and at < start + _LONGEST_WORD:
        value = value << _LETTER_BITS | _LETTER_CODES[text[at]]
        at += 1
    return value, at


@inner
def place_of(value: int, values: Any) -> int:
    for place in range(len(values)):
        if values[place] == value:
            return place
    return NOT_PLAIN


@inner
def read_number(text: Any, start: int) -> tuple[int, int]:
    """A number with no sign or leading zero, or else NOT_PLAIN; and the place after it."""
    value, at = 0, start
    while _ZERO <= text[at] <= _ZERO + 9 and at < start + _LONGEST_NUMBER:
        value = 10 * value + text[at] - _ZERO
        at += 1
    is_plain = at == start + 1 or (at > start and text[start] != _ZERO)
    return value if is_plain else NOT_PLAIN, at


@inner
def read_numbers(text: Any, tag: Tag, attribute: int, least: int, limit: int) -> int:
    """Put a list of numbers in `range(least, limit)` into the tag, and return how many; else 0."""
    if not tag.attributes >> attribute & 1:
        return 0
    at = tag.starts[attribute] - 1
    for count in range(MOST_NUMBERS):
        is_negative = least < 0 and text[at + 1] == _MINUS
        size, at = read_number(text, at + 1 + is_negative)
        tag.numbers[count] = -size if is_negative else size
        if size == NOT_PLAIN or not least <= tag.numbers[count] < limit:
            return 0
        if text[at] != _COMMA:
            return count + 1 if text[at] == _QUOTE else 0
    return 0
