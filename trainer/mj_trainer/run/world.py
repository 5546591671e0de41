"""The processes that train together: one, or as many as torchrun started."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from mj_agent import Network
from mj_agent.model.graphs import Named, Step, replayed
from mj_agent.model.hardware import find_device
from mj_common import cli
from mj_common.errors import MjError
from mj_datasets.loading.stream import prefetched

T = TypeVar("T")


@dataclass(frozen=True)
class World:
    """Every rank must call the same methods in the same order.

    They talk through a group of their own on the CPU, so that asking never waits for a GPU.
    """

    device: torch.device
    rank: int = 0
    size: int = 1
    group: Any = None

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    @property
    def cores(self) -> int:
        """This rank's share of its machine's."""
        return max(cli.cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)

    @property
    def share(self) -> dict[str, Any]:
        """The arguments of a `Stream` that give this rank its rows."""
        return {"rank": self.rank, "world_size": self.size}

    def __str__(self) -> str:
        return f"{self.size} × {self.device.type}" if self.size > 1 else self.device.type

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each by its mean over the ranks, in one exchange between their devices."""
        if self.size > 1:
            flat = torch.cat([each.flatten() for each in tensors]) / self.size
            dist.all_reduce(flat)
            parts = zip(tensors, flat.split([each.numel() for each in tensors]), strict=True)
            torch._foreach_copy_(tensors, [part.view_as(each) for each, part in parts])

    def replayed(self, step: Step, *networks: Network) -> Step:
        """A step that averages gradients. Only a process that trains alone makes it a graph."""
        return replayed(step, *networks) if self.size == 1 else step

    def scalar(self, value: float) -> Tensor:
        """On the device, with no copy to wait for."""
        return torch.full((), float(value), device=self.device)

    def fed(self, items: Iterator[tuple[Named, T]]) -> Generator[tuple[Named, T]]:
        """Each with its tensors on the device. For CUDA, a thread makes the next one meanwhile."""

        def pinned(item: tuple[Named, T]) -> tuple[Named, T]:
            torch.cuda.set_device(self.device)  # a new thread begins on the first GPU
            return {name: each.pin_memory() for name, each in item[0].items()}, item[1]

        is_cuda = self.device.type == "cuda"
        for batch, rest in prefetched(map(pinned, items)) if is_cuda else items:
            yield {n: each.to(self.device, non_blocking=is_cuda) for n, each in batch.items()}, rest

    def gather(self, value: T) -> list[T]:
        """Each rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def summed(self, values: Mapping[str, Tensor | float]) -> Counter[str]:
        """Each name's values on all ranks, added up. Reading them waits for the device."""
        totals = Counter[str]()
        for own in self.gather({name: float(each) for name, each in values.items()}):
            totals.update(own)
        return totals

    def on_first(self, work: Callable[[], T]) -> T:
        """Do `work` on the first rank alone. Every rank gets its result or expected failure."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.is_first:
            try:
                outcome[0] = work()
            except (MjError, OSError) as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome, 0, self.group)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]


@contextmanager
def join_world(device_name: str) -> Iterator[World]:
    """Join the processes that torchrun names in the environment: NCCL on GPUs, else gloo."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield World(find_device(device_name))
        return
    device = find_device(device_name, int(os.environ.get("LOCAL_RANK", 0)))
    with _printing_to_stderr():  # in torch 2.9 gloo greets on stdout, which would spoil --json
        if device.type == "cuda":
            dist.init_process_group("nccl", device_id=device)
        else:
            dist.init_process_group("gloo")
        group = dist.new_group(backend="gloo")
    try:
        yield World(device, dist.get_rank(), dist.get_world_size(), group)
    finally:
        dist.destroy_process_group()


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Unlike contextlib's redirection, this reaches what compiled libraries print."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
