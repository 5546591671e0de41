"""What every reader gathers while it goes through a log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mj_common.errors import BadValue
from mj_engine.hand.tiles import FIRST_RED_FIVE, UNKNOWN
from mj_engine.hand.yaku_list import YAKU_COUNT
from mj_engine.rules.events import HAND_SIZE, SEATS, EventType, event, event_array, round_start
from mj_engine.rules.game import Game, PlayerInfo
from mj_engine.rules.results import UNSTATED, unstated_results
from mj_engine.rules.ruleset import MAX_SCORE, Rules, rules_as_text, usual_rules
from mj_etl.formats import implied
from mj_etl.formats.errors import Skipped, SkipReason, shown
from mj_etl.formats.origin import OWN

Site = Literal["tenhou", "majsoul"]
T = TypeVar("T")

MAX_ROUNDS = 200
"""A long game has about 25."""
HIGHEST_DAN = 20

OWN_RULES = OWN + "rules"

_UNSTATED_YAKU = np.full(YAKU_COUNT, UNSTATED, np.int8).tobytes()


class Wanted(NamedTuple):
    """The logs that a caller has use for. A reader skips any other as soon as it can tell."""

    partial: bool = False
    """Excerpts too."""
    players: int | None = None
    one_seat: bool = False
    """Those that hide some seats' tiles, too."""

    def check_players(self, players: int) -> None:
        if self.players not in (None, players):
            reason = SkipReason.THREE_PLAYERS if players == 3 else SkipReason.FOUR_PLAYERS
            raise Skipped(reason, f"the rules asked for are for {self.players} players")

    def players_of(self, hands: Sequence[Sequence[int]]) -> int:
        """By a round's deal, in which an empty seat may or may not be listed."""
        players = 3 if [bool(hand) for hand in hands] in ([True] * 3, [True] * 3 + [False]) else 4
        self.check_players(players)
        return players


class ParsedLog(NamedTuple):
    game: Game
    """Its rules are those that the log states, and for the rest its site's, or else Tenhou's."""
    stated: frozenset[str]
    """The names of the rules that the log states."""
    site: Site | None
    says_it_is_over: bool = True
    """tenhou.net/6 without final scores does not, and may be an excerpt."""
    viewer: int | None = None
    """The seat that it was saved for."""
    hidden: frozenset[int] = frozenset()
    """The seats whose tiles it does not show."""
    format: str = ""


@dataclass(slots=True)
class Claim:
    """What a log states about one result; the fields are RESULT's."""

    changes: Sequence[int] = (UNSTATED,) * SEATS
    points: int = UNSTATED
    fu: int = UNSTATED
    han: int = UNSTATED
    yaku: bytes | bytearray = _UNSTATED_YAKU
    liable: int = UNSTATED
    tenpai: Sequence[int] = (UNSTATED,) * SEATS


