"""mj-bot and the arena, with stand-ins for the hosts and programs that speak mjai."""

import json
import os
import shlex
import socket
import subprocess
import sys
import tarfile
import threading
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from mj_agent import load_player, play_match
from mj_agent.commands import arena, bot
from mj_agent.mjai.reviewer import for_the_viewer
from mj_agent.players.guest.dialects import Akochan, as_seen
from mj_engine import Rules, replay_game
from mj_etl.formats import read_game
from mj_etl.formats.mjai.names import TILE_NAMES
from tests.agent.matches import BRIEF, BRIEFLY
from tests.agent.test_bot import LocalBot, messages_of, replies
from tests.games import played_games
from tests.hosts import MJ_BOT, play_in_riichienv

EAST = Rules(hanchan=False)
STAND_IN = shlex.join([sys.executable, str(Path(__file__).with_name("stand_in_bot.py"))])
OLD_HOSTS_OMIT = ("bakaze", "kyoku", "honba", "kyotaku", "scores")


def as_an_old_host_sends(message):
    if message["type"] == "start_game":
        return {"type": "start_game", "gametype": "tonpu", "names": list("abcd")}
    is_deal = message["type"] == "start_kyoku"
    return {key: value for key, value in message.items() if not (is_deal and key in OLD_HOSTS_OMIT)}


class OriginalHost:
    """One seat of gimite's server: hello, and then an answer to each event before the next."""

    def __init__(self, connection):
        self.lines = connection.makefile("rw")
        self.joined = self.tell({"type": "hello", "protocol": "mjsonp", "protocol_version": 3})

    def tell(self, event):
        print(json.dumps(event), file=self.lines, flush=True)
        return json.loads(self.lines.readline() or "null")

    def ask(self, events):
        # The referee does not say how the round ended, from which the honba would follow.
        events = [{key: value for key, value in each.items() if key != "bakaze"} for each in events]
        moves = [reply for reply in map(self.tell, events) if reply["type"] != "none"]
        assert all("meta" not in move for move in moves)
        return moves[-1] if moves else {"type": "none"}


def test_whole_games_as_a_client_of_the_original_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        address, codes = f"mjsonp://127.0.0.1:{server.getsockname()[1]}/lobby", []
        flags = ["--model", "rule", "--connect", address, "--games", "2", "--name", "ours"]
        client = threading.Thread(target=lambda: codes.append(bot.main(flags)), daemon=True)
        client.start()
        for seed in range(2):
            with server.accept()[0] as connection:
                host = OriginalHost(connection)
                assert host.joined == {"type": "join", "name": "ours", "room": "lobby"}
                play_in_riichienv([host, *(LocalBot("rule") for _ in range(3))], seed)
                assert host.tell({"type": "end_game"}) is None
        client.join(30)
    assert codes == [0]


def test_a_server_that_is_not_there_is_named(run):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert address in run(bot.main, "--model", "rule", "--connect", address, code=1)["error"]


def test_hello_is_answered_with_join():
    answers, _ = replies([{"type": "hello"}, {"type": "start_game"}], "--always-reply")
    assert [answer["type"] for answer in answers] == ["join", "none"]


@pytest.mark.parametrize("rules", [Rules(), EAST])
def test_an_old_hosts_game_is_the_same_game(rules):
    for game in played_games(6, rules=rules):
        lines = list(map(as_an_old_host_sends, messages_of(game)))
        lines[0]["gametype"] = "tonnan" if rules.hanchan else "tonpu"
        read = read_game("\n".join(map(json.dumps, lines)).encode(), "mjai")
        assert read.events.tolist() == game.events.tolist() and read.rules.hanchan == rules.hanchan


def test_the_bot_plays_tonpu_as_an_east_only_game():
    lines = [as_seen(message, 0) for message in messages_of(played_games(1, rules=EAST)[0])][:200]
    old = [as_an_old_host_sends(line) | {"id": 0} for line in lines]
    policies = [
        [player.ask([line]).get("meta", {}).get("policy") for line in game]
        for game in (lines, old, [lines[0] | {"kyoku_first": 0}, *lines[1:]])
        for player in [LocalBot()]
    ]
    assert policies[0] == policies[1] != policies[2]


