"""From a network's logits to probabilities of legal moves: the one way, on any device."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_agent.model.graphs import constant
from mj_agent.model.moves import LEGAL_KINDS, MOVES, NUMBERS, TILE_CHOICES, Move
from mj_agent.networks.contract import ORDERS, VALUE_UNIT, Outputs
from mj_agent.networks.heads import Head
from mj_datasets.loading.packed import bit_masks
from mj_datasets.shards.row_kinds import CHOICE_GROUPS
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES, DISCARDING, Choice
from mj_engine.rules.events import SEATS

MASKED = -1e9
"""The logit of a move that is ruled out. It is finite, so that 0 × log 0 is 0 in an entropy."""

TILE_HEADS = (Head.DISCARD, Head.RIICHI, Head.KAN)
"""The head that each row of tile logits belongs to."""

FURITEN = 2  # the value of the feature `safe`

Floats = NDArray[np.float32]

_RUNS = slice(Choice.CHI_LOW.value, Choice.CHI_HIGH.value + 1)
_CHOICE_OF = tuple(choice.value for choice, _ in MOVES)
_KIND_OF = tuple(kind for _, kind in MOVES)
_HEAD_OF = tuple(TILE_CHOICES.index(choice) if choice in TILE_CHOICES else 0 for choice in Choice)
_NAMING = tuple(choice.value for choice in TILE_CHOICES)
_TILE_MOVES = len(TILE_CHOICES) * KINDS


def known_choices(heads: Collection[Head]) -> tuple[bool, ...]:
    """The choices whose logits mean something. DISCARD and PASS, fixed at 0, always do."""
    trained = [choice for head in heads for choice in CHOICE_GROUPS.get(head, ())]
    return tuple(choice in (Choice.DISCARD, Choice.PASS, *trained) for choice in Choice)


def known_tiles(heads: Collection[Head]) -> tuple[bool, ...]:
    """The same for the rows of tile logits."""
    return tuple(head in heads for head in TILE_HEADS)


def legal_masks(actions: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Of the choices and of the tiles, from the fields of ACTION records."""
    kinds = torch.stack([actions[name] for name in LEGAL_KINDS], dim=1)
    return bit_masks(actions["legal_choices"], CHOICES), bit_masks(kinds, KINDS)


def kind_of(moves: Tensor) -> Tensor:
    return constant(_KIND_OF, moves.device)[moves]


def choice_of(moves: Tensor) -> Tensor:
    return constant(_CHOICE_OF, moves.device)[moves]


class Policy(NamedTuple):
    """Log-probabilities. A move is a choice, and then for three of the choices a tile."""

    choices: Tensor
    """`(rows, 10)`. What is illegal has a finite value, far below any other."""
    tiles: Tensor
    """`(rows, 3, 34)`, given a discard, a riichi and a kan."""

    def moves(self) -> Tensor:
        """`(rows, 109)`, by the moves' numbers."""
        tiles = torch.nn.functional.pad(self.tiles.flatten(1), (0, len(MOVES) - _TILE_MOVES))
        return self.choices.index_select(1, constant(_CHOICE_OF, tiles.device)) + tiles

    def of(self, moves: Tensor) -> tuple[Tensor, Tensor]:
        """Those of each row's move: of its choice, and of its tile or else 0."""
        tiles = self.tiles.flatten(1).gather(1, moves.clamp(max=_TILE_MOVES - 1)[:, None])
        choices = self.choices.gather(1, choice_of(moves)[:, None])
        return choices[:, 0], tiles[:, 0] * (moves < _TILE_MOVES)

    def chances(self) -> Tensor:
        """Of the choices. `exp` is slow on what is ruled out."""
        return self.choices.T.softmax(0).T

    def reached(self) -> Tensor:
        """`(rows, 3)`: the probability that each row of `tiles` is asked."""
        return self.chances().index_select(1, constant(_NAMING, self.choices.device))

    def discards(self) -> Tensor:
        """`(rows, 34)`: the probability that a kind is discarded, with riichi or not."""
        manners = len(DISCARDING)
        return (self.chances()[:, :manners, None] * self.tiles[:, :manners].softmax(2)).sum(1)

    def entropy(self) -> Tensor:
        """`(rows, 4)`: of the choice, and of each row of `tiles`."""
        return _by_head(*(-(logs.softmax(-1) * logs).sum(-1) for logs in self))

    def divergence(self, other: "Policy") -> Tensor:
        """`(rows, 4)`: KL(self‖other) in the same order, on as many rows as this has."""
        pairs = zip(self, other, strict=True)
        return _by_head(*((p.softmax(-1) * (p - q[: len(p)])).sum(-1) for p, q in pairs))

    def best(self) -> tuple[Tensor, Tensor]:
        """The likeliest choice, and each head's tile. The runs of a chi count together."""
        chances = self.chances()
        best_run = _RUNS.start + chances[:, _RUNS].max(1, keepdim=True).indices
        chances = chances.scatter(1, best_run, chances[:, _RUNS].sum(1, keepdim=True))
        return chances.max(1).indices, self.tiles.argmax(2)

    def sample(self, uniform: Tensor) -> Tensor:
        """A move for each row, from `(rows, 44)` numbers between 0 and 1, by Gumbel's trick."""
        noise = uniform.clamp(min=1e-20).log_().neg_().log_()
        choices = (self.choices - noise[:, :CHOICES]).max(1).indices  # 7 times argmax's speed
        heads = constant(_HEAD_OF, choices.device)[choices]
        heads = heads + len(TILE_CHOICES) * torch.arange(len(heads), device=heads.device)
        kinds = (self.tiles.flatten(0, 1).index_select(0, heads) - noise[:, CHOICES:]).argmax(1)
        return constant(NUMBERS, choices.device)[choices, kinds]


