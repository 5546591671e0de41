"""Logs as people save them, damage them, or bring them from elsewhere."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest

from mj_engine import TSUMOGIRI, EventType, ReplayError, Rules
from mj_engine.rules.events import DECLARES_RIICHI
from mj_engine.rules.game import PlayerInfo
from mj_engine.rules.melds import tiles_from_hand
from mj_etl.commands import convert
from mj_etl.formats import (
    Skipped,
    Unreadable,
    moves_hash,
    read_game,
    recognise,
    replay_log,
    write_game,
)
from mj_etl.formats.melds import other_copies
from mj_etl.formats.rounds import rounds_of
from tests.games import played_games

CODES = [10 * (kind // 9 + 1) + kind % 9 + 1 for kind in range(34)] + [51, 52, 53]


def as_tenhou6(game):
    """Written from the format's description, as we have no writer of our own."""
    rounds = []
    for round in rounds_of(game, game.claims):
        takes, discards, indicators = (
            [[] for _ in range(4)],
            [[] for _ in range(4)],
            [round.indicator],
        )
        for type, seat, tile, flags, source in round.play:
            if type == EventType.DORA:
                indicators.append(tile)
            elif type == EventType.DRAW:
                takes[seat].append(CODES[tile])
            elif type == EventType.DISCARD:
                code = 60 if flags & TSUMOGIRI else CODES[tile]
                discards[seat].append(f"r{code}" if flags & DECLARES_RIICHI else code)
            elif type == EventType.KITA:
                discards[seat].append("f44")
            elif type == EventType.ADDED_KAN:
                discards[seat].append(
                    "k" + "".join(str(CODES[t]) for t in [tile, *other_copies(tile, True)])
                )
            else:
                own = [str(CODES[each]) for each in tiles_from_hand(type, tile, flags)]
                if type == EventType.CLOSED_KAN:
                    discards[seat].append("".join(own[:3]) + "a" + own[3])
                    continue
                letter = {EventType.PON: "p", EventType.OPEN_KAN: "m"}.get(type, "c")
                own.insert({3: 0, 2: 1, 1: len(own)}[(source - seat) % 4], f"{letter}{CODES[tile]}")
                takes[seat].append("".join(own))
                discards[seat] += [0] * (type == EventType.OPEN_KAN)
        result = ["和了" if round.results[0]["winner"] >= 0 else "流れ"]
        for each in round.results:
            who = [int(each[name]) for name in ("winner", "source", "winner")]
            result += [each["changes"].tolist(), *([who] if who[0] >= 0 else [])]
        tiles = [
            [CODES[tile] for tile in part] for part in (indicators, round.ura, *round.hands, [])
        ]
        seats = [
            part for seat in range(4) for part in (tiles[2 + seat], takes[seat], discards[seat])
        ]
        rounds.append(
            [[round.number, round.honba, round.sticks], round.scores, *tiles[:2], *seats, result]
        )
    names = [player.name for player in game.players]
    return json.dumps(
        {"name": names, "rule": {"disp": "鳳南喰赤", "aka": 1}, "log": rounds}, ensure_ascii=False
    ).encode()


def written(game, format):
    return as_tenhou6(game) if format == "tenhou6" else write_game(game, format)


def read(data):
    return replay_log(data, recognise(data), decisions=False)


@pytest.mark.parametrize("format", ["mjlog", "mjai"])
@pytest.mark.parametrize(
    "rules", [Rules(), Rules(red_fives=False, open_tanyao=False, hanchan=False)]
)
def test_a_written_game_reads_back_the_same(format, rules):
    players = tuple(map(PlayerInfo, ['<a&"b">', "%41 +", "雀\u2028士\n", ""]))
    for game in played_games(30, rules=rules):
        again, played = read(write_game(replace(game, players=players), format))
        assert again.events.tolist() == game.events.tolist()
        assert (again.rules, played.scores) == (rules, game.final_scores)
        assert [player.name for player in again.players] == [player.name for player in players]


def test_tenhou6_gives_the_same_moves():
    for game in played_games(30):
        again, played = read(as_tenhou6(game))
        assert (moves_hash(again), played.scores) == (moves_hash(game), game.final_scores)


def json_saved(data, **options):
    values = [json.loads(line) for line in data.splitlines()]
    return "\n".join(json.dumps(value, **options) for value in values).encode()


ANY_FORMAT = {
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"><", b">\n<").replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"><", b">\n<").replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n") + b"\n\n",
    "UTF-16": lambda data: data.decode().encode("utf-16"),
}
XML = {
    "indented": lambda data: (
        b'<?xml version="1.0"?>\n' + data.replace(b"><", b">\n  <").replace(b"/>", b" />")
    ),
    "end tags": lambda data: re.sub(rb"<(\w+)([^<>]*)/>", rb"<\1\2></\1>", data),
    "comments": lambda data: data.replace(b"<INIT", b"<!-- <T1/><D1/> --><INIT"),
    "quotes": lambda data: data.replace(b'"', b"'"),
    "other order": lambda data: re.sub(rb'(who="\d") (m="\d+")', rb"\2 \1", data),
    "owari twice": lambda data: re.sub(rb'( owari="[^"]*")', rb"\1\1", data),
}
JSON = {
    "pretty": lambda data: json_saved(data, indent=2),
    "sorted keys": lambda data: json_saved(data, sort_keys=True),
}
ARRAY = {"one array": lambda data: b"[" + b",".join(data.splitlines()) + b"]"}
WAYS = {"mjlog": ANY_FORMAT | XML, "mjai": ANY_FORMAT | JSON | ARRAY, "tenhou6": ANY_FORMAT | JSON}


