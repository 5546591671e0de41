"""Playing: the network, checkpoints, players and the arena."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mj_agent.checkpoint import load_model, save_model
    from mj_agent.model import Model
    from mj_agent.network.settings import PRESETS, Head, NetworkSettings
    from mj_agent.policy import Prediction

__all__ = ["PRESETS", "Head", "Model", "NetworkSettings", "Prediction", "load_model", "save_model"]

_MODULES = {
    "PRESETS": "network.settings",
    "Head": "network.settings",
    "Model": "model",
    "NetworkSettings": "network.settings",
    "Prediction": "policy",
    "load_model": "checkpoint",
    "save_model": "checkpoint",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` loads no torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
