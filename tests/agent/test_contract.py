"""Our networks keep the contract, and `check_network` catches those that do not."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mj_agent import Head, Model, Network, Outputs, QuickSettings, check_network
from mj_agent.networks import look_up
from mj_agent.networks.ragged import operations
from mj_agent.networks.ragged.tokens import SORTS, FirstLayer
from mj_agent.networks.registry import NETWORKS
from mj_agent.networks.settings import DeepSettings
from mj_datasets import Expander
from mj_engine import FEATURES, TILE_NAMES, Simulator, replay_game
from tests.games import played_games

CPU = torch.device("cpu")
RESNET = {"width": 8, "residual_blocks": 1, "transformer_blocks": 1, "attention_heads": 2}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("resnet", RESNET),
        ("resnet", RESNET | {"memory": 3}),
        ("quick", {}),
        ("deep", {"width": 8, "inner_width": 8, "blocks": 2, "context": 8, "memory": 3}),
        ("corrected", {"width": 8, "inner_width": 8, "blocks": 1, "context": 8, "memory": 3}),
        ("quick", {"layers": 3, "memory": 5}),
        ("split", {"network_name": "quick", "network": asdict(QuickSettings())}),
    ],
)
def test_our_networks_keep_the_contract(name, settings):
    check_network(name, **settings)


@dataclass
class Fault:
    fault: str


class Faulty(Network):
    Settings = Fault

    def __init__(self, settings, features):
        super().__init__(settings, features)
        self.choose, self.score = nn.Linear(self.scalar_count, 10), nn.Linear(self.plane_count, 3)
        self.unsaved = torch.randn(34)
        if settings.fault == "promise":
            self.offers = frozenset(Head)

    def forward(self, observations):
        tiles = self.score(observations.planes).mT
        spoilt = {
            "shape": lambda: tiles.mT,
            "mask": lambda: tiles.masked_fill(tiles < 0, -torch.inf),
            "detach": tiles.detach,
            "batch": lambda: tiles - tiles.mean(0),
            "dice": lambda: tiles + torch.randn(34),
            "bytes": lambda: tiles + observations.packed[:, None, :34],
            "state": lambda: tiles + self.unsaved,
        }
        tiles = spoilt.get(self.settings.fault, lambda: tiles)()
        return Outputs(self.choose(observations.scalars), tiles)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("promise", "declares the outputs"),
        ("shape", r"tiles must be \(6, 3, 34\)"),
        ("mask", "not finite"),
        ("detach", "no gradient"),
        ("batch", "the other rows"),
        ("dice", "differently each time"),
        ("bytes", "observations.layout"),
        ("state", "a checkpoint does not keep"),
    ],
)
def test_a_breach_of_the_contract_is_named(fault, message, monkeypatch):
    monkeypatch.setitem(NETWORKS._things, "faulty", Faulty)
    check_network("faulty", fault="none")
    with pytest.raises(AssertionError, match=message):
        check_network("faulty", fault=fault)


@pytest.fixture(scope="module")
def decisions():
    return replay_game(played_games(1)[0]).decisions


def channels_of(names, *tokens):
    layer = FirstLayer(FEATURES, names, CPU, SORTS, neighbours=True)
    return layer(torch.eye(layer.channel_count), *tokens)


def test_quick_has_a_token_for_each_kind_that_is_held_or_offered(decisions):
    packed = torch.from_numpy(decisions.features)
    tokens = operations.find_tokens(packed, FEATURES)
    rows, kinds = tokens.rows, tokens.kinds
    hand, offered = (FEATURES.unpack(decisions.features, name) for name in ("hand", "offered"))
    assert np.array_equal([rows, kinds], np.nonzero(hand + offered))
    planes, _ = Expander(FEATURES)(packed)
    channels = channels_of(FEATURES.names, packed, rows, kinds)
    torch.testing.assert_close(channels[:, : planes.shape[2]], planes[rows, kinds])


def test_a_token_sees_its_neighbours_in_its_own_suit_mirrored_about_the_five():
    def seen_from(tile, held):
        packed = torch.zeros(1, FEATURES.width, dtype=torch.uint8)
        strip, shift, _ = FEATURES.slots["hand"][0]
        packed[0, 34 * strip + TILE_NAMES.index(held)] = 1 << shift
        found = channels_of(["hand"], packed, *torch.tensor([[0], [TILE_NAMES.index(tile)]]))
        return found[0, :-7].nonzero().tolist()  # the last seven tell of the tile's own rank

    assert seen_from("2m", "3m") == seen_from("8p", "7p") != seen_from("2m", "1m") != []
    assert seen_from("9m", "1p") == seen_from("9s", "1z") == seen_from("1z", "2z") == []


@pytest.mark.parametrize("shape", [QuickSettings(), DeepSettings(32, 48, 2, 32)])
def test_the_fixed_and_the_ragged_forward_passes_agree(decisions, shape):
    torch.manual_seed(0)
    model, found = Model(shape, Head), []
    with torch.no_grad():  # weights that begin at 0 would hide what lies behind them
        for weight in model.network.parameters():
            weight.add_(0.05 * torch.randn_like(weight))
    rows = np.concatenate([decisions.features, Simulator(range(2000)).pending.features[::8]])
    kinds = np.count_nonzero(FEATURES.unpack(rows, "hand") | FEATURES.unpack(rows, "offered"), 1)
    assert kinds.max() == 14 and kinds.min() < 6
    for way in nullcontext, look_up.briefly:
        with way():
            outputs = model.network(model.reader()(rows, model.forecasts)).by_name()
        total = sum(output.square().mean() for output in outputs.values())
        found.append((outputs, torch.autograd.grad(total, list(model.network.parameters()))))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)


def test_looking_up_the_scalars_equals_a_linear_layer_on_their_channels(decisions):
    seen = Model(QuickSettings(), Head).reader()(decisions.features)
    scalars = look_up.ScalarLayer(FEATURES, FEATURES.names, CPU)
    layer = torch.nn.Linear(scalars.channel_count, 8)
    torch.testing.assert_close(scalars(layer, seen.packed), layer(seen.scalars))


def test_quick_does_not_read_a_feature_that_is_left_out(decisions):
    model = Model(QuickSettings(), Head, [name for name in FEATURES.names if name != "melds"])
    torch.nn.init.normal_(model.network.suit_share)
    (strip, shift, _), altered = FEATURES.slots["melds"][0], decisions.features.copy()
    altered[:, 34 * strip] ^= 1 << shift
    own, other = (model.predict(rows, decisions.actions) for rows in (decisions.features, altered))
    assert np.array_equal(own.tile_logits, other.tile_logits)


def test_a_mask_with_every_bit_set_allows_every_kind(decisions):
    actions = decisions.actions.copy()
    actions["legal_kans"] = -1
    logits = Model(QuickSettings(), Head).predict(decisions.features, actions).tile_logits
    assert (logits[:, 2] > -100).all()


def test_a_head_of_quick_that_is_not_asked_for_costs_nothing(decisions):
    def arithmetic(heads, forecasts):
        with FlopCounterMode(display=False) as counter:
            model = Model(QuickSettings(), heads)
            model.predict(decisions.features, decisions.actions, forecasts=forecasts)
        return counter.get_total_flops()

    moves = set(Head) - {Head.HIDDEN, Head.VALUE, Head.RANK}
    assert arithmetic(Head, False) == arithmetic(moves, True) < arithmetic(Head, True)
