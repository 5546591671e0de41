"""A model at one moment, in a form that is quick to send to another process."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch

from mj_agent.model.checkpoint import describe, restore
from mj_agent.model.model import Model


@dataclass(frozen=True, eq=False)
class Snapshot:
    version: int
    """How many steps of the run it was trained for."""
    description: dict[str, Any]
    weights: bytes

    @classmethod
    def of(cls, model: Model, version: int) -> Self:
        weights = {name: w.cpu().contiguous() for name, w in model.network.state_dict().items()}
        return cls(version, describe(model), safetensors.torch.save(weights))

    def model(self, device: torch.device | str = "cpu") -> Model:
        model = restore(safetensors.torch.load(self.weights), self.description, Path("A snapshot"))
        model.network.to(device)
        return model

    def load_into(self, model: Model) -> None:
        model.network.load_state_dict(safetensors.torch.load(self.weights))
