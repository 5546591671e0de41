"""A run's metrics in Weights & Biases."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mj_common.errors import MjError
from mj_common.files import write_bytes


class WeightsAndBiases:
    """Its own variables, such as WANDB_MODE and WANDB_ENTITY, say where the metrics go."""

    def __init__(self, project: str, folder: Path, settings: Mapping[str, Any]) -> None:
        import wandb

        id_file = folder / "wandb" / "id"  # so that a resumed run carries on the same curves
        if not id_file.exists():
            write_bytes(id_file, secrets.token_hex(8).encode())
        try:
            self._run = wandb.init(
                project=project,
                name=folder.name,
                id=id_file.read_text(errors="replace"),
                resume="allow",
                dir=folder,
                config=dict(settings),
                settings=wandb.Settings(console="off", quiet=True),
            )
        except wandb.Error as error:
            raise MjError(
                f"Weights & Biases refused the run: {error}. Run `wandb login`, set "
                "WANDB_MODE=offline, or leave out --wandb."
            ) from error
        # Its own count of steps never goes back, as a run does to its last checkpoint.
        self._run.define_metric("*", step_metric="step")

    def log(self, step: int, values: Mapping[str, float]) -> None:
        self._run.log({"step": step, **values})

    def close(self) -> None:
        self._run.finish()
