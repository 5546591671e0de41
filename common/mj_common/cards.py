"""Cards: the `README.md` of a dataset or a model, which its owner may take over."""

import re
from functools import cache
from typing import Any

from mj_common.cli import percent

CARD, TERMS = "README.md", "LICENSE.md"  # Hugging Face links to a licence by this name
_MARKER = "<!-- mjforge writes this page anew. Delete this line to keep your own changes. -->"


def may_replace(card: bytes) -> bool:
    return not card or _MARKER.encode() in card


@cache
def _template(package: str) -> Any:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters |= {"number": "{:,}".format, "percent": percent}
    pages.filters["word"] = lambda text: re.sub(r"\W", " ", str(text))
    return pages.get_template("card.md")


def render_card(package: str, **facts: Any) -> dict[str, bytes]:
    """The package's `card.md`, and its block of terms on its own, by their files' names."""
    card, facts = _template(package), facts | {"marker": _MARKER, "terms": TERMS}
    terms = "".join(card.blocks["terms"](card.new_context(facts)))
    return {CARD: card.render(facts).encode(), TERMS: f"{_MARKER}\n\n{terms}".encode()}
