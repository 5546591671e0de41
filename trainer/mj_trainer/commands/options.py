"""The command line of a training command, made from the declarations of its settings."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import field, fields, make_dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import tyro

from mj_common import cli
from mj_trainer.commands.config_file import read_config
from mj_trainer.run.settings import LENGTHS, Settings

_CONFIG = "A TOML file with lines such as `batch_size = 1024`. Flags take precedence over it."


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
        settings.of(target, given).check(target)
        from mj_trainer.run.driver import train  # and torch with it, so only now

        module, _, method_name = method.partition(":")
        return train(getattr(import_module(module), method_name), target, given, options.folder)

    whole = _options(head, settings, lambda _: True)
    brief = _options(head, settings, lambda declared: declared.metadata["common"])
    return cli.run(name, whole, command, arguments, once=("--player", "--where"), brief=brief)


def _options(head: type, settings: type[Settings], is_shown: Callable[[Any], bool]) -> Any:
    """A dataclass for tyro, in which each group of settings is a group of flags."""
    groups = [("config", Annotated[Path | None, tyro.conf.arg(help=_CONFIG)], field(default=None))]
    for name, group in settings.groups().items():
        flags = [
            (each.name, Annotated[each.type, tyro.conf.arg(help=each.metadata["meaning"])], default)
            for each in filter(is_shown, fields(group))
            for default in [field(default=each.default)]
        ]
        if flags:
            made = make_dataclass(name, flags, namespace={"__doc__": ""})
            bare = Annotated[made, tyro.conf.OmitArgPrefixes]  # type: ignore[valid-type]
            groups.append((name, bare, field(default_factory=made)))
    options = make_dataclass("Options", groups, bases=(head,), namespace={"__doc__": head.__doc__})
    return tyro.conf.configure(tyro.conf.DisallowNone)(options)


def _given(options: Any, settings: type[Settings], arguments: Sequence[str]) -> dict[str, Any]:
    """The settings that the user has set. Flags overrule the file, and any length another."""
    named = {a[2:].partition("=")[0].replace("-", "_") for a in arguments if a.startswith("--")}
    parsed = {k: v for group in settings.groups() for k, v in vars(getattr(options, group)).items()}
    lines = read_config(options.config, settings.declared()) if options.config else {}
    if named.intersection(LENGTHS):
        lines = {name: value for name, value in lines.items() if name not in LENGTHS}
    return lines | {name: value for name, value in parsed.items() if name in named}
