"""The command line of a process that torchrun may have started as one of many."""

import os
import sys
from collections.abc import Sequence


def own_arguments(argv: Sequence[str] | None) -> list[str]:
    """Only the first rank keeps `--json`, so that one object is printed, on a failure too."""
    is_first = os.environ.get("RANK", "0") == "0"
    arguments = sys.argv[1:] if argv is None else argv
    return [argument for argument in arguments if is_first or argument != "--json"]
