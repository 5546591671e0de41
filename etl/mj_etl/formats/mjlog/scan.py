"""The play of an mjlog that is spelled just as Tenhou writes it, read by compiled code.

This is a short cut, several times as fast as `reader`, which alone says what a log means. At
anything unusual or wrong it gives up, and leaves the log to that.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mj_engine.compiling.bits import has, lowest, size
from mj_engine.compiling.jit import Record, blank, inner, kernel
from mj_engine.hand.tiles import dora_of
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN
from mj_engine.rules.events import (
    DECLARES_RIICHI,
    EVENT,
    HAND_SIZE,
    SEATS,
    TSUMOGIRI,
    Ending,
    EventType,
)
from mj_engine.rules.results import NOBODY, unstated_results
from mj_etl.formats.mjlog import codes
from mj_etl.formats.mjlog.codes import SCORE_UNIT, TILE_IDS
from mj_etl.formats.mjlog.tags import (
    NOT_PLAIN,
    TAG,
    Attribute,
    Tag,
    after_tag,
    place_of,
    read_number,
    read_numbers,
    read_tag,
    read_word,
    word,
)

END = b"</mjloggm>"
_MOST_BYTES, _MOST_RESULTS = 2**16, 64
_LIMIT = 1_000_000  # of a number that may be anything
_MELD = -1  # the type of an event whose value is still mjlog's code

_OPEN, _QUOTE = b'<"'
_END_SIZE = len(END)
_MOVE_TAGS = (codes.DRAW_TAGS + codes.DISCARD_TAGS).encode()
_MOVES = np.array([_MOVE_TAGS.find(byte) for byte in range(256)], np.int8)
_INIT, _N, _DORA, _REACH, _AGARI, _RYUUKYOKU, _BYE, _UN = map(
    word, ("INIT", "N", "DORA", "REACH", "AGARI", "RYUUKYOKU", "BYE", "UN")
)
_ENDING_WORDS = np.array([word(name) for name in codes.ENDINGS if name])
_ENDINGS = np.array([ending for name, ending in codes.ENDINGS.items() if name])

State = Record
_STATE = np.dtype(
    [
        ("tag", TAG),
        ("tiles", "i1", TILE_IDS),  # by id
        ("doras", "i1", TILE_IDS),  # by the indicator's id
        ("events", "i8"),  # so far
        ("claims", "i8"),
        ("rounds", "i8"),
        ("declaring", "i8"),  # the seat whose next discard declares riichi, or NOBODY
        ("drawn", "i8"),  # the tile id, if the last move was a draw
        ("first_win", "i8"),  # of this round, among the events; 0 before it
        ("has_ura", "i8"),
        ("owari", "i8"),  # where its value starts
    ]
)


class Play(NamedTuple):
    events: NDArray[np.void]
    claims: NDArray[np.void]
    owari: str


def scan_play(text: bytes, red_fives: bool) -> Play | None:
    """`text` goes from the first <INIT> to the end of the log. Raises ValueError at a bad meld."""
    if len(text) > _MOST_BYTES or not text.endswith(END):
        return None
    events, claims = np.empty(len(text), EVENT), unstated_results(_MOST_RESULTS)
    state = np.frombuffer(bytearray(_first_state(red_fives)), _STATE)
    event_count, claim_count, owari = _scan(np.frombuffer(text, np.uint8), state, events, claims)
    if not event_count:
        return None
    packed = events.view("<i8")[:event_count].copy()
    events = packed.view(EVENT)
    at = (events["type"] == _MELD).nonzero()[0]
    melds = events.take(at).tolist()
    packed[at] = [codes.meld_event(seat, code, red_fives) for _, seat, _, _, code in melds]
    return Play(events, claims[:claim_count], text[owari : text.index(b'"', owari)].decode())


@cache
def _first_state(red_fives: bool) -> bytes:
    state, tiles = blank(1, _STATE), codes.tiles_by_id(red_fives)
    state["tiles"], state["doras"] = tiles, list(map(dora_of, tiles))
    state["declaring"] = state["drawn"] = NOBODY
    return state.tobytes()


@kernel
def _scan(text: Any, states: Any, events: Any, claims: Any) -> tuple[int, int, int]:
    """The numbers of events and of claims, and where the final scores are; or zeros."""
    state, at, end = states[0], 0, len(text) - _END_SIZE
    while 0 <= at < end and text[at] == _OPEN and not state.owari:
        tile_id, after = read_number(text, at + 2)
        if _MOVES[text[at + 1]] >= 0 and 0 <= tile_id < TILE_IDS:
            is_plain = _move(state, events, _MOVES[text[at + 1]], tile_id)
            at = after_tag(text, after)
        else:
            at = read_tag(text, at + 1, state.tag)
            is_plain = at != NOT_PLAIN and _element(text, state, events, claims)
        if not is_plain:
            return 0, 0, 0
    return (state.events, state.claims, state.owari) if at == end and state.owari else (0, 0, 0)


@inner
def _add(state: State, events: Any, type: int, seat: int, tile: int, value: int) -> None:
    event = events[state.events]
    event.type, event.seat, event.tile, event.flags, event.value = type, seat, tile, 0, value
    state.events += 1


@inner
def _add_indicator(state: State, events: Any, type: int, tile_id: int) -> None:
    _add(state, events, type, 0, state.tiles[tile_id], state.doras[tile_id])


@inner
def _move(state: State, events: Any, move: int, tile_id: int) -> bool:
    is_discard, seat = move >= SEATS, move % SEATS
    declares = state.declaring != NOBODY
    is_plain = not declares or (is_discard and seat == state.declaring)
    _add(state, events, EventType.DRAW + is_discard, seat, state.tiles[tile_id], 0)
    is_tsumogiri = is_discard & (tile_id == state.drawn)
    events[state.events - 1].flags = TSUMOGIRI * is_tsumogiri | DECLARES_RIICHI * declares
    state.drawn, state.declaring = NOBODY if is_discard else tile_id, NOBODY
    return is_plain


@inner
def _one(text: Any, tag: Tag, attribute: int, limit: int) -> int:
    return tag.numbers[0] if read_numbers(text, tag, attribute, 0, limit) == 1 else NOT_PLAIN


@inner
def _element(text: Any, state: State, events: Any, claims: Any) -> bool:
    tag = state.tag
    if tag.name == _INIT:
        return _deal(text, state, events)
    if tag.name in (_AGARI, _RYUUKYOKU):
        return state.claims < len(claims) and _result(text, state, events, claims[state.claims])
    if tag.name == _DORA:
        indicator = _one(text, tag, Attribute.hai, TILE_IDS)
        _add_indicator(state, events, EventType.DORA, max(indicator, 0))
        return indicator >= 0
    if tag.name == _UN:
        named = tag.attributes >> Attribute.n0 & (1 << SEATS) - 1
        _add(state, events, EventType.RETURN, lowest(named), 0, 0)
        return size(named) == 1
    seat = _one(text, tag, Attribute.who, SEATS)
    if tag.name == _N:
        code = _one(text, tag, Attribute.m, _LIMIT)
        _add(state, events, _MELD, seat, 0, code)
        return seat >= 0 and code >= 0
    if tag.name == _REACH:
        step = _one(text, tag, Attribute.step, _LIMIT)
        state.declaring = seat if step == 1 else state.declaring
        return seat >= 0 and step >= 0
    _add(state, events, EventType.LEAVE, seat, 0, 0)
    return seat >= 0 and tag.name == _BYE


@inner
def _deal(text: Any, state: State, events: Any) -> bool:
    tag, numbers = state.tag, state.tag.numbers
    state.rounds += 1
    state.first_win = state.has_ura = 0
    dealer = _one(text, tag, Attribute.oya, SEATS)
    if read_numbers(text, tag, Attribute.seed, 0, TILE_IDS) != 6 or dealer < 0:
        return False
    number, honba, sticks, indicator = numbers[0], numbers[1], numbers[2], numbers[5]
    _add(state, events, EventType.ROUND, dealer, 0, number)
    _add(state, events, EventType.HONBA, 0, 0, honba)
    _add(state, events, EventType.STICKS, 0, 0, sticks)
    if read_numbers(text, tag, Attribute.ten, -_LIMIT, _LIMIT) != SEATS:
        return False
    for seat in range(SEATS):
        _add(state, events, EventType.SCORE, seat, 0, numbers[seat] * SCORE_UNIT)
    for seat in range(SEATS):
        if read_numbers(text, tag, Attribute.hai0 + seat, 0, TILE_IDS) != HAND_SIZE:
            return False
        for dealt in range(HAND_SIZE):  # an insertion sort
            tile, place = state.tiles[numbers[dealt]], state.events
            _add(state, events, EventType.DEAL, seat, tile, 0)
            while place > state.events - 1 - dealt and events[place - 1].tile > tile:
                events[place].tile, events[place - 1].tile = events[place - 1].tile, tile
                place -= 1
    _add_indicator(state, events, EventType.DORA, indicator)
    return state.rounds <= _MOST_RESULTS


@inner
def _result(text: Any, state: State, events: Any, claim: Record) -> bool:
    tag = state.tag
    state.claims += 1
    if has(tag.attributes, Attribute.owari):
        state.owari = tag.starts[Attribute.owari + 0]
    if read_numbers(text, tag, Attribute.sc, -_LIMIT, _LIMIT) != 2 * SEATS:
        return False
    for seat in range(SEATS):
        claim.changes[seat] = tag.numbers[2 * seat + 1] * SCORE_UNIT
    if tag.name == _AGARI:
        return _claim_value(text, tag, claim) and _win(text, state, events)
    ending = Ending.EXHAUSTED.value
    if has(tag.attributes, Attribute.type):
        name, after = read_word(text, tag.starts[Attribute.type + 0])
        if text[after] != _QUOTE or place_of(name, _ENDING_WORDS) < 0:
            return False
        ending = _ENDINGS[place_of(name, _ENDING_WORDS)]
    if ending == Ending.EXHAUSTED or ending == Ending.NAGASHI:
        for seat in range(SEATS):
            claim.tenpai[seat] = has(tag.attributes, Attribute.hai0 + seat)
    _add(state, events, EventType.RYUUKYOKU, 0, 0, ending)
    return True


@inner
def _claim_value(text: Any, tag: Tag, claim: Record) -> bool:
    numbers = tag.numbers
    if read_numbers(text, tag, Attribute.ten, 0, _LIMIT) != 3 or numbers[0] >= 2**15:
        return False
    claim.fu, claim.points, claim.han, claim.liable = numbers[0], numbers[1], 0, NOBODY
    is_yakuman = has(tag.attributes, Attribute.yakuman)
    listed = Attribute.yakuman.value if is_yakuman else Attribute.yaku.value
    count, step = read_numbers(text, tag, listed, 0, YAKU_COUNT), 1 if is_yakuman else 2
    if not count or count % step:
        return False
    for yaku in range(YAKU_COUNT):
        claim.yaku[yaku] = 0
    for at in range(0, count, step):
        han = YAKUMAN_HAN if is_yakuman else numbers[at + 1]
        claim.han += han - claim.yaku[numbers[at]]
        claim.yaku[numbers[at]] = han
    if has(tag.attributes, Attribute.paoWho):
        claim.liable = _one(text, tag, Attribute.paoWho, SEATS)
    return claim.liable != NOT_PLAIN


@inner
def _win(text: Any, state: State, events: Any) -> bool:
    tag = state.tag
    winner, source = (
        _one(text, tag, Attribute.who, SEATS),
        _one(text, tag, Attribute.fromWho, SEATS),
    )
    state.first_win = state.first_win or state.events
    if has(tag.attributes, Attribute.doraHaiUra):
        count = read_numbers(text, tag, Attribute.doraHaiUra, 0, TILE_IDS)
        if not count:
            return False
        if not state.has_ura:  # they go before the round's first win
            state.has_ura, end = 1, state.events
            for at in range(end - 1, state.first_win - 1, -1):
                events[at + count] = events[at]
            state.events = state.first_win
            for at in range(count):
                _add_indicator(state, events, EventType.URA, tag.numbers[at])
            state.events = end + count
    _add(state, events, EventType.WIN, winner, 0, source)
    return winner >= 0 and source >= 0
