"""A network that asks for the history gets the same one everywhere, and nothing hidden in it."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from mj_agent import Model, Network, Player, check_network, load_model, load_player, play_match
from mj_agent.arena import match
from mj_agent.commands import ask, review
from mj_agent.mjai.bot import Bot
from mj_agent.networks.observations import unpack_history
from mj_agent.networks.registry import NETWORKS
from mj_agent.players.guest.dialects import as_seen
from mj_common import plugins
from mj_common.errors import MjError
from mj_datasets import Dataset, Stream
from mj_engine import FEATURES, TSUMOGIRI, USES_RED, EventType, Simulator, replay_game
from mj_engine.features.declarations import BUILT_IN
from mj_engine.features.history import Rounds, pack_history
from mj_engine.features.layout import HISTORY_LENGTH
from mj_engine.features.symmetry import SYMMETRIES, byte_sources
from mj_engine.hand.tiles import KIND_OF, TILE_BY_NAME, UNKNOWN
from mj_engine.rules.events import event, event_array, indicator_event
from mj_etl.formats import write_game
from mj_trainer.commands import rl, train
from tests.agent.test_bot import LocalBot, messages_of
from tests.built import build
from tests.engine.test_features import relabelled
from tests.engine.test_leaks import reshuffled
from tests.games import answers, played_games
from tests.hosts import differences_from_log
from tests.trainer.rl.conftest import SMALL

PLUGIN = Path(__file__).parents[2] / "examples/sequence.py"


@pytest.fixture(autouse=True)
def plugged(shards, own_features, monkeypatch):
    monkeypatch.setattr(NETWORKS, "_things", NETWORKS.all())
    monkeypatch.setenv("MJ_PLUGINS", str(PLUGIN))
    monkeypatch.setattr(plugins, "_loaded", set())
    plugins.load_plugins()
    yield
    del sys.modules[NETWORKS.find("sequence").__module__]


def events_of(rows, layout=FEATURES):
    """Each row's history, as a network gets it."""
    events, mask = unpack_history(torch.tensor(rows[:, layout.history_start :]))
    assert events.shape == (len(rows), HISTORY_LENGTH, 4) and not events[~mask].any()
    return [tuple(map(tuple, each[kept].tolist())) for each, kept in zip(events, mask, strict=True)]


def history_after(events, seat, dora=1):
    rows = np.zeros((1, FEATURES.width), np.uint8)
    FEATURES.pack(rows, "dora", (np.arange(34) < dora).astype(np.uint8))
    seen = Rounds(events, 4).histories(np.array([len(events)]), np.array([seat]), rows, FEATURES)
    rows[:, FEATURES.history_start :] = pack_history(seen)
    return events_of(rows)[0]


def test_it_lists_the_dora_and_then_the_moves_from_the_viewers_side():
    red, five, six, east, south = (TILE_BY_NAME[name] for name in ("0p", "5p", "6p", "1z", "2z"))
    events = [
        event(EventType.ROUND),
        event(EventType.DEAL, 1, east),
        indicator_event(five),
        event(EventType.DRAW, 0, red),
        event(EventType.DISCARD, 0, red, TSUMOGIRI),
        event(EventType.OPEN_KAN, 1, red),
        event(EventType.DRAW, 1, south),
        indicator_event(east),
    ]
    moves = (
        (EventType.DISCARD, 3, five, TSUMOGIRI | USES_RED),
        (EventType.OPEN_KAN, 0, five, USES_RED),
        (EventType.DRAW, 0, south, 0),
    )
    first, second = ((EventType.DORA, 0, kind, 0) for kind in (six, south))
    assert history_after(event_array(events), 1) == (first, *moves)
    assert history_after(event_array(events), 1, dora=2) == (first, second, *moves)
    discards = [event(EventType.DISCARD, 1, n % 34) for n in range(200)]
    long = history_after(event_array([*events, event(EventType.DRAW, 2, UNKNOWN), *discards]), 1)
    assert long == (first, *((EventType.DISCARD, 0, n % 34, 0) for n in range(73, 200)))


class Listener(Player):
    def __init__(self):
        self.rows, self._rule = [], load_player("rule")

    def decide(self, questions):
        self.rows += list(questions.features)
        return self._rule.decide(questions)


def shown_to_a_bot(game, seat, late_dora):
    messages = messages_of(game)
    for at in range(len(messages) - 2, 0, -1) if late_dora else ():
        if messages[at]["type"] == "dora" and messages[at + 1]["type"] == "dahai":
            messages[at : at + 2] = messages[at + 1], messages[at]  # as some hosts send it
    listener = Listener()
    bot = Bot(lambda _: listener, seat, game.rules, log=pytest.fail)
    for message in messages:
        bot.react([as_seen(message, seat)], time.monotonic())
    return np.array(listener.rows)


