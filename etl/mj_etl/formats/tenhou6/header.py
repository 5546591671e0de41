"""What tenhou.net/6 says about the rules, the players and where a game was played."""

import math
import operator
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mj_common.tenhou_id import Room, find_id
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import PlayerInfo
from mj_etl.formats.errors import Skipped, SkipReason
from mj_etl.formats.majsoul.messages import id_and_date
from mj_etl.formats.record import Site, amounts, each_seat, player_name

# Players, room, length, open tanyao, red fives, speed and chips, as in 鳳南喰赤.
_TENHOU_RULES = re.compile(r"([三四])?([般上特鳳若銀琥孔])?([東南])(喰)?赤?速?(祝.*)?")
_ROOMS: dict[str, Room] = {"般": "general", "上": "upper", "特": "special", "鳳": "phoenix"}
_PARLOUR_ROOMS = ("若", "銀", "琥", "孔")
_MAHJONG_SOUL_ROOM = re.compile(
    r"[の之][間间]|友人[戦戰场場]|(Bronze|Silver|Gold|Jade|Throne) Room|Friendly"
)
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
    date: datetime | None
    site: Site | None
    rules: dict[str, Any]
    """Those that it states."""
    room: Room | None
    lobby: int | None
    players: tuple[PlayerInfo, ...]
    final_scores: tuple[int, ...] | None


def read_header(log: Mapping[str, Any], players: int) -> Header:
    rule, reference = log.get("rule") or {}, log.get("ref") or ""
    shown = rule.get("disp") or ""
    tenhou = _TENHOU_RULES.fullmatch(shown)
    if tenhou and (tenhou[2] in _PARLOUR_ROOMS or tenhou[5]):
        raise Skipped(SkipReason.PARLOUR, f"the rules are {shown!r:.40}")
    reds = [operator.index(rule[key]) for key in _RED_KEYS if key in rule]
    if reds and set(reds[1 - players :]) not in ({0}, {1}):  # three players have no 5m
        raise Skipped(SkipReason.CUSTOM, "there is not one red five in each suit, or none")
    tenhou_id, (game_id, date) = find_id(reference), id_and_date(reference)
    room = _ROOMS.get(tenhou[2]) if tenhou else None
    mahjong_soul = bool(game_id or _MAHJONG_SOUL_ROOM.search(shown))
    rules = {
        "players": players,
        "red_fives": bool(reds[-1]) if reds else None,
        "open_tanyao": bool(tenhou[4]) if tenhou and room else None,
        "hanchan": _is_hanchan(shown),
    }
    finals = amounts(log["sc"][: 2 * SEATS : 2], "sc", players) if log.get("sc") else None
    return Header(
        game_id=tenhou_id.text if tenhou_id else game_id,
        date=date,
        site="majsoul" if mahjong_soul else "tenhou" if room else None,
        rules={name: value for name, value in rules.items() if value is not None},
        room=room,
        lobby=_lobby(log.get("lobby")) if not mahjong_soul else None,
        players=_players(log, players, ranked=not mahjong_soul),
        final_scores=tuple(finals) if finals else None,
    )


def _is_hanchan(shown: str) -> bool | None:
    if re.search("南|South", shown):
        return True
    return False if re.search("[東东]|East", shown) else None


def _lobby(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def _players(log: Mapping[str, Any], players: int, ranked: bool) -> tuple[PlayerInfo, ...]:
    """Other sites' ranks and ratings are not on Tenhou's scale, and are left out."""
    names, dans, ratings = (
        each_seat((log.get(key) or [""] * SEATS)[:players], key, players)
        for key in ("name", "dan", "rate")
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
