"""What sets compared models apart: the settings of their runs, and their curves in one plot."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mj_agent.model.starters import SHIPPED
from mj_common import cli
from mj_common.curves import METRICS_FILE, Curves, draw_curves, read_metrics
from mj_common.files import expanded, is_path
from mj_common.names import split_name

if TYPE_CHECKING:
    from mj_agent.model.model import Model

_PLOTTED = ("validation_accuracy/", "validation_loss/discard", "mean_rank/", "training_loss/total")


def compare_runs(models: Mapping[str, "Model"], plot: Path) -> dict[str, Any]:
    """Show how these differ, and return that for `--json`. It takes two of the user's own."""
    paths = {name: name if is_path(name) else split_name(name)[0] for name in models}
    own = {expanded(path).resolve(): None for path in paths.values() if path not in SHIPPED}
    if len(own) < 2:
        return {}
    settings = differing_settings(models)
    table = cli.table("")
    table.add_column("how it was trained, where that differs", overflow="fold")
    for name, label in zip(models, short_names(list(models)), strict=True):
        if words := [f"{key}={each[name]}" for key, each in settings.items() if name in each]:
            table.add_row(label, cli.safe(" ".join(words)))
    cli.show(table)
    runs = list(dict.fromkeys(filter(None, map(_run_folder, own))))
    return {"settings": settings, "plot": _plot(runs, plot)}


def differing_settings(models: Mapping[str, "Model"]) -> dict[str, dict[str, Any]]:
    """By setting and then by model. That a run's method lacks a setting is no difference."""
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, model in models.items():
        run = model.history[-1] if model.history else {}
        facts = {
            "network": model.network_name,
            "dataset": run.get("data", {}).get("digest"),
            "steps_done": run.get("steps"),
        }
        known = {key: value for key, value in facts.items() if value is not None}
        for key, value in (run.get("settings", {}) | known).items():
            values[key][name] = value
    return {key: each for key, each in values.items() if _differ(*each.values())}


def _differ(first: Any, *others: Any) -> bool:
    return any(other != first for other in others)


def short_names(names: Sequence[str]) -> list[str]:
    """Safe to show, and without the folder that they share, unless two would then be alike."""
    paths = [name for name in names if os.sep in name and is_path(split_name(name)[0])]
    start = os.path.commonprefix([path.rstrip(os.sep) for path in paths])  # noqa: RUF071
    folder = start[: start.rfind(os.sep) + 1]
    short = [name.removeprefix(folder).removesuffix(".safetensors") for name in names]
    return [cli.safe(name) for name in (short if len(set(short)) == len(set(names)) else names)]


def _run_folder(model: Path) -> Path | None:
    """A checkpoint lies in its run's folder, or in one within it."""
    folders = [model] if model.is_dir() else model.parents[:2]
    return next((folder for folder in folders if (folder / METRICS_FILE).is_file()), None)


def _plot(runs: Sequence[Path], file: Path) -> Path | None:
    names = short_names([str(run) for run in runs])
    labels = [f"run “{name}”" for name in names]  # a bare _a or a.low would mean something else
    panels: Curves = defaultdict(lambda: defaultdict(list))
    for run, label in zip(runs, labels, strict=True):
        for line in read_metrics(run / METRICS_FILE):
            for name in (name for name in line if name.startswith(_PLOTTED)):
                metric, dot, end = name.replace("/", ": ").partition(".")
                panels[metric][label + dot + end].append((int(line["step"]), line[name]))
    if not panels:
        return None
    try:
        draw_curves(panels, file, labels)
    except OSError as error:  # the figures matter more
        cli.warn(f"The curves could not be written to {file}: {error.strerror}.")
        return None
    cli.say(f"Curves:  {cli.safe(file)}")
    return file
