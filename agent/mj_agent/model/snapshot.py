"""A model at one moment, in a form that is quick to send to another process."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch

from mj_agent.model.checkpoint import describe, restore, to_bytes
from mj_agent.model.model import Model


@dataclass(frozen=True, eq=False)
class Snapshot:
    version: int
    """How many steps of the run it was trained for."""
    description: dict[str, Any]
    weights: bytes

    @classmethod
    def of(cls, model: Model, version: int) -> Self:
        return cls(version, deepcopy(describe(model)), to_bytes(model.network.state_dict()))

    def model(self, device: torch.device | str = "cpu") -> Model:
        model = restore(
            safetensors.torch.load(self.weights), deepcopy(self.description), Path("A snapshot")
        )
        model.network.to(device)
        return model

    def load_into(self, model: Model) -> None:
        model.network.load_state_dict(safetensors.torch.load(self.weights))
