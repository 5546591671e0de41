"""Plug-ins: the user's own Python code, which registers networks and players as it is imported.

Only `MJ_PLUGINS` and installed entry points cause code to be loaded. A stored file never does.
"""

import atexit
import hashlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Generic, TypeVar

from mj_common.errors import MjError
from mj_common.files import expanded

VARIABLE = "MJ_PLUGINS"
ENTRY_POINT_GROUP = "mjforge.plugins"

T = TypeVar("T")
Portable = list[tuple[str, bytes | None]]
"""Each plug-in's name, with its source if it is a file."""

_loaded: set[str] = set()  # the values of MJ_PLUGINS that have been loaded


class Registry(Generic[T]):
    """Things of one kind by name: ours, and those of the plug-ins. Letter case does not count."""

    def __init__(self, kind: str, reserved: tuple[str, ...] = ()) -> None:
        self._kind, self._reserved = kind, reserved
        self._things: dict[str, T] = {}

    def register(self, name: str) -> Callable[[T], T]:
        def add(thing: T) -> T:
            if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
                raise ValueError(f"the name of a {self._kind} must be a lower-case word: {name!r}")
            if name in self._things or name in self._reserved:
                raise ValueError(f"there is a {self._kind} named {name} already")
            self._things[name] = thing
            return thing

        return add

    def all(self) -> dict[str, T]:
        load_plugins()
        return dict(self._things)

    def find(self, name: str) -> T | None:
        return self.all().get(name.lower())


def load_plugins() -> None:
    """Import every plug-in, once. Child processes inherit `MJ_PLUGINS`, and so find the same."""
    named = os.environ.get(VARIABLE, "")
    if named in _loaded:
        return
    from importlib.metadata import entry_points  # slow to import, and --help can spare it

    _loaded.add(named)  # first, since a plug-in may itself look a name up
    try:
        installed = [entry.module for entry in entry_points(group=ENTRY_POINT_GROUP)]
        for plugin in *installed, *_named_plugins():
            _load(plugin)
    except MjError:
        _loaded.discard(named)
        raise


def portable_plugins() -> Portable:
    """For `adopt_plugins` in a process that shares neither our environment nor our disk."""
    return [
        (Path(plugin).name, expanded(plugin).read_bytes()) if _is_file(plugin) else (plugin, None)
        for plugin in _named_plugins()
    ]


def adopt_plugins(plugins: Portable) -> None:
    names = []
    for name, source in plugins:
        if source is not None:
            folder = tempfile.mkdtemp(prefix="mjforge-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            name = str(Path(folder, name))
            Path(name).write_bytes(source)
        names.append(name)
    os.environ[VARIABLE] = os.pathsep.join(names)
    load_plugins()


def _named_plugins() -> list[str]:
    names = re.split(f"[,{os.pathsep}]", os.environ.get(VARIABLE, ""))
    return [name.strip() for name in names if name.strip()]


def _is_file(plugin: str) -> bool:
    return plugin.endswith(".py") or Path(plugin).name != plugin


def _load(plugin: str) -> None:
    try:
        if _is_file(plugin):
            _import_file(expanded(plugin))
        else:
            import_module(plugin)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.name == "<module>"]
        place = f" (line {own[0].lineno})" if own else ""
        raise MjError(
            f"The plug-in {plugin} cannot be loaded: {type(error).__name__}: {error}{place}. "
            f"Mend it, or take it out of {VARIABLE}."
        ) from error


def _import_file(path: Path) -> None:
    # Named by its content, so that it hides no other module and is the same on every machine.
    name = f"mj_plugin_{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    script = getattr(sys.modules["__main__"], "__file__", None)  # it may be running to test itself
    if name in sys.modules or (script and Path(script).resolve() == path.resolve()):
        return
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("its name does not end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception:
        del sys.modules[name]
        raise
