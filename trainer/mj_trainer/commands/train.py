"""mj-train discard
torchrun --nproc-per-node 8 -m mj_trainer all --preset large --epochs 3
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from mj_common import cli
from mj_trainer.config import from_file
from mj_trainer.launch import own_arguments
from mj_trainer.supervised.settings import Target, TrainSettings


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class TrainOptions(TrainSettings, cli.DataOptions):
    """Train a model to make the moves in a dataset. The same command resumes a stopped run."""

    target: tyro.conf.Positional[Target]
    """What to learn: one sort of decision, or all of them in one network that can play."""
    config: Path | None = None
    """A TOML file with lines such as `batch_size = 1024`. Flags take precedence over it."""


def with_config(options: TrainOptions, arguments: Sequence[str]) -> TrainOptions:
    return replace(options, **from_file(options.config, TrainSettings, arguments))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = own_arguments(argv)

    def command(options: TrainOptions) -> cli.Result | None:
        options = with_config(options, arguments)
        options.check()
        from mj_trainer.supervised.training import train

        return train(options.target, options, options.folder)

    return cli.run("mj-train", TrainOptions, command, arguments, once=("--player", "--where"))
