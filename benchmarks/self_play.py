"""Random self-play with features, beside riichienv's. The players' time counts on both sides.

    python -m benchmarks.self_play

riichienv also asks for forced moves, and those count as its decisions.
"""

import itertools
import random
import time

import tyro
from riichienv import RiichiEnv

from mj_agent import Questions, load_player
from mj_engine import Simulator


def ours(player_name: str, threads: int, seconds: float) -> float:
    player = load_player(player_name)
    simulator = Simulator(itertools.count(), tables=2048 * threads, threads=threads)
    simulator.step(*player.decide(Questions.of(simulator.pending)))
    decisions, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        decisions += len(simulator.pending)
        simulator.step(*player.decide(Questions.of(simulator.pending)))
    return decisions / (time.perf_counter() - start)


def peer(encoding: str, seconds: float) -> float:
    dice, decisions, start = random.Random(0), 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        env = RiichiEnv(game_mode="4p-red-half", skip_mjai_logging=True, seed=decisions)
        observations = env.reset()
        while not env.done():
            for observation in observations.values():
                getattr(observation, encoding)()
            decisions += len(observations)
            observations = env.step(
                {s: dice.choice(o.legal_actions()) for s, o in observations.items()}
            )
    return decisions / (time.perf_counter() - start)


def main(seconds: float = 5, threads: int = 2) -> None:
    one, several = (ours("random", count, seconds) for count in (1, threads))
    print(f"mjforge, one thread: {one:,.0f} decisions/s")
    print(f"mjforge, {threads} threads: {several:,.0f}; {several / one:.2f} times one")
    print(f"mjforge, one thread, rule players: {ours('rule', 1, seconds):,.0f}")
    for encoding in "encode", "encode_extended":
        rate = peer(encoding, seconds)
        print(f"riichienv with {encoding}(): {rate:,.0f}; ratio {one / rate:.1f}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
