"""What mjai-reviewer asks of its engine: values on its own scale, and the chances at each deal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mj_agent.model.checkpoint import load_model
from mj_agent.model.starters import STARTERS
from mj_engine.drivers.position import Position, observe_positions
from mj_engine.hand.tiles import parse_tiles
from mj_engine.rules.events import SEATS, event_array
from mj_engine.rules.ruleset import Rules

IDLE = {"type": "none", "meta": {"mask_bits": 0}}
ANY_HAND = parse_tiles("123456789p12345s")
_TEMPERATURE = 0.1  # at which the viewer takes the softmax of q_values, by default

Deal = tuple[Sequence[int], Rules] | None
"""A round's opening events; None if the round could not be followed."""


def for_the_viewer(reply: dict[str, Any]) -> dict[str, Any]:
    """With log-probabilities scaled so that the viewer shows the policy itself."""
    scaled = {key: for_the_viewer(reply[key]) for key in reply.keys() & {"meta", "kan_select"}}
    if "q_values" not in reply:
        return reply | scaled
    return reply | scaled | {"q_values": [round(_TEMPERATURE * q, 5) for q in reply["q_values"]]}


def last_line(model_tag: str, deals: Sequence[Deal]) -> dict[str, Any]:
    """`phi_matrix` is by round, seat and place. The starter's forecast reads no tile."""
    model, chances = load_model(STARTERS[SEATS]), np.full((len(deals), SEATS, SEATS), 1 / SEATS)
    for number, deal in enumerate(deals):
        if deal and deal[1].players == SEATS:
            opening = event_array(deal[0])
            round, honba, sticks, *scores = opening["value"][: 3 + SEATS].tolist()
            facts = {"number": round, "honba": honba, "sticks": sticks, "scores": scores}
            position = Position(ANY_HAND, dealer=int(opening["seat"][0]), rules=deal[1], **facts)
            rows = observe_positions([position])
            chances[number] = model.predict(rows.features, rows.actions).placements
    return {"model_tag": model_tag, "phi_matrix": chances.round(6).tolist()}
