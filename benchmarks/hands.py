"""Whether the hands that search deals are calibrated on real games.

python -m benchmarks.hands LOGS --games 300
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import tyro

from mj_agent.model.starters import COACHES
from mj_agent.search.coach import load_coach
from mj_agent.search.hands.dealing import Dealer
from mj_agent.search.sight import Sight
from mj_common.intervals import Z95
from mj_datasets.store.logs import Log
from mj_engine import Game, replay_game
from mj_engine.drivers.simulator.referee import MATCH
from mj_engine.drivers.simulator.tables import position_after
from mj_engine.hand.tiles import KINDS
from mj_etl.formats.reading import game_of, parse_log
from mj_etl.formats.record import Wanted
from mj_etl.importing import find_logs

BANDS = {
    "tenpai": (0, 0.05, 0.2, 0.5, 0.8, 1),
    "waits": (0, 0.01, 0.03, 0.06, 0.1, 0.15, 1),
    "dora held": (0, 0.5, 1, 1.5, 20),
}


def games_in(logs: Path, count: int, skip: int = 0) -> Iterator[Game]:
    found = (each for each in find_logs([logs]) if isinstance(each, Log))
    for log in islice(found, skip, skip + count):
        yield game_of(parse_log(log.data, log.format, log.game_id, Wanted()), None)


def facts(positions: np.ndarray, sight: Sight) -> dict[str, np.ndarray]:
    """For each position and opponent. The waits are those that the seat could deal into."""
    opponents = (sight.seat + np.arange(1, sight.players)) % sight.players
    round, seats = sight.table["round"], positions.view(MATCH)["table"]["round"]["seats"]
    seats = seats.reshape(len(positions), -1)
    waits, barred = seats["waits"], seats["discarded"] | seats["let_pass"]
    dora = seats["hand"]["counts"][..., round["dora_kinds"][: round["indicators_shown"]]].sum(2)
    can_ron = np.where(waits & barred, 0, waits)[..., None] >> np.arange(KINDS) & 1
    found = {
        "tenpai": waits != 0,
        "waits": can_ron[..., sight.hand["counts"] > 0],
        "dora held": dora + np.bitwise_count(seats["hand"]["reds"]),
    }
    return {name: values[:, opponents] for name, values in found.items()}


def calibration(games: list[Game], dealer: Dealer, share: float, deals: int) -> dict:
    """By fact, and by whether that opponent is in riichi: rows of game, dealt, real, and what other
    deals gave. Those choose its band, or else their noise would look like too much sureness."""
    found, random = defaultdict(list), np.random.default_rng(0)
    for number, game in enumerate(games):
        played = replay_game(game)
        rows = played.decisions
        for row in np.flatnonzero(random.random(len(rows)) < share):
            events = game.events[: played.event_index[row]]
            sight = Sight.in_game(game, played, row)
            real = facts(position_after(events, game.rules)[None], sight)
            riichi = np.roll(sight.table["round"]["seats"]["riichi"][: sight.players], -sight.seat)
            for name, dealt in facts(dealer.deal(sight, deals, int(row)), sight).items():
                for place, is_in_riichi in enumerate(riichi[1:]):
                    own, other = (half[:, place].mean(0) for half in np.array_split(dealt, 2))
                    columns = np.broadcast_arrays(number, own, real[name][0, place], other)
                    found[name, bool(is_in_riichi)].append(np.column_stack(columns))
    return {key: np.concatenate(parts) for key, parts in found.items()}


def main(
    logs: tyro.conf.Positional[Path],
    games: int = 300,
    skip: int = 0,
    share: float = 0.05,
    deals: int = 500,
    coach: str | None = None,
) -> None:
    torch.set_num_threads(1)
    read = list(games_in(logs, games, skip))
    dealer = Dealer(load_coach(coach or COACHES[read[0].rules.players]).hands)
    found = calibration(read, dealer, share, deals)
    print("| Fact | Of | Band | Cases | Dealt | Real |\n|---|---|---|---|---|---|")
    for name, edges in BANDS.items():
        everybody = np.concatenate([found[name, False], found[name, True]])
        for who, rows in ("all", everybody), ("riichi", found[name, True]):
            band = np.digitize(rows[:, 3], edges[1:-1])
            for at in -1, *range(len(edges) - 1):
                if len(own := rows if at < 0 else rows[band == at]):
                    numbers, dealt, real, _ = own.T
                    by_game = np.bincount(numbers.astype(int), real - real.mean())
                    margin = Z95 * np.linalg.norm(by_game) / len(own)
                    words = "any" if at < 0 else f"{edges[at]} to {edges[at + 1]}"
                    print(
                        f"| {name} | {who} | {words} | {len(own):,} | {dealt.mean():.4f} "
                        f"| {real.mean():.4f} ± {margin:.4f} |"
                    )


if __name__ == "__main__":
    tyro.cli(main)
