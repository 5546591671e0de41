"""Muon for the matrices and AdamW for the rest, their schedule, and a moving average of weights."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mj_agent import Model
from mj_agent.model.conformance import random_rows
from mj_engine import FEATURES
from mj_trainer.run.world import World

_NARROWEST_MATRIX = 16  # narrower ones are output layers, whose rows are unrelated
_ADAM_UPDATE_SIZE = 0.2  # the usual RMS of AdamW's update: scaled to it, Muon shares its rate
_MOMENTUM, _MOMENTS = 0.95, ("exp_avg", "exp_avg_sq")
_adamw = partial(adamw, beta1=0.9, beta2=0.99, eps=1e-8, fused=True, amsgrad=False, maximize=False)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of a stack of matrices near 1, by Newton-Schulz iteration.

    The coefficients are Keller Jordan's, as in `torch.optim.Muon`.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-7)
    # A dead unit's momentum dwindles until its products underflow, which a CPU is very slow at.
    x = nn.functional.hardshrink(x, 1e-8)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


class Optimizer:
    """Steps every parameter of `network` that is not frozen, by the ranks' mean gradient.

    Its state and its rate are tensors on the device, so that a CUDA graph can hold a step.
    """

    def __init__(
        self,
        network: nn.Module,
        world: World,
        muon: bool = True,
        weight_decay: float = 0,
        clip: float = 1,
        bf16: bool = False,
    ) -> None:
        self._parameters: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
        self._world, self._weight_decay, self._clip = world, weight_decay, clip
        self._dtype = torch.bfloat16 if bf16 else torch.float32
        self._state: dict[str, Tensor] = {}
        matrices = [p for p in self._parameters if _is_matrix(p)]
        others = [p for p in self._parameters if not _is_matrix(p)]
        self._stacks, self._groups, first = [], [], 0
        for shape in dict.fromkeys(matrix.shape for matrix in matrices if muon):
            stack = [matrix for matrix in matrices if matrix.shape == shape]
            self._stacks.append((stack, self._zeros(f"muon/{first}/momentum", len(stack), *shape)))
            first += len(stack)
        decayed = [] if muon else matrices
        for first, group, decay in (0, others, 0), (len(others), decayed, weight_decay):
            names = [(f"adamw/{first + index}", each.shape) for index, each in enumerate(group)]
            moments = [[self._zeros(f"{n}/{key}", *size) for n, size in names] for key in _MOMENTS]
            steps = [self._zeros(f"{name}/step") for name, _ in names]
            self._groups.append((group, moments, steps, decay))

    def _zeros(self, name: str, *shape: int) -> Tensor:
        return self._state.setdefault(name, torch.zeros(shape, device=self._world.device))

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        """Apply the gradients and clear them."""
        self._world.average(_gradients(self._parameters))
        nn.utils.clip_grad_norm_(self._parameters, self._clip)
        for stack, momentum in self._stacks:
            self._muon(stack, momentum, rate)
        for group, (means, squares), steps, decay in self._groups:
            _adamw(group, _gradients(group), means, squares, [], steps, lr=rate, weight_decay=decay)
        for parameter in self._parameters:
            parameter.grad = None

    def _muon(self, stack: list[Any], momentum: Tensor, rate: Tensor) -> None:
        """Nesterov momentum, orthogonalised. torch's own takes one matrix at a time and always in
        bfloat16, which on a CPU without it costs half as much again as the rest of a step."""
        gradients = torch.stack(_gradients(stack))
        momentum.lerp_(gradients, 1 - _MOMENTUM)
        updates = orthogonalise(gradients.lerp_(momentum, _MOMENTUM).to(self._dtype)).float()
        updates = updates * (_ADAM_UPDATE_SIZE * max(stack[0].shape) ** 0.5)
        if self._weight_decay:
            updates = updates.add(torch.stack(stack), alpha=self._weight_decay)
        torch._foreach_sub_(stack, (updates * rate).contiguous().unbind())

    def state_dict(self) -> dict[str, Tensor]:
        return self._state

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            self._state[name].copy_(tensor)


def _gradients(parameters: Iterable[Any]) -> list[Tensor]:
    return [parameter.grad for parameter in parameters]


def freeze_unreached(model: Model, wanted: Collection[str]) -> None:
    """Freeze the parameters that neither the moves nor the `wanted` outputs depend on.

    A gradient finds them, so no network need say. Ranks would wait for theirs for ever.
    """
    network = model.network
    free = [parameter for parameter in network.parameters() if parameter.requires_grad]
    outputs = network(model.reader()(random_rows(FEATURES, 32), wanted))
    total = torch.stack([each.sum() for each in outputs._replace(memory=None).by_name().values()])
    gradients = torch.autograd.grad(total.sum(), free, allow_unused=True)
    for parameter, gradient in zip(free, gradients, strict=True):
        parameter.requires_grad_(gradient is not None)


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim == 2 and min(parameter.shape) >= _NARROWEST_MATRIX


def schedule(progress: float, warmup: float, decay: float) -> float:
    """The share of the peak rate: up over a run's first `warmup`, down over its last `decay`."""
    rising = progress / warmup if warmup else 1
    falling = (1 - progress) / decay if decay else 1
    return max(min(rising, 1, falling), 0)


def average_decay(most: float, step: int, reach: float = 1 / 20) -> float:
    """So that a moving average looks back over no more than `reach` of the steps so far."""
    return min(most, step / (step + 1 / reach))


@torch.no_grad()
def update_average(average: nn.Module, network: nn.Module, decay: Tensor) -> None:
    kept: list[Tensor] = list(average.parameters())
    newest: list[Tensor] = list(network.parameters())
    torch._foreach_sub_(kept, newest)
    torch._foreach_mul_(kept, decay)
    torch._foreach_add_(kept, newest)
    for own, buffer in zip(average.buffers(), network.buffers(), strict=True):
        own.copy_(buffer)  # such as the statistics of a batch norm
