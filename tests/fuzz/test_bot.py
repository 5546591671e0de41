"""Whatever a host sends, the bot answers each array, and plays the next game as if nothing was."""

import io
import json
import sys
from itertools import pairwise

from mj_agent.mjai import serving
from mj_agent.players.guest.dialects import as_seen
from tests.agent.test_bot import LocalBot, messages_of
from tests.fuzz.mutation import Mutator, damaged, fuzz
from tests.fuzz.test_logs import games, type_of

KANS = ("ankan", "kakan", "daiminkan")


def rounds_with_kans():
    """Each as a game of its own, seen by a seat that takes turns with the round's number."""
    for game in games():
        header, *messages = messages_of(game)
        starts = [at for at, message in enumerate(messages) if message["type"] == "start_kyoku"]
        for number, (start, end) in enumerate(pairwise(starts)):
            if any(message["type"] in KANS for message in messages[start:end]):
                yield [as_seen(message, number % 4) for message in [header, *messages[start:end]]]


def test_changed_messages():
    bot, rounds = LocalBot("random"), list(rounds_with_kans())
    mutator = Mutator(rounds, type_of)

    def replies_to(lines):
        said = list(serving.replies(bot.bot, io.BytesIO(b"\n".join(lines)), "", None))
        return json.loads(json.dumps(said))

    def lines_of(messages):
        return [json.dumps([message]).encode() for message in messages]

    def moments(replies):
        return ["meta" in reply for reply in replies]

    opening = lines_of(rounds[0][:10])
    expected = moments(replies_to(opening))
    assert any(expected) and not bot.said

    @fuzz(50)
    def check(dice):
        lines = lines_of(mutator.mutant(dice))
        if lines and dice.random() < 0.2:
            at = dice.randrange(len(lines))
            lines[at] = b"[" + damaged(lines[at][1:], dice).replace(b"\n", b"")
        replies = replies_to(lines + opening)
        assert len(replies) == len(lines + opening)
        assert moments(replies[len(lines) :]) == expected

    check()
    assert bot.said


def test_a_value_of_any_depth_is_only_logged():
    """Just short of the depth that JSON refuses, it is printing the value that gives out."""
    bot, limit = LocalBot("random"), sys.getrecursionlimit()
    values = [b"[" * depth + b"]" * depth for depth in range(limit - 200, limit)]
    lines = b"".join(b'[{"type": "ryukyoku", "deltas": [%s, 0, 0, 0]}]\n' % each for each in values)
    said = list(serving.replies(bot.bot, io.BytesIO(lines), "", None))
    assert said == [{"type": "none"}] * len(values)
