"""From a seat's game to its page."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mj_agent.model.checkpoint import find_checkpoint, load_model
from mj_agent.model.model import Model
from mj_agent.model.starters import COACHES, STARTERS, STRONGEST, check_players
from mj_agent.networks.heads import Head
from mj_agent.review.analysis import analyse, search_game
from mj_agent.review.page import Summary, render_review
from mj_agent.review.practice import problems_of
from mj_agent.review.source import Subject, digest, refusal
from mj_agent.review.summary import summarise
from mj_agent.search.coach import find_coach, load_coach
from mj_agent.search.effort import FOR_A_GAME, Effort
from mj_agent.search.searcher import Searcher, load_searcher
from mj_agent.search.worth import PLACE, worth_of
from mj_common.cli import safe
from mj_common.errors import MjError, UsageError
from mj_common.language import msg, packed
from mj_engine import ReplayError, replay_game
from mj_engine.drivers.one_seat import replay_seat

_EDITION = 4  # raise it when verdicts change, so that a folder's games are reviewed again


@dataclass(eq=False)
class Reviewer:
    model: str | None
    coach: str | None
    symmetries: int
    effort: Effort
    value: str = PLACE
    device: str = "auto"

    def __post_init__(self) -> None:
        """A bad model or coach is the command's fault, and no game's."""
        self._load_model, self._load = cache(load_model), cache(self._load_for)
        if (name := self.model) and Head.DISCARD not in self._load_model(name).heads:
            raise MjError(
                msg("{model} was not trained on discards, so it cannot review a game.", model=name)
            )
        if self.coach:
            load_coach(self.coach)

    def is_done(self, subject: Subject, summary: Summary) -> bool:
        """Whether a page is as this would make it, or from more playouts."""
        spent = summary["effort" if self.effort.seconds else "playouts"]
        is_enough = spent >= self.effort.size(FOR_A_GAME)
        return is_enough and summary["method"] == self._method(subject)

    def page(self, subject: Subject, index: str | None = None) -> tuple[str, Summary]:
        """`index` is the name of the page to link back to."""
        game, seat = subject.game, subject.seat
        (model, searcher, _), worth = self._load(game.rules.players), self._worth(subject)
        try:
            played = replay_game(game) if subject.shows_other_hands else replay_seat(game, seat)
        except ReplayError as error:
            raise refusal(subject.source, error) from error
        idle = MjError(
            msg("Seat {seat} made no decision in {source}.", seat=seat, source=subject.source)
        )
        if seat not in played.decisions.actions["seat"]:
            raise idle
        searched = search_game(game, played, seat, searcher, self.effort, worth)
        review = analyse(game, played, searched, model, self.symmetries)
        if not (summary := summarise(review))["decisions"]:
            raise idle
        review, moments = packed(review), [subject.moment(d["event"]) for d in review["decisions"]]
        is_plain = not self.coach and worth == worth_of(PLACE, game.rules)
        summary |= {
            "title": subject.title,
            # A log that names only its day is dated midnight.
            "date": game.date and f"{game.date:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
            "game": subject.identity,
            "moments": moments,
            "problems": problems_of(review, moments),
            "is_usual": is_plain and searched.budget > 0,
            "playouts": searched.budget,
            "effort": self.effort.size(FOR_A_GAME),
            "value": self.value,
            "log": subject.key,
            "method": self._method(subject),
        }
        review["names"] = list(map(safe, review["names"]))
        name = Path(self.model or STARTERS[game.rules.players]).name
        review |= {"model": safe(name), "adviser": STRONGEST[game.rules.players], "index": index}
        return render_review(review, summary), summary

    def _worth(self, subject: Subject) -> list[float]:
        try:
            return worth_of(self.value, subject.game.rules)
        except UsageError as error:  # which is about this game's number of players
            raise refusal(subject.source, error) from error

    def _method(self, subject: Subject) -> str:
        """Stands for all that a review depends on beside its log and its effort."""
        rules, worth = subject.game.rules, self._worth(subject)
        return digest([_EDITION, self._load(rules.players)[2], self.symmetries, rules, worth])

    def _load_for(self, players: int) -> tuple[Model, Searcher, str]:
        name, coach = self.model or STARTERS[players], self.coach or COACHES[players]
        check_players(name, (model := self._load_model(name)).players, players)
        files = *map(find_checkpoint, (name, STRONGEST[players])), find_coach(coach)
        weights = digest(path.read_bytes() for path in files)
        return model, load_searcher(players, coach, self.device), weights
