"""What the cost network reads: a seat's features, and what the coach's player makes of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.model import Model
from mj_agent.model.moves import CHOICE_OF, KIND_OF_MOVE
from mj_agent.model.policy import FURITEN, Floats, ron_risks
from mj_agent.players.player import Integers
from mj_engine import FEATURES
from mj_engine.hand.tiles import FROM_END, NO_TILE, ranks_apart
from mj_engine.rules.decisions import CHOICE_OF_MELD, CHOICES, DISCARDING
from mj_engine.rules.events import SEATS

_SORTS = np.eye(6, dtype=np.float32)[FROM_END]  # an honour, a 1 or 9, and so on to a 5
_NEIGHBOURS = [ranks_apart(steps).astype(np.float32) for steps in (1, 2)]
_EVEN, _LEAD_SCALES = 100, (10, 40)  # in the units of the feature `lead`
_LEAST_LOG = -12
_AT_ONCE = 4096


class Inputs:
    """For rows of FEATURES. They are read by the player's names, so new features change nothing."""

    def __init__(self, player: Model, features: NDArray[np.uint8], actions: NDArray[np.void]):
        self.prediction = prediction = player.predict(features, actions)
        self.log_policy = prediction.log_policy()
        self._values = {name: FEATURES.unpack(features, name) for name in player.features}
        self._layout = FEATURES.of(player.features)
        parts = np.split(features, range(_AT_ONCE, len(features), _AT_ONCE))
        outputs = (player.run(part, None, FEATURES, False, ["embedding"]) for part in parts)
        self._embedding = np.concatenate([np.asarray(each.embedding) for each in outputs])
        self.risks = ron_risks(prediction, features)

    def situations(self) -> Floats:
        values, said = self._values, self.prediction
        lead = values["lead"].astype(np.float32) - _EVEN
        held = values["hand"].astype(np.float32)
        risk = np.where(held > 0, self.risks.sum(1), 1)
        parts: list[Any] = [
            *(values[scalar.name] for scalar in self._layout.scalars),
            self._embedding if self._embedding.ndim == 2 else self._embedding.mean(2),
            *(said.tenpai, said.value, said.win, said.deal_in, said.placements),
            *(np.tanh(lead / scale) for scale in _LEAD_SCALES),
            1 / (1 + values["rounds_left"].astype(np.float32)),
            np.eye(SEATS)[values["dealer"]],
            np.eye(SEATS)[values["rank"][:, 0]],
            values["shanten"][:, None] == np.arange(3),
            ((values["safe"] == FURITEN) * held[:, None]).sum(2),
            np.sort(risk, axis=1)[:, :3].clip(max=0.2),
        ]
        return np.hstack([np.reshape(part, (len(held), -1)) for part in parts], dtype=np.float32)

    def moves(self, rows: Integers, moves: Integers) -> Floats:
        """A row for each of `moves`, which are legal in those `rows`."""
        values, choices = self._values, CHOICE_OF[moves]
        in_play = (values["offered"] | values["drawn"]).argmax(1)[rows]
        kinds = np.where(KIND_OF_MOVE[moves] == NO_TILE, in_play, KIND_OF_MOVE[moves])
        is_discard = np.isin(choices, DISCARDING)[:, None]
        logs = self.log_policy[rows, moves].clip(_LEAST_LOG)
        gaps = self.log_policy.max(1)[rows] - logs
        as_discard = self.prediction.discard_probabilities()[rows, kinds]
        risks = self.risks[rows, :, kinds]
        threats = values["riichi"][rows, 1:], values["dealer"][rows, None] == np.arange(1, SEATS)
        acceptance = np.log1p(values["acceptance"][rows, kinds], dtype=np.float32)
        acceptance -= np.log1p(values["best_acceptance"][rows], dtype=np.float32)
        keeps = values["keeps_shanten"][rows, kinds]
        of_discard = [
            *(np.log(as_discard + 1e-5), risks, risks.sum(1)),
            *((risks * threat).sum(1) for threat in threats),
            *(acceptance * keeps, acceptance * (1 - keeps)),
        ]
        parts = [
            *(np.eye(CHOICES)[choices], logs, np.exp(logs), gaps, gaps.clip(max=2), gaps == 0),
            self.prediction.choice_probabilities()[rows, choices],
            np.column_stack(of_discard) * is_discard,
            *(values[plane.name][rows, ..., kinds] for plane in self._layout.planes),
            _SORTS[kinds],
            *(
                (values[name] @ near)[rows, kinds]
                for name in ("hand", "dora")
                for near in _NEIGHBOURS
            ),
            *(
                self._after_call(name)[rows, choices]
                for name in ("shanten", "gain", "acceptance", "han")
            ),
        ]
        return np.column_stack(parts).astype(np.float32)

    def _after_call(self, name: str) -> NDArray[np.uint8]:
        by_choice = np.zeros((len(self.risks), CHOICES), np.uint8)
        for call in set(CHOICE_OF_MELD.values()):
            by_choice[:, call] = self._values[f"{call.name.lower()}_{name}"]
        return by_choice
