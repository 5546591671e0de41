"""A network with all that is needed to use it: the features it reads and the heads it has."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mj_agent.model import policy
from mj_agent.model.graphs import Named, Step, compiled, constant, replayed
from mj_agent.model.hardware import has_bf16, in_bf16, padded
from mj_agent.model.policy import Floats, Prediction, legal_masks, masked
from mj_agent.networks.contract import HEAD_OF, Outputs
from mj_agent.networks.heads import EXTRA_HEADS, Head
from mj_agent.networks.observations import Reader
from mj_agent.networks.registry import find_network, name_for
from mj_datasets.loading.packed import action_fields, as_tensor
from mj_engine.features.declarations import FEATURES
from mj_engine.features.layout import Layout
from mj_engine.features.symmetry import SYMMETRIES, byte_sources, choice_images, kind_images
from mj_engine.hand.tiles import KINDS

_GPU_ROWS = 8192  # at once
_CALLS_TO_REPLAY, _CALLS_TO_COMPILE = 100, 10_000  # of one size; by then each would have paid


class Model:
    """Starts with random weights; `load_model` gives a trained one.

    The class of `settings` says which network it is, unless `network_name` does.
    """

    def __init__(
        self,
        settings: Any,
        heads: Iterable[Head],
        features: Sequence[str] = FEATURES.names,
        history: Sequence[dict[str, Any]] = (),
        extras: Iterable[str] = (),
        *,
        network_name: str | None = None,
        players: int = 4,
    ) -> None:
        self.settings = settings
        self.players = players
        """Of the games that it learned from, and can play."""
        self.features = tuple(features)
        self.history = list(history)
        """A record of each run that trained it, oldest first: data, steps and results."""
        self.network_name = network_name or name_for(settings)
        self.network = find_network(self.network_name)(settings, self.features)
        self.network.use_heads(heads, extras)
        self.network.eval()
        self._readers: dict[Hashable, Reader] = {}
        self._calls: Counter[int] = Counter()
        self._steps: dict[Hashable, Step] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_steps": {}}  # those would go on running this one's network

    @property
    def heads(self) -> frozenset[Head]:
        """The heads that were trained."""
        return self.network.heads

    @property
    def extras(self) -> tuple[str, ...]:
        """Those of `EXTRA_HEADS` that were trained."""
        return self.network.extras

    @property
    def forecasts(self) -> tuple[str, ...]:
        """The names of its trained outputs, but for the moves."""
        return *(name for name, head in HEAD_OF.items() if head in self.heads), *self.extras

    @property
    def device(self) -> torch.device:
        return self.network.device

    def uses_bf16(self, precision: str | None) -> bool:
        """What `--precision` comes to on its device. None is fp32 on a CPU, and auto elsewhere."""
        precision = precision or ("fp32" if self.device.type == "cpu" else "auto")
        gains = self.device.type != "cpu" or self.network.gains_from_cpu_bf16
        return precision == "bf16" or (precision == "auto" and gains and has_bf16(self.device))

    def reader(self, layout: Layout = FEATURES) -> Reader:
        key = layout.names, layout.width, self.device
        if key not in self._readers:
            history = self.network.reads_history
            self._readers[key] = Reader(layout, self.features, self.device, history)
        return self._readers[key]

    def predict(
        self,
        features: NDArray[np.uint8],
        actions: NDArray[np.void],
        *,
        symmetries: int = 1,
        layout: Layout = FEATURES,
        memory: Floats | None = None,
        bf16: bool = False,
        forecasts: bool = True,
    ) -> Prediction:
        """Judge packed rows. Of their ACTION records, only what is legal is read.

        Logits are averaged over the first `symmetries`: 6 takes every order of the suits, and 12
        their mirror images too. `memory` is from the prediction for each seat's last decision.
        `bf16` is faster where the hardware has it, and may turn a close call the other way.
        Without `forecasts` it gives only the moves and the memory, which may be faster.
        """
        wanted = self.forecasts if forecasts else ()
        outputs = self.judge(features, actions, symmetries, layout, memory, bf16, wanted)
        return policy.prediction_of(outputs)

    def judge(
        self,
        features: NDArray[np.uint8],
        actions: NDArray[np.void],
        symmetries: int = 1,
        layout: Layout = FEATURES,
        memory: Floats | None = None,
        bf16: bool = False,
        wanted: Collection[str] = (),
    ) -> Outputs:
        """What `predict` works from, on the device. The logits are those of a `Prediction`."""
        if not 1 <= symmetries <= SYMMETRIES:
            raise ValueError(f"symmetries must be from 1 to {SYMMETRIES}, not {symmetries}")
        if features.shape != (len(actions), layout.width):
            raise ValueError(f"expected {len(actions)} rows of {layout.width} bytes")
        at_once = self.network.cpu_rows * (2 if bf16 else 1)
        at_once = max((at_once if self.device.type == "cpu" else _GPU_ROWS) // symmetries, 1)
        if not len(features):  # a blank row still gives the answer its shapes
            features, memory = np.zeros((1, layout.width), np.uint8), None
        run, parts = partial(self.run, layout=layout, bf16=bf16, wanted=wanted), []
        for cut in (slice(row, row + at_once) for row in range(0, len(features), at_once)):
            given = features[cut], None if memory is None else memory[cut]
            parts.append(_averaged(run, *given, symmetries, layout))
        joined = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        outputs = Outputs.of(joined).first(len(actions))
        choices, kinds = legal_masks(action_fields(as_tensor(actions, self.device)))
        choices &= constant(policy.known_choices(self.heads), self.device)
        trained = constant(policy.known_tiles(self.heads), self.device)
        return outputs._replace(
            choices=masked(outputs.choices, choices),
            tiles=masked(outputs.tiles * trained[:, None], kinds),
        )

    @torch.no_grad()
    def run(
        self,
        rows: NDArray[np.uint8],
        memory: Floats | None,
        layout: Layout,
        bf16: bool,
        wanted: Collection[str] | None = None,
    ) -> Outputs:
        """The network's own outputs for one batch, on its device; by default with its forecasts."""
        given: dict[str, Any] = {"rows": rows} | ({} if memory is None else {"memory": memory})
        inputs = {name: padded(as_tensor(each, self.device), bf16) for name, each in given.items()}
        wanted = self.forecasts if wanted is None else tuple(wanted)
        step: Step = partial(self._forward, read := self.reader(layout), bf16, wanted)
        # Only one thread may record a graph at a time.
        if self.device.type == "cuda" and threading.current_thread() is threading.main_thread():
            self._calls[size := len(inputs["rows"])] += 1
            if self._calls[size] >= _CALLS_TO_REPLAY:
                compiles = self._calls[size] >= _CALLS_TO_COMPILE
                if (key := (read, bf16, wanted, compiles, *inputs)) not in self._steps:
                    self._steps[key] = replayed(compiled(step) if compiles else step, self.network)
                step = self._steps[key]
        return Outputs.of(step(inputs)).first(len(rows))

    def _forward(self, read: Reader, bf16: bool, wanted: Collection[str], inputs: Named) -> Named:
        with in_bf16(self.device, bf16):
            return self.network(read(inputs["rows"], wanted, inputs.get("memory"))).by_name()


def _averaged(
    run: Callable[..., Outputs], rows: np.ndarray, memory: Any, symmetries: int, layout: Layout
) -> Named:
    if symmetries == 1:
        return run(rows, memory).by_name()
    images = np.concatenate([rows[:, sources] for sources in byte_sources(layout)[:symmetries]])
    if memory is not None:
        is_by_kind = memory.ndim > 2 and memory.shape[-1] == KINDS
        sources = kind_images()[:symmetries].argsort()
        memory = np.concatenate([memory[..., s] if is_by_kind else memory for s in sources])
    by_kind = "tiles", "waits", *(name for name, head in EXTRA_HEADS.items() if head.by_kind)
    places = {"choices": choice_images(), **dict.fromkeys(by_kind, kind_images())}
    averages = {}
    for name, output in run(images, memory).by_name().items():
        each = list(output.chunk(symmetries))
        if name in places:
            each = [part[..., places[name][s]] for s, part in enumerate(each)]
        averages[name] = each[0] if name == "memory" else torch.stack(each).mean(0)
    return averages
