"""An analysis as one HTML page that needs no other file."""

from typing import Any

import jinja2

from mj_common.cli import safe


def render(review: dict[str, Any], title: str, model: str) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mj_agent.review"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A name's bidi marks would turn its neighbours round.
    texts = {"title": safe(title), "model": safe(model), "names": list(map(safe, review["names"]))}
    return pages.get_template("review.html").render(review=review | texts)
