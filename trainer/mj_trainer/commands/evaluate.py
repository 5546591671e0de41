"""mj-eval data/runs/discard --split val"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from mj_agent.model.starters import check_players
from mj_common import cli
from mj_common.errors import MjError, UsageError
from mj_common.files import expanded

if TYPE_CHECKING:
    from mj_agent.model.model import Model
    from mj_trainer.evaluation.scores import Scores

_BATCH_SIZE = 2048


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass
class EvalOptions(cli.DataOptions):
    """Measure how often a model makes the moves in a dataset, and how well it knows its odds."""

    model: tyro.conf.Positional[str]
    """A checkpoint, a run folder, or an included model such as `starter` or `strong`."""
    others: Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="OTHER")] = ()
    """More models, to compare with the first on the same decisions."""
    split: Literal["train", "val", "test", "all"] = "val"
    """Choose between models on val, and keep test for the last word."""
    player: str | None = None
    """Only this player's seats."""
    where: str | None = None
    """Only decisions that meet this SQL condition, such as "turn <= 6"."""
    problems: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """Score this CSV of "what would you discard" problems, in place of a dataset."""
    decisions: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """Also write a row for each decision to this Parquet file."""
    plot: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """The PNG file for compared runs' curves; by default under comparisons/ in the data folder."""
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
        if sum(map(bool, (self.others, self.problems, self.decisions))) > 1:
            raise UsageError("Give only one of a second model, --problems and --decisions.")
        if self.decisions and self.decisions.suffix.lower() != ".parquet":
            raise UsageError(f"--decisions names a .parquet file, not {self.decisions}.")
        if self.plot and not (self.others and self.plot.suffix.lower() == ".png"):
            raise UsageError("--plot names a .png file, and goes with two or more runs.")


def command(options: EvalOptions) -> cli.Result:
    from mj_agent import load_model
    from mj_agent.model.hardware import find_device
    from mj_common.processes import keep_freed_memory

    keep_freed_memory()
    device = find_device(options.device)
    models = [load_model(name, device) for name in (options.model, *options.others)]
    if options.problems:
        return {"model": options.model, "problems": _on_problems(models[0], options.problems)}
    return _on_dataset(options, models)


def _on_problems(model: "Model", path: Path) -> cli.Result:
    from mj_agent.asking.problems import read_problems, score_problems
    from mj_engine.drivers.warm_up import ASKING, expect_compilation
    from mj_trainer.evaluation.tables import print_problems

    problems, faults = read_problems(path, model.players)
    for fault in faults:
        cli.warn(cli.safe(fault))
    if not problems:
        raise MjError(f"{path} holds no problem that can be asked.", {"rejected": faults})
    expect_compilation(*ASKING)
    scores = score_problems(problems, model)
    print_problems(scores, len(faults))
    return scores | {"rejected": faults}


def _on_dataset(options: EvalOptions, models: list["Model"]) -> cli.Result:
    from mj_datasets.loading.stream import NoRows
    from mj_datasets.shards.dataset import Dataset
    from mj_trainer.evaluation.decisions import answers_to, write_decisions
    from mj_trainer.evaluation.overlap import overlap_warning
    from mj_trainer.evaluation.scores import Scores
    from mj_trainer.evaluation.selection import condition, stream_for
    from mj_trainer.evaluation.tables import print_scores

    names, split = [options.model, *options.others], options.split
    dataset, answers = Dataset(options.shards or options.folder.shards), []
    for name, model in zip(names, models, strict=True):
        check_players(name, model.players, dataset.manifest.players)
    try:
        selected = condition(options.where, options.player)
        stream = stream_for(models, dataset, split, _BATCH_SIZE, where=selected, shuffle=False)
    except NoRows as error:
        remedy = "Check the selection." if split == "all" else "Try --split all."
        raise MjError(f"{error} {remedy}") from error
    scores = [Scores(model, stream.dataset, options.symmetries) for model in models]
    with cli.Progress("Evaluating", stream.rows, "decisions") as progress:
        for batch in stream:
            predictions = [each.add(batch) for each in scores]
            if options.decisions:
                answers.append(answers_to(batch, predictions[0]))
            progress.advance(int(batch.weights.sum()))
    report, where = scores[0].report(), f"on the {split} split of {dataset.location}"
    result = {"model": options.model, "split": split, **report}
    if options.others:
        result |= _compare(options, scores, where)
    else:
        cli.say(f"{options.model} {where}:\n")
        print_scores(report, details=True)
    if options.decisions:
        write_decisions(answers, dataset, split, path := expanded(options.decisions))
        cli.say(f"Wrote {sum(map(len, answers)):,} decisions to {path}.")
        result["decisions_file"] = path
    found = (overlap_warning(*each, dataset, split) for each in zip(names, models, strict=True))
    warnings = list(dict.fromkeys(filter(None, found)))
    for warning in warnings:
        cli.warn(f"Warning: {warning}")
    return result | {"warnings": warnings}


def _compare(options: EvalOptions, scores: list["Scores"], where: str) -> dict[str, Any]:
    from mj_agent.arena.experiments import compare_runs
    from mj_datasets.shards.manifest import digest_of
    from mj_trainer.evaluation.tables import print_comparison, print_difference

    names = [options.model, *options.others]
    reports = [{"model": name, **each.report()} for name, each in zip(names, scores, strict=True)]
    rows = reports[:1]
    for report, each in zip(reports[1:], scores[1:], strict=True):
        rows.append(report | {"minus_first": each.minus(scores[0])})
        if not rows[-1]["minus_first"]:
            both = f"{options.model} and {report['model']}"
            raise MjError(f"{both} share no head that these decisions test.")
    difference = scores[0].minus(scores[1])
    if len(names) == 2:
        cli.say(f"A is {names[0]} and B is {names[1]}, {where}:\n")
        print_difference(reports[0], reports[1], difference)
    else:
        cli.say(f"{len(names)} models {where}:\n")
        print_comparison(rows)
    plot = options.plot or options.folder.root / "comparisons" / f"{digest_of(names)[:8]}.png"
    models = {name: each.model for name, each in zip(names, scores, strict=True)}
    runs = compare_runs(models, expanded(plot))
    if options.plot and not runs.get("plot"):
        cli.warn(f"{plot} is not written. It takes two models of your own, in their runs' folders.")
    return {"other": reports[1], "difference": difference, "comparison": rows, **runs}


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-eval", EvalOptions, command, argv, once=("--player", "--where"))
