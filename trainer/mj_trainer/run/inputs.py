"""What a run was made from beside its settings, so that a change to any of it is noticed."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mj_agent.model.checkpoint import weights_digest
from mj_agent.model.starters import SHIPPED
from mj_common.cli import flag
from mj_common.errors import MjError
from mj_common.plugins import portable_plugins
from mj_datasets.shards.manifest import digest_of

_MODELS = ("init", "teacher", "teacher_start")
_PLUGIN = "the plug-in"


def inputs_of(values: Mapping[str, Any]) -> dict[str, str]:
    """A digest of each model that the settings name, and of each plug-in's file."""
    found = {}
    for name in filter(values.get, _MODELS):
        with suppress(MjError):  # whoever needs it will say what is wrong
            found[f"{flag(name)} {values[name]}"] = weights_digest(values[name])
    for name, source in portable_plugins():
        if source is not None:
            found[f"{_PLUGIN} {name}"] = digest_of(source.hex())
    return found


def changes(had: Mapping[str, str], has: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The inputs that differ: those that make it another run, and those that only need a word.

    A new release may ship other weights, and a plug-in's file changes with any comment.
    """
    changed = [name for name, digest in has.items() if had.get(name, digest) != digest]
    harmless = [f"--init {model}" for model in SHIPPED]
    slight = [name for name in changed if name in harmless or name.startswith(_PLUGIN)]
    return [name for name in changed if name not in slight], slight
