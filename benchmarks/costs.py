"""Whether the coach's costs are what playing on shows.

    python -m benchmarks.costs --games 2000

Each fresh position is played out twice from the same wall: after the coach's best move, and after
another. The coach's player, or the one that you name, makes every later move.
"""

import time
from itertools import pairwise

import numpy as np
import torch
import tyro

from mj_agent import load_model
from mj_agent.coach.coach import load_coach
from mj_agent.coach.playouts import play_out, sample_positions
from mj_agent.model.hardware import keep_freed_memory
from mj_agent.model.moves import MOVES
from mj_agent.model.starters import COACHES
from mj_engine.rules.ruleset import usual_rules

EDGES = 0, 0.02, 0.05, 0.1, 0.2, np.inf
GAMES_AT_ONCE, POSITIONS_A_BAND = 200, 1200  # so six of each game
ROW = np.dtype(
    [
        (name, "f8")
        for name in ("game", "places", "margin", "points", "mistake", "final", "round", "gained")
    ]
)


def measure(coach, seeds, per_band=POSITIONS_A_BAND, whole_game=True, player=None):
    """A ROW for each pair of moves. Only the predictions decide which pairs are played."""
    random = np.random.default_rng(seeds[0])
    positions = sample_positions(coach.player, usual_rules(coach.player.players), seeds)
    appraisal = coach.appraise(positions.features, positions.actions)
    pairs = []
    for row in range(len(positions.games)):
        (best, _), *others = appraisal.costs(row).items()
        other, cost = others[random.integers(len(others))]
        pairs.append((MOVES.index(best), MOVES.index(other), *cost[:3], cost.is_mistake))
    pairs = np.array(pairs)
    bands = np.digitize(pairs[:, 2], EDGES[1:])
    each = [random.permutation(np.flatnonzero(bands == band)) for band in range(len(EDGES) - 1)]
    chosen = np.concatenate([band[:per_band] for band in each])
    moves = pairs[chosen, :2].astype(np.int64)
    player = player or coach.player
    best, other = play_out(player, positions.take(chosen), moves, whole_game=whole_game).T
    measured = [other[name] - best[name] for name in ("final_place", "place")]
    columns = positions.games[chosen], *pairs[chosen, 2:].T, *measured
    return np.rec.fromarrays([*columns, best["points"] - other["points"]], dtype=ROW)


def interval(rows, name, form):
    """Positions of one game share its walls, so the game is the unit."""
    mean, games = rows[name].mean(), np.unique(rows["game"], return_inverse=True)[1]
    margin = 1.96 * np.linalg.norm(np.bincount(games, rows[name] - mean)) / len(rows)
    return f"{mean:{form}} ± {margin:{form}}"


def main(
    players: int = 4,
    coach: str | None = None,
    games: int = 2000,
    seed: int = 10**9,
    player: str | None = None,
    to_rounds_end: bool = False,
) -> None:
    """
    Args:
        seed: Of the first game. A coach learns from the seeds that begin at 0.
        player: The model that plays on, if not the coach's own.
        to_rounds_end: Stop there, which is several times as fast.
    """
    keep_freed_memory()
    torch.set_num_threads(1)
    loaded, start = load_coach(coach or COACHES[players], players), time.process_time()
    firsts = range(seed, seed + games, GAMES_AT_ONCE)
    way = {"whole_game": not to_rounds_end, "player": player and load_model(player)}
    parts = [measure(loaded, range(first, first + GAMES_AT_ONCE), **way) for first in firsts]
    rows = np.concatenate(parts)
    cost, is_mistake = rows["places"], rows["mistake"] > 0
    groups = {f"{low} to {high}": (low <= cost) & (cost < high) for low, high in pairwise(EDGES)}
    groups["Mistakes under 0.02"] = is_mistake & (cost < 0.02)
    print(
        "| Band | Positions | Predicted | Game's end | Round's end | Points predicted | Measured |"
    )
    for name, is_in in groups.items():
        own = rows[is_in]
        cells = [name, f"{len(own):,}", f"{own['places'].mean():.3f}"]
        cells += [
            "" if to_rounds_end else interval(own, "final", ".3f"),
            interval(own, "round", ".3f"),
        ]
        print(
            "|",
            " | ".join([*cells, f"{own['points'].mean():,.0f}", interval(own, "gained", ",.0f")]),
            "|",
        )
    print(f"One pair deviates by {np.std(rows['round'] - cost):.2f} places at the round's end.")
    print(f"The median margin is {np.median(rows['margin']):.3f}.")
    print(f"{len(rows):,} positions in {time.process_time() - start:.0f} s.")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
