"""From an mjlog's elements to events and claims, in compiled code.

A game is a thousand elements of numbers, on which Python would spend a fifth of a shard build.
The text is empty elements in plain ASCII, as Tenhou writes them, and as `document` respells others.
"""

from functools import cache, reduce
from typing import Any

import numba
import numpy as np

from mj_engine.compiling.jit import Record, blank, inlined, inner, kernel, lookup
from mj_engine.drivers.simulator.walls import sort_hands
from mj_engine.hand.hand import is_red
from mj_engine.hand.tiles import COPIES, RANKS, SUITS, TILES, dora_of
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN
from mj_engine.rules import events
from mj_engine.rules.events import EVENT, HAND_SIZE, SEATS, Ending, EventType
from mj_engine.rules.results import NOBODY, UNSTATED, unstated_results
from mj_engine.rules.ruleset import Rules
from mj_etl.formats.mjlog import codes

WORDS: dict[int, str] = {}
"""Compiled code knows a tag or a name by its hash."""
_BASE, _MASK = 131, 2**55 - 1


def _words(text: str) -> list[int]:
    hashes = [reduce(lambda h, byte: h * _BASE + byte & _MASK, w.encode(), 0) for w in text.split()]
    WORDS.update(zip(hashes, text.split(), strict=True))
    return hashes


_INIT, _N, _DORA, _REACH, _AGARI, _RYUUKYOKU = _words("INIT N DORA REACH AGARI RYUUKYOKU")
_BYE, _UN, _T, _D = _words("BYE UN T D")
_HEADERS = tuple(_words("GO SHUFFLE TAIKYOKU"))
_HANDS, _NAMES = tuple(_words("hai0 hai1 hai2 hai3")), tuple(_words("n0 n1 n2 n3"))
_SEED, _TEN, _OYA, _HAI, _WHO, _M, _STEP, _SC = _words("seed ten oya hai who m step sc")
_FROM_WHO, _PAO_WHO, _YAKU, _YAKUMAN, _URA = _words("fromWho paoWho yaku yakuman doraHaiUra")
_TYPE, _OWARI = _words("type owari")
_ENDINGS = tuple((*_words(name), ending.value) for name, ending in codes.ENDINGS.items())

_OPEN, _CLOSE, _SLASH, _EQUALS, _QUOTE, _COMMA, _MINUS, _PLUS, _ZERO = b'<>/=",-+0'
_BYTES = [bytes([byte]) for byte in range(256)]
_DIGITS, _LETTERS, _BLANKS, _OF_NAMES, _OF_VALUES = (
    lookup(dict(enumerate(map(is_one, _BYTES))))
    for is_one in (
        bytes.isdigit,
        bytes.isalpha,
        lambda byte: byte in b" \t\r\n",
        lambda byte: byte.isalnum() or byte == b"_",
        lambda byte: b" " <= byte <= b"~" and byte not in b'"<&',
    )
)
_MOST = 32  # attributes of an element, and numbers in one
_NO_NUMBER = -(2**31)

State = Record
_STATE = np.dtype(
    [
        ("players", "i8"),
        ("tiles", "i1", codes.TILE_IDS),
        ("dora_of", "i1", TILES),
        ("at", "i8"),  # in the text
        # Of the latest element, and of each of its attributes:
        ("attributes", "i8"),
        ("asked", "i8"),  # the name of the one in use
        *((each, "i8", _MOST) for each in ("names", "starts", "hashes", "lengths")),
        ("numbers", "i8", (_MOST, _MOST)),
        *((each, "i8") for each in ("elements", "events", "rounds", "results")),  # so far
        ("drawn", "i8"),  # the tile id, by which a tsumogiri is known
        ("declaring", "i8"),  # the seat whose next discard declares riichi
        ("first_win", "i8"),  # the round's, among the events
        ("has_ura", "?"),
        ("called_off", "?"),
        ("owari", "i8"),  # where the final scores begin in the text, or 0
    ],
    align=True,
)


class Stopped(ValueError):
    """At a fault. The state says in which element and attribute."""


def new_state(rules: Rules) -> np.ndarray:
    return np.frombuffer(bytearray(_first_state(rules.red_fives, rules.players)), _STATE)


