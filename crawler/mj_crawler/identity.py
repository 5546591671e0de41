"""Whether an answer is a whole log, and of the game that was asked for.

A log holds no id, and Tenhou has been seen to answer with another game. What gives that away is
the game type, the players that the index lists, and the same bytes arriving under two ids.
"""

from urllib.parse import unquote

from lxml import etree

from mj_common.tenhou_id import find_id
from mj_crawler.queue import Queue
from mj_crawler.responses import TryAgain
from mj_datasets.store.logs import StoredLog


class AlreadyStored(TryAgain):
    """The answer is in the store under another id, and nothing says which of the two is right."""

    def __init__(self, stored: StoredLog, data: bytes) -> None:
        super().__init__(f"the same log as {stored.game_id}")
        self.stored, self.data = stored, data


def read_header(data: bytes) -> tuple[str | None, list[str]]:
    """The game's type, and its players' names."""
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        cut = b"<mjloggm" in data
        raise TryAgain("a log that is cut short" if cut else "a page that is not a log") from error
    if root.tag != "mjloggm":
        raise TryAgain("a page that is not a log")
    rules, players = root.find("GO"), root.find("UN")
    names = [] if players is None else [str(players.get(f"n{seat}", "")) for seat in range(4)]
    game_type = None if rules is None else rules.get("type")
    return game_type, [unquote(name) for name in names if name]


class Verifier:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._names_agree: bool | None = True if queue.store.get_meta("names_agree") else None
        self._last_mismatch = b""

    def check(self, game_id: str, data: bytes) -> None:
        """Raise `TryAgain` unless `data` is, by all signs, the log of that game."""
        game_type, names = read_header(data)
        game = find_id(game_id)
        if game and game_type not in (None, str(game.type)):
            raise TryAgain("the log of another game")
        fits = self._fits(names, game_id)
        if fits and not self._names_agree:
            self._names_agree = True
            self._queue.store.set_meta("names_agree", "yes")
        if fits is False and not self._index_names_players_otherwise(names, data):
            raise TryAgain("the log of another game")
        stored = self._queue.store.with_bytes(data)
        other = stored.game_id if stored else None
        if stored and other and other != game_id and (not fits or self._fits(names, other)):
            raise AlreadyStored(stored, data)

    def _fits(self, names: list[str], game_id: str) -> bool | None:
        """None if there is nothing to compare. One name may differ, as by its escapes."""
        if len(names) < 3 or not (listed_as := self._queue.listed_as(game_id)):
            return None
        return sum(f"{name}(" not in listed_as for name in names) <= 1

    def _index_names_players_otherwise(self, names: list[str], data: bytes) -> bool:
        """A mirror may hide names. Believe that only while no log has fitted its listing."""
        if self._names_agree or self._queue.lists_game_between(names):
            return False
        if data == self._last_mismatch:
            self._names_agree = False
        self._last_mismatch = data
        return self._names_agree is False
