"""From a log to its page."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mj_agent.model.starters import COACHES, STARTERS, STRONGEST, check_players
from mj_agent.networks.heads import Head
from mj_agent.review.page import render_review
from mj_agent.review.practice import problems_of
from mj_agent.review.source import find_seat, read_game, refusal
from mj_agent.review.summary import Summary, summarise
from mj_agent.search.effort import FOR_A_GAME, Effort
from mj_agent.search.worth import PLACE, worth_of
from mj_common.cli import safe
from mj_common.errors import MjError, UsageError
from mj_common.language import msg, packed
from mj_datasets.store.logs import Log
from mj_engine import EventType, Game, ReplayError, Rules, replay_game
from mj_engine.drivers.one_seat import replay_seat
from mj_engine.drivers.spectator import as_seen_by
from mj_engine.drivers.warm_up import REPLAYING, expect_compilation
from mj_etl.formats.hashes import moves_hash

if TYPE_CHECKING:
    from mj_agent.model.model import Model
    from mj_agent.search.searcher import Searcher

_EDITION = 3  # raise it when verdicts change, so that a folder's games are reviewed again


@dataclass(frozen=True)
class Subject:
    """One seat of one game."""

    source: str
    game: Game
    seat: int
    shows_other_hands: bool
    log: bytes

    @classmethod
    def read(cls, log: Log, seat: str | None, rules: Rules | None = None) -> "Subject":
        game, viewer, hidden = read_game(log, rules)
        own = viewer if seat is None and viewer is not None else find_seat(game, seat, log.source)
        if own in hidden:
            seats = map(str, set(range(game.rules.players)) - hidden)
            known = reduce(lambda a, b: msg("{one} or {other}", one=a, other=b), seats)
            raise MjError(
                msg(
                    "{source} shows only the tiles of seat {seat}. Give --seat {seat}.",
                    source=log.source,
                    seat=known,
                )
            )
        expect_compilation(*REPLAYING)
        return cls(log.source, game, own, not hidden, log.data)

    @property
    def title(self) -> str:
        return self.game.game_id or Path(self.source).name.partition(".")[0]

    @property
    def key(self) -> str:
        return _digest([self.log, self.title, self.seat])

    @cached_property
    def identity(self) -> str:
        """The same for every log of this game, even one that shows only this seat's tiles."""
        return self._hash_of(0, len(self.game.events))

    def moment(self, event: int) -> str:
        """Stands for a round up to an event. An excerpt has the moments of its whole game."""
        start = np.flatnonzero(self.game.events["type"][:event] == EventType.ROUND)[-1]
        return self._hash_of(start, event)[:12]

    def _hash_of(self, start: int, end: int) -> str:
        seen = as_seen_by(self.game.events[start:end], self.seat)
        return _digest([moves_hash(replace(self.game, events=seen)), self.seat])


class Reviewer:
    """Loads torch and the models when they are first needed, so that mistakes are told at once."""

    def __init__(
        self,
        model: str | None,
        coach: str | None,
        symmetries: int,
        effort: Effort,
        value: str = PLACE,
        device: str = "auto",
    ) -> None:
        self._model, self._coach, self._symmetries = model, coach, symmetries
        self._effort, self._value, self._device = effort, value, device
        self._loaded: dict[int, tuple[Model, Searcher, str]] = {}
        self._load_model = cache(_load_model)

    def check(self) -> None:
        """A bad model or coach is the command's fault, and no game's."""
        if self._model:
            self._load_model(self._model)
        if self._coach:
            from mj_agent.search.coach import load_coach

            load_coach(self._coach)

    def is_done(self, subject: Subject, summary: Summary) -> bool:
        """Whether a page is as this would make it, or from more playouts."""
        spent = summary["effort" if self._effort.seconds else "playouts"]
        is_enough = spent >= self._effort.size(FOR_A_GAME)
        return is_enough and summary["method"] == self._method(subject)

    def page(self, subject: Subject, index: str | None = None) -> tuple[str, Summary]:
        """`index` is the name of the page to link back to."""
        from mj_agent.review.analysis import analyse, search_game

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
        searched = search_game(game, played, seat, searcher, self._effort, worth)
        review = analyse(game, played, searched, model, self._symmetries)
        if not (summary := summarise(review))["decisions"]:
            raise idle
        review, moments = packed(review), [subject.moment(d["event"]) for d in review["decisions"]]
        summary |= {
            "title": subject.title,
            # A log that names only its day is dated midnight.
            "date": game.date and f"{game.date:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
            "game": subject.identity,
            "moments": moments,
            "problems": problems_of(review, moments),
            "is_usual": not self._coach
            and searched.budget > 0
            and worth == worth_of(PLACE, game.rules),
            "playouts": searched.budget,
            "effort": self._effort.size(FOR_A_GAME),
            "value": self._value,
            "log": subject.key,
            "method": self._method(subject),
        }
        review["names"] = list(map(safe, review["names"]))
        name = Path(self._model or STARTERS[game.rules.players]).name
        review |= {"model": safe(name), "adviser": STRONGEST[game.rules.players], "index": index}
        return render_review(review, summary), summary

    def _worth(self, subject: Subject) -> list[float]:
        try:
            return worth_of(self._value, subject.game.rules)
        except UsageError as error:  # which is about this game's number of players
            raise refusal(subject.source, error) from error

    def _method(self, subject: Subject) -> str:
        """Stands for all that a review depends on beside its log and its effort."""
        rules, worth = subject.game.rules, self._worth(subject)
        return _digest([_EDITION, self._load(rules.players)[2], self._symmetries, rules, worth])

    def _load(self, players: int) -> tuple["Model", "Searcher", str]:
        from mj_agent.model.checkpoint import find_checkpoint
        from mj_agent.search.coach import find_coach
        from mj_agent.search.searcher import load_searcher

        if players not in self._loaded:
            name, coach = self._model or STARTERS[players], self._coach or COACHES[players]
            model = self._load_model(name)
            check_players(name, model.players, players)
            files = *map(find_checkpoint, (name, STRONGEST[players])), find_coach(coach)
            digest = _digest(path.read_bytes() for path in files)
            self._loaded[players] = model, load_searcher(players, coach, self._device), digest
        return self._loaded[players]


def _load_model(name: str) -> "Model":
    from mj_agent.model.checkpoint import load_model

    if Head.DISCARD not in (model := load_model(name)).heads:
        raise MjError(
            msg("{model} was not trained on discards, so it cannot review a game.", model=name)
        )
    return model


def _digest(parts: Iterable[object]) -> str:
    each = (part if isinstance(part, bytes) else ascii(part).encode() for part in parts)
    return hashlib.sha256(b"\0".join(each)).hexdigest()[:24]
