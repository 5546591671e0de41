"""Muon for the matrices and AdamW for the rest, their schedule, and a moving average of weights."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mj_agent.model.conformance import random_rows
from mj_agent.model.model import Model
from mj_engine.features.declarations import FEATURES
from mj_trainer.run.folder import within

_NARROWEST_MATRIX = 16  # narrower ones are output layers, whose rows are unrelated
_ADAM_UPDATE_SIZE = 0.2  # the usual RMS of AdamW's update: scaled to it, Muon shares its rate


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


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised.

    torch's own takes one matrix at a time and always in bfloat16, which on a CPU without it costs
    half as much again as the rest of a step.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, bf16: bool) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": 0.0, "momentum": 0.95, "weight_decay": weight_decay})
        self._dtype = torch.bfloat16 if bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]  # one for the whole stack
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            state["momentum"].lerp_(gradients, 1 - group["momentum"])
            ahead = gradients.lerp_(state["momentum"], group["momentum"])
            updates = orthogonalise(ahead.to(self._dtype)).float().contiguous()
            size = _ADAM_UPDATE_SIZE * max(matrices[0].shape) ** 0.5
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
            torch._foreach_add_(matrices, updates.unbind(), alpha=-rate * size)


class Optimizer:
    """Steps every parameter of `network` that is not frozen."""

    def __init__(
        self, network: nn.Module, *, muon: bool, weight_decay: float, clip: float, bf16: bool
    ) -> None:
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self._clip = clip
        matrices = [p for p in self.parameters if _is_matrix(p)]
        groups = [{"params": [p for p in self.parameters if not _is_matrix(p)], "weight_decay": 0}]
        self._parts: dict[str, torch.optim.Optimizer] = {}
        if muon and matrices:
            self._parts["muon"] = Muon(matrices, weight_decay, bf16)
        else:
            groups.append({"params": matrices, "weight_decay": weight_decay})
        self._parts["adamw"] = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def step(self, rate: float) -> None:
        """Apply the gradients and clear them."""
        nn.utils.clip_grad_norm_(self.parameters, self._clip)
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = rate
            part.step()
            part.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        """The state, flat, as safetensors takes it."""
        return {
            f"{name}/{index}/{key}": tensor
            for name, part in self._parts.items()
            for index, state in part.state_dict()["state"].items()
            for key, tensor in state.items()
        }

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        for name, part in self._parts.items():
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for path, tensor in within(tensors, name).items():
                index, key = path.split("/")
                state[int(index)][key] = tensor.clone()
            part.load_state_dict({**part.state_dict(), "state": dict(state)})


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


def update_average(
    average: nn.Module, network: nn.Module, decay: float, step: int, reach: float = 1 / 20
) -> None:
    """An exponential moving average, which at most looks back over `reach` of the steps so far."""
    update = get_ema_multi_avg_fn(min(decay, step / (step + 1 / reach)))
    update(list(average.parameters()), list(network.parameters()), step)
    for kept, buffer in zip(average.buffers(), network.buffers(), strict=True):
        kept.copy_(buffer)  # such as the statistics of a batch norm
