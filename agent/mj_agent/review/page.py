"""HTML pages that need no other file."""

import zlib
from functools import cache
from typing import Any

import jinja2

from mj_common.cli import safe


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mj_agent.review"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["plain"] = safe  # a name's bidi marks would turn its neighbours round
    return templates


def render(template: str, **values: Any) -> str:
    page = _templates().get_template(f"{template}.html").render(**values)
    return page + _seal(page.encode())


def is_as_written(page: bytes) -> bool:
    body = page[: -len(_seal(b""))]
    return page == body + _seal(body).encode()


def _seal(page: bytes) -> str:
    return f"<!-- {zlib.crc32(page):08x} -->"
