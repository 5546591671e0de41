"""The tables of docs/features.md, from the declarations."""

from collections.abc import Sequence

from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.layout import Feature

_SEATS = {1: "", 3: "opponents", 4: "all"}


def reference() -> str:
    planes = len(FEATURES.plane_channels(FEATURES.names).strip)
    scalars = len(FEATURES.scalar_channels(FEATURES.names).byte)
    return (
        f"## Sizes\n\nA packed row has {FEATURES.width} bytes, and its hidden labels "
        f"{HIDDEN.width}.\nIt expands to 34 × {planes} plane channels and {scalars} scalar ones.\n"
        + _table("Planes", FEATURES.planes)
        + _table("Scalars", FEATURES.scalars)
        + _table("Hidden labels", [*HIDDEN.planes, *HIDDEN.scalars])
    )


def _table(title: str, features: Sequence[Feature]) -> str:
    rows = (f"| `{f.name}` | {_SEATS[f.seats]} | {f.maximum} | {f.meaning} |\n" for f in features)
    return f"\n## {title}\n\n| Name | Seats | Most | Meaning |\n|---|---|---|---|\n{''.join(rows)}"
