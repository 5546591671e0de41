"""Whether an answer is a whole log, and of the game that was asked for.

A log holds no id, and Tenhou has been seen to answer with another game. What gives that away is
the game type, the players that the index lists, and the same bytes arriving under two ids.
"""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Header:
    type: str | None
    names: list[str]

    def fits(self, listed_as: str | None) -> bool | None:
        """None if there is nothing to compare. One name may differ, as by its escapes."""
        if not listed_as or len(self.names) < 3:
            return None
        return len([name for name in self.names if f"{name}(" not in listed_as]) <= 1


def read_header(data: bytes) -> Header:
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        cut = b"<mjloggm" in data
        raise TryAgain("a log that is cut short" if cut else "a page that is not a log") from error
    if root.tag != "mjloggm":
        raise TryAgain("a page that is not a log")
    rules, players = root.find("GO"), root.find("UN")
    names = [] if players is None else [str(players.get(f"n{seat}", "")) for seat in range(4)]
    return Header(
        None if rules is None else rules.get("type"), [unquote(name) for name in names if name]
    )


class Verifier:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._names_agree: bool | None = True if queue.get_meta("names_agree") else None
        self._last_mismatch = b""

    def check(self, game_id: str, data: bytes) -> None:
        """Raise `TryAgain` unless `data` is, by all signs, the log of that game."""
        header = read_header(data)
        game = find_id(game_id)
        if game and header.type not in (None, str(game.type)):
            raise TryAgain("the log of another game")
        fits = header.fits(self._queue.listed_as(game_id))
        if fits and not self._names_agree:
            self._names_agree = True
            self._queue.set_meta("names_agree", "yes")
        if fits is False and not self._index_names_players_otherwise(header, data):
            raise TryAgain("the log of another game")
        stored = self._queue.store.with_bytes(data)
        if stored and stored.game_id and stored.game_id != game_id:
            other_fits = header.fits(self._queue.listed_as(stored.game_id))
            if not fits or other_fits:
                raise AlreadyStored(stored, data)

    def _index_names_players_otherwise(self, header: Header, data: bytes) -> bool:
        """A mirror may hide names. Believe that only while no log has fitted its listing."""
        if self._names_agree or self._queue.lists_game_between(header.names):
            return False
        if data == self._last_mismatch:
            self._names_agree = False
        self._last_mismatch = data
        return self._names_agree is False
