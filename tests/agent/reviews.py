"""What the tests of the review and of its pages share."""

import json

from mj_agent.players.guest.dialects import as_seen
from mj_common.language import msg
from mj_engine import Rules
from mj_etl.formats import write_game
from tests.games import played_games

HOSTILE = '</script><img src=x onerror="document.title=1">'
EAST_ONLY = Rules(hanchan=False)


def short_games(count):
    """The shortest first, which has two rounds. The others have four or more."""
    return sorted(played_games(64, rules=EAST_ONLY), key=lambda game: len(game.events))[:count]


def unpacked(message):
    """The English of a message in a page's data."""
    if not isinstance(message, list):
        return message
    return msg(message[0], **{name: unpacked(value) for name, value in message[1].items()})


def one_seats_view(game, seat):
    messages = map(json.loads, write_game(game, "mjai").splitlines())
    return "\n".join(json.dumps(as_seen(message, seat)) for message in messages).encode()
