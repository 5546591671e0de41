"""One seat of one game, as each sort of host would speak to it."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mj_agent.players.guest.links import Link
from mj_common.errors import MjError
from mj_engine import Game
from mj_etl.formats.mjai.translator import Translator
from mj_etl.formats.mjai.writer import write_mjai

Message = dict[str, Any]
Offers = Callable[[Message], Message]
"""From the event that asks for a move, to the fields that say what is allowed."""

PASS: Message = {"type": "none"}


class Lines:
    """Mortal's: an event a line, answered only if the seat can act."""

    def __init__(self, link: Link, seat: int) -> None:
        self.link, self.seat, self._sent = link, seat, 0

    def ask(self, game: Game, offers: Offers) -> Message:
        return self._exchange(self._unsent(game, finished=False), offers)

    def confirm_riichi(self, offers: Offers) -> Message:
        self._sent += 1  # the log's next line is this one
        return self._exchange([{"type": "reach", "actor": self.seat}], offers)

    def finish(self, game: Game) -> None:
        with suppress(MjError):  # its game is over, whatever it does now
            self._send(self._unsent(game, finished=True))
        self.link.close(timeout=2)

    def _unsent(self, game: Game, finished: bool) -> list[Message]:
        """Forced moves are made for the guest, so only the last event may ask for one."""
        lines = write_mjai(game, game.claims, finished).splitlines()
        unsent, self._sent = lines[self._sent :], len(lines)
        *past, last = (as_seen(json.loads(line), self.seat) for line in unsent)
        return [*(message | {"can_act": False} for message in past), last]

    def _exchange(self, messages: list[Message], offers: Offers) -> Message:
        self._send(messages)
        return self.link.receive()

    def _send(self, messages: list[Any]) -> int:
        """Returns the number of lines."""
        self.link.send(messages)
        return len(messages)


class Each(Lines):
    """Every line is answered."""

    def _exchange(self, messages: list[Message], offers: Offers) -> Message:
        return [self.link.receive() for _ in range(self._send(messages))][-1]


class Arrays(Each):
    """mjai.app's: an array a line, which also ends where a game begins or a round ends."""

    def _send(self, messages: list[Message]) -> int:
        arrays: list[list[Message]] = [[]]
        for message in messages:
            if arrays[-1] and arrays[-1][-1]["type"] in ("start_game", "end_kyoku"):
                arrays.append([])
            arrays[-1].append(message)
        return super()._send(arrays)


class Akochan(Lines):
    """Its pipe answers its own draw, or another's discard or added kan, with one array.

    A riichi, chi or pon has its discard after it in the array.
    """

    _discard = PASS

    def _exchange(self, messages: list[Message], offers: Offers) -> Message:
        self.link.send(messages)
        type, is_own = messages[-1]["type"], messages[-1].get("actor") == self.seat
        if type not in (("tsumo",) if is_own else ("dahai", "kakan")):
            return self._discard if is_own else PASS
        moves = self.link.receive(list)
        self._discard = moves[-1]
        return dict(moves[0])


class Original(Lines):
    """The first mjai server's, over TCP: each event waits for the answer to the one before."""

    def __init__(self, link: Link, seat: int) -> None:
        super().__init__(link, seat)
        self._scores, self._last_tile = Translator(), "?"
        link.send([{"type": "hello", "protocol": "mjsonp", "protocol_version": 3}])

    def _exchange(self, messages: list[Message], offers: Offers) -> Message:
        if messages[0]["type"] == "start_game" and self.link.receive().get("type") != "join":
            raise MjError(f"did not answer hello with join ({self.link.last_line:.200})")
        self._send([*messages[:-1], messages[-1] | offers(messages[-1])])
        return self.link.receive()

    def _send(self, messages: list[Message]) -> int:
        """It does not wait for the last answer, since some leave without one at the end."""
        for number, message in enumerate(messages):
            if number:
                self.link.receive()
            self.link.send([self._in_full(message)])
        return len(messages)

    def _in_full(self, message: Message) -> Message:
        """With the fields that its clients read, and Mortal's dialect leaves out."""
        self._scores.translate(message)
        type, more = message["type"], dict[str, Any]()
        if type == "start_game":
            more["gametype"] = "tonpu" if message["kyoku_first"] else "tonnan"
        if type in ("tsumo", "dahai", "kakan"):
            more["possible_actions"], self._last_tile = [], message["pai"]
        if type in ("reach_accepted", "hora", "ryukyoku", "end_game"):
            more["scores"] = list(self._scores.scores)
        if type == "hora":
            more |= {"pai": self._last_tile, "uradora_markers": message["ura_markers"]}
        return more | message


def as_seen(message: Message, seat: int) -> Message:
    """A log's event as a host sends it to one seat."""
    match message["type"]:
        case "start_game":
            return message | {"id": seat}
        case "start_kyoku":
            hands = [["?"] * len(hand) for hand in message["tehais"]]
            hands[seat] = message["tehais"][seat]
            return message | {"tehais": hands}
        case "tsumo" if message["actor"] != seat:
            return message | {"pai": "?"}
    return message
