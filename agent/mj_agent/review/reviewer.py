"""From a log to its page."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mj_agent.networks.heads import Head
from mj_agent.review.page import render
from mj_agent.review.source import find_seat
from mj_common.errors import MjError
from mj_common.files import write_page
from mj_datasets.store.logs import Log
from mj_engine import Game, ReplayError, replay_game
from mj_engine.compiling.cache import announce_compilation
from mj_etl.formats import Skipped, Unreadable, read_game

if TYPE_CHECKING:
    from mj_agent.model.model import Model


@dataclass(frozen=True)
class Subject:
    """One seat of one game."""

    source: str
    game: Game
    seat: int

    @classmethod
    def read(cls, log: Log, seat: str | None) -> "Subject":
        try:
            game = read_game(log.data, log.format, log.game_id, partial=True)
        except (Skipped, Unreadable, ReplayError) as error:
            raise _refusal(log.source, error) from error
        return cls(log.source, game, find_seat(game, seat, log.source))

    @property
    def title(self) -> str:
        return self.game.game_id or Path(self.source).name.partition(".")[0]


class Reviewer:
    """Loads torch and the model when they are first needed, so that mistakes are told at once."""

    def __init__(self, model: str, symmetries: int) -> None:
        self._name, self._symmetries = model, symmetries
        self._names_given: set[str] = set()

    @cached_property
    def model(self) -> "Model":
        from mj_agent.model.checkpoint import load_model

        model = load_model(self._name)
        if Head.DISCARD not in model.heads:
            raise MjError(f"{self._name} was not trained on discards, so it cannot review a game.")
        return model

    def file_name(self, subject: Subject) -> str:
        """Another at each call, since games without an id may have one title."""
        title = re.sub(r"[^\w-]+", "_", subject.title)[:50]
        endings = ("" if number == 1 else f"-{number}" for number in count(1))
        names = (f"review-{title}-{subject.seat}{ending}.html" for ending in endings)
        name = next(name for name in names if name.lower() not in self._names_given)
        self._names_given.add(name.lower())  # macOS and Windows ignore case
        return name

    def write(self, subject: Subject, out: Path) -> dict[str, Any]:
        """Write the page, and return its figures."""
        from mj_agent.review.analysis import analyse

        model = self.model
        announce_compilation("replay")
        try:
            played = replay_game(subject.game)
        except ReplayError as error:
            raise _refusal(subject.source, error) from error
        review = analyse(subject.game, played, subject.seat, model, self._symmetries)
        if not (decisions := review["decisions"]):
            raise MjError(f"Seat {subject.seat} made no decision in {subject.source}.")
        write_page(out, render(review, subject.title, Path(self._name).name))
        agreed = sum(decision["played"] == 0 for decision in decisions)
        return {"agreed": agreed, "decisions": len(decisions), "seat": subject.seat, "out": out}


def _refusal(source: str, error: Exception) -> MjError:
    return MjError(f"{source} cannot be reviewed: {error}.")
