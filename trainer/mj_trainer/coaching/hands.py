"""Teaching a coach the hands of real players, from shards."""

import time
from pathlib import Path

import numpy as np
import torch

from mj_agent.model.checkpoint import read_tensors, write_tensors
from mj_agent.search.hands.model import HandModel
from mj_common import cli
from mj_datasets import Dataset, Stream
from mj_engine.features.declarations import BUILT_IN
from mj_trainer.run.optimizer import Optimizer
from mj_trainer.run.world import World

_KEY = "mjforge.hands"
_BATCH, _RATE, _WARMUP = 512, 0.004, 50
_EARLY_WALL, _EARLY_SHARE = 46, 0.25  # early rows are many, and tell little
_SECONDS_BETWEEN_SAVES = 60


def learn_hands(model: HandModel, dataset: Dataset, epochs: float, state: Path) -> float:
    """Goes on from `state`, if that is of the same job. Returns the surprise of the last rows."""
    stream = Stream(dataset, "train", _BATCH, hidden=True, epochs=None)
    steps = max(round(epochs * stream.batches_per_epoch), 1)
    job = {"version": 1, "dataset": dataset.manifest.digest, "steps": steps}
    done, surprise = 0, 0.0
    if state.exists():
        weights, saved = read_tensors(state, _KEY, 1)
        if job.items() <= saved.items():
            model.load_state_dict(weights)
            stream.load_state_dict(saved["stream"])
            done, surprise = saved["done"], saved["surprise"]
    optimizer = Optimizer(model, World(torch.device("cpu")), weight_decay=0.02)
    saved_at = time.monotonic()
    with cli.Progress("Learning hands", steps, "steps", done=done) as progress:
        for step, batch in zip(range(done, steps), stream, strict=False):
            features = batch.features[:, : BUILT_IN.width]
            is_late = BUILT_IN.unpack(features, "wall") < _EARLY_WALL
            is_lucky = np.random.default_rng(step).random(len(batch)) < _EARLY_SHARE
            kept = (batch.weights > 0) & (is_late | is_lucky | (np.arange(len(batch)) == 0))
            assert batch.hidden is not None
            (loss := model.surprise(features[kept], batch.hidden[kept], step)).backward()
            rate = _RATE * min((1 + step - done) / _WARMUP, 1 - step / steps)
            optimizer.step(torch.tensor(rate))
            surprise += (loss.item() - surprise) / min(step + 1, 100)
            if step + 1 == steps or time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                reached = {"done": step + 1, "surprise": surprise, "stream": stream.state_dict()}
                write_tensors(state, model.state_dict(), _KEY, job | reached)
                saved_at = time.monotonic()
            progress.advance()
    return surprise
