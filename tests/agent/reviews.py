"""What the tests of the review and of its pages share."""

import json

from mj_agent.players.guest.dialects import as_seen
from mj_engine import Rules
from mj_etl.formats import write_game

HOSTILE = '</script><img src=x onerror="document.title=1">'
EAST_ONLY = Rules(hanchan=False)


def one_seats_view(game, seat):
    messages = map(json.loads, write_game(game, "mjai").splitlines())
    return "\n".join(json.dumps(as_seen(message, seat)) for message in messages).encode()
