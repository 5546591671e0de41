"""A player that is secretly one of several, for blind tests."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mj_agent.players import rng
from mj_agent.players.player import Integers, Moves, Player, Questions, decide_together

_PICK = 1  # keeps these draws apart from those of the seat's decisions


class Mixture(Player):
    """Each seat draws one of `variants`, a name with its player and weight, per game or round."""

    def __init__(
        self, variants: Mapping[str, tuple[Player, float]], per: Literal["game", "round"] = "game"
    ) -> None:
        self._names = np.array(list(variants))
        self._players = [player for player, _ in variants.values()]
        weights = [weight for _, weight in variants.values()]
        if per not in ("game", "round"):
            raise ValueError(f"a mixture picks per game or per round, not per {per}")
        self._edges = np.cumsum(weights)[:-1] / sum(weights)
        self.per = per

    def decide(self, questions: Questions) -> Moves:
        picks = self._picks(questions.stream, questions.actions["round"])
        return decide_together(self._players, picks, questions)

    def variants(self, streams: rng.Keys, rounds: Integers) -> NDArray[np.str_]:
        return self._names[self._picks(streams, rounds)]

    def parts(self) -> list[Player]:
        return self._players

    def playing(self, stream: rng.Keys, round: int) -> tuple[str, Player]:
        """The variant that plays one seat's round."""
        pick = int(self._picks(stream, np.array([round]))[0])
        return str(self._names[pick]), self._players[pick]

    def _picks(self, streams: rng.Keys, rounds: Integers) -> Integers:
        keys = rng.keys(streams, rounds if self.per == "round" else 0, _PICK)
        return np.searchsorted(self._edges, rng.uniform(keys, 1)[:, 0], side="right")
