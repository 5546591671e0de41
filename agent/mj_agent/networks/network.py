"""One trunk and every head. Only the heads in `Network.heads` are computed and trained."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mj_agent.model.policy import TILE_CHOICES
from mj_agent.networks.blocks import TOKEN_KINDS, mlp
from mj_agent.networks.rank import RankPredictor
from mj_agent.networks.settings import EXTRA_HEADS, Head, NetworkSettings
from mj_agent.networks.trunk import Inputs, Trunk
from mj_engine.rules.decisions import CHOICES, Choice
from mj_engine.rules.events import SEATS

VALUE_UNIT = 10_000
"""The points that a value of 1 stands for."""

_OPPONENTS = SEATS - 1
_GLANCES = 4
_SURE = 4.0  # the logit of a win before any training
_TENPAI_PRIOR, _WAIT_PRIOR = -1.5, -3.0  # logits; the second given tenpai


class Outputs(NamedTuple):
    """Unmasked float32 logits, a row for each decision. None where no trained head needs it."""

    choices: Tensor
    """`(rows, 10)`. Those of DISCARD and PASS are always 0."""
    tiles: Tensor
    """`(rows, 3, 34)`, for each of `TILE_CHOICES`."""
    tenpai: Tensor | None = None
    """`(rows, 3)`: that opponent is in tenpai."""
    waits: Tensor | None = None
    """`(rows, 3, 34)`: that kind would complete that opponent's hand."""
    value: Tensor | None = None
    """`(rows, 3)`: the round's point change in `VALUE_UNIT`s; logits of a win and a deal-in."""
    orders: Tensor | None = None
    """`(rows, 24)`: the game's finishing order."""
    memory: Tensor | None = None
    """For the seat's next decision."""
    tokens: Tensor | None = None
    """`(34, rows, width)`: the trunk's output, detached, for a critic to read."""
    extras: dict[str, Tensor] | None = None
    """Of the `EXTRA_HEADS` in use: `(rows, outputs)`, or by kind `(rows, outputs, 34)`."""

    def by_name(self) -> dict[str, Tensor]:
        """All that has a row for each decision, extras included."""
        own = self._replace(tokens=None, extras=None)._asdict()
        return {name: each for name, each in own.items() if each is not None} | (self.extras or {})

    @classmethod
    def of(cls, by_name: dict[str, Tensor]) -> "Outputs":
        own: dict[str, Any] = {name: by_name[name] for name in cls._fields if name in by_name}
        return cls(**own, extras={k: each for k, each in by_name.items() if k not in own} or None)

    def first(self, rows: int) -> "Outputs":
        """Without the padding that follows, and without the tokens."""
        return self.of({name: each[:rows] for name, each in self.by_name().items()})


