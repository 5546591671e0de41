"""Duplicate games between two snapshots, each playing greedily, as the arena plays them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from mj_agent.arena.interval import anytime_interval, even_rank
from mj_agent.arena.match import play_match, ranks_by_seed
from mj_agent.model.hardware import find_device
from mj_agent.model.snapshot import Snapshot
from mj_agent.players.model import ModelPlayer
from mj_engine import Rules


def play_trial(
    players: Sequence[Snapshot],
    seeds: int,
    seed: int,
    rules: Rules,
    threads: int,
    device: str,
    on_progress: Callable[[int, float], None] | None = None,
) -> NDArray[Any]:
    """The first player's mean rank on each seed."""
    models = [each.model(find_device(device)) for each in players]
    first, second = (ModelPlayer([model], bf16=model.uses_bf16("auto")) for model in models)
    ways: dict[str, Any] = {"rules": rules, "threads": threads, "on_progress": on_progress}
    return ranks_by_seed(play_match(first, second, rules.players * seeds, seed, **ways))


@dataclass(frozen=True)
class Verdict:
    games: int
    mean_rank: float
    low: float
    high: float
    """With `low`, the 95% interval, which allows for stopping early."""

    @classmethod
    def of(cls, ranks: NDArray[Any], players: int = 4) -> Self:
        low, high = anytime_interval(ranks, players)
        return cls(players * len(ranks), float(ranks.mean()), max(low, 1), min(high, players))

    def is_win(self, players: int) -> bool:
        return self.high < even_rank(players)

    def __str__(self) -> str:
        return f"{self.mean_rank:.3f} ({self.low:.3f} to {self.high:.3f}, {self.games:,} games)"
