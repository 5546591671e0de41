import io
import json
import math
import sys
import time
from unittest.mock import patch

import pytest

from mj_agent import load_player, play_match
from mj_agent.commands.bot import main
from mj_agent.mjai.bot import Bot
from mj_agent.players.guest.dialects import as_seen
from mj_engine import Rules
from mj_etl.formats import replay_log, write_game
from tests.agent.matches import BRIEF
from tests.games import played_games
from tests.hosts import BotProcess, differences_from_log, play_in_riichienv


class LocalBot:
    def __init__(self, player="starter", seat=None, seconds=2, **options):
        self.said = []
        self.player = load_player(player, **options)
        self.bot = Bot(lambda _: self.player, seat, Rules(), seconds=seconds, log=self.said.append)

    def ask(self, events):
        return self.bot.react(events, time.monotonic()) or {"type": "none"}


def messages_of(game):
    return [json.loads(line) for line in write_game(game, "mjai").splitlines()]


def seen_by(seat):
    return [as_seen(message, seat) for message in messages_of(played_games(1)[0])]


def replies(lines, *flags):
    data = b"".join(
        (line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\r\n" for line in lines
    )
    stdin, stdout, stderr = io.TextIOWrapper(io.BytesIO(data)), io.StringIO(), io.StringIO()
    with patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr):
        assert main(["--model", "rule", *flags]) == 0
    answers = [json.loads(line) for line in stdout.getvalue().splitlines()]
    for answer in answers:
        answer.get("meta", {}).pop("eval_time_ns", None)
    return answers, stderr.getvalue()


def test_whole_games_with_riichienv_as_the_referee():
    with BotProcess() as process:
        bots = [process, LocalBot("rule"), LocalBot("random"), LocalBot("rule@noise=5")]
        for seed in range(2):
            log = play_in_riichienv(bots, seed)
            _, played = replay_log(json.dumps(log).encode(), "mjai", decisions=False)
            assert played.finished  # and our rules agree with every move and payment of theirs
    assert not [line for bot in bots[1:] for line in bot.said]


def test_it_decides_as_the_same_model_does_in_the_arena():
    logs, bot = {}, LocalBot()
    play_match(load_player("starter"), load_player("rule"), 4, rules=BRIEF, on_log=logs.__setitem__)
    found = [differences_from_log(bot, messages_of(game), seat) for seat, game in logs.items()]
    counts, differences = zip(*found, strict=True)
    assert all(counts) and sum(counts) > 80 and not any(differences)


def test_an_event_a_line_is_answered_only_where_the_seat_can_act():
    lines = seen_by(0)[:60]
    acts, _ = replies(lines)
    every, _ = replies(lines, "--always-reply")
    arrays, _ = replies([[line] for line in lines])
    assert every == arrays and len(every) == 60
    assert acts == [reply for reply in every if "meta" in reply] and 5 < len(acts) < 30
    assert replies([line | {"can_act": False} for line in lines])[0] == []


def test_meta_has_the_policy():
    reply = LocalBot().ask(seen_by(0)[:3])
    meta = reply["meta"]
    assert next(iter(meta["policy"])) == reply["pai"]
    assert sum(meta["policy"].values()) == pytest.approx(1, abs=1e-4)
    assert meta["mask_bits"].bit_count() == len(meta["q_values"]) == len(meta["policy"])
    assert math.exp(max(meta["q_values"])) == pytest.approx(meta["policy"][reply["pai"]], abs=1e-3)


def test_it_joins_at_any_round():
    lines = seen_by(2)
    start = [at for at, line in enumerate(lines) if line["type"] == "start_kyoku"][3]
    whole, late = LocalBot("rule"), LocalBot("rule")
    expected = [whole.ask([line]).get("pai") for line in lines][start:]
    assert [late.ask([line]).get("pai") for line in lines[start:]] == expected
    assert any(expected) and not late.said


def test_each_game_finds_its_own_seat():
    bot = LocalBot("rule")
    for seat in 0, 1:
        lines = [{"type": "start_game"}, *seen_by(seat)[1:6]]
        assert seat in [bot.ask([line]).get("actor") for line in lines]
    assert not bot.said


def test_a_stray_event_costs_no_move():
    bot, lines = LocalBot("rule"), seen_by(0)
    assert bot.ask([*lines[:3], {"type": "reach", "actor": 3}, {"type": "foo"}])["type"] == "dahai"
    assert bot.ask([lines[2]]) == {"type": "none"}
    assert any("meta" in bot.ask([line]) for line in lines[3:12]) and len(bot.said) == 3


def test_malformed_lines_are_named_and_change_nothing():
    lines = seen_by(0)[:40]
    junk = [
        b"{oops",
        b"\xff\xfe\x00",
        b"7",
        b'{"type": "tsumo"}',
        b'{"type": "dance"}',
        b"{" * 3_000_000,
    ]
    junk.append(b'{"type": "dahai", "actor": 2, "pai": "1m"}')
    answers, said = replies([*lines[:2], *junk, *lines[2:]])
    assert answers == replies(lines)[0]
    assert (
        len(said.splitlines()) == len(junk)
        and "line 3 is not JSON" in said
        and "out of turn" in said
    )


def test_having_lost_track_it_discards_what_it_draws_until_the_next_round():
    bot, lines = LocalBot("rule"), seen_by(0)
    del lines[4]
    answers = [(line, bot.ask([line])) for line in lines]
    end = next(at for at, line in enumerate(lines) if line["type"] == "end_kyoku")
    draws = [
        (line, reply)
        for line, reply in answers[4:end]
        if line["type"] == "tsumo" and line["actor"] == 0
    ]
    assert draws and all(
        reply["pai"] == line["pai"] and reply["tsumogiri"] for line, reply in draws
    )
    assert any("meta" in reply for _, reply in answers[end:])


def test_symmetries_are_dropped_when_time_is_short():
    for seconds, symmetries in (60, 12), (0, 1):
        bot = LocalBot("starter@symmetries=12", seconds=seconds)
        assert bot.ask(seen_by(0)[:3])["meta"]["symmetries"] == symmetries


def test_it_searches_while_it_has_the_time():
    bot = LocalBot("strong@search=300")
    searcher = bot.player._searcher
    for seconds, searches in (600, True), (0, False):
        bot.bot.seconds, before = seconds, searcher.playouts
        replies = [bot.ask([message]) for message in seen_by(0)]
        assert "dahai" in {reply["type"] for reply in replies} and not bot.said
        assert (searcher.playouts > before) == searches


def test_a_mixture_logs_its_variant():
    bot = LocalBot("50%rule,50%random", mix_per="round")
    variants = [
        reply["meta"]["variant"] for line in seen_by(0) if "meta" in (reply := bot.ask([line]))
    ]
    assert set(variants) == {"rule", "random"}
    assert bot.said[0] == f"Game 1, round 0: playing as {variants[0]}."
