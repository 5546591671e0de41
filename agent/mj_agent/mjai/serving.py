"""The ways in which hosts carry messages to a bot, and when they expect an answer."""

import json
import socket
import time
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import urlsplit

from mj_agent.mjai.bot import Bot, Reply, warn
from mj_common.errors import MjError, UsageError

MAX_LINE_BYTES = 2**20
PASS: Reply = {"type": "none"}
_USUAL_PORT = 11600
_SECONDS_TO_CONNECT = 30


def replies(bot: Bot, lines: IO[bytes], name: str, idle: Reply | None) -> Iterator[Reply]:
    """`idle` answers an event on which the seat cannot act. With None, only arrays get one."""
    for asked_at, is_array, messages in _messages(lines):
        if reply := bot.react(messages, asked_at) or idle or (PASS if is_array else None):
            yield _join(name, "default") if _is(messages, "hello") else reply


def play_at(bot: Bot, address: str, name: str) -> bool:
    """One game as a client of the original mjai server. Returns whether it was played out."""
    try:
        url = urlsplit(address if "://" in address else f"mjsonp://{address}")
        place = url.hostname or "127.0.0.1", url.port or _USUAL_PORT
    except ValueError as error:
        raise UsageError(
            f"{address} is not an address such as mjsonp://localhost:11600/default."
        ) from error
    try:
        with socket.create_connection(place, _SECONDS_TO_CONNECT) as connection:
            connection.settimeout(None)  # a table may take any time to fill
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with connection.makefile("rb") as lines:
                for asked_at, _, messages in _messages(lines):
                    if _is(messages, "error"):
                        raise MjError(
                            f"The host at {address} said: {messages[-1].get('message')!s:.300}"
                        )
                    reply = _for_the_original(bot.react(messages, asked_at) or PASS)
                    if _is(messages, "end_game"):
                        return True
                    if _is(messages, "hello"):
                        reply = _join(name, url.path.strip("/") or "default")
                    connection.sendall(f"{json.dumps(reply)}\n".encode())
    except OSError as error:
        raise MjError(
            f"Cannot play at {address}: {error.strerror or error}. Is its server running?"
        ) from error
    return False


def _join(name: str, room: str) -> Reply:
    return {"type": "join", "name": name, "room": room}


def _for_the_original(reply: Reply) -> Reply:
    reason = {"reason": "kyushukyuhai"} if reply["type"] == "ryukyoku" else {}
    return {key: value for key, value in reply.items() if key != "meta"} | reason


def _is(messages: list[Any], type: str) -> bool:
    return bool(messages) and isinstance(messages[-1], dict) and messages[-1].get("type") == type


def _messages(lines: IO[bytes]) -> Iterator[tuple[float, bool, list[Any]]]:
    """For each line: when it came, whether it is an array, and its events."""
    for number, line in enumerate(_starts_of_lines(lines), 1):
        asked_at, is_array = time.monotonic(), line.lstrip(b"\xef\xbb\xbf \t").startswith(b"[")
        if not line.strip():
            continue
        try:
            value: Any = json.loads(line)
        except (ValueError, RecursionError) as error:
            fault = "is over 1 MiB" if len(line) >= MAX_LINE_BYTES else f"is not JSON ({error})"
            warn(f"line {number} {fault}.")
            value = []
        yield asked_at, is_array, value if isinstance(value, list) else [value]


def _starts_of_lines(lines: IO[bytes]) -> Iterator[bytes]:
    """Of a line that is too long, the rest is passed over."""
    while line := lines.readline(MAX_LINE_BYTES):
        yield line
        while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            line = lines.readline(MAX_LINE_BYTES)
