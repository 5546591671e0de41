"""Declaring a run's settings. Each is declared once, and is a flag and a line in a TOML file.

Needs no torch.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar, get_args, get_type_hints

from mj_common.cli import flag
from mj_common.errors import UsageError, need_extra
from mj_common.language import listed

LENGTHS = ("steps", "epochs", "minutes")
ABOVE_ZERO = math.ulp(0)
POINTS = 100
"""In a reward of 1, and in a `round_change` of 1."""
LOGIT_POINTS = 30
"""What a logit stands for where it is a value: about what an imitator's are worth."""
MOST_POINTS = 1_000_000
_USUAL_PLACES: dict[int, list[float]] = {4: [15000, 5000, -5000, -15000], 3: [15000, 0, -15000]}


@dataclass(frozen=True)
class Within:
    """In a setting's type: its range."""

    least: float
    most: float = math.inf

    def check(self, name: str, value: float) -> None:
        if not self.least <= value <= self.most or value == math.inf:
            start = "above 0" if self.least == ABOVE_ZERO else f"at least {self.least}"
            end = f" and at most {self.most:,}" if self.most < math.inf else ""
            raise UsageError(f"{flag(name)} must be {start}{end}, not {value}.")


class Mark(Enum):
    COMMON = "--help shows it"
    INCIDENTAL = "it may change when a run is resumed"


class Heading:
    """In place of a setting's type: `--help` shows those that follow under this name."""


T = TypeVar("T")
Common = Annotated[T, Mark.COMMON]
Incidental = Annotated[T, Mark.INCIDENTAL]
Positive = Annotated[float, Within(ABOVE_ZERO)]
Weight = Annotated[float, Within(0)]
Share = Annotated[float, Within(0, 1)]
Count = Annotated[int, Within(1)]


def parts_of(annotation: Any) -> list[Any]:
    """The plain types, the choices, the range and the marks that a setting's type is made of."""
    return [part for each in get_args(annotation) for part in parts_of(each)] or [annotation]


class Settings:
    """Those that every method has. A method adds its own."""

    run: Heading
    name: Common[Incidental[str | None]] = None
    """The run's folder under runs/. By default the first argument, numbered if that is taken."""
    minutes: Common[Positive | None] = None
    """Train for this long."""
    steps: Common[Count | None] = None
    """Or for this many steps."""
    seed: Common[Annotated[int, Within(0, 2**32 - 1)]] = 0
    """Sets all that is drawn at random."""
    checkpoint_seconds: Incidental[Annotated[float, Within(0)]] = 60
    """The time between checkpoints."""
    wandb: Incidental[str | None] = None
    """Also send the metrics to this project in Weights & Biases."""

    hardware: Heading
    device: Common[Incidental[str]] = "auto"
    """cpu, cuda, cuda:N or mps; auto takes a GPU if there is one. Ranks count on from N."""
    precision: Incidental[Literal["auto", "bf16", "fp32"]] = "auto"
    """auto takes bf16 where the hardware has it."""
    compile: Incidental[Literal["auto", "on", "off"]] = "auto"
    """torch.compile; auto uses it on a GPU, for runs that are long enough to gain."""

    rewards: Heading
    reward: Common[Literal["points", "placement", "rank"]] = "rank"
    """A round's points, the game's final place, or a round's change in the predicted place."""
    places: str | None = None
    """What each final place is worth, in points. By default 15000 to -15000, in equal steps."""

    def __init__(self, target: str, given: Mapping[str, Any]) -> None:
        """What the user has `given`, and the defaults for the rest."""
        assert given.keys() <= self.declared().keys(), f"not all are settings: {given}"
        self.target = target
        vars(self).update(self.defaults(given), **given)

    @classmethod
    def groups(cls) -> dict[str, dict[str, Any]]:
        """Each setting's type, by its heading."""
        groups: dict[str, dict[str, Any]] = {}
        for name, kind in get_type_hints(cls, include_extras=True).items():
            if kind is Heading:
                group = groups[name] = {}
            else:
                group[name] = kind
        return groups

    @classmethod
    def declared(cls) -> dict[str, list[Any]]:
        """The parts of each setting's type."""
        return {n: parts_of(kind) for group in cls.groups().values() for n, kind in group.items()}

    @classmethod
    def settled(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With what a file says in place of its name, so that a run depends on no other file."""
        return given

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those that differ from the declared ones."""
        return {}

    def sizes(self, model: Any, on_gpu: bool) -> dict[str, Any]:
        """The settings whose defaults depend on the model and the device, filled in."""
        raise NotImplementedError

    def essentials(self) -> dict[str, Any]:
        """The settings that make a run what it is."""
        declared = self.declared().items()
        return {n: getattr(self, n) for n, parts in declared if Mark.INCIDENTAL not in parts}

    def place_values(self, players: int) -> list[float]:
        if self.places is None:
            return _USUAL_PLACES[players]
        try:
            values = [float(word) for word in self.places.replace(",", " ").split()]
        except ValueError:
            values = []
        if len(values) != players or not all(abs(value) <= MOST_POINTS for value in values):
            raise UsageError(
                f"--places must be a number of points for each player, as in 9000,4500,0,-13500, "
                f"not {self.places!r}. For three players, mj-rl needs --rules too."
            )
        return values

    def check(self) -> None:
        """Raise a `UsageError` that names the first setting that makes no sense."""
        for name, parts in self.declared().items():
            for part in parts:
                if isinstance(part, Within) and getattr(self, name) is not None:
                    part.check(name, getattr(self, name))
        lengths = [name for name in LENGTHS if hasattr(self, name)]
        if sum(getattr(self, name) is not None for name in lengths) > 1:
            raise UsageError(f"Give only one of {listed(list(map(flag, lengths)))}.")
        if self.wandb:
            need_extra("wandb", "--wandb", "wandb")
        if self.name in ("", ".", "..") or set(self.name or "") & set("/\\"):
            raise UsageError(f"--name must be the name of a folder, not {self.name!r}.")
