"""Declaring a run's settings. Each is declared once, and is a flag and a line in a TOML file.

Settings come in groups, and each part of a method is handed only the group that it reads.
Needs no torch.
"""

import math
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal, Self

from mj_common.cli import flag
from mj_common.errors import UsageError, need_extra

LENGTHS = ("steps", "epochs", "minutes")

Range = tuple[float, float]
POSITIVE: Range = (math.ulp(0), math.inf)
NOT_NEGATIVE: Range = (0, math.inf)
SHARE: Range = (0, 1)

POINTS = 100
"""In a reward of 1, and in a `round_change` of 1."""
LOGIT_POINTS = 30
"""What a logit stands for where it is a value: about what an imitator's are worth."""
MOST_POINTS = 1_000_000
_USUAL_PLACES: dict[int, list[float]] = {4: [15000, 5000, -5000, -15000], 3: [15000, 0, -15000]}


def setting(
    default: Any,
    meaning: str,
    within: Range | None = None,
    *,
    common: bool = False,
    incidental: bool = False,
) -> Any:
    """`--help` shows the `common` ones. The `incidental` ones may change when a run is resumed."""
    facts = {"meaning": meaning, "within": within, "common": common, "incidental": incidental}
    return field(default=default, metadata=facts)


@dataclass(frozen=True)
class RunSettings:
    name: str | None = setting(
        None,
        "The run's folder under runs/. By default the first argument, numbered if that is taken.",
        common=True,
        incidental=True,
    )
    minutes: float | None = setting(None, "Train for this long.", POSITIVE, common=True)
    steps: int | None = setting(None, "Or for this many steps.", (1, math.inf), common=True)
    seed: int = setting(0, "Sets all that is drawn at random.", (0, 2**32 - 1), common=True)
    checkpoint_seconds: float = setting(
        60, "The time between checkpoints.", NOT_NEGATIVE, incidental=True
    )
    wandb: str | None = setting(
        None, "Also send the metrics to this project in Weights & Biases.", incidental=True
    )


@dataclass(frozen=True)
class HardwareSettings:
    device: str = setting(
        "auto",
        "cpu, cuda, cuda:N or mps; auto takes a GPU if there is one. Ranks count on from N.",
        common=True,
        incidental=True,
    )
    precision: Literal["auto", "bf16", "fp32"] = setting(
        "auto", "auto takes bf16 where the hardware has it.", incidental=True
    )
    compile: Literal["auto", "on", "off"] = setting(
        "auto",
        "torch.compile; auto uses it on a GPU, for runs that are long enough to gain.",
        incidental=True,
    )


@dataclass(frozen=True)
class RewardSettings:
    reward: Literal["points", "placement", "rank"] = setting(
        "rank",
        "A round's points, the game's final place, or a round's change in the predicted place.",
        common=True,
    )
    places: str | None = setting(
        None,
        "What each final place is worth, in points. By default 15000 to -15000, in equal steps.",
    )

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


@dataclass(frozen=True)
class Settings:
    """Each field is a group. A method adds its own."""

    run: RunSettings
    hardware: HardwareSettings

    @classmethod
    def groups(cls) -> dict[str, Any]:
        return {group.name: group.type for group in fields(cls)}

    @classmethod
    def declared(cls) -> dict[str, Field[Any]]:
        return {each.name: each for group in cls.groups().values() for each in fields(group)}

    @classmethod
    def of(cls, target: str, given: Mapping[str, Any]) -> Self:
        """What the user has `given`, and the defaults for the rest."""
        values = {**cls.defaults(target, given), **given}
        groups = {
            name: group(
                **{each.name: values.pop(each.name, each.default) for each in fields(group)}
            )
            for name, group in cls.groups().items()
        }
        assert not values, f"no such settings: {values}"
        return cls(**groups)

    @classmethod
    def settled(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """With what a file says in place of its name, so that a run depends on no other file."""
        return given

    @classmethod
    def defaults(cls, target: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those that differ from the declared ones."""
        return {}

    def values(self) -> dict[str, Any]:
        return {name: value for group in vars(self).values() for name, value in vars(group).items()}

    def essentials(self) -> dict[str, Any]:
        """The settings that make a run what it is."""
        declared = self.declared()
        return {k: v for k, v in self.values().items() if not declared[k].metadata["incidental"]}

    def check(self, target: str) -> None:
        """Raise a `UsageError` that names the first setting that makes no sense."""
        values = self.values()
        for name, declared in self.declared().items():
            if declared.metadata["within"] and values[name] is not None:
                _check_range(name, values[name], *declared.metadata["within"])
        lengths = [name for name in LENGTHS if name in values]
        if sum(values[name] is not None for name in lengths) > 1:
            *others, last = map(flag, lengths)
            raise UsageError(f"Give only one of {', '.join(others)} and {last}.")
        if self.run.wandb:
            need_extra("wandb", "--wandb", "wandb")
        folder = self.run.name
        if folder is not None and (folder in ("", ".", "..") or set(folder) & set("/\\")):
            raise UsageError(f"--name must be the name of a folder, not {folder!r}.")


def _check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most or value == math.inf:
        start = "above 0" if least == POSITIVE[0] else f"at least {least}"
        end = f" and at most {most:,}" if most < math.inf else ""
        raise UsageError(f"{flag(name)} must be {start}{end}, not {value}.")
