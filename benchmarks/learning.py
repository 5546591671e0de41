"""Self-play with `quick`, beside the bare simulator: learning from it, and judging it."""

from functools import partial
from pathlib import Path

from benchmarks import self_play
from benchmarks.measuring import Figure, Section, medians, one_core, rate, run
from mj_agent import load_player, play_match
from mj_agent.model.hardware import keep_freed_memory

PEER, STEPS, GAMES = "the bare simulator, on one core", 40, 4096


def learning_rate(method: str, start: str, data: Path) -> float:
    """From the run's own clock, so with its slow first step and its short trials."""
    flags = "--steps", STEPS, "--iterations", 1, "--trial-games", 8, "--data", data, "--json"
    result = run("mj-rl", method, "--init", start, *flags).result
    return result["samples"] / result["seconds"]


def arena_rate(start: str) -> float:
    import torch

    keep_freed_memory()
    players, threads = (load_player(start), load_player(start)), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return rate(lambda: play_match(*players, GAMES).games)
    finally:
        torch.set_num_threads(threads)


def measure(data: Path, repeats: int) -> list[Section]:
    flags = "--preset", "quick", "--steps", 1000, "--data", data, "--json"
    start = run("mj-train", "all", *flags).result["run"]
    with one_core():
        bare = medians({PEER: partial(self_play.ours, "random")}, repeats)
        arena = Figure("quick against quick", arena_rate(start))
    methods = [Figure(f"mj-rl {m}", learning_rate(m, start, data)) for m in ("ppo", "impala")]
    return [
        Section("Playing and learning, on all cores", "decisions/s", [*methods, *bare], PEER),
        Section("The arena", "games/s", [arena]),
    ]
