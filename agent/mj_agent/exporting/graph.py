"""Any network on the contract as an ONNX graph, for any number of rows."""

import builtins
import logging
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import onnx
import torch
from torch import Tensor, nn

from mj_agent.model.conformance import random_rows
from mj_agent.model.model import Model
from mj_agent.networks.observations import Observations
from mj_common.errors import MjError
from mj_engine.features.layout import Layout

OPSET = 18  # the first with operations on bits, which unpack the rows
_OUTPUT_NAMES = {"memory": "next_memory"}  # no output may have the name of an input
_DECOMPOSITIONS: Any = {  # the exporter's own shift turns unsigned bytes into signed ones
    torch.ops.aten.__rshift__.Scalar: lambda x, n: torch.div(x, 2**n, rounding_mode="floor")
}


class _Flat(nn.Module):
    """Tensors in and tensors out, as the exporter needs."""

    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__()
        self.network = model.network
        self._read, self._wanted = model.reader(layout), model.forecasts

    def forward(self, features: Tensor, memory: Tensor | None = None) -> dict[str, Tensor]:
        return self.network(self._read(features, self._wanted, memory)).by_name()


def onnx_graph(model: Model, layout: Layout) -> onnx.ModelProto:
    """It takes rows that are packed in `layout`."""
    flat, inputs = _Flat(model, layout).eval(), {"features": torch.from_numpy(random_rows(layout))}
    if shape := model.network.memory_shape:
        inputs["memory"] = torch.zeros(len(inputs["features"]), *shape)
    try:
        graph = _traced(flat, inputs)
        onnx.checker.check_model(graph, full_check=True)
    except Exception as error:  # torch's tracers share no base class
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise MjError(
            f"torch cannot export the network {model.network_name}: {cause:.300} Its forward "
            "may use only tensor operations, and may not branch on their values."
        ) from error
    for value in *graph.graph.input, *graph.graph.output:
        value.type.tensor_type.shape.dim[0].dim_param = "rows"
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    return graph


@torch.no_grad()
def _traced(flat: _Flat, inputs: dict[str, Tensor]) -> onnx.ModelProto:
    names, rows = [_OUTPUT_NAMES.get(n, n) for n in flat(**inputs)], torch.export.Dim("rows")
    # The exporter warns of its own internals, such as that torchvision is not installed.
    with warnings.catch_warnings(action="ignore"), ExitStack() as quiet:
        logging.disable(logging.WARNING)
        quiet.callback(logging.disable, logging.NOTSET)
        with patch.object(builtins, "len", _symbolic_len):
            shapes = {name: {0: rows} for name in inputs}
            traced = torch.export.export(flat, (), inputs, dynamic_shapes=shapes)
        plain = traced.run_decompositions(_DECOMPOSITIONS)
        program = torch.onnx.export(plain, output_names=names, opset_version=OPSET, verbose=False)
        assert program
        return program.model_proto


def _symbolic_len(thing: Any, plain: Callable[[Any], int] = len) -> Any:
    """Python's `len` returns a plain number, which would fix the example's size in the graph."""
    thing = thing.packed if isinstance(thing, Observations) else thing
    return thing.shape[0] if isinstance(thing, Tensor) and thing.ndim else plain(thing)