def label_of(event):
    """A move's place in Mortal's mask."""
    if event["type"] == "dahai":
        return TILE_NAMES.index(event["pai"])
    if event["type"] == "chi":
        return 38 + sum(tile[0] < event["pai"][0] for tile in event["consumed"])
    others = {"reach": 37, "pon": 41, "daiminkan": 42, "ankan": 42, "kakan": 42, "hora": 43}
    return others[event["type"]]


def test_it_is_an_engine_for_mjai_reviewer(tmp_path):
    (tmp_path / "config.toml").write_text('model = "starter"')
    environment = {"MORTAL_REVIEW_MODE": "1", "MORTAL_CFG": str(tmp_path / "config.toml")}
    game, pipes = played_games(1)[0], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    events, judged = messages_of(game), 0
    with subprocess.Popen(
        [MJ_BOT, "1"], env=os.environ | environment, text=True, **pipes
    ) as engine:
        for at, event in enumerate(events):
            print(json.dumps(event), file=engine.stdin, flush=True)
            meta = json.loads(engine.stdout.readline())["meta"]
            if meta["mask_bits"].bit_count() > 1:
                assert len(meta["q_values"]) == meta["mask_bits"].bit_count() and "shanten" in meta
                if "policy" in meta and meta["mask_bits"].bit_count() == len(meta["policy"]):
                    likeliest = np.exp(max(meta["q_values"]) / 0.1)
                    assert likeliest == pytest.approx(max(meta["policy"].values()), abs=1e-3)
                coming = (
                    e for e in events[at + 1 :] if e["type"] not in ("dora", "reach_accepted")
                )
                played = next(coming)
                is_own = played.get("actor") == 1 and played["type"] != "tsumo"
                assert meta["mask_bits"] >> (label_of(played) if is_own else 45) & 1, played
                judged += 1
        last = json.loads(engine.communicate()[0])
    assert engine.returncode == 0 and "starter" in last["model_tag"]
    assert judged >= (replay_game(game).decisions.actions["seat"] == 1).sum()
    chances, deals = np.array(last["phi_matrix"]), [e for e in events if e["type"] == "start_kyoku"]
    assert chances.shape == (len(deals), 4, 4) and np.allclose(chances.sum(2), 1, atol=1e-3)
    assert chances[-1, :, 0].argmax() == np.argmax(deals[-1]["scores"])


def test_the_mask_has_a_red_five_that_we_would_keep():
    deal = messages_of(played_games(1)[0])[1]
    hand = [*(f"{rank}m" for rank in "1234"), "5m", "5mr", *"ESWNPFC"]
    lines = [deal | {"tehais": [hand, *[["?"] * 13] * 3], "dora_marker": "9s"}]
    meta = LocalBot("rule").ask([*lines, {"type": "tsumo", "actor": 0, "pai": "2p"}])["meta"]
    assert meta["mask_bits"] == sum(1 << TILE_NAMES.index(tile) for tile in [*hand, "2p"])


def test_the_viewer_shows_the_policy_and_finds_every_own_kan():
    def shown(meta):
        weights = np.exp(np.array(meta["q_values"]) / 0.1)
        return sorted(weights / weights.sum(), reverse=True)

    deal, bot = messages_of(played_games(1)[0])[1], LocalBot()
    hand = [*["1m"] * 3, *["9p"] * 4, "E", "E", "E", "2s", "3s", "7s"]
    deal |= {"tehais": [hand, *[["?"] * 13] * 3], "dora_marker": "9s"}
    for drawn, kans in ("N", ["9p"]), ("1m", ["1m", "9p"]):
        reply = bot.ask([deal, {"type": "tsumo", "actor": 0, "pai": drawn}])
        meta = for_the_viewer(reply)["meta"]
        assert shown(meta) == pytest.approx(list(meta["policy"].values()), abs=1e-3)
        assert meta["kan_select"]["mask_bits"] == sum(1 << TILE_NAMES.index(each) for each in kans)
        chances = np.exp(np.array(meta["kan_select"]["q_values"]) / 0.1)
        assert chances.sum() == pytest.approx(meta["policy"]["kan"], abs=1e-3)
    discards = [
        {"type": "dahai", "actor": 0, "pai": "7s", "tsumogiri": False},
        {"type": "tsumo", "actor": 1, "pai": "?"},
        {"type": "dahai", "actor": 1, "pai": "E", "tsumogiri": True},
    ]
    offered = bot.ask(discards)["meta"]
    assert offered["mask_bits"] >> 42 & 1 and "kan_select" not in offered


