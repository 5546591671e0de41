"""What to do with a log whose id is in the store already, with other bytes.

It is dropped only when a stored copy is shown to hold all that it holds. Where that cannot be
shown it is kept, and the build, which replays both, chooses.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from mj_common.errors import MjError
from mj_datasets.store.logs import FORMATS, Log, Outcome, StoredLog
from mj_etl import formats

if TYPE_CHECKING:
    from mj_engine.rules.game import Game


def compare_copies(log: Log, stored: Sequence[StoredLog]) -> Outcome:
    new = _read(log)
    if new is None:
        start = log.data.rstrip()
        is_cut_short = any(copy.is_sound and copy.data.startswith(start) for copy in stored)
        return Outcome.DUPLICATE if is_cut_short else Outcome.ADDED
    copies = [_read(copy) for copy in stored]
    same_game = [copy for copy in copies if copy and _same_game(copy, new)]
    if any(_holds_all_of(copy, new) for copy in same_game):
        return Outcome.DUPLICATE
    return Outcome.CONFLICT if any(copies) and not same_game else Outcome.ADDED


class _Copy(NamedTuple):
    format: str
    game: "Game"
    whole: bool
    round_starts: list[int]

    @property
    def complete_rounds(self) -> int:
        return len(self.round_starts) if self.whole else len(self.round_starts) - 1

    def moves_in(self, rounds: int) -> str:
        end = self.round_starts[rounds] if rounds < len(self.round_starts) else None
        return formats.moves_hash(replace(self.game, events=self.game.events[:end]))


def _read(log: Log | StoredLog) -> _Copy | None:
    from mj_engine.rules.events import EventType  # with numpy, which most imports never need
    from mj_etl.formats.reading import parse_log
    from mj_etl.formats.record import Wanted

    for partial in (False, True):
        try:
            game = parse_log(log.data, log.format, log.game_id, Wanted(partial)).game
        except (formats.Skipped, formats.Unreadable, MjError):
            continue
        starts = (game.events["type"] == EventType.ROUND).nonzero()[0].tolist()
        return _Copy(log.format, game, not partial, starts) if starts else None
    return None


def _same_game(one: _Copy, other: _Copy) -> bool:
    if rounds := min(one.complete_rounds, other.complete_rounds):
        return one.moves_in(rounds) == other.moves_in(rounds)
    return formats.deal_hash(one.game) == formats.deal_hash(other.game)


def _holds_all_of(stored: _Copy, new: _Copy) -> bool:
    if not stored.whole or stored.complete_rounds < len(new.round_starts):
        return False
    if not new.whole or new.complete_rounds < stored.complete_rounds:
        return True
    if stored.format != new.format:
        return FORMATS.index(stored.format) < FORMATS.index(new.format)
    return _statements(stored.game) == _statements(new.game)  # else one of the two was edited


def _statements(game: "Game") -> tuple[object, ...]:
    return game.events.tobytes(), game.claims.tobytes(), game.rules, game.final_scores
