"""Working out from the play what a log leaves unsaid: its rules, and its exporter's habits.

Each change holds for the whole game, and is made only where the play proves it. So a game that
fits is a legal game from its first move to its last, and a damaged one stays refused.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations
from operator import attrgetter
from typing import Any

from mj_engine.drivers.replay import Replay, ReplayError, WrongEnd, replay_game
from mj_engine.rules.events import ROUND_ENDS, EventType
from mj_engine.rules.game import Game
from mj_engine.rules.ruleset import RULE_NAMES, Rules
from mj_etl.formats.habits import HABITS, Habit
from mj_etl.formats.implied import with_indicators_at_once
from mj_etl.formats.ura import with_stand_ins

_ENDS = (*ROUND_ENDS, EventType.ROUND)
_STATED_OR_UNSEEN = ("dealer_gets_fourteen", "oka", "ura_dora")  # no move or payment shows these
_SWITCHES = [name for name in RULE_NAMES if type(getattr(Rules, name)) in (bool, type(None))]
_VALUES: dict[str, tuple[Any, ...]] = {
    # Of two changes that explain as much, the earlier is taken.
    **dict.fromkeys(("hanchan", "extension", "dealer_stop"), (False, True)),
    **{name: (False, True) for name in _SWITCHES if name not in _STATED_OR_UNSEEN},
    "ron_winners": (2, 3),
    "double_wind_fu": (2, 4),
}


@dataclass(frozen=True)
class Fit:
    game: Game
    habits: tuple[Habit, ...]
    outcome: Replay | ReplayError
    """The replay has no decisions."""

    @property
    def reached(self) -> int:
        """How many events the rules accept, and one more if the game ends where they do."""
        if isinstance(self.outcome, Replay):
            return len(self.game.events) + (1 if self.outcome.finished else 0)
        return len(self.game.events) if isinstance(self.outcome, WrongEnd) else self.outcome.event

    @property
    def is_whole(self) -> bool:
        return self.reached > len(self.game.events)


def nearest_fit(game: Game, open_rules: Collection[str], says_it_is_over: bool) -> Fit:
    """Change the `open_rules` and habits, as few at a time as will explain more of the game.

    A log that does not say that it is over may be cut short, so no rule is changed to end it.
    Without final scores, no more than one is.
    """
    best, changeable = _attempt(game, ()), open_rules
    while not best.is_whole:
        events = best.game.events
        is_at_end = best.reached == len(events)
        if is_at_end and not says_it_is_over:
            changeable = {"hanchan"}.intersection(open_rules)
        better = _best_step(game, best, changeable, 1)
        # A round's end can show two things at once, such as kiriage and a habit.
        may_show_two = game.final_scores if is_at_end else events["type"][best.reached] in _ENDS
        if better is None and may_show_two:
            better = _best_step(game, best, changeable, 2)
        if better is None:
            break
        best = better
    rules, has_stand_ins = best.game.rules, len(best.game.events) > len(game.events)
    if has_stand_ins and "ura_dora" in open_rules and not (rules.ippatsu and rules.kan_dora):
        # Leagues drop these together, so here no ura was shown because there was none.
        bare = _attempt(replace(game, rules=replace(rules, ura_dora=False)), best.habits)
        return bare if isinstance(bare.outcome, Replay) else best
    return best


def _best_step(game: Game, fit: Fit, open_rules: Collection[str], size: int) -> Fit | None:
    rules, best = fit.game.rules, fit
    changes: list[Any] = [habit for habit in HABITS if habit not in fit.habits]
    changes += [
        (name, value)
        for name, values in _VALUES.items()
        for value in values
        if name in open_rules and value != getattr(rules, name)
    ]
    for step in combinations(changes, size):
        changed = replace(rules, **dict(each for each in step if each not in HABITS))
        habits = *fit.habits, *(each for each in step if each in HABITS)
        best = max(best, _attempt(replace(game, rules=changed), habits), key=attrgetter("reached"))
        if best.is_whole:
            break
    return None if best is fit else best


def _attempt(game: Game, habits: tuple[Habit, ...]) -> Fit:
    for undo in habits:
        game = replace(game, claims=undo(game))
    if game.rules.open_kan_dora_at_once:
        game = replace(game, events=with_indicators_at_once(game.events))
    game = with_stand_ins(game)
    try:
        return Fit(game, habits, replay_game(game, decisions=False))
    except ReplayError as error:
        return Fit(game, habits, error)
