"""mj-export starter --onnx --out exported"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from mj_common import cli
from mj_common.cards import CARD, may_replace
from mj_common.errors import UsageError, need_extra
from mj_common.files import expanded, write_bytes

FILE = "model.onnx"


@dataclass
class ExportOptions(cli.Options):
    """Write a model as ONNX, with a card that documents its inputs and outputs."""

    model: tyro.conf.Positional[str]
    """A checkpoint, a run folder or a shipped model's name."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder for model.onnx, README.md and LICENSE.md."""
    onnx: bool = False
    """The format. ONNX is the only one, so this may be left out."""


def export(options: ExportOptions) -> cli.Result:
    need_extra("onnx", "Exporting", "onnx", "onnxscript")
    out = expanded(options.out)
    file, card = out / FILE, out / CARD
    if not _is_free(card):
        raise UsageError(f"{card} is not mjforge's to replace. Give --out another folder.")
    if file.exists() and not (card.exists() and card.stat().st_size):
        raise UsageError(f"{file} has no card of mjforge's beside it. Give --out another folder.")
    from mj_agent.exporting.card import model_card
    from mj_agent.exporting.graph import onnx_graph
    from mj_agent.model.checkpoint import load_model
    from mj_engine.features.declarations import BUILT_IN, FEATURES

    model = load_model(options.model)
    needs_plugins = model.network.reads_history or set(model.features) - set(BUILT_IN.names)
    layout = FEATURES if needs_plugins else BUILT_IN
    cli.warn("Tracing the network. That takes up to a minute.")
    graph = onnx_graph(model, layout)
    for name, page in model_card(model, layout, graph, FILE).items():
        if _is_free(out / name):
            write_bytes(out / name, page)
    write_bytes(file, graph.SerializeToString())  # last, so that it is never without its card
    cli.say(f"Wrote {file}. {card} says how to run it.")
    return {
        "model": options.model,
        "onnx": file,
        "card": card,
        "inputs": [each.name for each in graph.graph.input],
        "outputs": [each.name for each in graph.graph.output],
    }


def _is_free(page: Path) -> bool:
    return not page.exists() or may_replace(page.read_bytes())


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run("mj-export", ExportOptions, export, argv)
