"""mj-train discard
torchrun --nproc-per-node 8 -m mj_trainer all --preset large --epochs 3
"""

from collections.abc import Sequence
from dataclasses import dataclass

import tyro

from mj_common import cli
from mj_trainer.commands.options import train_command
from mj_trainer.supervised.settings import Target, TrainSettings


@dataclass
class TrainOptions(cli.DataOptions):
    """Train a model to make the moves in a dataset. The same command resumes a stopped run."""

    target: tyro.conf.Positional[Target]
    """What to learn: one sort of decision, or all of them in one network that can play."""


def main(argv: Sequence[str] | None = None) -> int:
    method = "mj_trainer.supervised.method:Supervised"
    return train_command("mj-train", TrainOptions, TrainSettings, method, argv)
