"""Many games of random and rule players, checked from the simulator through the ETL.

    python -m benchmarks.soak DATA --games 100000 --rules tenhou

Each game is written as mjlog into DATA's store, read again and replayed, which accounts for every
tile and payment. Each row of the replay must be one that a player was shown. Under Tenhou's
rules, every `peer_step`-th game is also put to riichienv and jansou. `benchmarks.scaling` can then
build the store.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import tyro
from numpy.typing import NDArray

from mj_agent import Questions, load_player
from mj_common import cli
from mj_datasets.store.logs import Log, LogStore
from mj_engine import Ending, Simulator
from mj_etl.formats import replay_log
from mj_etl.formats.mjlog.writer import write_mjlog
from tests.peers import jansou_verdicts, legal_move_verdicts

TABLES, MOST_ROWS = 1024, 8192
_ODD_NUMBERS = np.random.default_rng(0).integers(2**31, size=1024, dtype=np.uint32) * 2 + 1


def fingerprints(
    features: NDArray[np.uint8], actions: NDArray[np.void], hidden: NDArray[np.uint8]
) -> NDArray[np.uint32]:
    """32 bits for each row, from all but the move that was made."""
    masks = actions.view(np.uint8).reshape(len(actions), -1)[:, :-2]
    padding = np.zeros(
        (len(actions), -(features.shape[1] + hidden.shape[1] + masks.shape[1]) % 4), np.uint8
    )
    words = np.concatenate([features, hidden, masks, padding], axis=1).view(np.uint32)
    return np.einsum("rw,w->r", words, _ODD_NUMBERS[: words.shape[1]])


def main(data: Path, /, games: int = 100_000, peer_step: int = 250, rules: str = "tenhou") -> None:
    player = load_player("50%random,50%rule@noise=1", mix_per="game")
    simulator = Simulator(range(games), tables=TABLES, rules=rules, record=True)
    shown, counts = np.zeros((TABLES, 4, MOST_ROWS), np.uint32), np.zeros((TABLES, 4), int)
    tally: Counter[str] = Counter()
    with LogStore(data / "logs.sqlite", write=True) as store, cli.Progress("Playing", games) as bar:
        while len(pending := simulator.pending):
            seats = pending.table, pending.actions["seat"]
            # A game that stalls runs out of room here.
            shown[*seats, pending.serial] = fingerprints(
                pending.features, pending.actions, pending.hidden
            )
            counts[seats] = pending.serial + 1
            ended = simulator.step(*player.decide(Questions.of(pending)))
            tally.update(Ending(ending).name.lower() for ending in ended.results["ending"].tolist())
            for standing, game in zip(ended.games, ended.logs, strict=True):
                ranks = standing["ranks"][: game.rules.players].tolist()
                log = write_mjlog(game, game.claims, game.final_scores, ranks)
                again, played = replay_log(log, "mjlog")
                rows, table = played.decisions, standing["table"]
                asked = np.concatenate(
                    [shown[table, seat, : counts[table, seat]] for seat in range(4)]
                )
                replayed = fingerprints(rows.features, rows.actions, rows.hidden)
                assert set(asked.tolist()).issuperset(replayed.tolist())
                assert (played.scores, again.rules) == (game.final_scores, game.rules)
                assert sum(played.scores) == game.rules.players * game.rules.starting_score
                tally.update(
                    games=1, decisions=len(rows), hidden_by_a_stronger_call=len(asked) - len(rows)
                )
                store.add(Log(None, f"seed {standing['seed']}", "mjlog", log))
                if standing["game"] % peer_step == 0 and rules == "tenhou":
                    tally.update(
                        {f"riichienv: {k}": n for k, n in legal_move_verdicts(game).items()}
                    )
                    tally.update(f"jansou: {v.detail or 'agreed'}" for v in jansou_verdicts(game))
            bar.advance(len(ended.games))
    for name, count in sorted(tally.items()):
        print(f"{count:>12,}  {name}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
