"""Trials of the learner against its league, and the choice of the best checkpoint."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mj_agent.arena.interval import even_rank, is_clear, seeds_to_tell
from mj_agent.model.snapshot import Snapshot
from mj_common import cli
from mj_common.curves import HIGH, LOW
from mj_trainer.evaluation.trials import Verdict
from mj_trainer.rl.actor_group import ActorGroup
from mj_trainer.rl.league import League
from mj_trainer.run.method import Run

_SEEDS_BETWEEN_LOOKS = 256  # for each thread that plays
_LEAST_GAIN = 0.01  # in places; a smaller one is not worth the games that would show it


@dataclass
class Tournament:
    """Every rank plays a share of each trial, and each trial stops once its result is clear."""

    league: League
    actors: ActorGroup
    run: Run
    players: int

    def try_out(self, newcomer: Snapshot, games: int, teacher_moves: str) -> dict[str, Any]:
        """Play it against each opponent, and admit it. Returns the verdicts by opponent."""
        league, play = self.league, partial(self._play, newcomer)
        opponents = {"start": league.start, "teacher": league.teacher}
        ranks = {each: play(each, games) for each in dict.fromkeys(opponents.values())}
        found = {name: ranks[opponent] for name, opponent in opponents.items()}
        # Each of the pool counts alike, and games that were just played count again.
        share = min(-(-games // (self.players * len(league.pool))), *map(len, ranks.values()))
        ranks |= {one: play(one, self.players * share) for one in league.pool if one not in ranks}
        share = min(share, *map(len, ranks.values()))
        found["pool"] = np.concatenate([each[:share] for each in ranks.values()])
        verdicts = {name: Verdict.of(each, self.players) for name, each in found.items()}
        league.admit(newcomer, verdicts, teacher_moves)
        values, step = dict[str, float](), f"Step {newcomer.version:,}"
        for name, verdict in verdicts.items():
            self.run.tell(f"{step}: mean rank against the {name} {verdict}.")
            ends = {"": verdict.mean_rank, LOW: verdict.low, HIGH: verdict.high}
            values |= {f"mean_rank/{name}{end}": value for end, value in ends.items()}
        if league.teacher is newcomer:
            self.run.tell(f"{step} is the new teacher.")
        self.run.log(values)
        return {name: asdict(verdict) for name, verdict in verdicts.items()}

    def name_best(self, games: int) -> dict[str, Any]:
        """Choosing the best of several trials flatters it, so it must win again on fresh seeds."""
        favourite = self.league.favourite()
        ranks = self._play(favourite, self.league.start, games)
        verdict = Verdict.of(ranks, self.players)
        gain = max(abs(even_rank(self.players) - verdict.mean_rank), _LEAST_GAIN)
        needed, is_win = self.players * seeds_to_tell(ranks, gain), verdict.is_win(self.players)
        result = {"step": favourite.version, "confirmed": is_win, **asdict(verdict)}
        return result | {"games_to_tell": -(-needed // 1000) * 1000}

    def _play(self, challenger: Snapshot, opponent: Snapshot, games: int) -> NDArray[Any]:
        world, ranks = self.run.world, np.zeros(0)
        title = f"Trial against step {opponent.version:,}" if opponent.version else "Trial"
        seats, most = self.players, _SEEDS_BETWEEN_LOOKS * self.actors.size
        with cli.Progress(title, games, quiet=not world.is_first) as bar:

            def show(_: int, share: float) -> None:
                done = seats * (len(ranks) + int(share * seeds * world.size))
                bar.advance(min(done, games) - bar.done)

            while (left := games - seats * len(ranks)) > 0 and not is_clear(ranks, seats):
                seeds = min(-(-left // (seats * world.size)), most)
                own = self.actors.trial(challenger, opponent, seeds=seeds, show=show)
                ranks = np.concatenate([ranks, *world.gather(own)])
        return ranks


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
