"""Samples a second for each preset, in fp32, in bf16, and compiled, on the device at hand.

python -m benchmarks.training data/shards --device cuda --batch-size 2048 --compiled
"""

import time
from collections.abc import Iterator
from itertools import islice

import torch
import tyro

from mj_agent import PRESETS, Head, Model
from mj_agent.hardware import find_device, has_bf16, keep_freed_memory
from mj_datasets import Batch, Dataset, Stream
from mj_trainer.supervised.learner import Learner
from mj_trainer.supervised.settings import TrainSettings
from mj_trainer.world import World


def measure(learner: Learner, batches: Iterator[Batch], seconds: float) -> str:
    for batch in islice(batches, 2):
        float(learner.step([batch], 0, 1e-4)["total"])
    rows, waiting, start = 0, 0.0, time.perf_counter()
    while (asked := time.perf_counter()) - start < seconds:
        batch = next(batches)
        waiting += time.perf_counter() - asked
        losses, rows = learner.step([batch], 0, 1e-4), rows + len(batch)
    float(losses["total"])  # waits for the GPU
    spent = time.perf_counter() - start
    return f"{rows / spent:,.0f}/s, data wait {waiting / spent:.1%}"


def main(
    shards: str,
    /,
    device: str = "auto",
    batch_size: int = 512,
    compiled: bool = False,
    seconds: float = 3,
) -> None:
    keep_freed_memory()
    dataset, world = Dataset(shards), World(find_device(device))
    layouts = dataset.layout, dataset.hidden_layout
    batches = iter(Stream(dataset, batch_size=batch_size, hidden=True, epochs=None))
    ways = {"fp32": TrainSettings(precision="fp32")}
    if has_bf16(world.device):
        ways["bf16"] = TrainSettings(precision="bf16")
    if compiled:
        ways["compiled"] = TrainSettings()
    for name, network in PRESETS.items():
        for way, settings in ways.items():
            torch.compiler.reset()
            model = Model(network, Head)
            learner = Learner(model, settings, world, layouts, compiled=way == "compiled")
            size = sum(parameter.numel() for parameter in model.network.parameters())
            print(
                f"{name}, {size:,} parameters, {way}: {measure(learner, batches, seconds)}",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
