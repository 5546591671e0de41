"""Events: the one form that every log format is read into and written from.

A round is ROUND, HONBA, STICKS, a SCORE and 13 DEALs for each seat and a DORA (see `round_start`),
then play, then either RYUUKYOKU or the URAs, if a winner was in riichi, and the WINs. Passes and
the payment of a riichi stick have no event: they follow from what comes next.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mj_common.errors import BadValue
from mj_engine.hand.tiles import dora_of

SEATS = 4  # at a table. Three players leave the last one empty
OPPONENTS = SEATS - 1
HAND_SIZE = 13
MAX_EVENTS = 50_000  # of a game; a long hanchan has 4,000

EVENT = np.dtype(
    [("type", "i1"), ("seat", "i1"), ("tile", "i1"), ("flags", "i1"), ("value", "<i4")]
)

TSUMOGIRI = 1  # of a discard: it is the very tile just drawn
DECLARES_RIICHI = 2  # of a discard
USES_RED = 4  # of a chi, pon, open or closed kan: a red five from the hand is in it


class EventType(IntEnum):
    ROUND = 0  # seat: the dealer; value: 0 for East 1, 4 for South 1, with three players too
    HONBA = 1  # value
    STICKS = 2  # value: riichi sticks left on the table
    SCORE = 3  # seat; value: points
    DEAL = 4  # seat, tile
    DORA = 5  # tile: the indicator; value: the dora kind. The rules decide when it is seen
    DRAW = 6  # seat, tile; a replacement after a kan or a kita too
    DISCARD = 7  # seat, tile, flags
    CHI_LOW = 8  # seat; tile: the called one, lowest of the run; flags; value: who discarded it
    CHI_MIDDLE = 9
    CHI_HIGH = 10
    PON = 11  # as chi
    OPEN_KAN = 12  # as chi
    ADDED_KAN = 13  # seat; tile: the added one
    CLOSED_KAN = 14  # seat; tile: the kind; flags
    URA = 15  # as DORA
    WIN = 16  # seat; value: who dealt in, or the same seat for tsumo
    RYUUKYOKU = 17  # no winner; value: the Ending, or UNSTATED to leave that to the rules
    LEAVE = 18  # seat: disconnected
    RETURN = 19  # seat
    KITA = 20  # seat; tile: the north that is set aside


ROUND_FACTS = (EventType.HONBA, EventType.STICKS, EventType.SCORE)
INDICATORS = (EventType.DORA, EventType.URA)
CHIS = (EventType.CHI_LOW, EventType.CHI_MIDDLE, EventType.CHI_HIGH)
CALLS = (*CHIS, EventType.PON, EventType.OPEN_KAN)  # the melds that take a discard
KANS = (EventType.OPEN_KAN, EventType.ADDED_KAN, EventType.CLOSED_KAN)
MELDS = (*CALLS, EventType.ADDED_KAN, EventType.CLOSED_KAN)
ROUND_ENDS = (EventType.WIN, EventType.RYUUKYOKU)
MOVES = (EventType.DRAW, EventType.DISCARD, *MELDS, EventType.KITA)
PLAYS = (*MOVES, *ROUND_ENDS)  # these settle any open decision
CONNECTIONS = (EventType.LEAVE, EventType.RETURN)
EVENT_TYPES = len(EventType)


class Ending(IntEnum):
    """How a round ended."""

    UNSTATED = 0
    TSUMO = 1
    RON = 2
    EXHAUSTED = 3
    NAGASHI = 4
    NINE_TERMINALS = 5
    FOUR_WINDS = 6
    FOUR_RIICHI = 7
    FOUR_KANS = 8
    TRIPLE_RON = 9


ABORTS = (
    Ending.NINE_TERMINALS,
    Ending.FOUR_WINDS,
    Ending.FOUR_RIICHI,
    Ending.FOUR_KANS,
    Ending.TRIPLE_RON,
)


def seat_order(players: int) -> NDArray[np.int64]:
    """`[viewer, place]` is the seat that plays so many turns after it. An empty seat stays last."""
    places = np.arange(SEATS)
    return np.where(places < players, (places[:, None] + places) % players, places)


def event(type: int, seat: int = 0, tile: int = 0, flags: int = 0, value: int = 0) -> int:
    """An event as one integer, which a reader can look up in a table and gather in a list."""
    if not (0 <= seat < SEATS and 0 <= tile < 128 and 0 <= flags < 128 and abs(value) < 2**31):
        raise BadValue(f"no event has seat {seat}, tile {tile} and value {value}")
    return type | seat << 8 | tile << 16 | flags << 24 | value << 32


def event_array(events: Sequence[int]) -> NDArray[np.void]:
    """The EVENT array of integers made by `event`."""
    return np.array(events, "<i8").view(EVENT)


def indicator_event(indicator: int, type: EventType = EventType.DORA, players: int = SEATS) -> int:
    return event(type, tile=indicator, value=dora_of(indicator, players))


def round_start(
    number: int,
    honba: int,
    sticks: int,
    dealer: int,
    scores: Sequence[int],
    hands: Sequence[Sequence[int]],
    indicator: int,
) -> list[int]:
    """The events that open a round, up to the dealer's first draw."""
    return [
        event(EventType.ROUND, dealer, value=number),
        event(EventType.HONBA, value=honba),
        event(EventType.STICKS, value=sticks),
        *(event(EventType.SCORE, seat, value=score) for seat, score in enumerate(scores)),
        *(event(EventType.DEAL, seat, tile) for seat, hand in enumerate(hands) for tile in hand),
        indicator_event(indicator, players=len(hands)),
    ]