@dataclass
class GameRecord:
    """Events, in the order that all formats share, and a claim for each result."""

    events: list[int] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    round: int | None = None
    """The round being read, from 0."""
    _first_win: int | None = None
    _has_ura: bool = False

    def start_round(self, opening: Sequence[int]) -> None:
        self.round = 0 if self.round is None else self.round + 1
        if self.round >= MAX_ROUNDS:
            raise BadValue(f"a game may have {MAX_ROUNDS} rounds at most")
        self._first_win, self._has_ura = None, False
        self.events += opening

    def win(self, win: int, ura: Sequence[int], claim: Claim) -> None:
        """Logs give the ura indicators with each winner in riichi; events, before the first."""
        if self._first_win is None:
            self._first_win = len(self.events)
        if ura and not self._has_ura:
            self._has_ura = True
            self.events[self._first_win : self._first_win] = ura
        self.events.append(win)
        self.claims.append(claim)

    def ryuukyoku(self, ryuukyoku: int, claim: Claim) -> None:
        self.events.append(ryuukyoku)
        self.claims.append(claim)

    def claimed_results(self) -> NDArray[np.void]:
        results = unstated_results(len(self.claims))
        if self.claims:
            for name in ("points", "fu", "han", "liable"):
                results[name] = [getattr(claim, name) for claim in self.claims]
            for name in ("changes", "tenpai"):
                results[name] = [(*getattr(claim, name), UNSTATED)[:SEATS] for claim in self.claims]
            yaku = b"".join(claim.yaku for claim in self.claims)
            results["yaku"] = np.frombuffer(yaku, np.int8).reshape(-1, YAKU_COUNT)
        return results

    def parsed(
        self, site: Site | None, stated: Mapping[str, Any], says_it_is_over: bool, **facts: Any
    ) -> ParsedLog:
        """Of a format that names tiles, and not their copies. `facts` are fields of Game."""
        events, stated = event_array(self.events), dict(stated)
        is_hidden = events["tile"] == UNKNOWN
        if ((events["tile"] >= FIRST_RED_FIVE) & ~is_hidden).any():
            stated["red_fives"] = True
        if site == "majsoul":
            stated["dealer_gets_fourteen"] = True
        rules = usual_rules(stated["players"], site or "tenhou").altered(stated)
        implied.correct_tsumogiri(events)
        if rules.dealer_gets_fourteen:
            implied.forget_first_tsumogiri(events)
        game = Game(events, rules, self.claimed_results(), **facts)
        hidden = frozenset(events["seat"][is_hidden].tolist())
        return ParsedLog(game, frozenset(stated), site, says_it_is_over, hidden=hidden)


def opening(
    number: int,
    honba: int,
    sticks: int,
    dealer: int,
    scores: Sequence[int],
    hands: Sequence[Sequence[int]],
    indicator: int,
) -> list[int]:
    """`round_start` for as many hands as there are scores. A dealer's 14th tile becomes a draw."""
    hands, draw = list(each_seat(hands, "the deal", len(scores))), []
    if dealer in range(len(hands)) and len(hands[dealer]) == HAND_SIZE + 1:
        *hands[dealer], last = hands[dealer]
        draw = [event(EventType.DRAW, dealer, last)]
    if any(len(hand) != HAND_SIZE for hand in hands):
        raise BadValue(f"a hand does not have {HAND_SIZE} tiles")
    sorted_hands = list(map(sorted, hands))
    return round_start(number, honba, sticks, dealer, scores, sorted_hands, indicator) + draw


def own_rules(rules: Rules) -> str | None:
    """What our writers add to a log, under OWN_RULES, if its format cannot state these rules."""
    changes = rules.changes_from(usual_rules(rules.players))
    return (
        rules_as_text(rules) if changes.keys() - {"hanchan", "red_fives", "open_tanyao"} else None
    )


def each_seat(values: Sequence[T], what: str, players: int) -> Sequence[T]:
    """Three players' logs may have a blank for the empty seat."""
    if len(values) == SEATS > players and not values[-1]:
        return values[:players]
    if len(values) != players:
        raise BadValue(f"{what} has {len(values)} values, not one for each of {players} seats")
    return values


def whole_number(value: object, bits: int = 32) -> int:
    """A number from a log that a signed field of a result can hold."""
    if type(value) is not int or value.bit_length() >= bits:
        raise BadValue(f"{shown(value)} is not a whole number that can stand here")
    return value


def amounts(values: Sequence[object], what: str, players: int) -> list[int]:
    return [whole_number(value) for value in each_seat(values, what, players)]


def stated_points(values: Sequence[Any], players: int) -> tuple[float, ...]:
    """A Game's `final_points`. A log that does not know them leaves them out, or has zeros."""
    points = [v for v in values[:players] if type(v) in (int, float) and abs(v) < MAX_SCORE]
    return tuple(map(float, points)) if len(points) == players and any(points) else ()


def player_info(name: object, dan: Any = None, rating: Any = None) -> PlayerInfo:
    """JSON can spell halves of characters that no file can hold. A rank that cannot be is None."""
    return PlayerInfo(
        "" if name is None else str(name).encode(errors="replace").decode(),
        dan if type(dan) is int and 0 <= dan <= HIGHEST_DAN else None,
        float(rating) if type(rating) in (int, float) and 0 < rating < MAX_SCORE else None,
    )


def lobby_number(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
