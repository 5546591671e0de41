"""mjai messages into events, one at a time: from a file, or from a host during a game."""

from collections.abc import Mapping, Sequence
from typing import Any

from mj_common.errors import BadValue
from mj_engine.hand.tiles import NORTH, NOT_FOR_THREE, UNKNOWN
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    HAND_SIZE,
    SEATS,
    TSUMOGIRI,
    Ending,
    EventType,
    event,
    indicator_event,
)
from mj_engine.rules.game import RIICHI_STICK
from mj_engine.rules.ruleset import rules_from_text, usual_rules
from mj_etl.formats import melds
from mj_etl.formats.errors import shown
from mj_etl.formats.mjai.names import EAST_ONLY, ENDING_BY_REASON, TILE_BY_NAME, WINDS
from mj_etl.formats.record import OWN_RULES, Wanted, amounts, opening, whole_number

Message = Mapping[str, Any]

_URA_KEYS = ("ura_markers", "uradora_markers", "uradora_marker")
_LEAST_POINTS = 100


class Translator:
    """Follows one game. It keeps the scores, since the original dialect deals without them."""

    def __init__(self, wanted: Wanted = Wanted()) -> None:  # noqa: B008 (it is a tuple)
        self.scores: list[int] = []
        self.sticks = 0
        self.declaring: int | None = None
        """The seat that said `reach` and has yet to discard."""
        self.dealt_fourteen = False
        self._drawn: tuple[int, int] | None = None
        self._last_round: tuple[int, int, int] | None = None  # its number, dealer and honba
        self._was_drawn = False
        self._wanted, self._is_converted, self._discarder = wanted, False, 0

    @property
    def players(self) -> int:
        return len(self.scores) or SEATS

    def translate(self, message: Message) -> list[int]:
        """The events of a message, as `mj_engine.rules.events.event` makes them; `?` is UNKNOWN.

        A malformed message raises one of `errors.MALFORMED`.
        """
        match message["type"]:
            case "tsumo":
                self.expect_no_riichi()
                self._drawn = _seat(message["actor"]), _tile(message["pai"], hidden=True)
                return [event(EventType.DRAW, *self._drawn)]
            case "dahai":
                return [self._discard(message)]
            case "chi" | "pon" | "daiminkan":
                return [self._call(message)]
            case "kakan":
                seat, added = _seat(message["actor"]), _tile(message["pai"])
                return [melds.added_kan_event(seat, added, _tiles(message["consumed"]))]
            case "ankan":
                seat, tiles = _seat(message["actor"]), _tiles(message["consumed"])
                return [melds.closed_kan_event(seat, tiles)]
            case "kita" | "nukidora":
                north = _tile(message["pai"]) if message.get("pai") else NORTH
                return [event(EventType.KITA, _seat(message["actor"]), north)]
            case "dora":
                return [indicator_event(_tile(message["dora_marker"]), players=self.players)]
            case "reach":
                self.declaring = _seat(message["actor"])
            case "reach_accepted":
                self.scores[_seat(message["actor"])] -= RIICHI_STICK
                self.sticks += 1
            case "start_game":
                self._is_converted = "majsoul" in message
            case "start_kyoku":
                return self._start_round(message)
            case "hora":
                return self._win(message)
            case "ryukyoku":
                self._pay(message)
                self._was_drawn = True
                ending = ENDING_BY_REASON.get(message.get("reason", ""), Ending.UNSTATED)
                return [event(EventType.RYUUKYOKU, value=ending)]
            case other if other not in ("hello", "end_kyoku", "end_game", "none"):
                raise BadValue(f"mjai has no event {shown(other)}")
        return []

    def expect_no_riichi(self) -> None:
        """Only its own discard may follow a seat's `reach`."""
        if self.declaring is not None:
            raise BadValue(f"seat {self.declaring} declared riichi and has not discarded")

    def _start_round(self, message: Message) -> list[int]:
        hands = [_tiles(hand, hidden=True) for hand in message["tehais"]]
        if self._fills_the_empty_seat(message, hands):
            hands.pop()
        players = self._wanted.players_of(hands)
        dealer = _seat(message["oya"])
        number, honba = self._round_of(message, dealer, players)
        scores = _stated(message, "scores", players) or self.scores
        scores = scores or [usual_rules(players).starting_score] * players
        sticks = whole_number(message.get("kyotaku", self.sticks))
        indicator = _tile(message["dora_marker"])
        events = opening(number, honba, sticks, dealer, scores, hands, indicator)
        self.scores, self.sticks = scores, sticks  # only now: a bot plays on after a bad message
        self._last_round, self._was_drawn = (number, dealer, honba), False
        self.declaring = self._drawn = None
        self.dealt_fourteen |= max(map(len, hands)) > HAND_SIZE
        return events

    def _fills_the_empty_seat(self, deal: Message, hands: Sequence[Sequence[int]]) -> bool:
        """Some hosts of three players deal it a hidden hand, and give it no points.

        A fourth player may have none either, but then the points and tiles are those of four.
        """
        scores = deal.get("scores") or []
        if len(hands) != SEATS or set(hands[-1]) != {UNKNOWN} or any(scores[SEATS - 1 :]):
            return False
        if self.scores or not scores:
            return self.players == 3
        total = sum(scores) + RIICHI_STICK * deal.get("kyotaku", 0)
        seen = {_tile(deal["dora_marker"])}.union(*hands)
        is_for_four = any(NOT_FOR_THREE >> melds.KIND[tile] & 1 for tile in seen - {UNKNOWN})
        return total % (3 * _LEAST_POINTS) == 0 and not is_for_four

    def _round_of(self, deal: Message, dealer: int, players: int) -> tuple[int, int]:
        """Its number and honba. Old hosts leave them out, and they follow from the last round."""
        wind, kyoku, honba = 0, dealer + 1, 0
        if self._last_round:
            number, last_dealer, last_honba = self._last_round
            wind, place = divmod(number, SEATS)
            kyoku = deal.get("kyoku", (place + dealer - last_dealer) % players + 1)
            wind = min(wind + (kyoku <= place), len(WINDS) - 1)
            honba = last_honba + 1 if dealer == last_dealer or self._was_drawn else 0
        name, kyoku = deal.get("bakaze", WINDS[wind]), deal.get("kyoku", kyoku)
        if name not in WINDS or not 1 <= kyoku <= SEATS:
            raise BadValue(f"there is no round {shown(name)} {shown(kyoku)}")
        return WINDS.index(name) * SEATS + kyoku - 1, whole_number(deal.get("honba", honba))

    def _discard(self, message: Message) -> int:
        seat, tile = _seat(message["actor"]), _tile(message["pai"])
        if self.declaring != seat:
            self.expect_no_riichi()
        tsumogiri = message.get("tsumogiri", self._drawn == (seat, tile))
        if tsumogiri not in (True, False):
            raise BadValue(f"tsumogiri is {shown(tsumogiri)}, not true or false")
        flags = (TSUMOGIRI if tsumogiri else 0) | (DECLARES_RIICHI if self.declaring == seat else 0)
        self.declaring = self._drawn = None
        self._discarder = seat
        return event(EventType.DISCARD, seat, tile, flags)

    def _call(self, message: Message) -> int:
        seat, source = _seat(message["actor"]), _seat(message["target"])
        if self._is_converted and source == seat:  # as converters of Mahjong Soul's records write
            source = self._discarder
        called, from_hand = _tile(message["pai"]), _tiles(message["consumed"])
        return melds.call_event(message["type"], seat, called, from_hand, source)

    def _win(self, message: Message) -> list[int]:
        """The ura indicators that this message lists, then the WIN."""
        ura = next((_tiles(message[key]) for key in _URA_KEYS if message.get(key)), [])
        self._pay(message)
        self.sticks = 0
        return [
            *(indicator_event(tile, EventType.URA, self.players) for tile in ura),
            event(EventType.WIN, _seat(message["actor"]), value=_seat(message["target"])),
        ]

    def _pay(self, message: Message) -> None:
        if changes := self.changes(message):
            self.scores = [sum(pair) for pair in zip(self.scores, changes, strict=True)]

    def changes(self, result: Message) -> list[int] | None:
        """What a result that is yet to be translated pays each seat, if it says."""
        deltas, after = (_stated(result, key, self.players) for key in ("deltas", "scores"))
        if deltas or not after:
            return deltas
        return [whole_number(new - old) for new, old in zip(after, self.scores, strict=True)]


