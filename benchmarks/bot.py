"""mj-bot inside riichienv, and beside the same model in our arena.

    python -m benchmarks.bot --games 200

One bot process plays the model, in each seat in turn, against three processes that play `rule`.
"""

import json
import statistics
from contextlib import ExitStack

import tyro

from mj_agent import load_player, play_match
from mj_engine import Game, ReplayError
from mj_etl.formats import Skipped, replay_log, write_game
from tests.hosts import BotProcess, differences_from_log, play_in_riichienv


def main(model: str = "starter", games: int = 200, arena_games: int = 100) -> None:
    with ExitStack() as stack:
        bot, *others = (
            stack.enter_context(BotProcess("--model", name)) for name in [model, *["rule"] * 3]
        )
        for seed in range(games):
            log = play_in_riichienv([*others[: seed % 4], bot, *others[seed % 4 :]], seed)
            try:
                replay_log(json.dumps(log).encode(), "mjai", decisions=False)
            except (ReplayError, Skipped) as error:
                print(f"Our rules object to riichienv's game {seed}: {error}")
        times = sorted(bot.seconds)
        print(
            f"{games} games in riichienv, every reply legal. The model's {len(times):,} replies "
            f"took {1000 * statistics.median(times):.1f} ms at the median, "
            f"{1000 * times[-1]:.0f} at most.",
            flush=True,
        )
        logs: dict[int, Game] = {}
        play_match(load_player(model), load_player("rule"), arena_games, on_log=logs.__setitem__)
        replies, differences = 0, []
        for number, game in logs.items():
            messages = list(map(json.loads, write_game(game, "mjai").splitlines()))
            count, found = differences_from_log(bot, messages, number % 4)
            replies, differences = replies + count, differences + found
        print(f"Of {replies:,} replies to {len(logs)} arena games, these differ: {differences}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