class Summary(nn.Module):
    """One vector for the whole decision: the situation, and a few learned glances at the tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.glance = nn.Linear(width, _GLANCES, bias=False)
        self.mix = nn.Linear((_GLANCES + 1) * width, 2 * width)

    def forward(self, tokens: Tensor, situation: Tensor) -> Tensor:
        weights = self.glance(tokens).permute(1, 2, 0).softmax(-1)
        seen = (weights @ tokens.transpose(0, 1).contiguous()).flatten(1)
        return self.mix(torch.cat([seen, situation], dim=-1)).relu()


class HiddenState(nn.Module):
    """Predicts the opponents' tenpai and waits, and tells the action heads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tenpai = nn.Linear(2 * width, _OPPONENTS)
        self.waits = nn.Linear(width, _OPPONENTS)
        self.caution = nn.Linear(width, len(TILE_CHOICES) * _OPPONENTS)
        self.threat = nn.Linear(_OPPONENTS, 2 * width, bias=False)
        nn.init.constant_(self.tenpai.bias, _TENPAI_PRIOR)
        nn.init.constant_(self.waits.bias, _WAIT_PRIOR)
        for parameter in (*self.caution.parameters(), self.threat.weight):
            nn.init.zeros_(parameter)  # so that adding this head to a model changes no move

    def forward(self, tokens: Tensor, summary: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits of tenpai and waits, and what they add to the summary and the tile logits."""
        tenpai = self.tenpai(summary)
        waits = self.waits(tokens) + nn.functional.logsigmoid(tenpai)
        # Detached, the predictions stay calibrated whatever the action heads would like them to be.
        risk = (waits.detach() + 2).sigmoid()  # the shift brings real risks to the steep part
        caution = self.caution(tokens).unflatten(-1, (len(TILE_CHOICES), _OPPONENTS))
        threat = self.threat(tenpai.detach().sigmoid())
        return tenpai, waits, threat, (caution * risk[:, :, None]).sum(-1)


class Network(nn.Module):
    token_of_kind: Tensor
    free_choices: Tensor

    def __init__(self, settings: NetworkSettings, planes: int, scalars: int, standing: int) -> None:
        super().__init__()
        self._width = width = settings.width
        self.trunk = Trunk(settings, planes, scalars)
        self.tile_head = nn.Linear(width, len(TILE_CHOICES), bias=False)
        self.summary = Summary(width)
        self.choice_head = mlp(2 * width, width, CHOICES)
        self.hidden_head = HiddenState(width)
        self.value_head = mlp(2 * width, width, 3)
        self.rank_head = RankPredictor(standing)
        self.extra_heads = nn.ModuleDict()  # only those in use, so that older checkpoints fit
        with torch.no_grad():
            self.choice_head.get_parameter("2.bias")[Choice.WIN] = _SURE
        free = [choice not in (Choice.DISCARD, Choice.PASS) for choice in Choice]
        self.register_buffer("free_choices", torch.tensor(free), persistent=False)
        self.register_buffer("token_of_kind", torch.tensor(TOKEN_KINDS).argsort(), persistent=False)
        self.use_heads(Head)

    def use_heads(self, heads: Iterable[Head], extras: Iterable[str] = ()) -> None:
        """Compute these heads from now on, and freeze the parameters that they do not reach."""
        self.heads = frozenset(heads)
        self.extra_heads = nn.ModuleDict({name: self._extra_head(name) for name in extras})
        sums_up = any(not EXTRA_HEADS[name].by_kind for name in self.extra_heads)
        self._chooses = bool(self.heads - {Head.DISCARD, Head.HIDDEN, Head.VALUE, Head.RANK})
        self._summarises = self._chooses or sums_up or bool(self.heads & {Head.HIDDEN, Head.VALUE})
        self.summary.requires_grad_(self._summarises)
        self.choice_head.requires_grad_(self._chooses)
        self.hidden_head.requires_grad_(Head.HIDDEN in self.heads)
        if not (self._chooses or sums_up or Head.VALUE in self.heads):
            self.hidden_head.threat.requires_grad_(False)
        self.value_head.requires_grad_(Head.VALUE in self.heads)
        self.rank_head.requires_grad_(Head.RANK in self.heads)

    def _extra_head(self, name: str) -> nn.Module:
        if name in self.extra_heads:
            return self.extra_heads[name]
        if name in (*Outputs._fields, *Head):
            raise ValueError(f"an extra head cannot take the name {name}")
        head, width = EXTRA_HEADS[name], self._width
        layers = mlp(width if head.by_kind else 2 * width, width, head.outputs)
        return layers.to(self.token_of_kind.device)

    def forward(self, inputs: Inputs) -> Outputs:
        tokens, situation, memory = self.trunk(inputs)
        tiles = self.tile_head(tokens)
        choices = tiles.new_zeros(len(situation), CHOICES)
        forecasts: dict[str, Any] = {}
        if self._summarises:
            summary = self.summary(tokens, situation)
        if Head.HIDDEN in self.heads:
            tenpai, waits, threat, caution = self.hidden_head(tokens, summary)
            summary, tiles = summary + threat, tiles + caution
            forecasts.update(tenpai=tenpai.float(), waits=self._by_kind(waits))
        if self._chooses:
            choices = self.choice_head(summary) * self.free_choices
        if Head.VALUE in self.heads:
            forecasts.update(value=self.value_head(summary).float())
        if Head.RANK in self.heads:
            forecasts.update(orders=self.rank_head(inputs.standing).float())
        if self.extra_heads:
            forecasts["extras"] = {
                name: self._by_kind(head(tokens))
                if EXTRA_HEADS[name].by_kind
                else head(summary).float()
                for name, head in self.extra_heads.items()
            }
        tiles = self._by_kind(tiles)
        return Outputs(choices.float(), tiles, memory=memory, tokens=tokens.detach(), **forecasts)

    def _by_kind(self, tokens: Tensor) -> Tensor:
        return tokens.index_select(0, self.token_of_kind).permute(1, 2, 0).float()