def stated_rules(start_game: Message) -> dict[str, Any]:
    """The fields of `Rules` on which the message has something to say."""
    if own := start_game.get(OWN_RULES):
        return dict(vars(rules_from_text(own)))
    rules = {
        rule: bool(start_game[key])
        for rule, key in (("red_fives", "aka_flag"), ("open_tanyao", "open_tanyao"))
        if start_game.get(key) in (True, False)
    }
    if (game_type := str(start_game.get("gametype")).lower()) in ("tonpu", "tonnan"):
        rules["hanchan"] = game_type == "tonnan"
    if start_game.get("kyoku_first") in (0, EAST_ONLY):
        rules["hanchan"] = start_game["kyoku_first"] != EAST_ONLY
    length = (start_game.get("majsoul") or {}).get("game_length")
    return rules | ({"hanchan": length == "south"} if length in ("east", "south") else {})


def _stated(message: Message, key: str, players: int) -> list[int] | None:
    return None if message.get(key) is None else amounts(message[key], key, players)


def _seat(value: Any) -> int:
    if type(value) is not int or not 0 <= value < SEATS:
        raise BadValue(f"there is no seat {shown(value)}")
    return value


def _tile(name: Any, hidden: bool = False) -> int:
    tile = TILE_BY_NAME.get(name)
    if tile is None or (tile == UNKNOWN and not hidden):
        raise BadValue(f"{shown(name)} is not a tile")
    return tile


def _tiles(names: Sequence[Any], hidden: bool = False) -> list[int]:
    return [_tile(name, hidden) for name in names]
