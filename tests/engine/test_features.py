"""Features against their declared meanings, and under the symmetries of the game."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mj_datasets.loading.batch import Batch
from mj_datasets.loading.tensors import Augmenter, Tensors
from mj_engine import FEATURES, HIDDEN, EventType, replay_game
from mj_engine.drivers.position import Position, observe_positions
from mj_engine.features.layout import Layout, Plane, Scalar
from mj_engine.features.symmetry import SUIT_ORDERS, SYMMETRIES, kind_images
from mj_engine.hand.tiles import FIRST_RED_FIVE, KIND_OF, format_tiles, parse_tiles
from tests.engine.probes import shantens
from tests.engine.script import Round
from tests.games import bits, played_games


def relabelled(game, symmetry):
    """The game with other names on its tiles. The dora kinds are renamed, not worked out anew."""
    kinds = kind_images()[symmetry]
    tiles = np.append(kinds, FIRST_RED_FIVE + kinds[KIND_OF[FIRST_RED_FIVE:]] // 9)
    events = game.events.copy()
    types = events["type"].copy()
    names_a_tile = (types >= EventType.DEAL) & (types <= EventType.URA)
    events["tile"][names_a_tile] = tiles[events["tile"][names_a_tile]]
    is_indicator = (types == EventType.DORA) | (types == EventType.URA)
    events["value"][is_indicator] = kinds[events["value"][is_indicator]]
    if symmetry >= SUIT_ORDERS:
        events["type"][types == EventType.CHI_LOW] = EventType.CHI_HIGH
        events["type"][types == EventType.CHI_HIGH] = EventType.CHI_LOW
    return replace(game, events=events)


def tensors_of(game):
    return Tensors.of(Batch.of(**vars(replay_game(game).decisions)))


@pytest.mark.parametrize("symmetry", range(1, SYMMETRIES))
def test_augmenting_equals_replaying_the_relabelled_game(symmetry):
    for game in played_games(12):
        batch = tensors_of(game)
        augmented = Augmenter(FEATURES, HIDDEN)(batch, torch.full([len(batch)], symmetry))
        for name, expected in vars(tensors_of(relabelled(game, symmetry))).items():
            assert torch.equal(getattr(augmented, name), expected), name


def test_all_green_is_the_exception_to_symmetry():
    green, red = (Round({1: f"2233446{s}88{s}666z9p"}, f"8{s} 1:pon >9p 6{s}") for s in "sm")
    assert (green.feature(1, "win_han"), red.feature(1, "win_han")[()] < 13) == (13, True)


def test_look_ahead_equals_trying_every_discard_and_draw():
    rows = replay_game(played_games(1)[0]).decisions
    features = rows.features[rows.actions["legal_discards"] != 0]
    allowed = bits(rows.actions["legal_discards"][rows.actions["legal_discards"] != 0], 34)
    hand, unseen = (FEATURES.unpack(features, name).astype(int) for name in ("hand", "unseen"))
    row, kind = allowed.nonzero()
    after = shantens(hand[row] - np.eye(34, dtype=int)[kind])
    shanten, acceptance = np.full(hand.shape, 99), np.zeros(hand.shape, int)
    shanten[row, kind] = after[:, :3].min(1)
    acceptance[row, kind] = (bits(after[:, 3], 34) * unseen[row]).sum(1)
    keeps = shanten == shanten.min(1, keepdims=True)
    assert (FEATURES.unpack(features, "shanten") == shanten.min(1)).all()
    assert (FEATURES.unpack(features, "keeps_shanten") == keeps).all()
    assert (FEATURES.unpack(features, "acceptance") == acceptance.clip(max=127)).all()
    assert (
        FEATURES.unpack(features, "best_acceptance") == (acceptance * keeps).max(1).clip(max=95)
    ).all()


def test_every_tile_is_in_one_place_and_safe_tiles_are_never_won_on():
    for game in played_games(12):
        rows = replay_game(game).decisions
        others = HIDDEN.unpack(rows.hidden, "opponent_hand").sum(1)
        unseen = FEATURES.unpack(rows.features, "unseen")
        shown = FEATURES.unpack(rows.features, "dora").sum(1)
        kans = (FEATURES.unpack(rows.features, "wall") + 14 - shown).astype(int)
        assert (others <= unseen).all()
        assert np.isin((unseen - others).sum(1) - kans, (-1, 0, 1)).all()  # around a kan
        open_to_ron = HIDDEN.unpack(rows.hidden, "opponent_waits") * (
            1 - HIDDEN.unpack(rows.hidden, "opponent_furiten")[:, :, None]
        )
        assert not (open_to_ron * (FEATURES.unpack(rows.features, "safe") == 2)).any()


def test_one_position_by_hand():
    round = Round({0: "234567m23456p88s", 1: "123m999m456s24p11s"}, "dora=7s 1z 5s* 7z 9p 6p>")

    def kinds(plane):
        return format_tiles(plane.nonzero()[0])

    discard = parse_tiles("6p")[0]
    assert kinds(round.feature(0, "drawn")) == "6p"
    assert kinds(round.feature(0, "accepted")) == "147p"
    assert round.feature(0, "acceptance")[discard] == 11
    assert round.feature(0, "wait_han")[parse_tiles("147p")].tolist() == [4, 5, 5]
    assert kinds(round.feature(0, "riichi_tile")[0]) == "5s"
    assert kinds(round.feature(0, "safe")[0] == 2) == "9p5s7z"
    assert round.feature(0, "riichi_danger")[parse_tiles("2s5s5p")].tolist() == [3, 0, 7]
    assert round.feature(0, "riichi").tolist() == [0, 1, 0, 0]
    assert round.feature(0, "score").tolist() == [50, 48, 50, 50]
    assert [round.feature(0, name) for name in ("wall", "turn", "sticks", "held_dora")] == [
        65,
        2,
        1,
        2,
    ]


def test_a_call_is_described_by_its_best_discard():
    round = Round({1: "234567m3355p88s1z"}, "dora=1z 3p")
    assert round.choices(1) == {"pon"}
    names = ("shanten", "pon_shanten", "pon_gain", "pon_acceptance", "pon_han")
    assert [round.feature(1, name) for name in names] == [1, 1, 3, 4, 2]


@pytest.mark.parametrize("feature", [Plane("wide", "", 128), Scalar("wide", "", 256)])
def test_a_feature_that_no_byte_holds_is_refused(feature):
    with pytest.raises(ValueError, match="maximum of wide"):
        Layout([feature])


@pytest.mark.parametrize("facts", [{"scores": (7_000_000, 0, 0, 0)}, {"honba": 40_000}])
def test_a_position_of_absurd_numbers_is_refused(facts):
    with pytest.raises(ValueError, match="is over"):
        observe_positions([Position(parse_tiles("123456789m12345p"), **facts)])
