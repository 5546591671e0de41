"""From a log's bytes to a game, and to a game that the rules agree with."""

from dataclasses import replace
from typing import Any

from mj_common.tenhou_id import find_id
from mj_engine.drivers.replay import Replay, ReplayError, replay_game
from mj_engine.rules.events import EventType
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import RULE_NAMES, Rules, spelled
from mj_etl.formats.errors import Skipped, SkipReason, Unreadable, reading
from mj_etl.formats.fitting import Fit, nearest_fit
from mj_etl.formats.majsoul import read_majsoul
from mj_etl.formats.mjai.reader import read_mjai
from mj_etl.formats.mjlog.reader import read_mjlog
from mj_etl.formats.record import ParsedLog, Wanted
from mj_etl.formats.tenhou6.reader import read_tenhou6

_READERS = {
    "mjlog": read_mjlog,
    "majsoul": read_majsoul,
    "tenhou6": read_tenhou6,
    "mjai": read_mjai,
}
_OF_EACH_GAME = ("hanchan", "red_fives")  # these vary within a site or a league


def read_game(
    data: bytes,
    format: str,
    game_id: str | None = None,
    *,
    partial: bool = False,
    rules: Rules | None = None,
) -> Game:
    """The game in a log. Raises Skipped or Unreadable; an illegal move is left for replay to find.

    With `partial`, a log may begin at any round and stop at any move. Rules that the log does not
    state are those of `rules`, or else the nearest that its play fits.
    """
    return game_of(parse_log(data, format, game_id, _wanted(rules, partial=partial)), rules)


def replay_log(
    data: bytes,
    format: str,
    game_id: str | None = None,
    *,
    decisions: bool = True,
    rules: Rules | None = None,
    players: int | None = None,
) -> tuple[Game, Replay]:
    """Read and replay a whole game. Raises Skipped, Unreadable or ReplayError.

    A game is Skipped if it has not that many `players`, or is legal only under other `rules`.
    """
    log = parse_log(data, format, game_id, _wanted(rules, players=players))
    if format == "mjlog":
        game, played = log.game, replay_game(log.game, decisions=decisions)
    else:
        fit = _fit(log, rules)
        if rules and not fit.is_whole:
            _skip_if_other_rules_fit(log, rules)
        if isinstance(fit.outcome, ReplayError):
            raise fit.outcome
        game, played = fit.game, replay_game(fit.game) if decisions else fit.outcome
    if not played.finished:
        raise Skipped(SkipReason.UNFINISHED, "the log ends where the rules play on")
    return game, played


def parse_log(data: bytes, format: str, game_id: str | None, wanted: Wanted) -> ParsedLog:
    """What a log states, and no more."""
    if format not in _READERS:
        raise Unreadable(f"its format is {format!r}, not one of {', '.join(_READERS)}")
    log = _READERS[format](data, wanted)
    game, game_id = log.game, game_id or log.game.game_id
    facts: dict[str, Any] = {}
    if tenhou_id := find_id(game_id or ""):
        lobby = tenhou_id.lobby if game.lobby is None else game.lobby
        room = game.room or ("general" if format == "mjlog" else tenhou_id.room)  # as its <GO> says
        facts = {"date": tenhou_id.start, "room": room, "lobby": lobby}
    game = replace(game, game_id=game_id, **facts)
    known = set(range(game.rules.players)) - log.hidden
    if log.hidden and not (wanted.one_seat and known):
        raise Skipped(SkipReason.HIDDEN_HANDS, "not every seat's tiles are shown")
    log = log._replace(
        game=game,
        format=format,
        site=log.site or ("tenhou" if game.room else None),
        viewer=known.pop() if len(known) == 1 else log.viewer,
    )
    return _with_starting_score(log, wanted.partial)


def game_of(log: ParsedLog, rules: Rules | None) -> Game:
    if log.format == "mjlog" or log.hidden:
        return _under(log, rules)
    fit = _fit(log, rules)
    if rules and isinstance(fit.outcome, Exception):
        _skip_if_other_rules_fit(log, rules)
    return fit.game


def _wanted(rules: Rules | None, *, partial: bool = False, players: int | None = None) -> Wanted:
    return Wanted(partial, rules.players if rules else players)


def _with_starting_score(log: ParsedLog, partial: bool) -> ParsedLog:
    events, rules = log.game.events, log.game.rules
    start = int((events["type"] == EventType.ROUND.value).argmax())
    number, honba, sticks, *scores = events["value"][start : start + 3 + rules.players].tolist()
    if number or honba or sticks or len(set(scores)) > 1:
        if partial:
            return log
        raise Skipped(SkipReason.UNFINISHED, "the log begins after the start of its game")
    if scores[0] != rules.starting_score:
        detail = f"each seat starts with {scores[0]:,} points"
        if log.site == "tenhou" and not partial:
            raise Skipped(SkipReason.CUSTOM, detail)
        with reading("the first deal", 0):
            log = log._replace(
                game=replace(log.game, rules=replace(rules, starting_score=scores[0]))
            )
    return log._replace(stated=log.stated | {"starting_score"})


def _under(log: ParsedLog, rules: Rules | None) -> Game:
    if rules is None or log.site == "tenhou":
        return log.game
    stated = {name: getattr(log.game.rules, name) for name in log.stated}
    points = log.game.final_points or (() if "uma" in stated else None)
    return replace(log.game, rules=replace(rules, **stated), final_points=points)


def _fit(log: ParsedLog, rules: Rules | None) -> Fit:
    open_rules = _OF_EACH_GAME if rules or log.site == "tenhou" else RULE_NAMES
    return nearest_fit(_under(log, rules), set(open_rules) - log.stated, log.says_it_is_over)


def _skip_if_other_rules_fit(log: ParsedLog, rules: Rules) -> None:
    asked = _under(log, rules)
    if (fit := _fit(log._replace(game=asked), None)).is_whole:
        needs = " ".join(
            spelled(*each) for each in fit.game.rules.changes_from(asked.rules).items()
        )
        raise Skipped(SkipReason.OTHER_RULES, f"the game needs {needs}")
