"""A program with akochan's manners, which shares no code with mjforge.

    stand_in_bot.py pipe TACTICS SEAT
    stand_in_bot.py client PORT [hang|die|cheat]    it does that when it has seat 2

It discards what it draws, and calls whenever it knows that it may.
"""

import json
import socket
import sys
import time
from pathlib import Path

NONE = {"type": "none"}


class Seat:
    def __init__(self, seat=None):
        self.seat, self.hand, self.draws = seat, [], 0

    def follow(self, event):
        type, is_own = event["type"], event.get("actor") == self.seat
        if type == "start_game":
            self.seat = event["id"]
        elif type == "start_kyoku":
            self.hand, self.draws = list(event["tehais"][self.seat]), 0
        elif type == "tsumo":
            self.hand, self.draws = self.hand + [event["pai"]] * is_own, self.draws + 1
        elif is_own and type in ("dahai", "chi", "pon", "daiminkan", "ankan", "kakan"):
            for tile in [event["pai"]] if type in ("dahai", "kakan") else event["consumed"]:
                self.hand.remove(tile)

    def discard(self, tile):
        return {"type": "dahai", "actor": self.seat, "pai": tile, "tsumogiri": False}


def pipe(tactics, seat):
    """It answers with one array, and needs its own folder. It adds to its pons when it can."""
    assert Path("params").is_dir() and Path(tactics).is_file()
    me, pons = Seat(int(seat)), []
    for event in map(json.loads, sys.stdin):
        me.follow(event)
        type, tile, is_own = event["type"], event.get("pai"), event.get("actor") == me.seat
        pons = [] if type == "start_kyoku" else pons + [tile] * (is_own and type == "pon")
        if event.get("can_act") is False or type not in (["dahai", "kakan"], ["tsumo"])[is_own]:
            continue
        move = {"actor": me.seat, "pai": tile}
        answer = [me.discard(tile) if is_own else NONE]
        if is_own and tile in pons and me.draws < 50:
            answer = [move | {"type": "kakan", "consumed": [tile] * 3}]
        elif type == "dahai" and me.hand.count(tile) >= 2 and tile[0] != "5" and me.draws < 50:
            pon = move | {"type": "pon", "target": event["actor"], "consumed": [tile] * 2}
            answer = [pon, me.discard(next(each for each in me.hand if each != tile))]
        print(json.dumps(answer), flush=True)


def client(port, fault=None):
    """It needs `possible_actions`, and loses whatever follows the first line of a read."""
    me = Seat()
    with socket.create_connection(("127.0.0.1", int(port))) as host:
        while (event := json.loads(host.recv(2**16).splitlines()[0]))["type"] != "end_game":
            print("Thinking.")
            me.follow(event)
            is_own, answer = event.get("actor", -1) == me.seat, NONE
            if event["type"] == "hello":
                answer = {"type": "join", "name": "stand-in", "room": "default"}
            elif event.get("possible_actions"):
                answer = event["possible_actions"][0 if me.draws % 2 else -1]
            elif is_own and event["type"] == "tsumo":
                answer = me.discard(event["pai"])
            elif is_own and "cannot_dahai" in event:
                answer = me.discard(next(t for t in me.hand if t not in event["cannot_dahai"]))
            if fault and me.seat == 2 and is_own:
                time.sleep(60 * (fault == "hang"))
                answer = {"type": "hora", "actor": 2} if fault == "cheat" else sys.exit(3)
            host.sendall(json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    {"pipe": pipe, "client": client}[sys.argv[1]](*sys.argv[2:])
