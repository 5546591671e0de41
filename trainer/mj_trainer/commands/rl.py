"""mj-rl ppo --init starter --minutes 60
torchrun --nproc-per-node 8 --no-python mj-rl impala --init data/runs/all --minutes 600
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from mj_common import cli
from mj_trainer.config import flags_given, from_file
from mj_trainer.launch import own_arguments
from mj_trainer.rl.settings import SATORI, Method, RlSettings


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class RlOptions(RlSettings, cli.DataOptions):
    """Improve a model by self-play. The same command resumes a stopped run."""

    method: tyro.conf.Positional[Method]
    """ppo plays and learns in turns; in impala the actors play on while the learner works."""
    config: Path | None = None
    """A TOML file with lines such as `reward = "points"`. Flags take precedence over it."""


def settings_of(options: RlOptions, arguments: Sequence[str]) -> RlSettings:
    """Flags overrule the file, and the file overrules the preset."""
    lines = from_file(options.config, RlSettings, arguments)
    settings = replace(RlSettings(**options.values()), **lines)
    given = flags_given(arguments) | lines.keys()
    preset = SATORI if settings.preset else {}
    return replace(settings, **{name: preset[name] for name in preset.keys() - given})


def main(argv: Sequence[str] | None = None) -> int:
    arguments = own_arguments(argv)

    def command(options: RlOptions) -> cli.Result | None:
        settings = settings_of(options, arguments)
        settings.check(options.method)
        from mj_trainer.rl.training import train

        return train(options.method, settings, options.folder)

    return cli.run("mj-rl", RlOptions, command, arguments)