@pytest.mark.parametrize("rules", ["tenhou@hanchan=false", "tenhou3"])
def test_it_is_equal_in_the_loader_the_simulator_and_the_bot(rules, tmp_path):
    simulator, asked, games = Simulator([5], tables=1, rules=rules, record=True), [], []
    while len(pending := simulator.pending):
        asked += zip(pending.actions["seat"].tolist(), events_of(pending.features), strict=True)
        games += simulator.step(*answers(pending)).logs
    (tmp_path / "game.mjlog").write_bytes(write_game(games[0], "mjlog"))
    for name, flags in ("full", ()), ("lean", ["--lean"]):
        flags = "--shards", tmp_path / name, "--players", games[0].rules.players, *flags
        build(tmp_path, tmp_path / "game.mjlog", *flags)
        (batch,) = Stream(dataset := Dataset(tmp_path / name), "all", 2000, shuffle=False)
        seats, rows = batch.actions["seat"][batch.weights > 0], batch.features[batch.weights > 0]
        loaded = list(zip(seats.tolist(), events_of(rows, dataset.layout), strict=True))
        # A log cannot say what a seat wanted when another's call came first.
        assert set(loaded) <= set(asked) and len(loaded) > 0.95 * len(asked)
    assert any(sum(each[0] == EventType.DORA for each in past) > 1 for _, past in loaded)
    for seat in range(games[0].rules.players):
        heard = events_of(shown_to_a_bot(games[0], seat, late_dora=seat % 2))
        assert {past for who, past in asked if who == seat} <= set(heard)


def test_it_follows_the_symmetries():
    game = played_games(1)[0]
    rows, sources = replay_game(game).decisions.features[::9], byte_sources(FEATURES)
    assert any(each[0] == EventType.CHI_LOW for past in events_of(rows) for each in past)
    for symmetry in range(1, SYMMETRIES):
        image = replay_game(relabelled(game, symmetry)).decisions.features[::9]
        assert events_of(rows[:, sources[symmetry]]) == events_of(image) != events_of(rows)


def test_it_never_holds_a_hidden_tile():
    random, unturned = np.random.default_rng(0), 0
    for game in played_games(4):
        played, types = replay_game(game), game.events["type"]
        waits_for_dora = types[played.event_index - 1] == EventType.DORA
        for row in np.flatnonzero(waits_for_dora | (random.random(len(waits_for_dora)) < 0.05)):
            at, seat = played.event_index[row], played.decisions.actions["seat"][row]
            start = np.flatnonzero(types[:at] == EventType.ROUND)[-1]
            features = played.decisions.features[row : row + 1]
            other = reshuffled(game.events[start:at], seat, random)
            assert (other != game.events[start:at]).any()
            up = FEATURES.unpack(features, "dora").sum()
            for place in np.flatnonzero(other["type"] == EventType.DORA)[up:]:
                kind = (KIND_OF[other["tile"][place]] + 1) % 34
                other.view("<i8")[place], unturned = indicator_event(int(kind)), unturned + 1
            assert history_after(other, seat, up) == events_of(features)[0]
    assert unturned > 2


def test_a_network_that_does_not_ask_is_not_given_it(mj, monkeypatch):
    def refuse(_):
        raise AssertionError("a history was made")

    rows = Simulator([0], tables=1).pending.features
    monkeypatch.setattr("mj_engine.features.plugged_in.pack_history", refuse)
    model = mj.train("all", "--steps", 2)["run"]
    mj.evaluate(model)
    assert load_model(model).features == BUILT_IN.names
    with pytest.raises(MjError, match="reads_history = True"):
        _ = load_model(model).reader()(rows).history


def test_rows_without_it_are_refused():
    class Early(Network):
        reads_history = True

    NETWORKS.register("early")(Early)
    with pytest.raises(MjError, match="reads the history, which these rows lack"):
        Model(None, (), network_name="early").reader(BUILT_IN)


def test_the_example_traces_as_one_graph():
    check_network("sequence", width=8, blocks=1)
    model = Model(NETWORKS.find("sequence").Settings(width=8, blocks=1), ())
    read, rows = model.reader(), torch.tensor(Simulator(range(3)).pending.features)
    whole = torch.compile(lambda x: model.network(read(x)).tiles, fullgraph=True, backend="eager")
    assert torch.equal(whole(rows), model.network(read(rows)).tiles)


def test_the_example_trains_and_every_command_takes_it(mj, run, tmp_path, monkeypatch):
    assert len(PLUGIN.read_text().splitlines()) <= 100
    network = "--network", "sequence@width=8@blocks=1", "--steps", 2, "--batch-size", 32
    model = run(train.main, "all", *network, *mj.flags)["run"]
    assert mj.evaluate(model)["discard"]["n"] > 0
    run(ask.main, "123456789m12355p", "--model", model, "--playouts", 100)
    monkeypatch.setattr(match, "Simulator", partial(Simulator, rounds=1))
    briefly = *SMALL, "--steps", 1, "--actors", 0
    model = run(rl.main, "ppo", *briefly, "--init", model, *mj.flags)["run"]
    logs = {}
    play_match(load_player(model), load_player("rule"), 4, on_log=logs.__setitem__)
    count, differences = differences_from_log(LocalBot(model), messages_of(logs[0]), 0)
    assert count and not differences
    (log := tmp_path / "game.mjlog").write_bytes(write_game(logs[0], "mjlog"))
    page = "--seat", 0, "--out", tmp_path / "review.html", "--data", tmp_path
    assert run(review.main, log, "--model", model, *page, "--playouts", 100)["decisions"]
