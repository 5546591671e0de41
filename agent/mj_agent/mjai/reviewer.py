"""What mjai-reviewer asks of its engine beside the moves: each seat's chances at every deal."""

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

Deal = tuple[Sequence[int], Rules] | None
"""A round's opening events; None if the round could not be followed."""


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
