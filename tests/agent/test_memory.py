"""A network's memory of its round, in training and in each place where it plays."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mj_agent import Model, load_player, play_match, save_model
from mj_agent.review.analysis import analyse, search_game
from mj_agent.search.effort import Effort
from mj_agent.search.searcher import load_searcher
from mj_engine import replay_game
from tests.agent.test_bot import LocalBot, messages_of
from tests.hosts import differences_from_log


def with_memory(model):
    grown = Model(replace(model.settings, memory=4), model.heads, model.features)
    grown.network.load_state_dict(model.network.state_dict(), strict=False)
    return grown


@pytest.fixture
def remembering(random_model):
    model = with_memory(random_model())
    torch.nn.init.normal_(model.network.trunk.memory.write.weight)
    return model


def test_a_new_memory_changes_no_output(random_model, random_rows):
    model = random_model()
    grown = with_memory(model)
    first = grown.predict(*random_rows)
    later, plain = grown.predict(*random_rows, memory=first.memory), model.predict(*random_rows)
    assert first.memory.any()
    assert np.array_equal(later.tile_logits, plain.tile_logits)
    assert np.array_equal(later.choice_logits, plain.choice_logits)


def test_whole_rounds_at_once_equal_a_decision_at_a_time(remembering, random_rows):
    network, read = remembering.network, remembering.reader()
    features, timeline = random_rows[0][:6], torch.tensor([[0, 3, 4], [1, -1, 5], [2, -1, -1]])
    with torch.no_grad():
        at_once = network(read(features, timeline=timeline)).tiles
        for rows in timeline.T:
            memory = None
            for row in rows[rows >= 0]:
                outputs = network(read(features[row : row + 1], memory=memory))
                torch.testing.assert_close(outputs.tiles[0], at_once[row], atol=1e-4, rtol=0)
                memory = outputs.memory
        assert (network(read(features)).tiles - at_once)[2].abs().max() > 0.01


def test_arena_bot_and_review_remember_alike(remembering, tmp_path):
    path, logs = str(tmp_path / "model.safetensors"), {}
    save_model(remembering, tmp_path / "model.safetensors")
    play_match(load_player(path), load_player("rule"), 4, on_log=logs.__setitem__)
    seat, game = 1, logs[1]
    count, differences = differences_from_log(LocalBot(path), messages_of(game), seat)
    assert count > 50 and not differences

    played = replay_game(game)
    searched = search_game(game, played, seat, load_searcher(4), Effort(seconds=0), range(4))
    review = analyse(game, played, searched, remembering, symmetries=1)
    assert {decision["agreed"] for decision in review["decisions"]} == {True}

    actions, features = played.decisions.actions, played.decisions.features
    discards = (actions["seat"] == seat) & (actions["choice"] == 0)
    forgetful = remembering.predict(features[discards], actions[discards]).tile_logits[:, 0]
    assert (forgetful.argmax(1) != actions["tile"][discards]).any()
