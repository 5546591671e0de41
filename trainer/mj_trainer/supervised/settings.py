"""Every setting of a supervised run. Each is a flag, or a line in a TOML file. Needs no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from mj_agent.networks.settings import PRESETS, NetworkSettings
from mj_common.errors import UsageError
from mj_trainer.config import POSITIVE, check_settings

Target = Literal["discard", "chi", "pon", "riichi", "kan", "all"]

_SHAPE = tuple(field.name for field in fields(NetworkSettings) if field.name != "memory")
# These may change when a run is resumed.
_INCIDENTAL = (
    *("name", "shards", "device", "precision", "compile"),
    *("checkpoint_seconds", "log_steps", "validation_rows"),
)


@dataclass(kw_only=True)
class TrainSettings:
    name: str | None = None
    """The run's folder under runs/. By default the target, numbered if that is another run's."""
    init: str | None = None
    """Fine-tune this model: a checkpoint, a run folder or `starter`."""

    steps: int | None = None
    """Train for this many steps. By default one epoch, or up to six of a small dataset."""
    epochs: float | None = None
    """Or for this many passes over the data."""
    minutes: float | None = None
    """Or for this long; the learning rate then follows the clock."""

    shards: str | None = None
    """The dataset's folder or URL, if not shards/ in the data folder."""
    where: str | None = None
    """Learn only from decisions that meet this SQL condition, such as "dan >= 8"."""
    player: str | None = None
    """Learn only from this player's seats."""
    symmetries: int = 12
    """Augmentation: 1 is none, 6 reorders the suits, 12 also mirrors the ranks."""

    without: str | None = None
    """Features that a new network does not read, with commas between, to see what they give."""

    preset: Literal["tiny", "small", "base", "large", "vit"] | None = None
    """The network's size; by default tiny, which suits a laptop. The next six flags alter it."""
    width: int | None = None
    """Channels of each tile's token."""
    residual_blocks: int | None = None
    """Blocks that convolve within each suit."""
    transformer_blocks: int | None = None
    """Blocks of attention over the 34 tokens."""
    attention_heads: int | None = None
    """Must divide the width."""
    expansion: int | None = None
    """A transformer block's MLP is this many times the width."""
    compression: int | None = None
    """The width of a layer between the input and the tokens; 0 for none."""

    batch_size: int = 512
    """Decisions that each process takes at once."""
    accumulate: int = 1
    """Batches in a step. A step sees batch size × this × processes decisions."""
    optimizer: Literal["muon", "adamw"] = "muon"
    """Muon takes the matrices and leaves the rest to AdamW."""
    learning_rate: float | None = None
    """The peak rate. By default it follows from the width, and is a quarter of that with --init."""
    warmup: float = 0.03
    """The share of the run over which the rate rises from 0."""
    decay: float = 0.8
    """The share of the run, at its end, over which the rate falls to 0."""
    weight_decay: float = 0.05
    """On the matrices."""
    clip: float = 2.0
    """The largest norm of a gradient."""
    average: float = 0.998
    """The decay of the moving average of weights, which is what is saved; 0 turns it off."""
    hidden_weight: float = 0.1
    """The weight of the loss on the opponents' tenpai and waits."""
    value_weight: float = 0.02
    """The weight of the loss on the round's outcome."""
    seed: int = 0
    """Sets the first weights, the order of the data and the augmentation."""

    device: str = "auto"
    """cpu, cuda or cuda:N; auto takes a GPU if there is one."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """auto takes bf16 where the hardware has it."""
    compile: Literal["auto", "on", "off"] = "auto"
    """torch.compile; auto uses it on a GPU, for runs that are long enough to gain."""
    checkpoint_seconds: float = 60
    """The time between checkpoints."""
    log_steps: int = 20
    """The steps between lines of metrics.jsonl."""
    validation_rows: int = 8192
    """Decisions validated on along the way. The last validation takes the whole split."""

    def check(self) -> None:
        """Raise a `UsageError` that names the first setting that makes no sense."""
        check_settings(self.values(), _RANGES)
        if self.symmetries not in (1, 6, 12):
            raise UsageError(f"--symmetries must be 1, 6 or 12, not {self.symmetries}.")
        if self.init is None:
            self.network()
        elif self.without:
            raise UsageError("--init sets the features that are read: leave out --without.")

    def network(self, start: NetworkSettings = PRESETS["tiny"]) -> NetworkSettings:
        """The preset, or else `start`, with the changes that were asked for."""
        changes = {name: getattr(self, name) for name in _SHAPE if getattr(self, name) is not None}
        try:
            return replace(PRESETS[self.preset] if self.preset else start, **changes)
        except ValueError as error:
            raise UsageError(f"The network's {error}.") from error

    def features(self, stored: Sequence[str]) -> list[str]:
        """Those of a dataset's features that a new network reads."""
        dropped = (self.without or "").lower().replace(",", " ").split()
        if unknown := [name for name in dropped if name not in stored]:
            raise UsageError(f"--without: the dataset has no feature named {', '.join(unknown)}.")
        return [name for name in stored if name not in dropped]

    def peak_rate(self, network: NetworkSettings) -> float:
        usual = 0.005 * (64 / network.width) ** 0.5
        return self.learning_rate or (usual / 4 if self.init else usual)

    def values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(TrainSettings)}

    def essentials(self) -> dict[str, Any]:
        """The settings that make a run what it is."""
        return {name: value for name, value in self.values().items() if name not in _INCIDENTAL}


_RANGES = {
    "steps": (1, math.inf),
    "epochs": (POSITIVE, 1_000_000),
    "minutes": (POSITIVE, math.inf),
    "batch_size": (1, 1_000_000),
    "accumulate": (1, 1_000_000),
    "learning_rate": (POSITIVE, math.inf),
    "warmup": (0, 1),
    "decay": (0, 1),
    "weight_decay": (0, math.inf),
    "clip": (POSITIVE, math.inf),
    "average": (0, 1),
    "hidden_weight": (POSITIVE, math.inf),
    "value_weight": (POSITIVE, math.inf),
    "seed": (0, 2**32 - 1),
    "checkpoint_seconds": (0, math.inf),
    "log_steps": (1, math.inf),
    "validation_rows": (1, math.inf),
}
