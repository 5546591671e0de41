"""Cards: the `README.md` of a dataset or a model, which its owner may take over."""

import re
from typing import Any

from mj_common.cli import percent

CARD = "README.md"
_MARKER = "<!-- mjforge writes this page anew. Delete this line to keep your own changes. -->"


def may_replace(card: bytes) -> bool:
    return not card or _MARKER.encode() in card


def render_card(package: str, **facts: Any) -> str:
    """From the package's `card.md`."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters |= {"number": "{:,}".format, "percent": percent}
    pages.filters["word"] = lambda text: re.sub(r"\W", " ", str(text))
    return pages.get_template("card.md").render(marker=_MARKER, **facts)
