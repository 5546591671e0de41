"""Training and inference for each preset, with every head, on all cores or on a GPU."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch

from benchmarks.measuring import Figure, Section, rate
from mj_agent import PRESETS, Head, Model
from mj_agent.model.hardware import find_device, has_bf16
from mj_agent.networks.settings import QUICK_PRESETS
from mj_common.processes import keep_freed_memory
from mj_datasets import Batch, Dataset, Stream
from mj_trainer.run.world import World
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.settings import TrainSettings

SECONDS = 2
_PRECISION = {"fp32": "fp32", "bf16": "bf16", "compiled": "auto"}


def training_rate(learner: Learner, batches: Iterator[Batch], at_once: int) -> float:
    world = World(learner.model.device)
    prepared = (each for each, _ in world.fed((learner.stacked([b], 0), None) for b in batches))

    def steps() -> int:
        some = list(islice(prepared, at_once))
        losses = [learner.step(batch, 0, 1e-4) for batch in some]
        float(losses[-1]["total"])  # waits for the GPU
        return sum(batch["weights"].numel() for batch in some)

    steps()
    return rate(steps, SECONDS)


def inference_rate(model: Model, batch: Batch, bf16: bool) -> float:
    predict = partial(model.predict, batch.features, batch.actions, bf16=bf16)
    predict()
    return rate(lambda: len(predict().choice_logits), SECONDS / 2)


def measure(shards: Path, device: str, batch_size: int, compiled: bool) -> list[Section]:
    keep_freed_memory()
    dataset, world = Dataset(shards), World(find_device(device))
    layouts = dataset.layout, dataset.hidden_layout
    batches = list(islice(Stream(dataset, batch_size=batch_size, hidden=True, epochs=None), 64))
    ways = ["fp32", *["bf16"] * has_bf16(world.device), *["compiled"] * compiled]
    training, inference = [], []
    for preset, network in (QUICK_PRESETS | PRESETS).items():
        for way in ways:
            torch.compiler.reset()
            model = Model(network, Head)
            model.network.to(world.device)
            size = sum(parameter.numel() for parameter in model.network.parameters())
            name = f"{preset}, {size:,} parameters, {way}"
            settings = TrainSettings("all", {"precision": _PRECISION[way]})
            learner = Learner(model, settings, world, layouts, compiled=way == "compiled")
            at_once = 1 if world.device.type == "cpu" else 16
            training.append(Figure(name, training_rate(learner, cycle(batches), at_once)))
            if way != "compiled":
                inference.append(Figure(name, inference_rate(model, batches[0], way == "bf16")))
    where = f"{torch.get_num_threads()} cores" if world.device.type == "cpu" else world.device
    return [
        Section(f"Training on {where}", "samples/s", training),
        Section(f"Inference on {where}", "decisions/s", inference),
    ]