class Answering:
    """A link to a program that has these answers ready."""

    def __init__(self, answers):
        self.answers = list(answers)

    def send(self, events):
        pass

    def receive(self, shape):
        assert isinstance(self.answers[0], shape)
        return self.answers.pop(0)


def test_what_akochan_really_said_is_what_it_then_played(real_data):
    with tarfile.open(real_data / "faults.tar.xz") as archive:
        lines = archive.extractfile("faults/akochan-transcript.txt").read().decode().splitlines()
    events, answers = ([json.loads(line[2:]) for line in lines if line[0] == s] for s in "><")
    seat, moves = Akochan(Answering(answers), 0), Counter()
    for event, following in pairwise(events):  # the transcript stops before the last answer
        reply = seat._exchange([event], None)
        if following.get("actor") == 0 and following["type"] != "tsumo":
            moves[following["type"]] += 1
            assert reply == following or event["type"] == "reach_accepted"
    assert not seat.link.answers and moves["pon"] and moves["dahai"] > 50


def test_akochan_robs_a_kan_and_its_riichi_comes_with_the_discard():
    win, riichi, discard = {"type": "hora"}, {"type": "reach", "actor": 0}, {"type": "dahai"}
    seat = Akochan(Answering([[riichi, discard], [win]]), 0)
    assert seat._exchange([{"type": "tsumo", "actor": 0}], None) == riichi
    assert seat.confirm_riichi(None) == discard
    assert seat._exchange([{"type": "ankan", "actor": 1}], None) == {"type": "none"}
    assert seat._exchange([{"type": "kakan", "actor": 1}], None) == win


@pytest.mark.parametrize(
    "guest",
    [
        "akochan:./akochan/system.exe pipe ours.json",
        f"akochan:{shlex.quote(sys.executable)} akochan/system.exe pipe its-own.json",
        f"mjai-tcp:{STAND_IN} client {{port}}",
    ],
)
def test_a_guest_in_each_dialect_plays_whole_games(guest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("akochan/params").mkdir(parents=True)
    Path("ours.json").touch(), Path("akochan/its-own.json").touch()
    source = Path(__file__).with_name("stand_in_bot.py").read_text()
    Path("akochan/system.exe").write_text(f"#!{sys.executable}\n{source}")
    Path("akochan/system.exe").chmod(0o755)
    logs = {}
    match = play_match(
        load_player(guest),
        load_player("rule"),
        4,
        rules=replace(EAST, extension=False),
        on_log=logs.__setitem__,
    )
    own = match.rounds.filter("challenger")
    assert len(logs) == 4 and own["called"].sum() > 5
    assert all(replay_game(game).finished for game in logs.values())


def test_the_arena_listens_on_loopback_for_our_bot_which_plays_as_at_home(monkeypatch):
    addresses, create = [], socket.create_server

    def listening(address):
        listener = create(address)
        addresses.append(listener.getsockname())
        flags = ["--model", "rule", "--connect", "{}:{}".format(*addresses[0]), "--games", "4"]
        threading.Thread(target=bot.main, args=[flags], daemon=True).start()
        return listener

    monkeypatch.setattr(socket, "create_server", listening)
    rule = load_player("rule")
    away, home = (
        play_match(each, rule, 4, 3, rules=BRIEF) for each in (load_player("mjai-tcp:0"), rule)
    )
    assert away.rounds.equals(home.rounds) and addresses[0][0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("hang", "did not answer"), ("die", "exited with code 3"), ("cheat", "illegal move")],
)
def test_a_guest_that_fails_is_named_and_its_games_are_kept(run, tmp_path, fault, cause):
    guest = f"mjai-tcp:{STAND_IN} client {{port}} {fault}"
    flags = *BRIEFLY, "--timeout", 2, "--out", tmp_path, "--save", tmp_path / "games"
    result = run(arena.main, guest, "rule", *flags, code=1)
    assert (
        cause in result["error"] and "stand_in_bot.py" in result["error"] and result["games"] == 2
    )
    assert pl.read_parquet(tmp_path / "seats.parquet")["game"].to_list() == [0] * 4 + [1] * 4
    assert len(list(tmp_path.glob("games/*"))) == 2
    if fault == "cheat":  # a second failure leaves the first one's results alone
        assert Path(run(arena.main, guest, "rule", *flags, code=1)["results"]).parent == tmp_path
