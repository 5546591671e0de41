"""The three wrappings of a record, and the fields of its messages."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

Message = Mapping[str, Any]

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
