"""Playing: the network, checkpoints, players, the arena, and answers to questions."""

from typing import TYPE_CHECKING

from mj_common.exports import lazy_exports

if TYPE_CHECKING:
    from mj_agent.arena.match import Match, play_match
    from mj_agent.asking.answer import ask
    from mj_agent.model.checkpoint import load_model, save_model
    from mj_agent.model.conformance import check_network
    from mj_agent.model.model import Model
    from mj_agent.model.policy import Prediction
    from mj_agent.naming import load_player
    from mj_agent.networks.contract import Network, Outputs
    from mj_agent.networks.heads import Head
    from mj_agent.networks.observations import Observations
    from mj_agent.networks.registry import register_network
    from mj_agent.networks.settings import PRESETS, NetworkSettings, QuickSettings
    from mj_agent.players.player import Moves, Player, Questions, register_player

__all__ = [
    "PRESETS",
    "Head",
    "Match",
    "Model",
    "Moves",
    "Network",
    "NetworkSettings",
    "Observations",
    "Outputs",
    "Player",
    "Prediction",
    "Questions",
    "QuickSettings",
    "ask",
    "check_network",
    "load_model",
    "load_player",
    "play_match",
    "register_network",
    "register_player",
    "save_model",
]

__getattr__ = lazy_exports(__name__)
