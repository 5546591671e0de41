"""The network contract: observations in; logits, named outputs, an embedding and memory out.

Training, evaluation, self-play, the arena, the review and the bot know a network only as this.
"""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from mj_agent.networks.heads import EXTRA_HEADS, MOVE_HEADS, ExtraHead, Head
from mj_agent.networks.observations import Observations
from mj_engine import FEATURES, Choice
from mj_engine.rules.events import SEATS

VALUE_UNIT = 10_000
"""The points that a value of 1 stands for."""
ORDERS = tuple(permutations(range(SEATS)))
"""The finishing orders: the place of each seat, counted from the viewer."""
HEAD_OF = {"tenpai": Head.HIDDEN, "waits": Head.HIDDEN, "value": Head.VALUE, "orders": Head.RANK}
"""The head that each named output belongs to."""


class Outputs(NamedTuple):
    """A row for each decision. Logits are unmasked: the caller knows what is legal."""

    choices: Tensor
    """`(rows, 10)` logits, by `Choice`. Those of DISCARD and PASS are taken to be 0."""
    tiles: Tensor
    """`(rows, 3, 34)` logits, for a discard, a riichi and a kan."""
    tenpai: Tensor | None = None
    """`(rows, 3)` logits: that opponent is in tenpai, the next to play first."""
    waits: Tensor | None = None
    """`(rows, 3, 34)` logits: that kind would complete that opponent's hand."""
    value: Tensor | None = None
    """`(rows, 3)`: the round's point change in `VALUE_UNIT`s; logits of a win and a deal-in."""
    orders: Tensor | None = None
    """`(rows, 24)` logits of the `ORDERS`."""
    memory: Tensor | None = None
    """`(rows, *memory_shape)`, for the seat's next decision in the round."""
    embedding: Tensor | None = None
    """`(rows, *embedding_shape)`: what the network makes of the decision, for a critic to read."""
    extras: dict[str, Tensor] | None = None
    """Of the `EXTRA_HEADS` in use: `(rows, outputs)`, or by kind `(rows, outputs, 34)`."""

    def by_name(self) -> dict[str, Tensor]:
        """All that is there, extras included."""
        own = self._replace(extras=None)._asdict()
        return {name: each for name, each in own.items() if each is not None} | (self.extras or {})

    @classmethod
    def of(cls, by_name: dict[str, Tensor]) -> "Outputs":
        own: dict[str, Any] = {name: by_name[name] for name in cls._fields if name in by_name}
        return cls(**own, extras={k: each for k, each in by_name.items() if k not in own} or None)

    def first(self, rows: int) -> "Outputs":
        """Without the padding that follows."""
        return self.of({name: each[:rows] for name, each in self.by_name().items()})


class Network(nn.Module):
    """Subclass it, set what differs from the attributes below, and write `forward`."""

    Settings: ClassVar[type]
    """A dataclass of numbers, flags and text, which a checkpoint stores."""
    offers: frozenset[Head] = MOVE_HEADS
    """The heads that it can learn."""
    embedding_shape: tuple[int, ...] | None = None
    """`(channels,)` for the decision, or `(channels, 34)` by kind."""
    memory_shape: tuple[int, ...] | None = None
    """If set, `forward` passes its memory through `Observations.recur`."""
    reads_history: ClassVar[bool] = False
    """Whether `forward` reads `Observations.history`. Rows carry it once such a class exists."""
    learning_rate: float = 0.004
    """The peak rate that suits it in supervised training."""
    cpu_rows: int = 128
    """The rows to judge at once on a CPU: more would spill from the cache."""
    gains_from_cpu_bf16: bool = True
    """Whether `--precision auto` takes bf16 on a CPU that has it."""
    never_waits: bool = False
    """Whether `forward` has fixed shapes and reads no value back, so a CUDA graph can hold it."""

    heads: frozenset[Head]
    """The heads that are trained."""
    _free_choices: Tensor

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.reads_history:
            FEATURES.add_history()

    def __init__(self, settings: Any, features: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.features = settings, tuple(features)
        self.plane_count = len(FEATURES.plane_channels(features).strip)
        self.scalar_count = len(FEATURES.scalar_channels(features).byte)
        free = [choice not in (Choice.DISCARD, Choice.PASS) for choice in Choice]
        self.register_buffer("_free_choices", torch.tensor(free), persistent=False)
        self.register_forward_hook(Network._tidy)

    def forward(self, observations: Observations) -> Outputs:
        """A row's outputs must not depend on the other rows, but through its memory."""
        raise NotImplementedError

    def wants(self, observations: Observations, output: str) -> bool:
        """Whether an optional output, or an extra head, is both trained and asked for."""
        is_trained = output not in HEAD_OF or HEAD_OF[output] in self.heads
        return is_trained and (observations.wanted is None or output in observations.wanted)

    @property
    def device(self) -> torch.device:
        return self._free_choices.device

    @property
    def chooses(self) -> bool:
        """Whether any choice's logit is trained. The discard alone has only tile logits."""
        return bool(self.heads & MOVE_HEADS - {Head.DISCARD})

    @property
    def extras(self) -> tuple[str, ...]:
        """Those of `EXTRA_HEADS` that are trained."""
        return tuple(self.extra_heads)

    def use_heads(self, heads: Iterable[Head], extras: Iterable[str] = ()) -> None:
        """Say which heads are trained. Extra heads that are new get their layers here."""
        self.heads, extras = frozenset(heads), list(extras)
        if lacking := self.heads - self.offers:
            raise ValueError(f"the network has no head for {', '.join(sorted(lacking))}")
        if taken := {*Outputs._fields, *Head}.intersection(extras):
            raise ValueError(f"an extra head cannot take the name {taken.pop()}")
        old = getattr(self, "extra_heads", {})
        made = {
            name: old[name] if name in old else self.new_extra_head(EXTRA_HEADS[name])
            for name in extras
        }
        kept = {name: layers.to(self.device) for name, layers in made.items() if layers is not None}
        self.extra_heads = nn.ModuleDict(kept)

    def new_extra_head(self, head: ExtraHead) -> nn.Module | None:
        """The layers that `forward` will find in `extra_heads`; None if it takes no such heads."""
        return None

    def discard_weights(self) -> list[tuple[nn.Parameter, slice]]:
        """The rows of parameters that bear on the discard's logits and on nothing else, if any."""
        return []

    def learn_only_discards(self) -> None:
        self.requires_grad_(False)
        for parameter, rows in self.discard_weights():
            mask = torch.zeros_like(parameter)
            mask[rows] = 1
            parameter.requires_grad_().register_hook(mask.mul)

    @classmethod
    def fewest_weights(cls, settings: Any) -> int:
        """A lower bound, by which a small file is kept from asking for a huge network."""
        return 0

    def _tidy(self, inputs: tuple[Any, ...], outputs: Outputs) -> Outputs:
        """Callers get float32, and only what they asked for, however `forward` was written."""
        kept = {
            name: output.float()
            for name, output in outputs.by_name().items()
            if name in ("choices", "tiles", "memory") or self.wants(inputs[0], name)
        }
        choices = kept["choices"] if self.chooses else kept["choices"].detach()
        kept["choices"] = choices * self._free_choices
        if "embedding" in kept:
            kept["embedding"] = kept["embedding"].detach()
        return Outputs.of(kept)
