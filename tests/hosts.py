"""mjai hosts for our bot: riichienv as the referee, and a saved game that is read out."""

import json
import subprocess
import sys
import time
from pathlib import Path

from mj_agent.players.guest.dialects import as_seen
from tests.peers import referee

MJ_BOT = Path(sys.executable).with_name("mj-bot")
MOVES = ("dahai", "reach", "chi", "pon", "daiminkan", "ankan", "kakan", "kita", "hora")


class BotProcess:
    def __init__(self, *flags):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([MJ_BOT, *map(str, flags)], text=True, **pipes)
        self.seconds = []
        self.ask([])  # once it answers, it has started
        self.seconds.clear()

    def ask(self, events):
        start = time.perf_counter()
        print(json.dumps(events), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        self.seconds.append(time.perf_counter() - start)
        return reply

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.communicate()


def play_in_riichienv(bots, seed):
    """The log of a game between bots. A reply that the referee does not offer is an error."""
    env, started = referee(seed, len(bots)), set()
    observations = env.reset()
    while not env.done():
        actions = {}
        for seat, observation in observations.items():
            events = [json.loads(event) for event in observation.new_events()]
            if seat not in started:
                events[0]["id"] = seat
                started.add(seat)
            reply = bots[seat].ask(events)
            reply.pop("meta", None)
            actions[seat] = observation.select_action_from_mjai(reply)
            assert actions[seat] is not None, f"seed {seed}, seat {seat}: {reply} after {events}"
        observations = env.step(actions)
    return env.mjai_log


def differences_from_log(bot, messages, seat):
    """Read a game out to the bot. Returns how often it replied, and where it left the log."""
    differences, replies = [], 0
    for at, message in enumerate(messages):
        reply = bot.ask([as_seen(message, seat)])
        if not reply.pop("meta", None):
            continue
        replies += 1
        coming = [
            m for m in messages[at + 1 : at + 5] if m["type"] not in ("dora", "reach_accepted")
        ]
        first = coming[0]
        played = next(
            (m for m in coming[: 1 + (first["type"] == "hora")] if m.get("actor") == seat), first
        )
        is_own = played["type"] in MOVES and played["actor"] == seat
        if reply["type"] == "none":
            agrees = not is_own
        elif first["type"] == "ryukyoku":
            agrees = reply["type"] in ("ryukyoku", "hora")
        elif is_own:
            agrees = all(played.get(key, value) == value for key, value in reply.items())
        else:  # another seat's claim was stronger
            agrees = reply["type"] in ("chi", "pon", "daiminkan") and first["type"] in (
                "pon",
                "daiminkan",
                "hora",
            )
        if not agrees:
            differences.append((at, reply, played))
    return replies, differences
