"""A training command, named first, in which every rank saves its weights to $WEIGHTS<rank>."""

import os
import sys

from safetensors.torch import save_file

from mj_trainer.commands import rl, train
from mj_trainer.run import driver

if __name__ == "__main__":
    command = rl if sys.argv.pop(1).endswith("mj-rl") else train
    run = driver._train

    def run_and_save(method, *arguments):
        run(method, *arguments)
        save_file(method.tensors(), f"{os.environ['WEIGHTS']}{method.world.rank}")

    driver._train = run_and_save
    sys.exit(command.main())
