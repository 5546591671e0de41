"""From a log to its page."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mj_agent.model.starters import COACHES, STARTERS, check_players
from mj_agent.networks.heads import Head
from mj_agent.review.page import render
from mj_agent.review.source import find_seat
from mj_agent.review.summary import Summary, summarise
from mj_common.cli import safe
from mj_common.errors import MjError
from mj_datasets.store.logs import Log
from mj_engine import EventType, Game, ReplayError, Rules, replay_game
from mj_engine.drivers.one_seat import replay_seat
from mj_engine.drivers.spectator import as_seen_by
from mj_engine.drivers.warm_up import REPLAYING, expect_compilation
from mj_etl.formats import Skipped, Unreadable
from mj_etl.formats.hashes import moves_hash
from mj_etl.formats.reading import game_of, parse_log
from mj_etl.formats.record import Wanted

if TYPE_CHECKING:
    from mj_agent.coach.coach import Coach
    from mj_agent.model.model import Model

_EDITION = 2  # raise it when verdicts change, so that a folder's games are reviewed again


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
        wanted = Wanted(partial=True, players=rules.players if rules else None, one_seat=True)
        try:
            parsed = parse_log(log.data, log.format, log.game_id, wanted)
        except (Skipped, Unreadable) as error:
            raise _refusal(log.source, error) from error
        viewer = parsed.viewer
        own = (
            viewer
            if seat is None and viewer is not None
            else find_seat(parsed.game, seat, log.source)
        )
        if own in parsed.hidden:
            known = " or ".join(map(str, set(range(parsed.game.rules.players)) - parsed.hidden))
            raise MjError(
                f"{log.source} shows only the tiles of seat {known}. Give --seat {known}."
            )
        expect_compilation(*REPLAYING)
        return cls(log.source, game_of(parsed, rules), own, not parsed.hidden, log.data)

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

    def __init__(self, model: str | None, coach: str | None, symmetries: int) -> None:
        self._model, self._coach, self._symmetries = model, coach, symmetries
        self._loaded: dict[int, tuple[Model, Coach, str]] = {}
        self._load_model = cache(_load_model)

    def check(self) -> None:
        """A bad model or coach is the command's fault, and no game's."""
        if self._model:
            self._load_model(self._model)
        if self._coach:
            from mj_agent.coach.coach import load_coach

            load_coach(self._coach)

    def method(self, subject: Subject) -> str:
        """Stands for all that a review depends on beside its log."""
        rules = subject.game.rules
        return _digest([_EDITION, self._load(rules.players)[2], self._symmetries, rules])

    def page(self, subject: Subject, index: str | None = None) -> tuple[str, Summary]:
        """`index` is the name of the page to link back to."""
        from mj_agent.review.analysis import analyse

        game, seat = subject.game, subject.seat
        model, coach, _ = self._load(game.rules.players)
        try:
            played = replay_game(game) if subject.shows_other_hands else replay_seat(game, seat)
        except ReplayError as error:
            raise _refusal(subject.source, error) from error
        is_idle = seat not in played.decisions.actions["seat"]
        review = {} if is_idle else analyse(game, played, seat, model, coach, self._symmetries)
        if is_idle or not (summary := summarise(review))["decisions"]:
            raise MjError(f"Seat {seat} made no decision in {subject.source}.")
        summary |= {
            "title": subject.title,
            # A log that names only its day is dated midnight.
            "date": game.date and f"{game.date:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
            "game": subject.identity,
            "moments": [subject.moment(each["event"]) for each in review["decisions"]],
            "has_our_coach": not self._coach,
            "log": subject.key,
            "method": self.method(subject),
        }
        review["names"] = list(map(safe, review["names"]))
        name = Path(self._model or STARTERS[game.rules.players]).name
        return render("review", review=review, summary=summary, model=name, index=index), summary

    def _load(self, players: int) -> tuple["Model", "Coach", str]:
        from mj_agent.coach.coach import find_coach, load_coach
        from mj_agent.model.checkpoint import find_checkpoint

        if players not in self._loaded:
            name, coach = self._model or STARTERS[players], self._coach or COACHES[players]
            model = self._load_model(name)
            check_players(name, model.players, players)
            files = (path.read_bytes() for path in (find_checkpoint(name), find_coach(coach)))
            self._loaded[players] = model, load_coach(coach, players), _digest(files)
        return self._loaded[players]


def _load_model(name: str) -> "Model":
    from mj_agent.model.checkpoint import load_model

    if Head.DISCARD not in (model := load_model(name)).heads:
        raise MjError(f"{name} was not trained on discards, so it cannot review a game.")
    return model


def _digest(parts: Iterable[object]) -> str:
    each = (part if isinstance(part, bytes) else ascii(part).encode() for part in parts)
    return hashlib.sha256(b"\0".join(each)).hexdigest()[:24]


def _refusal(source: str, error: Exception) -> MjError:
    return MjError(f"{source} cannot be reviewed: {error}.")
