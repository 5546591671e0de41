"""From a log to its page."""

import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mj_agent.model.starters import STARTERS, check_players
from mj_agent.networks.heads import Head
from mj_agent.review.page import render
from mj_agent.review.source import find_seat
from mj_common.errors import MjError
from mj_common.files import write_page
from mj_datasets.store.logs import Log
from mj_engine import Game, ReplayError, Rules, replay_game
from mj_engine.compiling.cache import announce_compilation
from mj_engine.drivers.one_seat import replay_seat
from mj_etl.formats import Skipped, Unreadable
from mj_etl.formats.reading import game_of, parse_log
from mj_etl.formats.record import Wanted

if TYPE_CHECKING:
    from mj_agent.model.model import Model


@dataclass(frozen=True)
class Subject:
    """One seat of one game."""

    source: str
    game: Game
    seat: int
    shows_other_hands: bool = True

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
        if viewer not in (None, own):
            raise MjError(
                f"{log.source} shows only the tiles of seat {viewer}. Give --seat {viewer}."
            )
        announce_compilation("replay")
        return cls(log.source, game_of(parsed, rules), own, viewer is None)

    @property
    def title(self) -> str:
        return self.game.game_id or Path(self.source).name.partition(".")[0]


class Reviewer:
    """Loads torch and the model when they are first needed, so that mistakes are told at once."""

    def __init__(self, model: str | None, symmetries: int) -> None:
        self._name, self._symmetries = model, symmetries
        self._names_given: set[str] = set()
        self._models: dict[str, Model] = {}

    def load(self, name: str) -> "Model":
        from mj_agent.model.checkpoint import load_model

        if name not in self._models:
            self._models[name] = load_model(name)
        if Head.DISCARD not in self._models[name].heads:
            raise MjError(f"{name} was not trained on discards, so it cannot review a game.")
        return self._models[name]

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

        game = subject.game
        name = self._name or STARTERS[game.rules.players]
        model = self.load(name)
        check_players(name, model.players, game.rules.players)
        try:
            played = (
                replay_game(game) if subject.shows_other_hands else replay_seat(game, subject.seat)
            )
        except ReplayError as error:
            raise _refusal(subject.source, error) from error
        review = analyse(game, played, subject.seat, model, self._symmetries)
        if not (decisions := review["decisions"]):
            raise MjError(f"Seat {subject.seat} made no decision in {subject.source}.")
        write_page(out, render(review, subject.title, Path(name).name))
        agreed = sum(decision["played"] == 0 for decision in decisions)
        return {"agreed": agreed, "decisions": len(decisions), "seat": subject.seat, "out": out}


def _refusal(source: str, error: Exception) -> MjError:
    return MjError(f"{source} cannot be reviewed: {error}.")
