"""mj-train, but every rank also saves its own weights beside the file that WEIGHTS names."""

import os
import sys

from safetensors.torch import save_file

from mj_trainer.commands.train import main
from mj_trainer.supervised.loop import Loop

if __name__ == "__main__":
    train = Loop.train

    def train_and_save(loop):
        train(loop)
        save_file(loop.learner.tensors(), f"{os.environ['WEIGHTS']}{loop.world.rank}")

    Loop.train = train_and_save
    sys.exit(main())
