"""The shapes of our own networks. Needs no torch."""

from dataclasses import dataclass

_LIMITS = {
    **dict.fromkeys(("width", "inner_width", "context"), (4, 4096)),
    **dict.fromkeys(("layers", "blocks"), (1, 64)),
    "residual_blocks": (0, 256),
    "transformer_blocks": (0, 256),
    "attention_heads": (1, 64),
    "expansion": (1, 16),
    "compression": (0, 16384),
    "memory": (0, 512),
}


class _Shape:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least, most = _LIMITS[name]
            if type(value) is not int or not least <= value <= most:
                raise ValueError(f"{name} must be a whole number from {least} to {most}")


@dataclass(frozen=True)
class NetworkSettings(_Shape):
    """The shape of a `resnet`."""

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
        super().__post_init__()
        if self.width % self.attention_heads:
            raise ValueError(
                f"attention_heads ({self.attention_heads}) must divide width ({self.width})"
            )


@dataclass(frozen=True)
class QuickSettings(_Shape):
    """The shape of a `quick` network."""

    width: int = 64
    """Channels of a tile's token in the first layer."""
    inner_width: int = 32
    """Its channels in the later layers."""
    layers: int = 2
    """Of tokens. Between two layers, every token learns of the whole hand."""
    context: int = 64
    """Channels for the situation, and for the summary of the hand."""
    memory: int = 0
    """If set, the channels of a GRU that reads the summary. `mj-rl` adds it."""


@dataclass(frozen=True)
class DeepSettings(_Shape):
    """The shape of a `deep` network."""

    width: int = 96
    """Channels of a tile's token, and of a suit's."""
    inner_width: int = 128
    """A token's channels within a block."""
    blocks: int = 4
    context: int = 128
    """Channels for the table as a whole."""
    memory: int = 0
    """If set, the channels of a GRU that reads the table. `mj-rl` adds it."""


class CorrectedSettings(DeepSettings):
    """The shape of the `deep` network within a `corrected` one."""


PRESETS = {
    "tiny": NetworkSettings(64, residual_blocks=2, transformer_blocks=1, attention_heads=2),
    "small": NetworkSettings(96, residual_blocks=4, transformer_blocks=2, attention_heads=3),
    "base": NetworkSettings(192, 10, 3, attention_heads=6, expansion=4),
    "large": NetworkSettings(256, 24, 4, attention_heads=8, expansion=4, compression=512),
    "vit": NetworkSettings(128, 0, 6, attention_heads=4, expansion=4),
}
QUICK_PRESETS = {
    "quick": QuickSettings(),
    "wide": QuickSettings(width=192, inner_width=96, layers=3, context=192),
    "deep": DeepSettings(),
}
