"""From a log's bytes to a game, and to a game that the rules agree with."""

from dataclasses import replace
from typing import TYPE_CHECKING

from mj_common.tenhou_id import find_id
from mj_engine.rules.events import SEATS, EventType
from mj_engine.rules.game import STARTING_SCORE, Game
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable
from mj_etl.formats.mjai.reader import read_mjai
from mj_etl.formats.mjlog.reader import read_mjlog
from mj_etl.formats.record import ParsedLog
from mj_etl.formats.tenhou6.reader import read_tenhou6

if TYPE_CHECKING:
    from mj_engine.drivers.replay import Replay, ReplayError

_READERS = {"mjlog": read_mjlog, "mjai": read_mjai, "tenhou6": read_tenhou6}


def read_game(
    data: bytes, format: str, game_id: str | None = None, *, partial: bool = False
) -> Game:
    """The game in a log. Raises Skipped or Unreadable; whether the moves are legal is not checked.

    With `partial`, a log may begin at any round and stop at any move.
    """
    return _read(data, format, game_id, partial).game


def replay_log(
    data: bytes, format: str, game_id: str | None = None, *, decisions: bool = True
) -> "tuple[Game, Replay]":
    """Read and replay a whole game. Raises Skipped, Unreadable or ReplayError.

    A game that follows another site's rule, where that differs from Tenhou's, is Skipped.
    """
    from mj_engine.drivers.replay import ReplayError, replay_game  # reading alone needs no numba

    log = _read(data, format, game_id, partial=False)
    try:
        played = replay_game(log.game, decisions=decisions)
    except ReplayError as error:
        if format != "mjlog":
            _skip_if_rules_differ(log, error)
        raise
    if not played.finished:
        _skip_if_rules_differ(log, None)
        raise Skipped(SkipReason.UNFINISHED, "the log ends where Tenhou's rules play on")
    return log.game, played


def _skip_if_rules_differ(log: ParsedLog, error: "ReplayError | None") -> None:
    from mj_etl.formats.other_rules import differing_rule, why_it_ends_early

    if error and (rule := differing_rule(log.game, error)):
        raise _other_rules(log, f"in round {error.round}, {rule}") from error
    if log.says_it_is_over and (rule := why_it_ends_early(log.game)):
        raise _other_rules(log, rule) from error


def _read(data: bytes, format: str, game_id: str | None, partial: bool) -> ParsedLog:
    if format not in _READERS:
        raise Unreadable(f"its format is {format!r}, not one of {', '.join(_READERS)}")
    log = _READERS[format](data, partial)
    if not partial:
        _check_start(log, format)
    game_id = game_id or log.game.game_id
    tenhou_id = find_id(game_id) if game_id else None
    game = replace(log.game, game_id=game_id, date=tenhou_id.start if tenhou_id else None)
    return log._replace(game=game)


def _check_start(log: ParsedLog, format: str) -> None:
    events = log.game.events
    start = int((events["type"] == EventType.ROUND.value).argmax())
    number, honba, sticks, *scores = events["value"][start : start + 3 + SEATS].tolist()
    if number or honba or sticks or len(set(scores)) > 1:
        raise Skipped(SkipReason.UNFINISHED, "the log begins after the start of its game")
    if scores[0] != STARTING_SCORE:
        detail = f"each seat starts with {scores[0]:,} points"
        if format == "mjlog":
            raise Skipped(SkipReason.CUSTOM, detail)
        raise _other_rules(log, detail)


def _other_rules(log: ParsedLog, detail: str) -> Skipped:
    reason = SkipReason.MAHJONG_SOUL if log.mahjong_soul else SkipReason.OTHER_RULES
    return Skipped(reason, detail)
