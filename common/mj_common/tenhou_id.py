"""Tenhou's game ids, such as `2018110917gm-00a9-0000-0123abcd`: start, type, lobby, hash."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from enum import IntFlag
from typing import Literal

JAPAN = timezone(timedelta(hours=9), "JST")

Room = Literal["general", "upper", "special", "phoenix"]
ROOM_BITS: dict[Room, int] = {"general": 0x00, "upper": 0x80, "special": 0x20, "phoenix": 0xA0}


class GameType(IntFlag):
    """The bits of a game's type, as its id and its log's <GO> both give it."""

    HUMANS = 0x01
    NO_RED_FIVES = 0x02
    NO_OPEN_TANYAO = 0x04
    HANCHAN = 0x08
    THREE_PLAYERS = 0x10
    ROOM = 0xA0
    CUSTOM = 0x100
    PARLOUR = 0x600
    ONE_HAND = 0x800


_ID = re.compile(
    r"(?<![0-9])(\d{8}(?:\d\d)?)gm-([0-9a-f]{4})-(\d{4,5})-(x[0-9a-f]{12}|[0-9a-f]{8})(?![0-9a-f])",
    re.ASCII | re.IGNORECASE,
)

# The viewer hides a hash behind these keys; which two it uses depends on the start hour.
_KEYS = (
    *(22136, 52719, 55146, 42104, 59591, 46934, 9248, 28891, 49597, 52974, 62844, 4015),
    *(18311, 50730, 43056, 17939, 64838, 38145, 27008, 39128, 35652, 63407, 65535, 23473),
    *(35164, 55230, 27536, 4386, 64920, 29075, 42617, 17294, 18868, 2081),
)
_LAST_HOUR_OF_FIXED_KEYS = "2010041111"


@dataclass(frozen=True)
class TenhouId:
    text: str
    """The id as Tenhou serves it: lower case, the hash in the clear."""
    start: datetime
    """The hour in which the game began, in Japan; midnight for the oldest ids, which lack it."""
    type: int
    lobby: int

    @property
    def players(self) -> int:
        return 3 if self.type & GameType.THREE_PLAYERS else 4

    @property
    def hanchan(self) -> bool:
        return bool(self.type & GameType.HANCHAN)

    @property
    def room(self) -> Room:
        return room_of(self.type)


def room_of(game_type: int) -> Room:
    return next(room for room, bits in ROOM_BITS.items() if bits == game_type & GameType.ROOM.value)


def find_id(text: str) -> TenhouId | None:
    """The first id in an id, a URL or a file name."""
    return next(iter(find_ids(text)), None)


def find_ids(text: str) -> list[TenhouId]:
    return [found for match in _ID.finditer(text) if (found := _parse(match))]


def _parse(match: re.Match[str]) -> TenhouId | None:
    stamp, game_type, lobby, digest = (part.lower() for part in match.groups())
    try:
        start = datetime.fromisoformat(f"{stamp[:8]}T{stamp[8:] or '00'}").replace(tzinfo=JAPAN)
    except ValueError:
        return None
    if digest.startswith("x"):
        digest = _reveal(stamp, digest)
    return TenhouId(
        f"{stamp}gm-{game_type}-{lobby}-{digest}", start, int(game_type, 16), int(lobby)
    )


def _reveal(stamp: str, hidden: str) -> str:
    a, b, c = (int(hidden[i : i + 4], 16) for i in (1, 5, 9))
    i = 0 if stamp <= _LAST_HOUR_OF_FIXED_KEYS else int("3" + stamp[4:]) % (33 - int(stamp[-1]))
    return f"{a ^ b ^ _KEYS[i]:04x}{b ^ c ^ _KEYS[i] ^ _KEYS[i + 1]:04x}"