def _by_head(of_choices: Tensor, of_tiles: Tensor) -> Tensor:
    return torch.cat([of_choices[:, None], of_tiles], dim=1)


def deciding_heads(legal: Sequence[Tensor], moves: Tensor) -> Tensor:
    """`(rows, 4)`: the head had a say in the move, and more than one way to go."""
    is_asked = choice_of(moves)[:, None] == constant(_NAMING, moves.device)
    return _by_head(legal[0].sum(1) > 1, (legal[1].sum(2) > 1) & is_asked)


def policy_of(
    choices: Tensor, tiles: Tensor, legal: Sequence[Tensor] | None = None, temperature: float = 1
) -> Policy:
    """From logits. `legal` is as `legal_masks` gives it, unless they are masked already."""
    if temperature != 1:
        choices, tiles = choices / temperature, tiles / temperature
    if legal:
        choices, tiles = masked(choices, legal[0]), masked(tiles, legal[1])
    return Policy(choices.T.log_softmax(0).T, tiles.log_softmax(2))  # a CPU is slow at short lines


def masked(logits: Tensor, legal: Tensor) -> Tensor:
    """By a sum, in which the logit is rounded away. On a CPU `where` takes five times as long."""
    return logits.add((~legal).byte().float(), alpha=MASKED)


def placements(logits: Tensor) -> Tensor:
    """From logits of the 24 finishing orders, so that probabilities add up by seat and by place.

    The result is `[row, seat, place]`, and seats count from the viewer.
    """
    places = torch.nn.functional.one_hot(constant(ORDERS, logits.device), SEATS).to(logits)
    return torch.einsum("bo,osp->bsp", logits.softmax(-1), places)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's answer, a row for each decision. What no trained head gives is None."""

    choice_logits: Floats
    """`(rows, 10)`, by `Choice`; MASKED where illegal or untrained. DISCARD and PASS are 0."""
    tile_logits: Floats
    """`(rows, 3, 34)` for a discard, a riichi and a kan; MASKED where illegal, 0 if untrained."""
    tenpai: Floats | None = None
    """`(rows, 3)`: the chance that each opponent is in tenpai, the next to play first."""
    waits: Floats | None = None
    """`(rows, 3, 34)`: the chance that a kind completes that opponent's hand."""
    value: Floats | None = None
    """`(rows,)`: the points that the seat can expect to gain in this round."""
    win: Floats | None = None
    """`(rows,)`: the chance that the seat wins this round."""
    deal_in: Floats | None = None
    """`(rows,)`: the chance that it deals in."""
    placements: Floats | None = None
    """`(rows, 4, 4)`: the chance that a seat, counted from the viewer, ends in each place.
    With three players, the last seat is the empty one, here and among the opponents."""
    memory: Floats | None = None
    """What a model with memory is to be given at the seat's next decision of the round."""
    extras: dict[str, Floats] | None = None
    """The raw outputs of the model's `EXTRA_HEADS`, by name."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**_joined([vars(part) for part in parts]))

    def of_row(self, row: int) -> "Prediction":
        """Its moves alone."""
        return Prediction(self.choice_logits[[row]], self.tile_logits[[row]])

    def policy(self, among: Sequence[int] = range(CHOICES)) -> Policy:
        """Given that the choice is one of those."""
        choices = np.where(np.isin(range(CHOICES), among), self.choice_logits, MASKED)
        return policy_of(torch.from_numpy(choices), torch.from_numpy(self.tile_logits))

    def log_policy(self) -> Floats:
        """`(rows, moves)`, with -inf for what is illegal."""
        logs = self.policy().moves().numpy()
        return np.where(logs > MASKED / 2, logs, -np.inf)

    def choice_probabilities(self) -> Floats:
        return self.policy().chances().numpy()

    def move_probabilities(self, row: int) -> dict[Move, float]:
        """The chance of each move of a row: a choice, and its kind or NO_TILE. Best first."""
        (logs,) = self.of_row(row).log_policy()
        order = np.argsort(-logs, kind="stable")[: np.isfinite(logs).sum()]
        return {MOVES[move]: float(np.exp(logs[move])) for move in order}

    def discard_probabilities(self) -> Floats:
        """`(rows, 34)`: each kind's chance, given that one is discarded, with riichi or not."""
        chances = self.policy(among=DISCARDING).discards()
        return (chances / chances.sum(1, keepdim=True)).numpy()  # also where none may be


def prediction_of(outputs: Outputs) -> Prediction:
    """From outputs whose moves are masked."""
    given = {name: each.cpu() for name, each in outputs.by_name().items()}
    found = {"choice_logits": given["choices"], "tile_logits": given["tiles"]}
    found |= {name: given[name].sigmoid() for name in ("tenpai", "waits") if name in given}
    if (value := given.get("value")) is not None:
        found["value"] = value[:, 0] * VALUE_UNIT
        found["win"], found["deal_in"] = value[:, 1:].sigmoid().T
    if "orders" in given:
        found["placements"] = placements(given["orders"])
    if "memory" in given:
        found["memory"] = given["memory"]
    extras = {name: given[name].numpy() for name in outputs.extras or ()}
    return Prediction(**{name: each.numpy() for name, each in found.items()}, extras=extras or None)


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return None if parts[0] is None else np.concatenate(parts)


def ron_risks(prediction: Prediction, features: NDArray[np.uint8]) -> Floats:
    """`(rows, 3, 34)`: the chance that a kind completes an opponent's hand, and is no furiten."""
    assert prediction.waits is not None
    return prediction.waits * (FEATURES.unpack(features, "safe") < FURITEN)
