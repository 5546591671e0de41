"""What tenhou.net/6 says about the rules, the players and where a game was played."""

import math
import operator
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mj_common.tenhou_id import find_id
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import PlayerInfo, Room
from mj_etl.formats.errors import Skipped, SkipReason
from mj_etl.formats.record import four, four_amounts, player_name

# Players, room, length, open tanyao, red fives, speed and chips, as in 鳳南喰赤.
_TENHOU_RULES = re.compile(r"([三四])?([般上特鳳若銀琥孔])?([東南])(喰)?赤?速?(祝.*)?")
_ROOMS: dict[str, Room] = {"般": "general", "上": "upper", "特": "special", "鳳": "phoenix"}
_PARLOUR_ROOMS = ("若", "銀", "琥", "孔")
_MAHJONG_SOUL_ROOM = re.compile(
    r"[の之][間间]|友人[戦戰场場]|(Bronze|Silver|Gold|Jade|Throne) Room|Friendly"
)
_MAHJONG_SOUL_ID = re.compile(r"\d{6}-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RED_KEYS = ("aka", "aka51", "aka52", "aka53")
_DAN_NAMES = (
    "新人",
    *(f"{kyu}級" for kyu in range(9, 0, -1)),
    *(f"{dan}段" for dan in "初二三四五六七八九十"),
    "天鳳",
)
_DANS = {name: dan for dan, name in enumerate(_DAN_NAMES)}


@dataclass(frozen=True)
class Header:
    game_id: str | None
    mahjong_soul: bool
    red_fives: bool | None
    open_tanyao: bool
    hanchan: bool | None
    room: Room | None
    lobby: int | None
    players: tuple[PlayerInfo, ...]
    final_scores: tuple[int, ...] | None


def read_header(log: Mapping[str, Any]) -> Header:
    rule, reference = log.get("rule") or {}, log.get("ref") or ""
    shown = rule.get("disp") or ""
    tenhou = _TENHOU_RULES.fullmatch(shown)
    if (tenhou and tenhou[1] == "三") or log.get("ratingc") == "PF3":
        raise Skipped(SkipReason.THREE_PLAYERS, f"the rules are {shown!r:.40}")
    if tenhou and (tenhou[2] in _PARLOUR_ROOMS or tenhou[5]):
        raise Skipped(SkipReason.PARLOUR, f"the rules are {shown!r:.40}")
    reds = [operator.index(rule[key]) for key in _RED_KEYS if key in rule]
    if reds and set(reds[-3:]) not in ({0}, {1}):
        raise Skipped(SkipReason.CUSTOM, "there is not one red five in each suit, or none")
    tenhou_id = find_id(reference)
    mahjong_soul = bool(_MAHJONG_SOUL_ROOM.search(shown) or _MAHJONG_SOUL_ID.match(reference))
    return Header(
        game_id=tenhou_id.text if tenhou_id else None,
        mahjong_soul=mahjong_soul,
        red_fives=bool(reds[-1]) if reds else None,
        open_tanyao=bool(tenhou[4]) if tenhou and tenhou[2] else True,
        hanchan=_is_hanchan(shown),
        room=_ROOMS.get(tenhou[2]) if tenhou else None,
        lobby=_lobby(log.get("lobby")) if not mahjong_soul else None,
        players=_players(log, ranked=not mahjong_soul),
        final_scores=_final_scores(log["sc"]) if log.get("sc") else None,
    )


def _is_hanchan(shown: str) -> bool | None:
    if re.search("南|South", shown):
        return True
    return False if re.search("[東东]|East", shown) else None


def _lobby(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def _final_scores(scores_and_points: list[Any]) -> tuple[int, ...]:
    return tuple(four_amounts(scores_and_points[: 2 * SEATS : 2], "sc"))


def _players(log: Mapping[str, Any], ranked: bool) -> tuple[PlayerInfo, ...]:
    """Other sites' ranks and ratings are not on Tenhou's scale, and are left out."""
    names, dans, ratings = (
        four(log.get(key) or [""] * SEATS, key) for key in ("name", "dan", "rate")
    )
    return tuple(
        PlayerInfo(player_name(name), _dan(dan), _rating(rating))
        if ranked
        else PlayerInfo(player_name(name))
        for name, dan, rating in zip(names, dans, ratings, strict=True)
    )


def _dan(name: Any) -> int | None:
    return _DANS.get(unicodedata.normalize("NFKC", f"{name!s:.20}").removesuffix("位"))


def _rating(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value < math.inf else None
