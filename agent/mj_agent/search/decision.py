"""A decision's moves, with all that is known of them before any playout."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from mj_agent.model.moves import MOVES, Move, legal_mask
from mj_agent.model.policy import Floats
from mj_agent.search.endings import places_after_win
from mj_agent.search.estimate import Estimate, traits_of
from mj_agent.search.sight import Sight, is_twin, rows_of
from mj_engine.hand.tiles import NO_TILE
from mj_engine.rules.decisions import Choice

WIN = Choice.WIN, NO_TILE

_TWINS_SHARE = 0.02  # of its move's chance; a policy knows nothing of twins
_AT_THE_END = 0.3  # the deviation of a cost, where a win would end the game


@dataclass(frozen=True, eq=False)
class Decision:
    sights: Sequence[Sight]
    """Several, if a question leaves parts of the position open."""
    moves: list[Move]
    """The model's own is the first."""
    chances: Floats
    """The model's."""
    guesses: Floats
    """Of each move's cost beside the first."""
    doubts: Floats
    """The deviations of what the model misses."""
    may_be_best: NDArray[np.bool_]
    worth: Floats
    """What each place loses against the first."""
    final_places: Floats | None
    """The chance of each, if a win would end the game."""


@torch.no_grad()
def decision_of(
    sights: Sequence[Sight], chances: Floats, estimate: Estimate, lost: Sequence[float]
) -> Decision:
    """`chances` are a model's, for all the numbered moves."""
    worth = np.array(lost, np.float32)
    legal = legal_mask(rows_of(sights)[1]).all(0)
    by_move = {MOVES[at]: float(chances[at]) for at in np.flatnonzero(legal)}
    twins = {sights[0].twin_of(move): chance for move, chance in by_move.items()}
    by_move |= {twin: _TWINS_SHARE * chance for twin, chance in twins.items() if twin}
    may_be_best = {move: not is_twin(move) for move in by_move}

    endings = [places_after_win(sight) for sight in sights] if WIN in by_move else [None]
    known = [each for each in endings if each is not None]
    final = np.mean(known, axis=0) if len(known) == len(endings) else None
    if final is not None and np.isclose(final @ worth, worth[0]):  # nothing could be better
        may_be_best = {move: move == WIN for move in by_move}
    elif final is not None and np.isclose(final @ worth, worth.max()):  # nor worse
        may_be_best[WIN] = False

    own = _likeliest({move: chance for move, chance in by_move.items() if may_be_best[move]})
    moves = sorted(by_move, key=lambda move: (move != own, -by_move[move]))
    ordered = np.array([by_move[move] for move in moves], np.float32).clip(1e-9)
    guesses, doubts = estimate(torch.from_numpy(traits_of(sights[0], moves, ordered))).numpy()
    if final is not None:  # a model has seen too few such moments
        doubts[[WIN in (move, moves[0]) for move in moves]] = _AT_THE_END
    guesses[0] = doubts[0] = 0
    is_open = np.array([may_be_best[move] for move in moves])
    return Decision(sights, moves, ordered, guesses, doubts, is_open, worth, final)


def _likeliest(chances: dict[Move, float]) -> Move:
    """As a model plays: first the choice, with the runs of a chi as one, and then the tile."""
    sorts = {move: move[0].name.partition("_")[0] for move in chances}
    totals: dict[str, float] = defaultdict(float)
    for move, sort in sorts.items():
        totals[sort] += chances[move]
    return max(chances, key=lambda move: (totals[sorts[move]], chances[move]))
