"""Random self-play with features, beside riichienv's. The players' time counts on both sides.

    python -m benchmarks.self_play

riichienv also asks for forced moves, and those count as its decisions.
"""

import itertools
import random
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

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


def main(seconds: float = 2, threads: int = 2, repeats: int = 3) -> None:
    rates = defaultdict(list)
    with ProcessPoolExecutor(threads, get_context("spawn")) as pool:
        for _ in range(repeats):
            rates["one thread"].append(ours("random", 1, seconds))
            rates[f"{threads} threads"].append(ours("random", threads, seconds))
            apart = pool.map(ours, *([value] * threads for value in ("random", 1, seconds)))
            rates[f"{threads} processes, which share nothing"].append(sum(apart))
            rates["one thread, rule players"].append(ours("rule", 1, seconds))
            for encoding in "encode", "encode_extended":
                rates[f"riichienv with {encoding}()"].append(peer(encoding, seconds))
    for name, each in rates.items():
        ratio = median(each) / median(rates["one thread"])
        print(f"{name:<36}{median(each):>10,.0f} decisions/s, {ratio:.2f} of one thread's")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
