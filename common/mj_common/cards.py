"""Cards: the `README.md` of a dataset or a model, which its owner may take over."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from mj_common.cli import percent, safe

CARD, TERMS = "README.md", "LICENSE.md"  # Hugging Face links to a licence by this name
_MARKER = "<!-- mjforge writes this page anew. Delete this line to keep your own changes. -->"


def may_replace(card: bytes) -> bool:
    return not card or _MARKER.encode() in card


@cache
def template(package: str, path: str) -> Any:
    """One of a package's Jinja templates. In one of HTML, every value is escaped."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(package, str(Path(path).parent)),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters |= {"number": "{:,}".format, "percent": percent}
    pages.filters["visible"] = safe  # a name's bidi marks would turn its neighbours round
    pages.filters["word"] = lambda text: re.sub(r"\W", " ", str(text))
    return pages.get_template(Path(path).name)


def render_card(package: str, **facts: Any) -> dict[str, bytes]:
    """The package's `card.md`, and its block of terms on its own, by their files' names."""
    card, facts = template(package, "card.md"), facts | {"marker": _MARKER, "terms": TERMS}
    terms = "".join(card.blocks["terms"](card.new_context(facts)))
    return {CARD: card.render(facts).encode(), TERMS: f"{_MARKER}\n\n{terms}".encode()}
