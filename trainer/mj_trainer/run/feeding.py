"""Keeping a GPU busy: batches are sent ahead of their use, and metrics come back unwaited for."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_datasets.loading.stream import prefetched

T = TypeVar("T")
Fed = TypeVar("Fed")
Send = Callable[[Tensor | NDArray[Any]], Tensor]
"""Moves values to the device. Nothing may compute with them until they are handed out."""


def fed(
    items: Iterable[T], prepare: Callable[[T, Send], Fed], device: torch.device
) -> Generator[Fed]:
    """What `prepare` makes of each item. For CUDA, a thread makes it while the last is in use."""
    if device.type != "cuda":
        yield from (prepare(item, lambda values: _tensor(values).to(device)) for item in items)
        return
    copies = torch.cuda.Stream(device)  # on the default one, they would queue behind the work

    def send_ahead(item: T) -> tuple[Fed, list[Tensor], torch.cuda.Event]:
        sent: list[Tensor] = []

        def send(values: Tensor | NDArray[Any]) -> Tensor:
            sent.append(_tensor(values).pin_memory().to(device, non_blocking=True))
            return sent[-1]

        torch.cuda.set_device(device)  # a new thread begins on the first GPU
        with torch.cuda.stream(copies):
            return prepare(item, send), sent, copies.record_event()

    for ready, tensors, arrival in prefetched(map(send_ahead, items)):
        work = torch.cuda.current_stream(device)
        work.wait_event(arrival)  # the GPU waits, and this thread does not
        for tensor in tensors:
            tensor.record_stream(work)  # or a later copy could take its memory while it is in use
        yield ready


def _tensor(values: Tensor | NDArray[Any]) -> Tensor:
    return torch.from_numpy(values) if isinstance(values, np.ndarray) else values


class Readout:
    """Single numbers on their way from the device, in one copy that nothing waits for yet."""

    def __init__(self, values: Mapping[str, Tensor]) -> None:
        numbers = torch.stack([value.float() for value in values.values()] or [torch.zeros(())])
        self._names, self._numbers = list(values), numbers.to("cpu", non_blocking=numbers.is_cuda)
        self._arrival = None
        if numbers.is_cuda:
            self._arrival = torch.cuda.current_stream(numbers.device).record_event()

    def values(self) -> dict[str, float]:
        if self._arrival:
            self._arrival.synchronize()
        return dict(zip(self._names, self._numbers.tolist(), strict=False))
