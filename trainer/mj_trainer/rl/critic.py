"""Critics, which see all four hands. Nothing flows from them into the policy's network.

Each gives a row's expected return, `value`, and the `worth` of each sort of luck in the next draws.
"""

from math import prod

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, smooth_l1_loss

from mj_agent import Model
from mj_agent.model.graphs import Named, constant
from mj_agent.model.policy import Policy, choice_of
from mj_agent.networks.look_up import ScalarLayer
from mj_common.errors import UsageError
from mj_datasets import Expander
from mj_engine.drivers.simulator.luck import LUCK_SHAPE
from mj_engine.features.declarations import BUILT_IN, FEATURES, HIDDEN
from mj_engine.features.facts import BY_DISCARD, SIZES
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES

_TOKEN_WIDTH = 32


def critic_facts(facts: Tensor, policy: Policy) -> Tensor:
    """The tables' FACTS near a size of 1, with a mean over the policy's discards where they depend
    on that, and then its probability of each choice."""
    counts, by_discard = facts[:, : len(SIZES)].float(), facts[:, len(SIZES) :].float()
    means = (by_discard.view(len(facts), -1, KINDS) @ policy.discards()[..., None])[..., 0]
    counts = counts.index_copy(1, constant(BY_DISCARD, facts.device), means)
    return torch.cat([counts / constant(SIZES, facts.device), policy.chances()], dim=1)


class FactsCritic(nn.Module):
    """Reads the scalars, `critic_facts`, and the network's embedding if it has one."""

    loss = staticmethod(mse_loss)

    def __init__(self, model: Model, width: int) -> None:
        super().__init__()
        self._seen = ScalarLayer(FEATURES, BUILT_IN.names, model.device)
        self._unseen = Expander(HIDDEN, device=model.device)
        embedding = (model.network.embedding_shape or (0,))[0]
        self.seen = nn.Linear(self._seen.channel_count, width)
        facts = self._unseen.scalar_count + len(SIZES) + CHOICES
        self.unseen = nn.Linear(facts + embedding, width, bias=False)
        self.embedding_norm = nn.LayerNorm(embedding, elementwise_affine=False)
        self.second = nn.Linear(width, width // 2)
        self.value = nn.Linear(width // 2, 1)
        self.move = nn.Linear(CHOICES, width // 2)
        self.luck_worth = nn.Linear(width // 2, prod(LUCK_SHAPE))
        for parameter in self.luck_worth.parameters():
            nn.init.zeros_(parameter)

    def forward(self, rows: Named) -> Named:
        summary = rows["summary"].float()
        summary = self.embedding_norm(summary) / 2 if summary.shape[1] else summary
        unseen = torch.cat([self._unseen.scalars(rows["hidden"]), rows["facts"], summary], dim=1)
        second = self.second((self._seen(self.seen, rows["features"]) + self.unseen(unseen)).relu())
        # What a lucky draw is worth depends on the move, as on a riichi. The value must not.
        is_chosen = choice_of(rows["move"])[:, None] == torch.arange(CHOICES, device=second.device)
        moved = second + self.move(is_chosen.float())
        return {"value": self.value(second.relu())[:, 0], "worth": self.luck_worth(moved.relu())}


class TilesCritic(nn.Module):
    """Reads the other hands' tiles beside the network's embedding of each kind."""

    loss = staticmethod(smooth_l1_loss)

    def __init__(self, model: Model, width: int) -> None:
        super().__init__()
        if len(shape := model.network.embedding_shape or ()) != 2:
            raise UsageError(
                f"The network {model.network_name} gives no embedding of each kind, which "
                "--critic tiles reads. Use --critic facts."
            )
        self._model, self._seen = model, Expander(FEATURES, model.features, model.device)
        self._unseen = Expander(HIDDEN, device=model.device)
        scalars = self._seen.scalar_count + self._unseen.scalar_count
        self.seen = nn.Linear(shape[0], _TOKEN_WIDTH)
        self.unseen = nn.Linear(self._unseen.plane_count, _TOKEN_WIDTH, bias=False)
        self.situation = nn.Linear(scalars + 2 * _TOKEN_WIDTH, width)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        nn.init.zeros_(self.value.get_parameter("2.weight"))

    def forward(self, rows: Named) -> Named:
        with torch.no_grad():
            seen = self._model.reader()(rows["features"], ["embedding"], rows.get("memory"))
            embedding = self._model.network(seen).embedding
        planes, scalars = self._unseen(rows["hidden"])
        tiles = (self.seen(embedding.mT) + self.unseen(planes)).relu()
        parts = self._seen.scalars(rows["features"]), scalars, tiles.mean(1), tiles.amax(1)
        values = self.value(self.situation(torch.cat(parts, dim=-1)).relu())[:, 0]
        return {"value": values, "worth": values.new_zeros(len(values), prod(LUCK_SHAPE))}


CRITICS = {"facts": FactsCritic, "tiles": TilesCritic}
