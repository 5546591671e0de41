"""Curves over a run's steps: reading them from its metrics.jsonl, and drawing them."""

import json
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from mj_common.checksums import is_intact
from mj_common.files import replacing

METRICS_FILE = "metrics.jsonl"
LOW, HIGH = ".low", ".high"
"""Endings for the names of a curve's interval, which is drawn as a band."""

_COLUMNS = 3
_FIRST = ("validation", "mean_rank")  # the panels that say how good the model is

Curves = dict[str, dict[str, list[tuple[int, float]]]]
"""The steps and values of each panel's curves."""


def read_metrics(path: Path) -> Iterator[dict[str, float]]:
    """A damaged line is empty."""
    text = path.read_bytes() if path.exists() else b""
    for whole_line in text.split(b"\n")[:-1]:  # a kill may have cut the last one short
        try:
            line = json.loads(whole_line)
            yield line if is_intact(line, sealed_since=2) and "step" in line else {}
        except (ValueError, TypeError, AttributeError):
            yield {}


def draw_curves(panels: Curves, path: Path, shared: Sequence[str] = ()) -> None:
    """The `shared` curves have one colour in every panel, and one legend."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    rows, columns = -(-len(panels) // _COLUMNS), min(len(panels), _COLUMNS)
    figure = Figure(figsize=(4.4 * max(columns, 2), 3.2 * rows), layout="constrained")
    colours, lines = {curve: f"C{number}" for number, curve in enumerate(shared)}, {}
    for place, panel in enumerate(sorted(panels, key=lambda name: not name.startswith(_FIRST)), 1):
        axes = figure.add_subplot(rows, columns, place, xlabel="step")
        axes.set_title(panel.replace("_", " "), parse_math=False)
        curves, quantity = panels[panel], panel.partition(":")[0]
        for curve in (name for name in curves if not name.endswith((LOW, HIGH))):
            steps, values = zip(*curves[curve], strict=True)
            style, colour = "o-" if len(steps) <= 25 else "-", colours.get(curve)
            (lines[curve],) = axes.plot(steps, values, style, c=colour, ms=3, lw=1.2, label=curve)
            if curve + LOW in curves:
                low, high = ([value for _, value in curves[curve + end]] for end in (LOW, HIGH))
                axes.fill_between(steps, low, high, color=lines[curve].get_color(), alpha=0.15)
        if quantity.endswith(("accuracy", "share", "rates_of_play")):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if not quantity.endswith(("accuracy", "loss", "rank")):
            axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
        axes.set_xlim(left=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if not shared:
            axes.legend(fontsize="small", ncols=1 + len(curves) // 5)
    if shared:
        handles = [lines[curve] for curve in shared if curve in lines]
        for label in figure.legend(handles=handles, loc="outside upper left", ncols=4).get_texts():
            label.set_parse_math(False)
    with replacing(path, durable=False) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a name in a script that the font lacks
        figure.savefig(partial, format="png", dpi=100)
