"""Which game a log holds and when it began, and how our writers say so where a format cannot."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from mj_common.tenhou_id import JAPAN, find_id
from mj_engine.rules.game import Game

OWN = "mjforge_"
"""Begins each key that our writers add to a log's header."""

_MAHJONG_SOUL_ID = re.compile(r"(\d{6})-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.ASCII)
_MILLISECONDS_FROM = 1e11  # which as seconds is after the year 5000, and as milliseconds in 1973


def id_and_date(reference: Any, start_time: Any = None) -> dict[str, Any]:
    """The `game_id` and `date` of a Game. Without a time, a Mahjong Soul id gives its midnight."""
    if tenhou_id := find_id(str(reference)):
        return {"game_id": tenhou_id.text, "date": tenhou_id.start}
    named, date = _MAHJONG_SOUL_ID.fullmatch(str(reference)), None
    with suppress(ValueError, TypeError, OSError, OverflowError):
        if time := float(start_time or 0):
            seconds = time / 1000 if time >= _MILLISECONDS_FROM else time
            date = datetime.fromtimestamp(seconds // 3600 * 3600, JAPAN)
        elif named:
            date = datetime.strptime(named[1], "%y%m%d").replace(tzinfo=JAPAN)
    return {"game_id": named[0] if named else None, "date": date}


def own_keys(game: Game, **facts: Any) -> dict[str, Any]:
    """The game's id and start, and the other `facts`, as far as they are known."""
    facts = {
        "id": id_and_date(game.game_id)["game_id"],
        "start": game.date and int(game.date.timestamp()),
        **facts,
    }
    return {OWN + name: value for name, value in facts.items() if value is not None}
