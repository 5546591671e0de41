"""The shape of a network, and the heads that it can be trained on. Needs no torch."""

from dataclasses import dataclass
from enum import StrEnum


class Head(StrEnum):
    """A part of the network's output that is trained, or left untrained, as a whole."""

    DISCARD = "discard"
    RIICHI = "riichi"
    CHI = "chi"
    PON = "pon"
    KAN = "kan"
    WIN = "win"
    ABORT = "abort"
    HIDDEN = "hidden"  # the opponents' tenpai and waits
    VALUE = "value"  # the round's outcome
    RANK = "rank"  # the game's finishing order


@dataclass(frozen=True)
class ExtraHead:
    """A forecast that is learned beside the moves, and that no move reads."""

    outputs: int
    by_kind: bool = False
    """Whether it has that many outputs for each tile kind, rather than for the decision."""


EXTRA_HEADS: dict[str, ExtraHead] = {}
"""Heads of your own, by name. Each needs a loss in `mj_trainer.losses.EXTRA_LOSSES`."""


@dataclass(frozen=True)
class NetworkSettings:
    width: int
    """Channels of each of the 34 tile tokens."""
    residual_blocks: int
    """Blocks that convolve within each suit."""
    transformer_blocks: int
    """Blocks of attention over all tokens, behind the residual blocks."""
    attention_heads: int
    """Must divide the width."""
    expansion: int = 2
    """A transformer block's MLP is this many times the width."""
    compression: int = 0
    """If set, the input passes through a layer this wide before it is compressed to the width."""
    memory: int = 0
    """If set, the channels of a ConvLSTM between the two sorts of blocks. `mj-rl` adds it."""

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if type(value) is not int or not least <= value <= most:
                raise ValueError(f"{name} must be a whole number from {least} to {most}")
        if self.width % self.attention_heads:
            raise ValueError(
                f"attention_heads ({self.attention_heads}) must divide width ({self.width})"
            )


_LIMITS = {
    "width": (4, 4096),
    "residual_blocks": (0, 256),
    "transformer_blocks": (0, 256),
    "attention_heads": (1, 64),
    "expansion": (1, 16),
    "compression": (0, 16384),
    "memory": (0, 512),
}

PRESETS = {
    "tiny": NetworkSettings(64, residual_blocks=2, transformer_blocks=1, attention_heads=2),
    "small": NetworkSettings(96, residual_blocks=4, transformer_blocks=2, attention_heads=3),
    "base": NetworkSettings(192, 10, 3, attention_heads=6, expansion=4),
    "large": NetworkSettings(256, 24, 4, attention_heads=8, expansion=4, compression=512),
    "vit": NetworkSettings(128, 0, 6, attention_heads=4, expansion=4),
}
