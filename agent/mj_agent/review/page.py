"""HTML pages that need no other file."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from mj_agent.coach.wording import ORDINALS
from mj_common.cli import safe
from mj_common.language import catalogue, msg, spoken, translated

VERSION = 3
"""A page of another version is reviewed again."""

_LARGEST_PAGE = 2**26

Summary = dict[str, Any]


def _message(template: str, **slots: object) -> Markup:
    """A slot may be markup. All else is text."""
    return Markup(
        msg(escape(translated(msg(template))), **{k: escape(v) for k, v in slots.items()})
    )


def _isolated(name: str) -> Markup:
    return Markup("<bdi>{}</bdi>").format(safe(name))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("mj_agent.review"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_templates.filters["plain"] = safe  # a name's bidi marks would turn its neighbours round
_templates.filters["translated"] = translated
_templates.globals |= {"msg": _message, "bdi": _isolated, "ordinals": ["–", *ORDINALS]}


def render(template: str, **values: Any) -> str:
    values |= {"language": spoken(), "catalogue": catalogue(spoken())}
    page = _templates.get_template(f"{template}.html").render(**values)
    return page + _seal(page.encode())


def render_review(review: dict[str, Any], summary: Summary) -> str:
    summary = {"version": VERSION, **summary, "wording": wording()}
    return render("review", review=review, summary=summary)


def wording() -> str:
    """Stands for the language and its catalogue."""
    return f"{spoken()}-{zlib.crc32(repr(catalogue(spoken())).encode()):08x}"


def data_of(page: bytes, name: str) -> Any:
    opening = f'<script type="application/json" id="{name}">'.encode()
    return json.loads(page.partition(opening)[2].partition(b"</script>")[0])


def read_summary(path: Path) -> Summary | None:
    """None for any other file, and for a page that is damaged."""
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
        body = (page := file.read(_LARGEST_PAGE))[: -len(_seal(b""))]
        if page == body + _seal(body).encode():
            summary = data_of(page, "summary")
            return summary if summary.get("version") == VERSION else None
    return None


def _seal(page: bytes) -> str:
    return f"<!-- {zlib.crc32(page):08x} -->"
