"""Trials of the learner against its league, and the choice of the best checkpoint."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.arena.interval import even_rank, is_clear, seeds_to_tell
from mj_agent.model.checkpoint import save_model
from mj_common import cli
from mj_trainer.rl.actor_group import ActorGroup
from mj_trainer.rl.league import League
from mj_trainer.rl.snapshot import Snapshot
from mj_trainer.rl.trials import Verdict
from mj_trainer.run.method import Run
from mj_trainer.run.metrics import HIGH, LOW

BEST_FILE = "best.safetensors"
_SEEDS_BETWEEN_LOOKS = 256  # for each thread that plays
_LEAST_GAIN = 0.01  # in places; a smaller one is not worth the games that would show it


@dataclass
class Tournament:
    """Every rank plays a share of each trial, and each trial stops once its result is clear."""

    league: League
    actors: ActorGroup
    run: Run
    players: int
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """Of the last trials, by opponent."""

    @property
    def news(self) -> str:
        trials = self.league.against_start
        return f"rank {trials[-1].mean_rank:.2f} against the start" if trials else ""

    def try_out(self, newcomer: Snapshot, games: int, teacher_moves: str) -> bool:
        """Play it against each opponent, and admit it. Returns whether it is the new teacher."""
        league = self.league
        opponents = {"start": league.start, "teacher": league.teacher}
        ranks = {
            each: self._play(newcomer, each, games) for each in dict.fromkeys(opponents.values())
        }
        self.verdicts = {
            name: Verdict.of(ranks[opponent], self.players) for name, opponent in opponents.items()
        }
        # Each of the pool counts alike, and games that were just played count again.
        share = min(-(-games // (self.players * len(league.pool))), *map(len, ranks.values()))
        for each in league.pool:
            if each not in ranks:
                ranks[each] = self._play(newcomer, each, self.players * share)
        by_turns = np.stack(
            [each[: min(share, *map(len, ranks.values()))] for each in ranks.values()]
        )
        self.verdicts["pool"] = Verdict.of(by_turns.flatten(), self.players)
        promoted = league.admit(newcomer, self.verdicts, teacher_moves)
        self._announce(newcomer.version, promoted)
        return promoted

    def name_best(self, games: int) -> dict[str, Any]:
        """Choosing the best of several trials flatters it, so it must win again on fresh seeds."""
        favourite = self.league.favourite()
        ranks = self._play(favourite, self.league.start, games)
        verdict = Verdict.of(ranks, self.players)
        gain = max(abs(even_rank(self.players) - verdict.mean_rank), _LEAST_GAIN)
        needed, is_win = self.players * seeds_to_tell(ranks, gain), verdict.is_win(self.players)
        result = {"step": favourite.version, "confirmed": is_win, **asdict(verdict)}
        result["games_to_tell"] = -(-needed // 1000) * 1000
        return result

    def _play(self, challenger: Snapshot, opponent: Snapshot, games: int) -> NDArray[Any]:
        world, ranks = self.run.world, np.zeros(0)
        title = f"Trial against step {opponent.version:,}" if opponent.version else "Trial"
        with cli.Progress(title, games, quiet=not world.is_first) as bar:
            while (left := games - self.players * len(ranks)) > 0 and not is_clear(
                ranks, self.players
            ):
                seeds = min(
                    -(-left // (self.players * world.size)), _SEEDS_BETWEEN_LOOKS * self.actors.size
                )
                before, batch = self.players * len(ranks), self.players * seeds * world.size

                def show(_: int, share: float, before: int = before, batch: int = batch) -> None:
                    bar.advance(min(before + int(share * batch), games) - bar.done)

                own = self.actors.trial(challenger, opponent, seeds, str(world.device), show)
                ranks = np.concatenate([ranks, *world.gather(own)])
        return ranks

    def _announce(self, step: int, promoted: bool) -> None:
        values: dict[str, float] = {}
        for name, verdict in self.verdicts.items():
            self.run.tell(f"Step {step:,}: mean rank against the {name} {verdict}.")
            ends = {"": verdict.mean_rank, LOW: verdict.low, HIGH: verdict.high}
            values |= {f"mean_rank/{name}{end}": value for end, value in ends.items()}
        if promoted:
            self.run.tell(f"Step {step:,} is the new teacher.")
        self.run.log(values)


def save_best(league: League, result: dict[str, Any], run: Path) -> None:
    """The model that `name_best` confirmed, or else the start."""
    step = result["step"] if result["confirmed"] else 0
    if best := next((each for each in league.pool if each.version == step), None):
        model = best.model()
        model.history[-1].update(steps=step, best=result)
        save_model(model, run / BEST_FILE)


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
        f"{best.get('games_to_tell', 40_000):,} games in mj-arena would tell."
    )
