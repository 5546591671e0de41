"""A network with all that is needed to use it: the features it reads and the heads it has."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mj_agent.model.hardware import padded
from mj_agent.model.policy import LEGAL_KINDS, MASKED, TILE_HEADS, Floats, Prediction, known_choices
from mj_agent.networks.network import VALUE_UNIT, Network, Outputs
from mj_agent.networks.rank import STANDING
from mj_agent.networks.settings import EXTRA_HEADS, Head, NetworkSettings
from mj_agent.networks.trunk import Inputs
from mj_common.errors import MjError
from mj_datasets.loading.tensors import Expander, bit_masks
from mj_engine.features.declarations import FEATURES
from mj_engine.features.layout import Layout
from mj_engine.features.symmetry import SYMMETRIES, byte_sources, choice_images, kind_images
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import CHOICES

_CPU_ROWS, _GPU_ROWS = 128, 8192  # at once: on a CPU, more in fp32 would spill from the cache


class Reader:
    """Turns rows that are packed in `layout` into a network's inputs, on its device."""

    def __init__(self, layout: Layout, features: Sequence[str], device: torch.device) -> None:
        if missing := [name for name in (*features, *STANDING) if name not in layout.names]:
            raise MjError(
                f"The model reads features that the data lacks: {', '.join(missing)}. "
                "Build the shards again with this version of mjforge."
            )
        self._features = Expander(layout, features, device)
        self._standing = Expander(layout, STANDING, device)

    def __call__(self, rows: NDArray[np.uint8] | Tensor) -> Inputs:
        return Inputs(*self._features(rows), self.standing(rows))

    def standing(self, rows: NDArray[np.uint8] | Tensor) -> Tensor:
        return self._standing(rows)[1]


class Model:
    """Starts with random weights; `load_model` gives a trained one."""

    def __init__(
        self,
        settings: NetworkSettings,
        heads: Iterable[Head],
        features: Sequence[str] = FEATURES.names,
        history: Sequence[dict[str, Any]] = (),
        extras: Iterable[str] = (),
    ) -> None:
        self.settings = settings
        self.features = tuple(features)
        self.history = list(history)
        """A record of each run that trained it, oldest first: data, steps and results."""
        self.network = Network(
            settings,
            planes=len(FEATURES.plane_channels(features).strip),
            scalars=len(FEATURES.scalar_channels(features).byte),
            standing=len(FEATURES.scalar_channels(STANDING).byte),
        )
        self.network.use_heads(heads, extras)
        self._readers: dict[tuple[tuple[str, ...], torch.device], Reader] = {}

    @property
    def heads(self) -> frozenset[Head]:
        """The heads that were trained."""
        return self.network.heads

    @property
    def extras(self) -> tuple[str, ...]:
        """Those of `EXTRA_HEADS` that were trained."""
        return tuple(self.network.extra_heads)

    @property
    def device(self) -> torch.device:
        return self.network.token_of_kind.device

    def reader(self, layout: Layout = FEATURES) -> Reader:
        key = layout.names, self.device
        if key not in self._readers:
            self._readers[key] = Reader(layout, self.features, self.device)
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
    ) -> Prediction:
        """Judge packed rows. Of their ACTION records, only what is legal is read.

        Logits are averaged over the first `symmetries`: 6 takes every order of the suits, and 12
        their mirror images too. `memory` is from the prediction for each seat's last decision.
        `bf16` is faster where the hardware has it, and may turn a close call the other way.
        """
        if not 1 <= symmetries <= SYMMETRIES:
            raise ValueError(f"symmetries must be from 1 to {SYMMETRIES}, not {symmetries}")
        if features.shape != (len(actions), layout.width):
            raise ValueError(f"expected {len(actions)} rows of {layout.width} bytes")
        at_once = _CPU_ROWS * (2 if bf16 else 1) if self.device.type == "cpu" else _GPU_ROWS
        at_once = max(at_once // symmetries, 1)
        if not len(features):  # a blank row still gives the answer its shapes
            features, memory = np.zeros((1, layout.width), np.uint8), None
        parts = [
            self._average(
                features[cut], None if memory is None else memory[cut], symmetries, layout, bf16
            )
            for cut in (slice(row, row + at_once) for row in range(0, len(features), at_once))
        ]
        joined = {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}
        return self._interpret(Outputs.of(joined).first(len(actions)), actions)

    @torch.no_grad()
    def run(
        self, rows: NDArray[np.uint8], memory: Floats | None, layout: Layout, bf16: bool
    ) -> Outputs:
        """The network's own outputs for one batch, on its device."""

        def sent(values: NDArray[Any]) -> Tensor:
            return padded(torch.from_numpy(values.copy()).to(self.device), bf16)

        inputs = self.reader(layout)(sent(rows))
        inputs = inputs._replace(memory=None if memory is None else sent(memory))
        with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
            return self.network(inputs).first(len(rows))

    def _average(
        self,
        rows: NDArray[np.uint8],
        memory: Floats | None,
        symmetries: int,
        layout: Layout,
        bf16: bool,
    ) -> dict[str, Tensor]:
        if symmetries == 1:
            return self.run(rows, memory, layout, bf16).by_name()
        images = np.concatenate([rows[:, sources] for sources in byte_sources(layout)[:symmetries]])
        if memory is not None:
            memory = np.concatenate(
                [memory[..., kinds.argsort()] for kinds in kind_images()[:symmetries]]
            )
        by_kind = "tiles", "waits", *(name for name in self.extras if EXTRA_HEADS[name].by_kind)
        places = {"choices": choice_images(), **dict.fromkeys(by_kind, kind_images())}
        averages = {}
        for name, output in self.run(images, memory, layout, bf16).by_name().items():
            each = list(output.chunk(symmetries))
            if name in places:
                each = [part[..., places[name][s]] for s, part in enumerate(each)]
            averages[name] = each[0] if name == "memory" else torch.stack(each).mean(0)
        return averages

    def _interpret(self, outputs: Outputs, actions: NDArray[np.void]) -> Prediction:
        choices = bit_masks(actions["legal_choices"], CHOICES).numpy()
        tiles = np.stack([bit_masks(actions[name], KINDS).numpy() for name in LEGAL_KINDS], axis=1)
        trained = np.array([head in self.heads for head in TILE_HEADS])[:, None]
        answers: dict[str, Any] = {
            "choice_logits": np.where(
                choices & known_choices(self.heads), outputs.choices.numpy(), MASKED
            ),
            "tile_logits": np.where(tiles, outputs.tiles.numpy() * trained, MASKED),
        }
        if outputs.tenpai is not None and outputs.waits is not None:
            answers["tenpai"] = outputs.tenpai.sigmoid().numpy()
            answers["waits"] = outputs.waits.sigmoid().numpy()
        if outputs.value is not None:
            answers["value"] = outputs.value[:, 0].numpy() * VALUE_UNIT
            answers["win"], answers["deal_in"] = outputs.value[:, 1:].sigmoid().numpy().T
        if outputs.orders is not None:
            answers["placements"] = self.network.rank_head.placements(outputs.orders).numpy()
        if outputs.memory is not None:
            answers["memory"] = outputs.memory.numpy()
        if outputs.extras:
            answers["extras"] = {name: each.numpy() for name, each in outputs.extras.items()}
        return Prediction(**answers)
