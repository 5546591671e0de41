"""Duplicate games between two snapshots, each playing greedily, as the arena plays them."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from mj_agent.arena.interval import mean_interval
from mj_agent.arena.match import play_match, ranks_by_seed
from mj_agent.model.hardware import find_device
from mj_agent.players.model import ModelPlayer
from mj_engine.rules.events import SEATS
from mj_trainer.rl.snapshot import Snapshot

EVEN = 2.5
_FEWEST_GAMES = 40  # with fewer, a few seeds that happen to agree make an interval of no width


def play_trial(
    challenger: Snapshot, opponent: Snapshot, games: int, seed: int, device: str
) -> NDArray[Any]:
    """The challenger's mean rank on each seed."""
    players = [ModelPlayer([each.model(find_device(device))]) for each in (challenger, opponent)]
    return ranks_by_seed(play_match(players[0], players[1], games, seed))


@dataclass(frozen=True)
class Verdict:
    games: int
    mean_rank: float
    low: float
    high: float
    """With `low`, the 95% interval."""

    @classmethod
    def of(cls, ranks: NDArray[Any]) -> Self:
        low, high = mean_interval(ranks)
        return cls(SEATS * len(ranks), float(ranks.mean()), max(low, 1), min(high, SEATS))

    @property
    def is_win(self) -> bool:
        return self.high < EVEN and self.games >= _FEWEST_GAMES

    def __str__(self) -> str:
        return f"{self.mean_rank:.3f} ({self.low:.3f} to {self.high:.3f}, {self.games:,} games)"
