"""The three wrappings of a record, and the fields of its messages."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from mj_common.tenhou_id import JAPAN

Message = Mapping[str, Any]

GAME_ID = re.compile(r"(\d{6})-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.ASCII)
"""The day as YYMMDD, and a UUID."""

_IS_A_RECORD = 1  # the type of such an action; the others are players' inputs and connections


def field(message: Message, name: str, default: Any = 0) -> Any:
    """In snake_case or camelCase. Protobuf leaves out a field that has its default value."""
    return message.get(name, message.get(_camel_case(name), default))


@cache
def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def head_of(log: Message) -> Message:
    return log.get("head") or log.get("meta") or {}


def records_of(log: Message) -> list[tuple[str, Message]]:
    """Each with its name, such as `RecordNewRound`."""
    if "details" in log:
        named = [(record["@type"], record) for record in log["details"]]
    else:
        game = log if "records" in log else log["data"]["data"]
        actions = (each for each in game.get("actions", ()) if field(each, "type") == _IS_A_RECORD)
        records = game.get("records") or [action["result"] for action in actions]
        named = [(record["name"], record.get("data", {})) for record in records]
    return [(name.rpartition(".")[2], message) for name, message in named]


def id_and_date(uuid: Any, start_time: Any = None) -> tuple[str | None, datetime | None]:
    """Without a time, the date is the midnight that begins the id's day."""
    named = GAME_ID.fullmatch(uuid) if isinstance(uuid, str) else None
    date = None
    with suppress(ValueError, OSError, OverflowError):
        if start_time:
            date = datetime.fromtimestamp(start_time, JAPAN).replace(minute=0, second=0)
        elif named:
            date = datetime.strptime(named[1], "%y%m%d").replace(tzinfo=JAPAN)
    return named[0] if named else None, date
