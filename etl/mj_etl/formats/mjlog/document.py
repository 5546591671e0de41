"""Parsing an mjlog's XML safely, with the one flaw that Tenhou itself wrote."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from lxml import etree

from mj_common.errors import BadValue
from mj_common.text import text_of
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable, unreadable

MAX_ELEMENTS = 100_000
"""A long game has about 3,000."""
MAX_BYTES = 2 * 2**20
MAX_ATTRIBUTES = 10_000
"""A long game has 50 kB and 1,000. lxml is slow to list very many of one element."""

_USUAL_BYTES = 100_000
_END = b"</mjloggm>"
_PREAMBLE = re.compile(r"[^<]*+(?:<\?xml\s[^<>]*+>)?")
_REPEATED_OWARI = re.compile(rb'(owari="[^"<]*")\s+owari="[^"<]*"')
_PARSER = etree.XMLParser(
    resolve_entities=False,
    no_network=True,
    load_dtd=False,
    remove_comments=True,
    remove_pis=True,
    collect_ids=False,
)


def parse(data: bytes) -> etree._Element:
    if len(data) > MAX_ELEMENTS and data.count(b"<") > MAX_ELEMENTS:
        raise Unreadable(f"it has more than {MAX_ELEMENTS:,} elements, which no game needs")
    if len(data) > MAX_BYTES:
        raise Unreadable(f"it is larger than {MAX_BYTES // 2**20} MiB, which no game needs")
    if data.count(b"=") > MAX_ATTRIBUTES:
        raise Unreadable(f"it has more than {MAX_ATTRIBUTES:,} attributes, which no game needs")
    if not data.startswith(b"<mjloggm"):
        # In UTF-8, whatever a declaration says, and without the prose above it. No line moves.
        data = _PREAMBLE.sub(lambda top: "\n" * top[0].count("\n"), text_of(data), 1).encode()
    data = _REPEATED_OWARI.sub(rb"\1", data)  # as some logs of 2010 have it
    try:
        root = etree.fromstring(data, _PARSER)
    except etree.XMLSyntaxError as error:
        if _END not in data:
            raise Skipped(SkipReason.UNFINISHED, "the file is cut short") from error
        raise Unreadable("line {}, column {}: the XML is broken".format(*error.position)) from error
    if root.tag != "mjloggm":
        raise Unreadable(f"the root element is <{root.tag:.40}>, not <mjloggm>")
    if root.getroottree().docinfo.internalDTD is not None:
        raise Unreadable("it has a DOCTYPE, which no mjlog has; entities are never resolved")
    return root


def as_tenhou_writes(data: bytes) -> tuple[etree._Element, bytes]:
    """The header's tree and the text of all elements, unless the log needs to be `respelled`."""
    data = data.rstrip()
    if data.startswith(b"<mjloggm ") and data.endswith(_END) and len(data) < _USUAL_BYTES:
        with suppress(etree.XMLSyntaxError):
            header = etree.fromstring(data[: data.index(b"<INIT")] + _END, _PARSER)
            return header, data[data.index(b">") + 1 : -len(_END)].lstrip()
    raise ValueError("Tenhou did not write this")


def respelled(root: Any) -> bytes:
    """The elements in plain ASCII, whatever quotes, spaces, entities and comments the log has."""
    if (root.text or "").strip():
        raise fault_at(root, "it has text inside it")
    parts = []
    for element in root:
        if len(element) or (element.text or "").strip() or (element.tail or "").strip():
            raise fault_at(element, "it has text or other elements inside it, or text after it")
        parts.append(f"<{element.tag}")
        for name, value in element.items():
            if name.isascii() and name.isalnum():
                plain = ",".join(quote(each.strip(), safe="+") for each in value.split(","))
                parts.append(f' {name}="{plain}"')
        parts.append("/>")
    return "".join(parts).encode()


def fault_at(element: Any, fault: str) -> Unreadable:
    deals = [*element.itersiblings("INIT", preceding=True), *[element] * (element.tag == "INIT")]
    shown = "".join(f' {name}="{value}"' for name, value in element.items())
    place = f"at <{element.tag:.20}{shown:.60}> in line {element.sourceline}"
    return unreadable(BadValue(fault), place, len(deals) - 1 if deals else None)


def tidied(data: bytes) -> bytes:
    """A log that `parse` accepts, as plain, well-formed UTF-8 on one line."""
    root = parse(data)
    for element in root.iter():
        element.text, element.tail = (
            (text or "").strip() or None for text in (element.text, element.tail)
        )
    return etree.tostring(root, encoding="utf-8")