@cache
def _first_state(red_fives: bool, players: int) -> bytes:
    state = blank(1, _STATE)
    state["players"], state["tiles"] = players, codes.tiles_by_id(red_fives)
    state["dora_of"] = [dora_of(tile, players) for tile in range(TILES)]
    state["drawn"] = state["declaring"] = NOBODY
    return state.tobytes()


def scan(text: bytes, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The events and the claims."""
    found, claims = np.empty(len(text), np.int64), unstated_results(text.count(b" sc="))
    ended = np.frombuffer(text + b"\0", np.uint8)  # nothing reads on past a zero
    event_count, claim_count = _scan(ended, states, found.view(EVENT), claims)
    return found[:event_count].copy().view(EVENT), claims[:claim_count]


@kernel
def _scan(text: Any, states: Any, found: Any, claims: Any) -> tuple[int, int]:
    state = states[0]
    while state.at < len(text) - 1:
        state.asked = 0
        _skip(text, state, _OPEN)
        tag, start = _word(text, state, _LETTERS), state.at
        _word(text, state, _DIGITS)
        digits = text[start : state.at]
        _read_attributes(text, state)
        _skip(text, state, _SLASH)
        _skip(text, state, _CLOSE)
        if len(digits):
            _move(state, found, tag, _integer(digits))
        else:
            _act_on(tag, state, found, claims)
        _word(text, state, _BLANKS)
        state.elements += 1
    return state.events, state.results


@inlined
def _expect(condition: bool) -> None:
    if not condition:
        raise Stopped


@inlined
def _skip(text: Any, state: State, byte: int) -> None:
    _expect(text[state.at] == byte)
    state.at += 1


@inlined
def _word(text: Any, state: State, is_part: Any) -> int:
    word, at = 0, state.at
    while is_part[text[at]]:
        word, at = word * _BASE + text[at] & _MASK, at + 1
    state.at = at
    return word


@inner
def _read_attributes(text: Any, state: State) -> None:
    state.attributes = 0
    while _word(text, state, _BLANKS) and text[state.at] != _SLASH:
        name, index = _word(text, state, _OF_NAMES), state.attributes
        _expect(name != 0 and index < _MOST and not _has(state, name))
        _skip(text, state, _EQUALS)
        _skip(text, state, _QUOTE)
        state.names[index], state.starts[index], state.attributes = name, state.at, index + 1
        state.hashes[index] = _word(text, state, _OF_VALUES)
        state.lengths[index] = _split(text[state.starts[index] : state.at], state.numbers[index])
        _skip(text, state, _QUOTE)


@inlined
def _split(value: Any, numbers: Any) -> int:
    """Read a list such as `250,-39`, and return its length. What is no number matters if used."""
    length = start = 0
    for end in range(1, len(value) + 1):
        if end == len(value) or value[end] == _COMMA:
            numbers[min(length, _MOST - 1)] = _integer(value[start:end])
            length, start = length + 1, end + 1
    return length


@inlined
def _integer(text: Any) -> int:
    digits, number = text[1:] if len(text) and text[0] in (_MINUS, _PLUS) else text, 0
    for byte in digits:
        if not _DIGITS[byte] or len(digits) > 7:
            return _NO_NUMBER
        number = 10 * number + byte - _ZERO
    return _NO_NUMBER if not len(digits) else -number if text[0] == _MINUS else number


@inner
def _index(state: State, name: int) -> int:
    for index in range(state.attributes):
        if state.names[index] == name:
            return index
    return -1


@inner
def _has(state: State, name: int) -> bool:
    return _index(state, name) >= 0


@numba.njit(inline="always")  # since an inner function may not return an array
def _numbers(state: State, name: int) -> Any:
    """None at all if the attribute is not there."""
    index, state.asked = _index(state, name), name
    length = state.lengths[index] if index >= 0 else 0
    _expect(length <= _MOST)
    return state.numbers[index, :length]


@inner
def _number(state: State, name: int, limit: int) -> int:
    numbers = _numbers(state, name)
    _expect(len(numbers) == 1 and 0 <= numbers[0] < limit)
    return numbers[0]


@numba.njit(inline="always")
def _by_seat(state: State, name: int, each: int) -> Any:
    """The last of `each` seat's numbers. Three players' logs may have a 0 for the empty seat."""
    numbers = _numbers(state, name)[each - 1 :: each]
    _expect(len(numbers) == state.players or (len(numbers) == SEATS and numbers[-1] == 0))
    return numbers


@inner
def _tile(state: State, tile_id: int) -> int:
    _expect(0 <= tile_id < codes.TILE_IDS)
    return state.tiles[tile_id]


@inner
def _add(state: State, found: Any, type: int, seat: int, tile: int, flags: int, value: int) -> None:
    _expect(value > _NO_NUMBER)
    at, state.events = state.events, state.events + 1
    while type == EventType.URA and at > state.first_win:  # before any earlier winner
        found[at], at = found[at - 1], at - 1
    event = found[at]
    event.type, event.seat, event.tile, event.flags, event.value = type, seat, tile, flags, value


@inner
def _add_indicator(state: State, found: Any, type: int, tile_id: int) -> None:
    tile = _tile(state, tile_id)
    _add(state, found, type, 0, tile, 0, state.dora_of[tile])


@inner
def _move(state: State, found: Any, tag: int, tile_id: int) -> None:
    if 0 <= tag - _T < SEATS and state.declaring == NOBODY:
        _add(state, found, EventType.DRAW, tag - _T, _tile(state, tile_id), 0, 0)
        state.drawn = tile_id
        return
    _expect(0 <= tag - _D < SEATS and state.declaring in (NOBODY, tag - _D))
    flags = events.TSUMOGIRI if tile_id == state.drawn else 0
    flags |= 0 if state.declaring == NOBODY else events.DECLARES_RIICHI
    _add(state, found, EventType.DISCARD, tag - _D, _tile(state, tile_id), flags, 0)
    state.declaring = state.drawn = NOBODY


@inner
def _act_on(tag: int, state: State, found: Any, claims: Any) -> None:
    if tag == _N:
        _meld(state, found, _number(state, _WHO, SEATS), _number(state, _M, 2**16))
    elif tag == _REACH:
        if _number(state, _STEP, 2**16) == 1:
            state.declaring = _number(state, _WHO, SEATS)
    elif tag == _INIT:
        _deal(state, found)
    elif tag == _DORA:
        _add_indicator(state, found, EventType.DORA, _number(state, _HAI, codes.TILE_IDS))
    elif tag == _BYE:
        _add(state, found, EventType.LEAVE, _number(state, _WHO, SEATS), 0, 0, 0)
    elif tag == _UN:
        named = last = 0
        for seat, name in enumerate(_NAMES):
            if _has(state, name):
                named, last = named + 1, seat
        if named == 1:
            _add(state, found, EventType.RETURN, last, 0, 0, 0)
    elif tag == _RYUUKYOKU and _has(state, _OWARI) and not _has(state, _SC):
        state.called_off = True
    elif tag in (_AGARI, _RYUUKYOKU):
        _result(tag, state, found, claims)
    else:
        _expect(tag in _HEADERS)


@inner
def _deal(state: State, found: Any) -> None:
    state.rounds, state.first_win, state.has_ura, state.owari = state.rounds + 1, 0, False, 0
    dealer, seed = _number(state, _OYA, SEATS), _numbers(state, _SEED)
    _expect(len(seed) == 6 and 0 <= seed[5] < codes.TILE_IDS)
    _add(state, found, EventType.ROUND, dealer, 0, 0, seed[0])
    _add(state, found, EventType.HONBA, 0, 0, 0, seed[1])
    _add(state, found, EventType.STICKS, 0, 0, 0, seed[2])
    for seat, score in enumerate(_by_seat(state, _TEN, 1)[: state.players]):
        _add(state, found, EventType.SCORE, seat, 0, 0, codes.SCORE_UNIT * score)
    for seat in range(state.players):
        hand = _numbers(state, _HANDS[seat])
        _expect(len(hand) == HAND_SIZE)
        for place in range(HAND_SIZE):
            hand[place] = _tile(state, hand[place])
        sort_hands(hand, 1)
        for tile in hand:
            _add(state, found, EventType.DEAL, seat, tile, 0, 0)
    _add_indicator(state, found, EventType.DORA, seed[5])


@inner
def _meld(state: State, found: Any, seat: int, code: int) -> None:
    """`named` is the id that was called or added. A red five is the first copy of its kind."""
    source, uses_red = (seat + (code & codes.SUPPLIER)) % SEATS, False
    if code & codes.CHI:
        run, called = divmod(code >> 10, 3)
        suit, start = divmod(run, codes.RUNS_PER_SUIT)
        _expect(suit < SUITS)
        type, named = EventType.CHI_LOW.value + called, 0
        for place in range(3):
            tile_id = (suit * RANKS + start + place) * COPIES + (code >> 3 + 2 * place & 3)
            named = tile_id if place == called else named
            uses_red |= place != called and is_red(_tile(state, tile_id))
    elif code & (codes.PON | codes.ADDED_KAN):
        (kind, called), fourth = divmod(code >> 9, 3), code >> 5 & 3
        type, named = EventType.PON.value, kind * COPIES + called + (called >= fourth)
        uses_red = fourth > 0 and called > 0 and is_red(_tile(state, kind * COPIES))
        if not code & codes.PON:
            type, named = EventType.ADDED_KAN.value, kind * COPIES + fourth
            source, uses_red = 0, False
    elif code & codes.NORTH:
        type, named, source = EventType.KITA.value, code >> 8, 0
    else:
        type, named, first = EventType.OPEN_KAN.value, code >> 8, (code >> 8) // COPIES * COPIES
        if source == seat:
            type, named, source = EventType.CLOSED_KAN.value, first + 1, 0
        uses_red = named != first and is_red(_tile(state, first))
    _add(state, found, type, seat, _tile(state, named), events.USES_RED * uses_red, source)


@inner
def _result(tag: int, state: State, found: Any, claims: Any) -> None:
    changes = _by_seat(state, _SC, 2)
    _expect(state.results < len(claims))
    claim, state.results = claims[state.results], state.results + 1
    for seat in range(state.players):
        _expect(changes[seat] != _NO_NUMBER)
        claim.changes[seat] = codes.SCORE_UNIT * changes[seat]
    if _has(state, _OWARI):
        state.owari = state.starts[_index(state, _OWARI)]
    if tag == _AGARI:
        _claim_win(state, claim)
        _win(state, found)
        return
    type, state.asked = _index(state, _TYPE), _TYPE
    ending = Ending.EXHAUSTED.value if type < 0 else Ending.UNSTATED.value
    for word, named in _ENDINGS:
        ending = named if type >= 0 and state.hashes[type] == word else ending
    _expect(ending != Ending.UNSTATED)
    for seat in range(SEATS if ending in (Ending.EXHAUSTED, Ending.NAGASHI) else 0):
        claim.tenpai[seat] = _has(state, _HANDS[seat])
    _add(state, found, EventType.RYUUKYOKU, 0, 0, 0, ending)


@inner
def _claim_win(state: State, claim: Record) -> None:
    ten = _numbers(state, _TEN)
    _expect(len(ten) == 3 and abs(ten[0]) < 2**15 and ten[1] != _NO_NUMBER)
    claim.fu, claim.points = ten[0], ten[1]
    claim.liable = _number(state, _PAO_WHO, SEATS) if _has(state, _PAO_WHO) else NOBODY
    is_yakuman = len(_numbers(state, _YAKUMAN)) > 0
    listed, step = _numbers(state, _YAKUMAN if is_yakuman else _YAKU), 1 if is_yakuman else 2
    _expect(len(listed) > 0 and len(listed) % step == 0)
    claim.yaku[:] = 0
    for at in range(0, len(listed), step):
        han = YAKUMAN_HAN if is_yakuman else listed[at + 1]
        _expect(0 <= listed[at] < YAKU_COUNT and 0 <= han < 128)
        claim.yaku[listed[at]] = han
    claim.han = UNSTATED if is_yakuman else claim.yaku.sum()  # a yakuman may count twice


@inner
def _win(state: State, found: Any) -> None:
    """Logs give the ura indicators with each winner in riichi; events, once."""
    state.first_win = state.first_win or state.events
    ura = _numbers(state, _URA)
    for tile_id in ura[: 0 if state.has_ura else len(ura)]:
        _add_indicator(state, found, EventType.URA, tile_id)
        state.first_win, state.has_ura = state.first_win + 1, True
    winner, source = _number(state, _WHO, SEATS), _number(state, _FROM_WHO, SEATS)
    _add(state, found, EventType.WIN, winner, 0, 0, source)