@pytest.mark.parametrize(("format", "way"), [(f, way) for f, ways in WAYS.items() for way in ways])
def test_a_log_saved_another_way_is_the_same_game(format, way):
    data = written(played_games(1)[0], format)
    clean, other = read(data)[0], read(WAYS[format][way](data))[0]
    assert (other.events.tolist(), other.players) == (clean.events.tolist(), clean.players)
    assert other.claims.tobytes() == clean.claims.tobytes()


@pytest.mark.parametrize("format", WAYS)
def test_damage_gives_a_named_error_or_a_legal_game(format):
    game = played_games(1, rules=Rules(hanchan=False))[0]
    data = written(game, format).replace("鳳南".encode(), "鳳東".encode())
    assert read(data)[1].scores == game.final_scores
    dice, refused = random.Random(0), 0
    pieces = [
        b"",
        b"0",
        b"9",
        b"99999999999",
        b"-",
        b",",
        b'"',
        b"<",
        b"[",
        b"}",
        b"null",
        b"\xff",
        b"1e9",
    ]
    for _ in range(400):
        at = dice.randrange(len(data))
        try:
            replay_log(data[:at] + dice.choice(pieces) + data[at + dice.randrange(4) :], format)
        except (Skipped, Unreadable, ReplayError) as error:
            refused += bool(str(error))
    assert refused > 250


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (rb' seed="[^"]*"', b"", r"round 0, at <INIT .* in line 1: 'seed' is missing"),
        (rb'hai0="\d+', b'hai0="136', "hai0 cannot be '136,"),
        (rb'hai0="\d+', b'hai0="1 2', "hai0 cannot be '1 2,"),
        (rb'hai0="', b'hai0="' + b"1," * 40, "hai0 cannot be '1,1,"),
        (rb' m="\d+"', b' m="65535"', "m cannot be '65535'"),
        (rb"<T\d+/>", b"<Z5/>", "at <Z5> in line 1: mjlog has no such element"),
        (rb"(<T\d+/>)", rb"\1x", "text after it"),
    ],
)
def test_a_fault_in_an_mjlog_is_named_with_its_place(pattern, replacement, fault):
    data = re.sub(pattern, replacement, write_game(played_games(1)[0], "mjlog"), count=1)
    with pytest.raises(Unreadable, match=fault):
        read_game(data, "mjlog")


@pytest.mark.parametrize("format", WAYS)
def test_a_log_cut_anywhere_is_unfinished(format):
    data = written(played_games(1)[0], format)
    for end in np.linspace(400, len(data) - 30, 40, dtype=int):
        with pytest.raises(Skipped, match="unfinished"):
            replay_log(data[:end], format)


def test_entities_are_never_resolved(tmp_path):
    (tmp_path / "secret").write_text("<BYE who='0'/>")
    doctype = f'<!DOCTYPE mjloggm [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'.encode()
    data = doctype + write_game(played_games(1)[0], "mjlog").replace(b"<INIT", b"&e;<INIT", 1)
    with pytest.raises(Unreadable, match="entities are never resolved"):
        read(data)


@pytest.mark.parametrize("format", WAYS)
def test_deep_nesting_is_refused(format):
    data = (
        b"<mjloggm>" + b"<a>" * 50_000 + b"</mjloggm>"
        if format == "mjlog"
        else b"[" * 100_000 + b"]"
    )
    with pytest.raises(Unreadable):
        read_game(data, format)


@pytest.mark.parametrize(("bit", "reason"), [(0x200, "parlour"), (0x800, "one-hand")])
def test_other_games_are_skipped_by_name(bit, reason):
    data = write_game(played_games(1)[0], "mjlog").replace(b'type="9"', b'type="%d"' % (9 | bit))
    with pytest.raises(Skipped, match=reason):
        read(data)


@pytest.mark.parametrize("value", [b"null", b'"n/a"'])
def test_a_rule_that_mjai_leaves_open_is_worked_out(value):
    rules = Rules(hanchan=False)
    data = write_game(played_games(1, rules=rules)[0], "mjai")
    assert read(data.replace(b'"kyoku_first":4', b'"kyoku_first":' + value))[0].rules == rules


def test_convert_writes_each_game_once_and_counts_the_rest(run, tmp_path):
    logs = tmp_path / "logs"
    games = [replace(game, room="phoenix", lobby=0) for game in played_games(3)]
    logs.mkdir()
    for number, game in enumerate(games):
        (logs / f"{number}.xml").write_bytes(write_game(game, "mjlog"))
    (logs / "copy.json").write_bytes(as_tenhou6(games[0]))
    (logs / "cut.xml").write_bytes(write_game(games[1], "mjlog")[:3000])
    (logs / "wrong.xml").write_bytes(write_game(games[2], "mjlog").replace(b"<E", b"<F", 1))
    for _ in range(2):
        result = run(convert.main, logs, "--to", "mjai", "--out", tmp_path / "out")
        assert [result[key] for key in ("games", "duplicates", "failed", "skipped")] == [
            3,
            1,
            1,
            {"unfinished": 1},
        ]
        outputs = {path.read_bytes() for path in (tmp_path / "out").iterdir()}
        assert outputs == {write_game(game, "mjai") for game in games}
