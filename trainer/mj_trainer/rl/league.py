"""The frozen models that the learner is tried against: the start, the teacher and the pool."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mj_agent import Model
from mj_agent.arena.interval import anytime_interval, even_rank, seeds_to_tell
from mj_agent.model.checkpoint import DamagedFile, Snapshot, load_model, save_model
from mj_common import cli
from mj_common.errors import MjError

_LEAST_GAIN = 0.01  # in places; a smaller one is not worth the games that would show it
_LEAST_GAMES = 4000  # to suggest for a match

Trial = Callable[[Snapshot, Snapshot, int], NDArray[Any]]
"""Plays a challenger against an opponent for at most so many games, and gives each seed's rank."""


@dataclass(frozen=True)
class Verdict:
    """Of a trial."""

    games: int
    mean_rank: float
    low: float
    high: float
    """With `low`, the 95% interval, which allows for stopping early."""

    @classmethod
    def of(cls, ranks: NDArray[Any], players: int) -> Self:
        low, high = anytime_interval(ranks, players)
        return cls(players * len(ranks), float(ranks.mean()), max(low, 1), min(high, players))

    def __str__(self) -> str:
        return f"{self.mean_rank:.3f} ({self.low:.3f} to {self.high:.3f}, {self.games:,} games)"


@dataclass
class League:
    """Every rank has its own, equal to the others'."""

    pool: list[Snapshot]
    """The start, and the learner at the end of each iteration."""
    teacher_place: int = 0
    against_start: list[Verdict] = field(default_factory=list)
    """How each of the pool but the start fared."""
    saved: int = 0
    """How many of the pool are on the disk."""

    @property
    def start(self) -> Snapshot:
        return self.pool[0]

    @property
    def teacher(self) -> Snapshot:
        return self.pool[self.teacher_place]

    @property
    def players(self) -> int:
        return self.start.description["players"]

    def try_out(self, newcomer: Snapshot, trial: Trial, games: int) -> dict[str, Verdict]:
        opponents = {"start": self.start, "teacher": self.teacher}
        ranks = {each: trial(newcomer, each, games) for each in dict.fromkeys(opponents.values())}
        found = {name: ranks[opponent] for name, opponent in opponents.items()}
        # Each of the pool counts alike, and games that were just played count again.
        seeds = min(math.ceil(games / (self.players * len(self.pool))), *map(len, ranks.values()))
        for opponent in self.pool:
            if opponent not in ranks:
                ranks[opponent] = trial(newcomer, opponent, self.players * seeds)
        seeds = min(seeds, *map(len, ranks.values()))
        found["pool"] = np.concatenate([each[:seeds] for each in ranks.values()])
        return {name: Verdict.of(each, self.players) for name, each in found.items()}

    def admit(self, newcomer: Snapshot, verdicts: dict[str, Verdict], moves: str) -> None:
        """It may become the teacher, as `--teacher-moves` says."""
        self.pool.append(newcomer)
        self.against_start.append(verdicts["start"])
        # A lead is enough. A trial is too short to prove one, and a level teacher does no harm.
        has_won = verdicts["teacher"].mean_rank < even_rank(self.players)
        if moves == "always" or (moves == "beaten" and has_won):
            self.teacher_place = len(self.pool) - 1

    def favourite(self) -> Snapshot:
        """The latest, unless another did clearly better against the start."""
        latest = self.against_start[-1]
        place, best = min(enumerate(self.against_start), key=lambda each: each[1].high)
        return self.pool[1 + place] if best.high < latest.mean_rank else self.pool[-1]

    def name_best(self, trial: Trial, games: int) -> dict[str, Any]:
        """Choosing the best of several trials flatters it, so it must win again on fresh seeds."""
        ranks = trial(favourite := self.favourite(), self.start, games)
        verdict, even = Verdict.of(ranks, self.players), even_rank(self.players)
        seeds = seeds_to_tell(ranks, max(abs(even - verdict.mean_rank), _LEAST_GAIN))
        result = {"step": favourite.version, "confirmed": verdict.high < even, **asdict(verdict)}
        needed = math.ceil(self.players * seeds / 1000) * 1000
        return result | {"games_to_tell": max(needed, _LEAST_GAMES)}

    def save(self, run: Path) -> dict[str, Any]:
        """Write the pool. The result goes into the run's state."""
        for snapshot in self.pool[self.saved :]:
            save_model(snapshot.model(), _file(run, snapshot.version))
        self.saved = len(self.pool)
        return {
            "pool": [snapshot.version for snapshot in self.pool],
            "teacher_place": self.teacher_place,
            "against_start": list(map(asdict, self.against_start)),
        }

    def save_best(self, result: dict[str, Any], file: Path) -> None:
        """The model that the last trial confirmed, or else the start."""
        step = result["step"] if result["confirmed"] else 0
        if best := next((each for each in self.pool if each.version == step), None):
            (model := best.model()).history[-1].update(steps=step, best=result)
            save_model(model, file)

    @classmethod
    def load(cls, run: Path, state: dict[str, Any], first_model: Callable[[], Model]) -> Self:
        """A lost start is made again. For any other that is lost, the one before stands in."""
        pool: list[Snapshot] = []
        for step in state["pool"]:
            file = _file(run, step)
            try:
                pool.append(Snapshot.of(load_model(file), step))
            except MjError as error:
                if file.exists() and not isinstance(error, DamagedFile):
                    raise
                way = f"Step {pool[-1].version:,} takes its place" if pool else "It is made again"
                cli.warn(f"{file} is missing or damaged. {way}.")
                if not pool:
                    (start := first_model()).history.append({})  # for this run
                    save_model(start, file)
                pool.append(pool[-1] if pool else Snapshot.of(load_model(file), 0))
        verdicts = [Verdict(**verdict) for verdict in state["against_start"]]
        return cls(pool, state["teacher_place"], verdicts, len(pool))


def _file(run: Path, step: int) -> Path:
    return run / "pool" / f"step-{step:08}.safetensors"


def games_to_tell(best: dict[str, Any]) -> int:
    """Not every stored run has the figure."""
    return int(best.get("games_to_tell", 40_000))


def in_a_sentence(subject: str, best: dict[str, Any], players: int = 4) -> str:
    """What `name_best` found."""
    gain, least, most = (even_rank(players) - best[name] for name in ("mean_rank", "high", "low"))
    if best["confirmed"]:
        return (
            f"{subject} is stronger than its start by {gain:.3f} places a game "
            f"({least:.3f} to {most:.3f}, over {best['games']:,} fresh games)."
        )
    figures = f"{gain:+.3f} places a game ({least:+.3f} to {most:+.3f}, {best['games']:,} games)"
    if most < 0:
        return f"{subject} is weaker than its start, which stays the best: {figures}."
    return (
        f"{subject} shows no measurable gain, at {figures}; about "
        f"{games_to_tell(best):,} games in mj-arena would tell."
    )
