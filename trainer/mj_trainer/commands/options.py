"""The command line of a training command, made from the declarations of its settings."""

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import field, fields, make_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import tyro

from mj_common import cli
from mj_common.errors import UsageError
from mj_common.toml import read_settings
from mj_trainer.run.settings import LENGTHS, Mark, Settings

_CONFIG = "A TOML file with lines such as `batch_size = 1024`. Flags take precedence over it."
_WORDS = {int: "a whole number", float: "a number", str: "text in quotes"}


def train_command(
    name: str,
    head: type[cli.DataOptions],
    settings: type[Settings],
    method: str,
    argv: Sequence[str] | None,
) -> int:
    """`head` has the command's summary and its first argument. `method` is `module:Class`."""
    # Under torchrun only the first rank keeps `--json`, so that one object is printed.
    is_first = os.environ.get("RANK", "0") == "0"
    arguments = [a for a in (sys.argv[1:] if argv is None else argv) if is_first or a != "--json"]

    def command(options: Any) -> cli.Result | None:
        target = getattr(options, fields(head)[-1].name)
        given = settings.settled(_given(options, settings, arguments))
        settings(target, given).check()
        from mj_trainer.run.driver import train  # and torch with it, so only now

        return train(resolve_name(method), target, given, options.folder)

    common = [name for name, parts in settings.declared().items() if Mark.COMMON in parts]
    whole, brief = (_options(head, settings, shown) for shown in (settings.declared(), common))
    return cli.run(name, whole, command, arguments, once=("--player", "--where"), brief=brief)


def _options(head: type, settings: type[Settings], shown: Collection[str]) -> Any:
    """A dataclass for tyro. Its groups of flags inherit their defaults and help from `settings`."""
    groups = [("config", Annotated[Path | None, tyro.conf.arg(help=_CONFIG)], field(default=None))]
    for heading, kinds in settings.groups().items():
        if flags := [(name, kind) for name, kind in kinds.items() if name in shown]:
            group = make_dataclass(heading, flags, bases=(settings,), namespace={"__doc__": " "})
            bare = Annotated[group, tyro.conf.OmitArgPrefixes]  # type: ignore[valid-type]
            groups.append((heading, bare, field(default_factory=group)))
    options = make_dataclass("Options", groups, bases=(head,), namespace={"__doc__": head.__doc__})
    return tyro.conf.configure(tyro.conf.DisallowNone)(options)


def _given(options: Any, settings: type[Settings], arguments: Sequence[str]) -> dict[str, Any]:
    """The settings that the user has set. Flags overrule the file, and any length another."""
    named = {a[2:].partition("=")[0].replace("-", "_") for a in arguments if a.startswith("--")}
    parsed = {k: v for group in settings.groups() for k, v in vars(getattr(options, group)).items()}
    given, declared = {}, settings.declared()
    if path := options.config:
        lines = read_settings(path, declared, "--help-all lists the settings.")
        given = {name: _checked(v, declared[name], f"{path}: {name}") for name, v in lines.items()}
    if named.intersection(LENGTHS):
        given = {name: value for name, value in given.items() if name not in LENGTHS}
    return given | {name: value for name, value in parsed.items() if name in named}


def _checked(value: Any, parts: list[Any], place: str) -> Any:
    """A value from a file, as a setting of these `parts` takes it."""
    if choices := [part for part in parts if isinstance(part, str)]:
        if str(value).lower() not in choices:
            raise UsageError(f"{place} must be one of {', '.join(choices)}, not {value!r}.")
        return value.lower()
    kind = parts[0]
    if type(value) is not kind and (kind, type(value)) != (float, int):
        raise UsageError(f"{place} must be {_WORDS[kind]}, not {value!r}.")
    return kind(value)
