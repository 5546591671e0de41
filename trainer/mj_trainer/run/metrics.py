"""A run's numbers over time: metrics.jsonl, TensorBoard events and curves.png."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from mj_common import cli
from mj_common.checksums import sealed
from mj_common.curves import METRICS_FILE, Curves, draw_curves, read_metrics
from mj_common.files import write_bytes
from mj_trainer.run.tracking import WeightsAndBiases

VERSION = 2


class Metrics:
    """A metric is named `panel/curve`. What was logged after `step` is dropped."""

    def __init__(self, folder: Path, step: int, tracker: WeightsAndBiases | None = None) -> None:
        self._tracker = tracker
        self._path, self._picture = folder / METRICS_FILE, folder / "curves.png"
        lines = list(read_metrics(self._path))
        if damaged := lines.count({}):
            cli.warn(f"{self._path} is damaged. Its curves go on without {damaged:,} of its lines.")
        kept = (json.dumps(line) + "\n" for line in lines if line and line["step"] <= step)
        write_bytes(self._path, "".join(kept).encode())
        self._is_drawn = False
        self._board = SummaryWriter(folder / "tensorboard", purge_step=step + 1, flush_secs=10)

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
        for line in () if self._is_drawn else read_metrics(self._path):
            for name, value in line.items():
                if "/" in name:
                    panel, curve = name.split("/")
                    panels[panel][curve].append((int(line["step"]), value))
        if panels:
            draw_curves(panels, self._picture)
            self._is_drawn = True

    def close(self) -> None:
        self._board.close()
