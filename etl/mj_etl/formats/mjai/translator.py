"""mjai messages into events, one at a time: from a file, or from a host during a game."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mj_engine.hand.tiles import UNKNOWN
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    HAND_SIZE,
    SEATS,
    TSUMOGIRI,
    Ending,
    EventType,
    event,
    indicator_event,
    round_start,
)
from mj_engine.rules.game import RIICHI_STICK, STARTING_SCORE
from mj_etl.formats import melds
from mj_etl.formats.errors import Skipped, SkipReason
from mj_etl.formats.mjai.names import EAST_ONLY, ENDING_BY_REASON, TILE_BY_NAME, WINDS
from mj_etl.formats.record import four_amounts, whole_number

Message = Mapping[str, Any]

_URA_KEYS = ("ura_markers", "uradora_markers", "uradora_marker")


class Translator:
    """Follows one game. It keeps the scores, since the original dialect deals without them."""

    def __init__(self) -> None:
        self.scores = [STARTING_SCORE] * SEATS
        self.sticks = 0
        self.declaring: int | None = None
        """The seat that said `reach` and has yet to discard."""
        self._drawn: tuple[int, int] | None = None

    def translate(self, message: Message) -> list[int]:
        """The events of a message, as `mj_engine.rules.events.event` makes them; `?` is UNKNOWN.

        A malformed message raises one of `errors.MALFORMED`.
        """
        type = message["type"]
        if type not in _HANDLERS:
            raise ValueError(f"mjai has no event {type!r}")
        return _HANDLERS[type](self, message)

    def expect_no_riichi(self) -> None:
        """Only its own discard may follow a seat's `reach`."""
        if self.declaring is not None:
            raise ValueError(f"seat {self.declaring} declared riichi and has not discarded")

    def _start_round(self, message: Message) -> list[int]:
        hands = [sorted(_tiles(hand, hidden=True)) for hand in message["tehais"]]
        if [bool(hand) for hand in hands] in ([True] * 3, [True] * 3 + [False]):
            raise Skipped(SkipReason.THREE_PLAYERS, "three hands are dealt")
        if [len(hand) for hand in hands] != [HAND_SIZE] * SEATS:
            raise ValueError(f"tehais is not {SEATS} hands of {HAND_SIZE} tiles")
        if message["bakaze"] not in WINDS or not 1 <= message["kyoku"] <= SEATS:
            raise ValueError(f"there is no round {message['bakaze']!r} {message['kyoku']!r}")
        number = WINDS.index(message["bakaze"]) * SEATS + message["kyoku"] - 1
        scores = _stated(message, "scores") or self.scores
        honba, sticks = map(whole_number, (message["honba"], message.get("kyotaku", self.sticks)))
        dealer, indicator = _seat(message["oya"]), _tile(message["dora_marker"])
        events = round_start(number, honba, sticks, dealer, scores, hands, indicator)
        self.scores, self.sticks = scores, sticks  # only now: a bot plays on after a bad message
        self.declaring = self._drawn = None
        return events

    def _draw(self, message: Message) -> list[int]:
        self.expect_no_riichi()
        self._drawn = _seat(message["actor"]), _tile(message["pai"], hidden=True)
        return [event(EventType.DRAW, *self._drawn)]

    def _discard(self, message: Message) -> list[int]:
        seat, tile = _seat(message["actor"]), _tile(message["pai"])
        if self.declaring != seat:
            self.expect_no_riichi()
        tsumogiri = message.get("tsumogiri", self._drawn == (seat, tile))
        if tsumogiri not in (True, False):
            raise ValueError(f"tsumogiri is {tsumogiri!r}, not true or false")
        flags = (TSUMOGIRI if tsumogiri else 0) | (DECLARES_RIICHI if self.declaring == seat else 0)
        self.declaring = self._drawn = None
        return [event(EventType.DISCARD, seat, tile, flags)]

    def _call(self, message: Message) -> list[int]:
        seat, source = _seat(message["actor"]), _seat(message["target"])
        called, from_hand = _tile(message["pai"]), _tiles(message["consumed"])
        if message["type"] == "chi":
            return [melds.chi_event(seat, called, from_hand, source)]
        type = EventType.PON if message["type"] == "pon" else EventType.OPEN_KAN
        return [melds.set_event(type, seat, called, from_hand, source)]

    def _added_kan(self, message: Message) -> list[int]:
        seat, added = _seat(message["actor"]), _tile(message["pai"])
        return [melds.added_kan_event(seat, added, _tiles(message["consumed"]))]

    def _closed_kan(self, message: Message) -> list[int]:
        return [melds.closed_kan_event(_seat(message["actor"]), _tiles(message["consumed"]))]

    def _dora(self, message: Message) -> list[int]:
        return [indicator_event(_tile(message["dora_marker"]))]

    def _riichi(self, message: Message) -> list[int]:
        self.declaring = _seat(message["actor"])
        return []

    def _riichi_accepted(self, message: Message) -> list[int]:
        self.scores[_seat(message["actor"])] -= RIICHI_STICK
        self.sticks += 1
        return []

    def _win(self, message: Message) -> list[int]:
        """The ura indicators that this message lists, then the WIN."""
        ura = next((_tiles(message[key]) for key in _URA_KEYS if message.get(key)), [])
        self._pay(message)
        self.sticks = 0
        return [
            *(indicator_event(tile, EventType.URA) for tile in ura),
            event(EventType.WIN, _seat(message["actor"]), value=_seat(message["target"])),
        ]

    def _ryuukyoku(self, message: Message) -> list[int]:
        self._pay(message)
        ending = ENDING_BY_REASON.get(message.get("reason", ""), Ending.UNSTATED)
        return [event(EventType.RYUUKYOKU, value=ending)]

    def _pay(self, message: Message) -> None:
        if changes := self.changes(message):
            self.scores = [sum(pair) for pair in zip(self.scores, changes, strict=True)]

    def changes(self, result: Message) -> list[int] | None:
        """What a result that is yet to be translated pays each seat, if it says."""
        if (deltas := _stated(result, "deltas")) or not (after := _stated(result, "scores")):
            return deltas
        return [whole_number(new - old) for new, old in zip(after, self.scores, strict=True)]

    def _north(self, message: Message) -> list[int]:
        raise Skipped(SkipReason.THREE_PLAYERS, "a north is set aside")

    def _nothing(self, message: Message) -> list[int]:
        return []


