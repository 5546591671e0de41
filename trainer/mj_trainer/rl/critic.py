"""Critics, which see all four hands. Nothing flows from them into the policy's network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, one_hot, smooth_l1_loss

from mj_agent.model.model import Model
from mj_agent.networks.look_up import ScalarLayer
from mj_common.errors import UsageError
from mj_datasets.loading.tensors import Expander
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.features.declarations import BUILT_IN, FEATURES, HIDDEN
from mj_engine.rules.decisions import CHOICES
from mj_trainer.rl.facts import FACTS
from mj_trainer.rl.minibatch import Minibatch

_WIDTH, _NARROW, _TOKEN_WIDTH = 128, 64, 32


class Estimates(NamedTuple):
    values: Tensor
    """Each row's expected return."""
    luck: Tensor
    """What the draws before the seat's next decision added to it, for better or worse."""


class FactsCritic(nn.Module):
    """Reads the scalars, `facts.py`, and the embedding that the actor recorded, if there is one."""

    reads_embedding = False
    loss = staticmethod(mse_loss)

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._seen = ScalarLayer(FEATURES, BUILT_IN.names, model.device)
        self._unseen = Expander(HIDDEN, device=model.device)
        embedding = (model.network.embedding_shape or (0,))[0]
        self.seen = nn.Linear(self._seen.channel_count, _WIDTH)
        self.unseen = nn.Linear(self._unseen.scalar_count + FACTS + embedding, _WIDTH, bias=False)
        self.embedding_norm = nn.LayerNorm(embedding, elementwise_affine=False)
        self.second = nn.Linear(_WIDTH, _NARROW)
        self.value = nn.Linear(_NARROW, 1)
        self.move = nn.Linear(CHOICES, _NARROW)
        self.luck_worth = nn.Linear(_NARROW, LUCK_SHAPE[0] * LUCK_SHAPE[1])
        for parameter in self.luck_worth.parameters():
            nn.init.zeros_(parameter)

    def forward(self, batch: Minibatch, embedding: None = None) -> Estimates:
        facts, recorded = batch.facts[:, :FACTS], batch.facts[:, FACTS:]
        recorded = self.embedding_norm(recorded) / 2 if recorded.shape[1] else recorded
        unseen = torch.cat([self._unseen.scalars(batch.hidden), facts, recorded], dim=1)
        first = (self._seen(self.seen, batch.features) + self.unseen(unseen)).relu()
        second = self.second(first)
        # What a lucky draw is worth depends on the move, as on a riichi. The value must not.
        worth = self.luck_worth((second + self.move(one_hot(batch.choice, CHOICES).float())).relu())
        return Estimates(self.value(second.relu())[:, 0], (worth * batch.luck).sum(1))


class TilesCritic(nn.Module):
    """Reads the other hands' tiles beside the network's embedding of each kind."""

    reads_embedding = True
    loss = staticmethod(smooth_l1_loss)

    def __init__(self, model: Model) -> None:
        super().__init__()
        if len(shape := model.network.embedding_shape or ()) != 2:
            raise UsageError(
                f"The network {model.network_name} gives no embedding of each kind, which "
                "--critic tiles reads. Use --critic facts."
            )
        self._seen = Expander(FEATURES, model.features, model.device)
        self._unseen = Expander(HIDDEN, device=model.device)
        scalars = self._seen.scalar_count + self._unseen.scalar_count
        self.seen = nn.Linear(shape[0], _TOKEN_WIDTH)
        self.unseen = nn.Linear(self._unseen.plane_count, _TOKEN_WIDTH, bias=False)
        self.situation = nn.Linear(scalars + 2 * _TOKEN_WIDTH, _WIDTH)
        self.value = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
        nn.init.zeros_(self.value.get_parameter("2.weight"))

    def forward(self, batch: Minibatch, embedding: Tensor) -> Estimates:
        planes, scalars = self._unseen(batch.hidden)
        tiles = (self.seen(embedding.mT) + self.unseen(planes)).relu()
        parts = self._seen.scalars(batch.features), scalars, tiles.mean(1), tiles.amax(1)
        values = self.value(self.situation(torch.cat(parts, dim=-1)).relu())[:, 0]
        return Estimates(values, torch.zeros_like(values))


CRITICS = {"facts": FactsCritic, "tiles": TilesCritic}
