"""What tenhou.net/6 says about the rules, the players and where a game was played."""

import operator
import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from mj_common.tenhou_id import Room, find_id
from mj_engine.rules.events import SEATS
from mj_engine.rules.game import PlayerInfo
from mj_etl.formats.errors import Skipped, SkipReason
from mj_etl.formats.origin import id_and_date
from mj_etl.formats.record import Site, amounts, each_seat, lobby_number, player_info, stated_points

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


class Header(NamedTuple):
    site: Site | None
    rules: dict[str, Any]
    """Those that it states."""
    facts: dict[str, Any]
    """Fields of Game."""


def read_header(log: Mapping[str, Any], players: int) -> Header:
    rule, reference = log.get("rule") or {}, log.get("ref") or ""
    shown = rule.get("disp") or ""
    tenhou = _TENHOU_RULES.fullmatch(shown)
    if tenhou and (tenhou[2] in _PARLOUR_ROOMS or tenhou[5]):
        raise Skipped(SkipReason.PARLOUR, f"the rules are {shown!r:.40}")
    reds = [operator.index(rule[key]) for key in _RED_KEYS if key in rule]
    if reds and set(reds[1 - players :]) not in ({0}, {1}):  # three players have no 5m
        raise Skipped(SkipReason.CUSTOM, "there is not one red five in each suit, or none")
    origin = id_and_date(reference)
    is_its_id = origin["game_id"] and not find_id(reference)
    mahjong_soul = bool(is_its_id or _MAHJONG_SOUL_ROOM.search(shown))
    room = _ROOMS.get(tenhou[2]) if tenhou and not mahjong_soul else None
    rules = {
        "players": players,
        "red_fives": bool(reds[-1]) if reds else None,
        "open_tanyao": bool(tenhou[4]) if tenhou and room else None,
        "hanchan": _is_hanchan(shown),
    }
    finals = (log.get("sc") or [])[: 2 * SEATS]
    facts = {
        "room": room,
        "lobby": None if mahjong_soul else lobby_number(log.get("lobby")),
        "players": _players(log, players, ranked=not mahjong_soul),
        "final_scores": tuple(amounts(finals[::2], "sc", players)) if finals else None,
        "final_points": stated_points(finals[1::2], players),
    }
    return Header(
        "majsoul" if mahjong_soul else "tenhou" if room else None,
        {name: value for name, value in rules.items() if value is not None},
        origin | facts,
    )


def _is_hanchan(shown: str) -> bool | None:
    if re.search("南|South", shown):
        return True
    return False if re.search("[東东]|East", shown) else None


def _players(log: Mapping[str, Any], players: int, ranked: bool) -> tuple[PlayerInfo, ...]:
    """Other sites' ranks and ratings are not on Tenhou's scale, and are left out."""
    names, dans, ratings = (
        each_seat((log.get(key) or [""] * SEATS)[:players], key, players)
        for key in ("name", "dan", "rate")
    )
    return tuple(
        player_info(name, _dan(dan), rating) if ranked else player_info(name)
        for name, dan, rating in zip(names, dans, ratings, strict=True)
    )


def _dan(name: Any) -> int | None:
    return _DANS.get(unicodedata.normalize("NFKC", f"{name!s:.20}").removesuffix("位"))
