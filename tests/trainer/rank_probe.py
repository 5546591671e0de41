"""A training command, named first, in which every rank saves its weights to $WEIGHTS<rank>."""

import os
import sys

from safetensors.torch import save_file

from mj_trainer.commands import rl, train
from mj_trainer.rl.loop import Loop as SelfPlayLoop
from mj_trainer.supervised.loop import Loop as SupervisedLoop

if __name__ == "__main__":
    is_rl = sys.argv.pop(1).endswith("mj-rl")
    command, loop_type = (rl, SelfPlayLoop) if is_rl else (train, SupervisedLoop)
    run = loop_type.train

    def run_and_save(loop):
        run(loop)
        save_file(loop.learner.tensors(), f"{os.environ['WEIGHTS']}{loop.world.rank}")

    loop_type.train = run_and_save
    sys.exit(command.main())
