"""The channels of a token, which are functions of some thirty bytes of its row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from mj_agent.networks.look_up import BYTES, LookUpLayer, Meaning
from mj_engine.features.layout import Layout
from mj_engine.hand.tiles import EAST, FROM_END, KINDS, RANKS, SUITS, WHITE

_KIND = np.arange(KINDS)
_RANK, _IS_SUITED = _KIND % RANKS, _KIND < EAST
_MIDDLE = RANKS // 2
_INWARDS = np.where(_RANK > _MIDDLE, -1, 1)
_NEIGHBOURS = [
    # A feature, which of its channels a token sees in its suit, and at which distances.
    ("hand", (0, 1, 2), (1, 2)),
    ("hand", (0,), (3, 4)),
    ("unseen", (0, 2), (1, 2)),
    ("dora", (0,), (1, 2)),
    ("offered", (0,), (1, 2)),
    ("river", (0,), (1, 2)),  # the viewer's own, for furiten
]
SORTS = np.stack(
    [
        *(place == FROM_END for place in (1, 2, 3, 4, 5)),
        _IS_SUITED & (_RANK > _MIDDLE),
        _KIND >= WHITE,
    ],
    axis=1,
)
"""`(34, channels)`: how far a kind is from its suit's end, on which side, or if it is a dragon."""
EACH_KIND = np.eye(KINDS)
GROUPS = SUITS + 1
"""The suits and the honours."""
_OF_SUITS = (
    *("hand", "dora", "unseen", "accepted", "melds"),
    *("river", "river_order", "river_recency", "from_hand", "riichi_tile"),
)


class FirstLayer(LookUpLayer):
    """Applies a linear layer to the channels of tokens, which have these `names` of features.

    `sorts` has each kind's own channels. With `neighbours` a token also sees along its suit,
    mirrored about the 5.
    """

    def __init__(
        self,
        layout: Layout,
        names: Sequence[str],
        device: torch.device,
        sorts: np.ndarray,
        *,
        neighbours: bool,
    ) -> None:
        channels = list(_channels(layout, names, neighbours))
        self.channel_count = len(channels) + sorts.shape[1]
        by_byte: dict[tuple[int, int], list[int]] = defaultdict(list)
        for channel, (strip, step, _) in enumerate(channels):
            by_byte[strip, step].append(channel)

        # Whatever byte it is given, a kind's own meaning is its sort, and the next is nothing.
        sorts = np.vstack([sorts, np.zeros(sorts.shape[1])]).astype(np.float32)
        of_sorts, nothing = np.arange(len(channels), self.channel_count), KINDS
        meanings = [Meaning(of_sorts, np.tile(sort, (len(BYTES), 1))) for sort in sorts]
        sources, which = [np.zeros(KINDS)], [_KIND]
        for (strip, step), held in by_byte.items():
            rank = _RANK + step * _INWARDS
            is_there = (step == 0) | (_IS_SUITED & (rank >= 0) & (rank < RANKS))
            sources.append(np.where(is_there, strip * KINDS + _KIND + step * _INWARDS, 0))
            which.append(np.where(is_there, len(meanings), nothing))
            meanings.append(Meaning(np.array(held), np.stack([channels[c][2] for c in held], 1)))
        super().__init__(meanings, np.transpose(sources), np.transpose(which), device)


class SuitChannels:
    """All nine ranks of each suit side by side, held or not, with everybody's discards."""

    def __init__(self, layout: Layout, names: Sequence[str], device: torch.device) -> None:
        strip, bits, gain, bias = layout.plane_channels([n for n in _OF_SUITS if n in names])
        terms = (np.tile(term, GROUPS * RANKS)[:, None] for term in (bits, gain, bias))
        self.channel_count = RANKS * len(strip)
        kinds = np.minimum(np.arange(GROUPS * RANKS), KINDS - 1)  # the last honour fills its group
        sources = (kinds[:, None] + KINDS * strip).ravel()
        self._sources = torch.from_numpy(sources).to(device)
        self._terms = [torch.from_numpy(term).to(device) for term in terms]

    def __call__(self, packed: torch.Tensor) -> torch.Tensor:
        """`(4, rows, channels)`. The rows run along memory, which is several times faster."""
        bits, gain, bias = self._terms
        lines = packed.T.contiguous().index_select(0, self._sources).bitwise_and_(bits)
        channels = lines.float().mul_(gain).add_(bias).clamp_(0, 1)
        return channels.view(GROUPS, self.channel_count, packed.shape[0]).mT


def _channels(
    layout: Layout, names: Sequence[str], neighbours: bool
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each one's strip, its steps towards the 5 from the token's kind, and its value by byte."""

    def own(features: Sequence[str]) -> list[tuple[int, np.ndarray]]:
        terms = zip(*layout.plane_channels(features), strict=True)
        return [(s, ((BYTES & bits) * gain + bias).clip(0, 1)) for s, bits, gain, bias in terms]

    yield from ((strip, 0, values) for strip, values in own(names))
    for name, chosen, distances in _NEIGHBOURS:
        if neighbours and name in names:
            for strip, values in (own([name])[channel] for channel in chosen):
                yield from ((strip, way * far, values) for far in distances for way in (1, -1))
