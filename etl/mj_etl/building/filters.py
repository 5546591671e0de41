"""Which games and seats a dataset takes, and the split that each game goes to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from mj_common.cli import command_line, flag
from mj_common.errors import UsageError
from mj_common.tenhou_id import Room
from mj_engine.rules.ruleset import (
    RULESETS,
    Rules,
    nearest_preset,
    rules_as_text,
    rules_from_text,
    spelled,
    unspelled,
    usual_rules,
)
from mj_etl.formats.rules_file import load_rules

if TYPE_CHECKING:
    from mj_engine.rules.game import Game, PlayerInfo

FIRST_KYU = 9
"""In Tenhou's numbering, in which first dan comes next."""
TENHOUI = 11
HELD_OUT_PERCENT = 2

Date = Annotated[str | None, tyro.conf.arg(metavar="DATE")]


def dan_of(player: "PlayerInfo") -> int | None:
    """1 to 10 for the dans and 11 for Tenhoui; first kyu is 0, and so on down."""
    return None if player.dan is None else player.dan - FIRST_KYU


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass(kw_only=True)
class Filters:
    """A game or seat passes only if its log states what a filter asks about."""

    players: Literal[3, 4] | None = None
    """A dataset holds games of one number of players; by default 4, or as --rules has it."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="PRESET|FILE")] = None
    """Hold the logs that do not state their rules to these. By default the play shows them."""
    ruleset: Annotated[
        tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="PRESET")
    ] = ()
    """Only games whose rules are nearest to this preset."""
    with_rule: Annotated[
        tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="RULE=VALUE")
    ] = ()
    """Only games that have this rule, such as kiriage=false."""
    since: Date = None
    """Only games of this day or later, as 2024-03-01, in Japan's time."""
    until: Date = None
    """Only games of this day or earlier."""
    room: tyro.conf.UseAppendAction[tuple[Room, ...]] = ()
    """Only games in this room."""
    length: Literal["hanchan", "east"] | None = None
    """Only games of this length."""
    player: Annotated[
        tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="NAME")
    ] = ()
    """Only the decisions of this player."""
    min_dan: int | None = None
    """Only the decisions of players of this dan or higher; 11 is Tenhoui."""
    max_dan: int | None = None
    """Only the decisions of players of this dan or lower."""
    min_rating: float | None = None
    """Only the decisions of players with this rating or more."""
    max_rating: float | None = None
    """Only the decisions of players with this rating or less."""
    test_from: Date = None
    """Make the games of this day and later the test split, in place of a random 2%."""

    def __post_init__(self) -> None:
        self._settle_rules()
        for name in ("since", "until", "test_from"):
            if (text := getattr(self, name)) is not None:
                setattr(self, name, _iso_date(text, name))
        self.room, self.player = tuple(sorted(set(self.room))), tuple(sorted(set(self.player)))
        for low, high in (("since", "until"), ("min_dan", "max_dan"), ("min_rating", "max_rating")):
            bounds = getattr(self, low), getattr(self, high)
            if None not in bounds and bounds[0] > bounds[1]:
                raise UsageError(f"No game can pass: {flag(low)} is beyond {flag(high)}.")
        if max(self.min_dan or 0, self.max_dan or 0) > TENHOUI:
            raise UsageError(f"A dan is 1 to 10, or {TENHOUI} for Tenhoui.")
        if not all(0 <= (rating or 0) < 10_000 for rating in (self.min_rating, self.max_rating)):
            raise UsageError("A rating is a number such as 2100.")

    def _settle_rules(self) -> None:
        """So that the manifest says the same however they were typed, and needs no other file."""
        counts: dict[str, int] = {f"--players {self.players}": self.players} if self.players else {}
        if self.rules is not None:
            rules = load_rules(self.rules)
            counts[f"--rules {self.rules}"] = rules.players
            self.rules = rules_as_text(rules)
        self.ruleset = tuple(sorted({name.lower().replace("-", "") for name in self.ruleset}))
        if unknown := set(self.ruleset) - set(RULESETS):
            raise UsageError(f"--ruleset takes {', '.join(RULESETS)}, not {unknown.pop()!r}.")
        counts |= {f"--ruleset {name}": RULESETS[name].players for name in self.ruleset}
        if len(set(counts.values())) > 1:
            raise UsageError(
                f"A dataset has one number of players, and {' and '.join(counts)} differ in that. "
                "The presets for three are tenhou3 and majsoul3."
            )
        self.players = 3 if 3 in counts.values() else None  # so that a manifest for four omits it
        try:
            wanted = dict(map(unspelled, self.with_rule))
            usual_rules(self.players or 4).altered(wanted)
        except ValueError as error:
            raise UsageError(f"--with-rule: {error}.") from error
        self.with_rule = tuple(sorted(spelled(*each) for each in wanted.items()))

    @cached_property
    def held_to(self) -> Rules | None:
        return rules_from_text(self.rules) if self.rules else None

    @cached_property
    def _wanted_rules(self) -> dict[str, Any]:
        return dict(map(unspelled, self.with_rule))

    def as_json(self) -> dict[str, Any]:
        """The filters that are set."""
        values = {each.name: getattr(self, each.name) for each in fields(Filters)}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
            if value not in (None, ())
        }

    def seats(self, game: "Game") -> list[int]:
        """The seats whose decisions are taken; none if the game is left out."""
        takes_game = (
            _within(_day(game), self.since, self.until)
            and (not self.room or game.room in self.room)
            and (not self.ruleset or nearest_preset(game.rules)[0] in self.ruleset)
            and (not self.with_rule or game.rules == game.rules.altered(self._wanted_rules))
            and self.length in (None, "hanchan" if game.rules.hanchan else "east")
        )
        return [
            seat
            for seat, player in enumerate(game.players)
            if takes_game
            and (not self.player or player.name in self.player)
            and _within(dan_of(player), self.min_dan, self.max_dan)
            and _within(player.rating, self.min_rating, self.max_rating)
        ]

    def split(self, game: "Game", deal_hash: str) -> str:
        if self.test_from and _within(_day(game), self.test_from, None):
            return "test"
        percentile = int(deal_hash, 16) % 100
        if percentile < HELD_OUT_PERCENT:
            return "val"
        return "test" if percentile < 2 * HELD_OUT_PERCENT and not self.test_from else "train"


def as_flags(filters: Mapping[str, Any]) -> str:
    """Filters as they would be typed."""
    words = [
        f"{flag(name)} {command_line(each)}"
        for name, value in filters.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    return " ".join(words) or "no filters"


def _day(game: "Game") -> str | None:
    return game.date.date().isoformat() if game.date else None


def _within(value: Any, low: Any, high: Any) -> bool:
    if value is None:
        return low is None and high is None
    return (low is None or low <= value) and (high is None or value <= high)


def _iso_date(text: str, name: str) -> str:
    parts = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", text.strip())
    try:
        return date(*map(int, filter(None, parts.groups() if parts else ()))).isoformat()
    except (TypeError, ValueError):
        raise UsageError(f"{flag(name)} takes a date such as 2024-03-01, not {text!r}.") from None
