"""HTML pages that need no other file."""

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
    return _templates().get_template(f"{template}.html").render(**values)
