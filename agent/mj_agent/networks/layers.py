"""Layers that our networks have in common."""

from torch import Tensor, nn

from mj_agent.networks.contract import ORDERS
from mj_agent.networks.observations import STANDING
from mj_engine.features.declarations import FEATURES
from mj_engine.rules.decisions import CHOICES, Choice

TENPAI_PRIOR, WAIT_PRIOR = -1.5, -3.0  # logits before any training; the second given tenpai
_SURE = 4.0  # the logit of taking a win


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def choice_head(inputs: int, hidden: int) -> nn.Sequential:
    head = mlp(inputs, hidden, CHOICES)
    nn.init.constant_(head.get_parameter("2.bias")[Choice.WIN], _SURE)
    return head


class RankPredictor(nn.Module):
    """From the scores and the round to the finishing order, whatever tiles are held."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        inputs = len(FEATURES.scalar_channels(STANDING).byte)
        self.layers = nn.Sequential(
            nn.Linear(inputs, width), nn.ReLU(), *mlp(width, width, len(ORDERS))
        )

    def forward(self, standing: Tensor) -> Tensor:
        return self.layers(standing)
