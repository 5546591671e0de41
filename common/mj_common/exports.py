"""Public names that are imported on first use, so that `--help` loads neither numba nor torch."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_exports(package: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which carries out the imports under its `if TYPE_CHECKING`."""
    module = sys.modules[package]
    source = ast.parse(Path(str(module.__file__)).read_bytes())
    imports = [node for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
    home_of = {alias.name: str(each.module) for each in imports for alias in each.names}

    def find(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(home_of[name]), name)
        setattr(module, name, value)
        return value

    return find