def stated_rules(start_game: Message) -> dict[str, bool]:
    """The fields of `Rules` on which the message has something to say."""
    rules = {
        rule: bool(start_game[key])
        for rule, key in (("red_fives", "aka_flag"), ("open_tanyao", "open_tanyao"))
        if start_game.get(key) in (True, False)
    }
    if start_game.get("kyoku_first") in (0, EAST_ONLY):
        rules["hanchan"] = start_game["kyoku_first"] != EAST_ONLY
    return rules


def _stated(message: Message, key: str) -> list[int] | None:
    return None if message.get(key) is None else four_amounts(message[key], key)


def _seat(value: Any) -> int:
    if type(value) is not int or not 0 <= value < SEATS:
        raise ValueError(f"there is no seat {value!r}")
    return value


def _tile(name: Any, hidden: bool = False) -> int:
    tile = TILE_BY_NAME.get(name)
    if tile is None or (tile == UNKNOWN and not hidden):
        raise ValueError(f"{name!r} is not a tile")
    return tile


def _tiles(names: Sequence[Any], hidden: bool = False) -> list[int]:
    return [_tile(name, hidden) for name in names]


_HANDLERS: dict[str, Callable[[Translator, Message], list[int]]] = {
    "start_kyoku": Translator._start_round,
    "tsumo": Translator._draw,
    "dahai": Translator._discard,
    **dict.fromkeys(("chi", "pon", "daiminkan"), Translator._call),
    "kakan": Translator._added_kan,
    "ankan": Translator._closed_kan,
    "dora": Translator._dora,
    "reach": Translator._riichi,
    "reach_accepted": Translator._riichi_accepted,
    "hora": Translator._win,
    "ryukyoku": Translator._ryuukyoku,
    **dict.fromkeys(("kita", "nukidora"), Translator._north),
    **dict.fromkeys(("hello", "start_game", "end_kyoku", "end_game", "none"), Translator._nothing),
}
