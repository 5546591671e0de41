"""A run's numbers over time: metrics.jsonl, TensorBoard events and curves.png."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from mj_common import cli
from mj_common.checksums import is_intact, sealed
from mj_common.files import replacing, write_bytes
from mj_trainer.run.tracking import WeightsAndBiases

VERSION = 2
LOW, HIGH = ".low", ".high"
"""Endings for the names of a curve's interval, which is drawn as a band."""

_COLUMNS = 3
_FIRST = ("validation", "mean_rank")  # the panels that say how good the model is

Curves = dict[str, dict[str, list[tuple[int, float]]]]


class Metrics:
    """A metric is named `panel/curve`. What was logged after `step` is dropped."""

    def __init__(self, folder: Path, step: int, tracker: WeightsAndBiases | None = None) -> None:
        self._tracker = tracker
        self._path, self._picture = folder / "metrics.jsonl", folder / "curves.png"
        lines = list(self._read())
        if damaged := lines.count({}):
            cli.warn(f"{self._path} is damaged. Its curves go on without {damaged:,} of its lines.")
        kept = (json.dumps(line) + "\n" for line in lines if line and line["step"] <= step)
        write_bytes(self._path, "".join(kept).encode())
        self._is_drawn = False
        self._board = SummaryWriter(folder / "tensorboard", purge_step=step + 1, flush_secs=10)

    def _read(self) -> Iterator[dict[str, float]]:
        """A damaged line is empty."""
        text = self._path.read_bytes() if self._path.exists() else b""
        for whole_line in text.split(b"\n")[:-1]:  # a kill may have cut the last one short
            try:
                line = json.loads(whole_line)
                yield line if is_intact(line, sealed_since=2) and "step" in line else {}
            except (ValueError, TypeError, AttributeError):
                yield {}

    def log(self, step: int, values: Mapping[str, float]) -> None:
        line = sealed({"version": VERSION, "step": step, **values})
        self._is_drawn = False
        with self._path.open("a") as file:
            file.write(json.dumps(line) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
        if self._tracker:
            self._tracker.log(step, values)

    def draw(self) -> None:
        panels: Curves = defaultdict(lambda: defaultdict(list))
        for line in () if self._is_drawn else self._read():
            for name, value in line.items():
                if "/" in name:
                    panel, curve = name.split("/")
                    panels[panel][curve].append((int(line["step"]), value))
        if panels:
            draw_curves(panels, self._picture)
            self._is_drawn = True

    def close(self) -> None:
        self._board.close()


def draw_curves(panels: Curves, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    rows = -(-len(panels) // _COLUMNS)
    figure = Figure(figsize=(4.4 * _COLUMNS, 3.2 * rows), layout="constrained")
    for place, panel in enumerate(sorted(panels, key=lambda name: not name.startswith(_FIRST)), 1):
        axes = figure.add_subplot(rows, _COLUMNS, place, xlabel="step")
        axes.set_title(panel.replace("_", " "))
        curves = panels[panel]
        for curve in (name for name in curves if not name.endswith((LOW, HIGH))):
            marker = "o" if len(curves[curve]) <= 25 else ""
            steps, values = zip(*curves[curve], strict=True)
            (line,) = axes.plot(steps, values, marker=marker, ms=3, linewidth=1.2, label=curve)
            if curve + LOW in curves:
                low, high = ([value for _, value in curves[curve + end]] for end in (LOW, HIGH))
                axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.15)
        if panel.endswith(("accuracy", "share", "rates_of_play")):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if not panel.endswith(("accuracy", "loss", "rank")):
            axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
        axes.set_xlim(left=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize="small", ncols=1 + len(panels[panel]) // 5)
    with replacing(path, durable=False) as partial:
        figure.savefig(partial, format="png", dpi=100)
