"""The player that knows only what is legal."""

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.moves import members
from mj_agent.players import rng
from mj_agent.players.player import Integers, Moves, Player, Questions, register_player
from mj_engine.hand.tiles import KINDS
from mj_engine.rules.decisions import TILE_MASKS


@register_player("random")
class RandomPlayer(Player):
    """Takes each legal choice as often, even a pass on a win, and then each legal tile."""

    def decide(self, questions: Questions) -> Moves:
        for_choice, for_tile = rng.uniform(questions.keys(), 2).T
        choices = _any_member(questions.actions["legal_choices"], for_choice)
        masks = [questions.actions[name] for name in TILE_MASKS.values()]
        kinds = np.select([choices == choice.value for choice in TILE_MASKS], masks)
        return Moves.of(choices, _any_member(kinds, for_tile))


def _any_member(sets: Integers, draws: NDArray[np.float32]) -> Integers:
    """The member that lies this share of the way through each set."""
    held = members(sets, KINDS)
    skipped = (draws.astype(np.float64) * held.sum(1)).astype(np.int64)
    return (held.cumsum(1) > skipped[:, None]).argmax(1)
