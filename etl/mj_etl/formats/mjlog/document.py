"""Parsing an mjlog's XML safely, with the one flaw that Tenhou itself wrote."""

import re

from lxml import etree

from mj_common.text import text_of
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable

MAX_ELEMENTS = 100_000
"""A long game has about 3,000."""
MAX_BYTES = 2 * 2**20
MAX_ATTRIBUTES = 10_000
"""A long game has 50 kB and 1,000. lxml is slow to list very many of one element."""

_MOVES = re.compile(rb"<[D-GT-W][0-9]++/>(?:<[D-GT-W][0-9]++/>)*+")
_PREAMBLE = re.compile(r"[^<]*+(?:<\?xml\s[^<>]*+>)?")
_END_TO_SPACE = bytes.maketrans(b">", b" ")
_REPEATED_OWARI = re.compile(rb'(owari="[^"<]*")\s+owari="[^"<]*"')


def parse(data: bytes) -> etree._Element:
    """The root, in which runs of draws and discards may have become text such as `T5 D5 U17`.

    They are nineteen in twenty elements, and lxml takes far longer over an element than a word.
    """
    if len(data) > MAX_ELEMENTS and data.count(b"<") > MAX_ELEMENTS:
        raise Unreadable(f"it has more than {MAX_ELEMENTS:,} elements, which no game needs")
    if len(data) > MAX_BYTES:
        raise Unreadable(f"it is larger than {MAX_BYTES // 2**20} MiB, which no game needs")
    if data.count(b"=") > MAX_ATTRIBUTES:
        raise Unreadable(f"it has more than {MAX_ATTRIBUTES:,} attributes, which no game needs")
    data = _from_its_markup(data)
    try:
        root = _parse(_MOVES.sub(lambda run: run[0].translate(_END_TO_SPACE, b"</"), data))
    except etree.XMLSyntaxError:
        root = _parse_as_written(data)
    if root.tag != "mjloggm":
        raise Unreadable(f"the root element is <{root.tag:.40}>, not <mjloggm>")
    if root.getroottree().docinfo.internalDTD is not None:
        raise Unreadable("it has a DOCTYPE, which no mjlog has; entities are never resolved")
    return root


def _from_its_markup(data: bytes) -> bytes:
    """In UTF-8, whatever a declaration says, and without the prose above it. No line moves."""
    if data.startswith(b"<mjloggm"):
        return data
    return _PREAMBLE.sub(lambda top: "\n" * top[0].count("\n"), text_of(data), 1).encode()


def _parse_as_written(data: bytes) -> etree._Element:
    try:
        return _parse(_REPEATED_OWARI.sub(rb"\1", data))  # as some logs of 2010 have it
    except etree.XMLSyntaxError as error:
        if "</mjloggm>" not in text_of(data):
            raise Skipped(SkipReason.UNFINISHED, "the file is cut short") from error
        raise Unreadable("line {}, column {}: the XML is broken".format(*error.position)) from error


def _parse(data: bytes) -> etree._Element:
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    return etree.fromstring(data, parser)


def tidied(data: bytes) -> bytes:
    """A log that `parse` accepts, as plain, well-formed UTF-8 on one line."""
    root = _parse_as_written(_from_its_markup(data))
    for element in root.iter():
        element.text, element.tail = (
            (text or "").strip() or None for text in (element.text, element.tail)
        )
    return etree.tostring(root, encoding="utf-8")
