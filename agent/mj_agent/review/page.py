"""HTML pages that need no other file."""

import json
import zlib
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

from mj_agent.coach.wording import ORDINALS
from mj_common.cli import safe
from mj_common.language import catalogue, msg, spoken, translated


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
    templates.filters["translated"] = translated
    templates.globals |= {"msg": _message, "bdi": _isolated, "ordinals": ["–", *ORDINALS]}
    return templates


def _message(template: str, **slots: object) -> Markup:
    """A slot may be markup. All else is text."""
    return Markup(
        msg(escape(translated(msg(template))), **{k: escape(v) for k, v in slots.items()})
    )


def _isolated(name: str) -> Markup:
    return Markup("<bdi>{}</bdi>").format(safe(name))


def render(template: str, **values: Any) -> str:
    values |= {"language": spoken(), "catalogue": catalogue(spoken())}
    page = _templates().get_template(f"{template}.html").render(**values)
    return page + _seal(page.encode())


def render_review(review: dict[str, Any], summary: dict[str, Any]) -> str:
    return render("review", review=review, summary=summary | {"wording": wording()})


def wording() -> str:
    """Stands for the language and its catalogue."""
    return f"{spoken()}-{zlib.crc32(repr(catalogue(spoken())).encode()):08x}"


def data_of(page: bytes, name: str) -> Any:
    opening = f'<script type="application/json" id="{name}">'.encode()
    return json.loads(page.partition(opening)[2].partition(b"</script>")[0])


def is_as_written(page: bytes) -> bool:
    body = page[: -len(_seal(b""))]
    return page == body + _seal(body).encode()


def _seal(page: bytes) -> str:
    return f"<!-- {zlib.crc32(page):08x} -->"
