"""Playing: the network, checkpoints, players, the arena, and answers to questions."""

from typing import TYPE_CHECKING

from mj_common.exports import lazy_exports

if TYPE_CHECKING:
    from mj_agent.arena.match import Match, play_match
    from mj_agent.asking.answer import ask
    from mj_agent.model.checkpoint import load_model, save_model
    from mj_agent.model.model import Model
    from mj_agent.model.policy import Prediction
    from mj_agent.networks.settings import PRESETS, Head, NetworkSettings
    from mj_agent.players.naming import load_player
    from mj_agent.players.player import Moves, Player, Questions

__all__ = [
    "PRESETS",
    "Head",
    "Match",
    "Model",
    "Moves",
    "NetworkSettings",
    "Player",
    "Prediction",
    "Questions",
    "ask",
    "load_model",
    "load_player",
    "play_match",
    "save_model",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "arena.match": "Match play_match",
        "asking.answer": "ask",
        "model.checkpoint": "load_model save_model",
        "model.model": "Model",
        "networks.settings": "PRESETS Head NetworkSettings",
        "players.naming": "load_player",
        "players.player": "Moves Player Questions",
        "model.policy": "Prediction",
    },
)
