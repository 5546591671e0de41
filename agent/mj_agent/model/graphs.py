"""Running a step of fixed shapes at a GPU's speed: compiled, and replayed as a CUDA graph."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from mj_agent.networks.contract import Network
from mj_common import cli

Named = dict[str, Tensor]
Step = Callable[[Named], Named]
P = ParamSpec("P")
T = TypeVar("T")

_WARM_UP_CALLS = 3
_constants: dict[Hashable, Tensor] = {}


def constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    """A table of numbers that is sent to a device only once, since a step cannot wait for that."""
    if (values, device) not in _constants:
        with torch.inference_mode(False):
            _constants[values, device] = torch.tensor(values, device=device)
    return _constants[values, device]


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """For a function without side effects. If torch cannot compile it, it runs as it is."""
    fast, calls, has_failed = torch.compile(function, dynamic=False), 0, False

    def call(*arguments: P.args, **named: P.kwargs) -> T:
        nonlocal calls, has_failed
        calls += 1
        if calls > 1 and not has_failed:  # the first fills the caches, which are not traced
            try:
                with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
                    return fast(*arguments, **named)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # torch's compilers share no base class
                has_failed, cause = True, str(error).strip().partition("\n")[0]
                cli.warn(f"torch cannot compile the network, so it runs as it is: {cause:.200}")
        return function(*arguments, **named)

    return call


class Replayed:
    """Records a step's kernels once for each shape of its inputs, and then launches them as one.

    The step must read no value back, and all that changes must be a tensor. Its Python code does
    not run again.
    """

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._stream = step, torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()  # its graphs take turns, so they share memory
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Named, Named]] = {}

    def __call__(self, inputs: Named) -> Named:
        with torch.cuda.device(self._stream.device):
            return self._run(inputs)

    def _run(self, inputs: Named) -> Named:
        shapes = tuple(each.shape for each in inputs.values())
        self._calls[shapes] += 1
        if self._calls[shapes] <= _WARM_UP_CALLS:
            return self._warm_up(inputs)
        if shapes not in self._graphs:
            graph, kept = torch.cuda.CUDAGraph(), {n: each.clone() for n, each in inputs.items()}
            # Another thread may be sending the next batch meanwhile.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                self._graphs[shapes] = graph, kept, self._step(kept)
        graph, kept, outputs = self._graphs[shapes]
        for name, each in inputs.items():
            kept[name].copy_(each)
        graph.replay()
        return {name: each.clone() for name, each in outputs.items()}

    def _warm_up(self, inputs: Named) -> Named:
        """Libraries set themselves up at their first calls on a stream, which no graph can hold."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            outputs = self._step(inputs)
        torch.cuda.synchronize()
        return outputs


def replayed(step: Step, *networks: Network) -> Step:
    """As a CUDA graph, if the `networks` that it runs are on such a GPU and allow that."""
    allows = all(each.device.type == "cuda" and each.never_waits for each in networks)
    return Replayed(step, networks[0].device) if allows else step
