"""A seat's history as a network gets it, from the bytes that `pack_history` wrote."""

from typing import NamedTuple

import torch
from torch import Tensor

from mj_engine.features.history import FLAGS_UNIT, SEAT_UNIT
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.events import EventType

_LOW, _HIGH = EventType.CHI_LOW.value, EventType.CHI_HIGH.value


class History(NamedTuple):
    events: Tensor
    """`(rows, 128, 4)`: each one's `EventType`, seat from the viewer, kind and flags."""
    mask: Tensor
    """`(rows, 128)`: true for the events, and false for the zeros that follow them."""


def unpack_history(packed: Tensor) -> History:
    """Under whichever symmetry the rows have been through."""
    sources, first, second = packed[:, :KINDS], packed[:, KINDS::2], packed[:, KINDS + 1 :: 2]
    sources, first, second = sources.long(), first.long(), second.long()
    kinds = torch.arange(KINDS, device=packed.device).expand_as(sources)
    images = torch.zeros_like(sources).scatter(1, sources, kinds)
    type = first % FLAGS_UNIT
    is_turned = (sources[:, :1] > sources[:, 1:2]) & ((type == _LOW) | (type == _HIGH))
    type = torch.where(is_turned, _LOW + _HIGH - type, type)
    kind = images.gather(1, second % SEAT_UNIT) * (first > 0)
    events = torch.stack([type, second // SEAT_UNIT, kind, first // FLAGS_UNIT], dim=2)
    # A blank row, which pads a batch, would otherwise leave attention nothing to attend to.
    is_first = torch.arange(first.shape[1], device=packed.device) == 0
    return History(events, (first > 0) | is_first)
