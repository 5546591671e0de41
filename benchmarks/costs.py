"""Whether the review's mistakes are real, and what players lose.

Each mistake and the move that was recommended are played out again: with the true hands, on fresh
walls, and with the strongest model in every seat. The review knew none of those. So is each
recommendation that departs from that model's own move, which shows what search adds to it.

python -m benchmarks.costs LOGS --games 200 --player ⓝLuckyJ --others --out people.jsonl
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro

from benchmarks.hands import games_in
from mj_agent.model.moves import Move
from mj_agent.review.analysis import analyse, search_game
from mj_agent.review.overview import LEAKS, mean_of
from mj_agent.search.effort import FOR_A_GAME, Effort
from mj_agent.search.playouts import play_out
from mj_agent.search.searcher import Searcher, load_searcher
from mj_agent.search.sight import answer_of
from mj_agent.search.worth import PLACE, worth_of
from mj_common.intervals import Z95
from mj_common.processes import keep_freed_memory
from mj_engine import Game, replay_game
from mj_engine.drivers.simulator.tables import position_after

BANDS = {"All": (0, np.inf), "Under 0.08": (0, 0.08), "0.08 or more": (0.08, np.inf)}
_FEWER_PAIRS = 12  # for a departure, since there are many


def real_costs(
    searcher: Searcher, game: Game, seat: int, cases: Sequence[tuple[int, Move, Move, int]]
) -> list[float]:
    """For each event, of a move beside another, over so many pairs of playouts."""
    columns = [
        (
            position_after(game.events[:event], game.rules)[None].repeat(pairs, 0),
            event * pairs + np.arange(pairs),
            np.tile(answer_of(move), (pairs, 1)),
        )
        for event, *moves, pairs in cases
        for move in moves
    ]
    if not columns:
        return []
    positions, seeds, answers = map(np.concatenate, zip(*columns, strict=True))
    played = play_out(searcher.adviser, positions, seeds, np.full(len(seeds), seat), answers)
    parts = np.split(played, np.cumsum([len(each[0]) for each in columns[:-1]]))
    worth = np.array(worth_of(PLACE, game.rules))
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [searcher.difference(own, other, worth)[0] for own, other in pairs]


def check(searcher: Searcher, game: Game, seat: int, playouts: int, pairs: int) -> dict[str, Any]:
    played, worth = replay_game(game), worth_of(PLACE, game.rules)
    found = search_game(game, played, seat, searcher, Effort(playouts=playouts), worth)
    review = analyse(game, played, found, searcher.adviser, 1)
    mistakes, departures, charged = [], [], []
    for row, move, (costs, *_) in zip(found.rows, found.moves, found.findings, strict=True):
        event, best = int(played.event_index[row]), next(iter(costs))
        if costs[move].is_mistake:
            mistakes.append((event, move, best, pairs))
            charged.append(costs[move].places)
        if not costs[best].is_models_own:
            own = next(each for each, cost in costs.items() if cost.is_models_own)
            departures.append((event, own, best, pairs // _FEWER_PAIRS))
    real = real_costs(searcher, game, seat, mistakes + departures) if pairs else [0] * len(charged)
    decisions = review["decisions"]
    leaks = {kind: sum(d["loss"] for d in decisions if d["leak"] == kind) for kind in LEAKS}
    return {
        "rounds": len(review["rounds"]),
        "leaks": leaks,
        "mistakes": list(zip(charged, real, strict=False)),
        "gains": real[len(charged) :],
    }


def report(games: Sequence[dict[str, Any]]) -> None:
    loss = mean_of([sum(game["leaks"].values()) for game in games])
    print(f"{len(games)} games lost {loss.value:.3f} ± {loss.margin or 0:.3f} each.")
    rounds = sum(game["rounds"] for game in games)
    print("In a round:", {k: round(sum(g["leaks"][k] for g in games) / rounds, 4) for k in LEAKS})
    gain, count = mean_of([sum(g["gains"]) for g in games]), sum(len(g["gains"]) for g in games)
    print(f"{count} departures gained {gain.value:.3f} ± {gain.margin or 0:.3f} in a game.")
    print("| Charged | Mistakes | In a game | Mean charge | Real |\n|---|---|---|---|---|")
    for band, (low, high) in BANDS.items():
        rows = [
            (number, charged, real)
            for number, game in enumerate(games)
            for charged, real in game["mistakes"]
            if low <= charged < high
        ]
        if rows:
            numbers, charged, real = np.array(rows).T
            by_game = np.bincount(numbers.astype(int), real - real.mean())
            print(
                f"| {band} | {len(rows)} | {len(rows) / len(games):.2f} | {charged.mean():.3f} "
                f"| {real.mean():.3f} ± {Z95 * np.linalg.norm(by_game) / len(rows):.3f} |"
            )


def main(
    logs: tyro.conf.Positional[Path],
    out: Path,
    games: int = 200,
    skip: int = 0,
    player: str | None = None,
    others: bool = False,
    playouts: int = FOR_A_GAME,
    pairs: int = 144,
) -> None:
    """One seat of each game: `player`'s, or with `others` one of the rest. `out` gets a line for
    each game, and the same command carries on from it."""
    keep_freed_memory()
    torch.set_num_threads(1)
    done = list(map(json.loads, out.read_text().splitlines())) if out.exists() else []
    for game in games_in(logs, max(games - len(done), 0), skip + len(done)):
        names = [each.name for each in game.players]
        seats = [at for at, name in enumerate(names) if not player or (name == player) != others]
        searcher, seat = load_searcher(game.rules.players), seats[len(done) % len(seats)]
        done.append(check(searcher, game, seat, playouts, pairs))
        with out.open("a") as file:
            print(json.dumps(done[-1]), file=file)
    report(done)


if __name__ == "__main__":
    tyro.cli(main)
