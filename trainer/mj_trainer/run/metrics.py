"""A run's numbers over time: metrics.jsonl, TensorBoard, curves.png and Weights & Biases."""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from mj_common import cli
from mj_common.checksums import sealed
from mj_common.curves import METRICS_FILE, Curves, draw_curves, read_metrics
from mj_common.errors import MjError
from mj_common.files import write_bytes

VERSION = 2


class Metrics:
    """A metric is named `panel/curve`. What was logged after `step` is dropped."""

    def __init__(self, folder: Path, step: int, project: str | None, settings: Any) -> None:
        """With a `project`, they also go to Weights & Biases, beside the `settings`."""
        self._tracker = _join_wandb(project, folder, settings) if project else None
        self._path, self._picture = folder / METRICS_FILE, folder / "curves.png"
        lines = list(read_metrics(self._path))
        if damaged := lines.count({}):
            cli.warn(f"{self._path} is damaged. Its curves go on without {damaged:,} of its lines.")
        kept = (json.dumps(line) + "\n" for line in lines if line and line["step"] <= step)
        write_bytes(self._path, "".join(kept).encode())
        self._board = SummaryWriter(folder / "tensorboard", purge_step=step + 1, flush_secs=10)

    def log(self, step: int, values: Mapping[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(sealed({"version": VERSION, "step": step, **values})) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
        if self._tracker:
            self._tracker.log({"step": step, **values})

    def draw(self) -> None:
        panels: Curves = defaultdict(lambda: defaultdict(list))
        for line in read_metrics(self._path):
            for name, value in line.items():
                if "/" in name:
                    panel, curve = name.split("/")
                    panels[panel][curve].append((int(line["step"]), value))
        if panels:
            draw_curves(panels, self._picture)

    def close(self) -> None:
        self._board.close()
        if self._tracker:
            self._tracker.finish()


def _join_wandb(project: str, folder: Path, settings: Any) -> Any:
    """Its own variables, such as WANDB_MODE and WANDB_ENTITY, say where the metrics go."""
    import wandb

    id_file = folder / "wandb" / "id"  # so that a resumed run carries on the same curves
    if not id_file.exists():
        write_bytes(id_file, secrets.token_hex(8).encode())
    try:
        run = wandb.init(
            project=project,
            name=folder.name,
            id=id_file.read_text(errors="replace"),
            resume="allow",
            dir=folder,
            config=settings,
            settings=wandb.Settings(console="off", quiet=True),
        )
    except wandb.Error as error:
        raise MjError(
            f"Weights & Biases refused the run: {error}. Run `wandb login`, set "
            "WANDB_MODE=offline, or leave out --wandb."
        ) from error
    # Its own count of steps never goes back, as a run does to its last checkpoint.
    run.define_metric("*", step_metric="step")
    return run
