"""A network that reads only its hand and the round's events, and none of the worked-out features.

export MJ_PLUGINS=examples/sequence.py
python examples/sequence.py                    # checks the contract
mj-train all --network sequence --steps 600 --name sequence
mj-rl ppo --init data/runs/sequence
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from mj_agent import Network, Observations, Outputs, check_network, register_network
from mj_engine import Choice, EventType

KINDS, SEATS, FLAGS, LENGTH = 34, 4, 8, 128
EVENT_WIDTH = 16


class Block(nn.Module):
    """Each kind looks at its neighbours in rank, and at the hand as a whole."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.out = nn.LayerNorm(width), nn.Linear(width, width)
        self.near, self.whole = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, kinds: Tensor) -> Tensor:
        own = self.norm(kinds)
        suits = pad(own[:, :27].unflatten(1, (3, 9)), (0, 0, 1, 1))
        sides = torch.cat([suits[:, :, :-2], suits[:, :, 2:]], dim=3).flatten(1, 2)
        near = torch.cat([own, pad(sides, (0, 0, 0, 7))], dim=2)  # honours have no neighbours
        return kinds + self.out((self.near(near) + self.whole(own.mean(1, keepdim=True))).relu())


@register_network("sequence")
class SequenceNetwork(Network):
    """A token for each kind gathers the events of that kind, and then attends to all of them."""

    reads_history = True
    never_waits = True
    learning_rate = 0.01

    @dataclass(frozen=True)
    class Settings:
        width: int = 48
        blocks: int = 3

    def __init__(self, settings: Settings, features: Sequence[str]) -> None:
        super().__init__(settings, features)
        width = settings.width
        self.deed = nn.Embedding(len(EventType) * SEATS * FLAGS, EVENT_WIDTH)
        self.age, self.tile = nn.Embedding(LENGTH, EVENT_WIDTH), nn.Embedding(KINDS, EVENT_WIDTH)
        self.held, self.kind = nn.Embedding(2 * 5, width), nn.Parameter(torch.zeros(KINDS, width))
        for table in self.deed, self.age, self.tile, self.held:
            nn.init.normal_(table.weight, std=0.3)
        self.ask, self.hear = nn.Linear(width, EVENT_WIDTH), nn.Linear(EVENT_WIDTH, width)
        self.gathered = nn.Linear(EVENT_WIDTH, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(settings.blocks)))
        self.tiles, self.choices = nn.Linear(width, 3), nn.Linear(2 * width, len(Choice))
        self.embedding_shape = (2 * width,)

    def forward(self, observations: Observations) -> Outputs:
        history, mask = observations.history
        type, seat, kind, flags = history.unbind(2)
        age = (mask.sum(1, keepdim=True) - mask.cumsum(1)).long()  # 0 for the latest
        events = self.deed((type * SEATS + seat) * FLAGS + flags) + self.age(age)
        each_kind = torch.arange(KINDS, device=kind.device)[:, None]
        is_of_kind = (kind[:, None] == each_kind) & mask[:, None]
        hand = 2 * observations.feature("hand") + observations.feature("red_five")
        kinds = self.held(hand) + self.kind + self.gathered(is_of_kind.to(events.dtype) @ events)
        told = (events + self.tile(kind))[:, None]
        asked = self.ask(kinds)[:, None]
        heard = scaled_dot_product_attention(asked, told, told, mask[:, None, None])[:, 0]
        kinds = self.blocks(kinds + self.hear(heard))
        # A call is on the latest event's kind.
        latest = (is_of_kind & (age == 0)[:, None]).any(2, keepdim=True)
        summary = torch.cat([kinds.mean(1), (kinds * latest).sum(1)], dim=1)
        return Outputs(self.choices(summary), self.tiles(kinds).mT, embedding=summary)


if __name__ == "__main__":
    check_network("sequence")
    print("The network keeps the contract.")
