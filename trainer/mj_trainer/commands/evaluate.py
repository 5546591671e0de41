"""mj-eval data/runs/discard --split val"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from mj_agent.model.starters import check_players
from mj_common import cli
from mj_common.errors import MjError, UsageError


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class EvalOptions(cli.DataOptions):
    """Measure how often a model makes the moves in a dataset, and how well it knows its odds."""

    model: tyro.conf.Positional[str]
    """A checkpoint, a run folder or `starter`."""
    split: Literal["train", "val", "test", "all"] = "val"
    """Choose between models on val, and keep test for the last word."""
    player: str | None = None
    """Only this player's seats."""
    where: str | None = None
    """Only decisions that meet this SQL condition, such as "turn <= 6"."""
    problems: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """Score this CSV of "what would you discard" problems, in place of a dataset."""
    symmetries: int = 1
    """Average over this many symmetries: 6 orders of the suits, or 12 with the ranks mirrored."""
    shards: str | None = None
    """The dataset's folder or URL, if not shards/ in the data folder."""
    device: str = "auto"
    """cpu, cuda or cuda:N; auto takes a GPU if there is one."""

    def __post_init__(self) -> None:
        if self.symmetries not in (1, 6, 12):
            raise UsageError(f"--symmetries must be 1, 6 or 12, not {self.symmetries}.")
        if self.problems and (self.player or self.where or self.shards or self.symmetries > 1):
            raise UsageError(
                "--player, --where, --shards and --symmetries do not go with --problems."
            )


def command(options: EvalOptions) -> cli.Result:
    return _on_problems(options, options.problems) if options.problems else _on_dataset(options)


def _on_problems(options: EvalOptions, path: Path) -> cli.Result:
    from mj_agent.asking.problems import read_problems, score_problems
    from mj_agent.model.checkpoint import load_model
    from mj_agent.model.hardware import find_device
    from mj_trainer.evaluation.tables import print_problems

    model = load_model(options.model, find_device(options.device))
    problems, faults = read_problems(path, model.players)
    for fault in faults:
        cli.warn(cli.safe(fault))
    if not problems:
        raise MjError(f"{path} holds no problem that can be asked.", {"rejected": faults})
    from mj_engine.compiling.cache import announce_compilation

    announce_compilation("spectator", "prospects")
    scores = score_problems(problems, model)
    print_problems(scores, len(faults))
    return {"model": options.model, "problems": scores | {"rejected": faults}}


def _on_dataset(options: EvalOptions) -> cli.Result:
    from mj_agent.model.checkpoint import load_model
    from mj_agent.model.hardware import find_device, keep_freed_memory
    from mj_datasets.loading.stream import NoRows
    from mj_datasets.shards.dataset import Dataset
    from mj_trainer.evaluation.evaluate import evaluate
    from mj_trainer.evaluation.tables import print_scores

    keep_freed_memory()
    model = load_model(options.model, find_device(options.device))
    dataset = Dataset(options.shards or options.folder.shards)
    check_players(options.model, model.players, dataset.manifest.players)
    try:
        report = evaluate(
            model,
            dataset,
            options.split,
            where=options.where,
            player=options.player,
            symmetries=options.symmetries,
        )
    except NoRows as error:
        remedy = "Check the selection." if options.split == "all" else "Try --split all."
        raise MjError(f"{error} {remedy}") from error
    cli.say(f"{options.model} on the {options.split} split of {dataset.location}:\n")
    print_scores(report, details=True)
    return {"model": options.model, "split": options.split, **report}


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-eval", EvalOptions, command, argv, once=("--player", "--where"))
