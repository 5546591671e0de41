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


def replayed(step: Step, *networks: Network) -> Step:
    """As a CUDA graph for each shape of its inputs, if the `networks` that it runs allow that.

    The step must read no value back, and all that changes must be a tensor. Its Python code does
    not run again.
    """
    if not all(each.device.type == "cuda" and each.never_waits for each in networks):
        return step
    stream, calls = torch.cuda.Stream(networks[0].device), Counter[Hashable]()
    pool = torch.cuda.graph_pool_handle()  # its graphs take turns, so they share memory
    graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Named, Named]] = {}

    def replay(inputs: Named) -> Named:
        shapes = tuple(each.shape for each in inputs.values())
        calls[shapes] += 1
        with torch.cuda.device(stream.device):
            # Libraries set themselves up at their first calls on a stream, which no graph can hold.
            if calls[shapes] <= _WARM_UP_CALLS:
                torch.cuda.synchronize()
                with torch.cuda.stream(stream):
                    outputs = step(inputs)
                torch.cuda.synchronize()
                return outputs
            if shapes not in graphs:
                graph, kept = torch.cuda.CUDAGraph(), {n: t.clone() for n, t in inputs.items()}
                # Another thread may be pinning the next batch meanwhile.
                with torch.cuda.graph(graph, pool, stream, "thread_local"):
                    graphs[shapes] = graph, kept, step(kept)
            graph, kept, outputs = graphs[shapes]
            for name, each in inputs.items():
                kept[name].copy_(each)
            graph.replay()
            return {name: each.clone() for name, each in outputs.items()}

    return replay
