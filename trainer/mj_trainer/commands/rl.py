"""mj-rl ppo --init data/runs/all --minutes 30
torchrun --nproc-per-node 8 --no-python mj-rl impala --init data/runs/all --minutes 600
"""

from collections.abc import Sequence
from dataclasses import dataclass

import tyro

from mj_common import cli
from mj_trainer.commands.options import train_command
from mj_trainer.rl.settings import Algorithm, RlSettings


@dataclass
class RlOptions(cli.DataOptions):
    """Improve a model by self-play. The same command resumes a stopped run."""

    method: tyro.conf.Positional[Algorithm]
    """ppo learns by the clipped ratio, impala by V-trace, and value by regressing moves' values."""


def main(argv: Sequence[str] | None = None) -> int:
    return train_command("mj-rl", RlOptions, RlSettings, "mj_trainer.rl.method:SelfPlay", argv)
