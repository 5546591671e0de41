"""`torchrun -m mj_trainer` runs `mj-train` in each process."""

import sys

from mj_trainer.commands.train import main

if __name__ == "__main__":
    sys.exit(main())
