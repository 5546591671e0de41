"""An exported model's `README.md`, in the form of Hugging Face's model cards."""

import json

import onnx

from mj_agent.model.model import Model
from mj_agent.networks.heads import Head
from mj_common.cards import render_card
from mj_engine.features.layout import Layout
from mj_engine.rules.decisions import Choice

_MEANINGS = {
    "features": "A packed row for each decision, as [below](#the-rows)",
    "memory": "Zeros at a seat's first decision of a round, and then its last `next_memory`",
    "choices": "Logits of " + ", ".join(choice.name.lower() for choice in Choice),
    "tiles": "Logits of the 34 kinds, for a discard, a riichi and a kan",
    "tenpai": "Logits that each opponent is in tenpai, the next to play first",
    "waits": "Logits that each kind would complete each opponent's hand",
    "value": "The round's change in points ÷ 10,000, and logits of a win and of a deal-in",
    "orders": "Logits of the finishing orders, as `itertools.permutations(range(4))` lists the "
    "places of the seats from the viewer on",
    "next_memory": "For the seat's next decision",
}


def model_card(model: Model, layout: Layout, graph: onnx.ModelProto, file: str) -> dict[str, bytes]:
    return render_card(
        __package__,
        file=json.dumps(file),
        model=model,
        parameters=sum(weight.numel() for weight in model.network.parameters()),
        heads=[head for head in Head if head in model.heads],
        inputs=list(map(_describe, graph.graph.input)),
        outputs=list(map(_describe, graph.graph.output)),
        opset=graph.opset_import[0].version,
        layout=layout,
    )


def _describe(value: onnx.ValueInfoProto) -> dict[str, str]:
    tensor = value.type.tensor_type
    return {
        "name": value.name,
        "type": onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name,
        "shape": ", ".join(["rows", *(str(each.dim_value) for each in tensor.shape.dim[1:])]),
        "meaning": _MEANINGS.get(value.name, "An extra head"),
    }
