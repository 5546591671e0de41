"""Expansion and augmentation of packed rows."""

import numpy as np
import pytest
import torch

from mj_datasets.loading.stream import Stream
from mj_datasets.loading.tensors import Augmenter, Expander, Tensors
from mj_engine.features.declarations import FEATURES, HIDDEN
from mj_engine.features.layout import Plane
from mj_engine.features.symmetry import SUIT_ORDERS, SYMMETRIES, kind_images
from mj_engine.hand.tiles import kinds_in, parse_tiles
from mj_engine.rules.decisions import Choice
from tests.built import small_data


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    return next(iter(Stream(small_data(tmp_path_factory) / "shards", batch_size=2000, hidden=True)))


def declared_channels(feature, values):
    """The channels as a declaration describes them, for one seat."""
    if isinstance(feature, Plane):
        scaled = [np.minimum(values / feature.scale, 1)] if feature.scale else []
        return [values >= step for step in feature.steps] + scaled
    bins = np.searchsorted(feature.bins, values, side="right") - 1
    return [values / feature.maximum] + [bins == place for place in range(len(feature.bins))]


@pytest.mark.parametrize(
    ("layout", "field", "names"),
    [
        (FEATURES, "features", FEATURES.names),
        (FEATURES, "features", ["wall", "river_order", "lead", "hand"]),
        (HIDDEN, "hidden", HIDDEN.names),
    ],
)
def test_channels_are_what_the_declarations_say(batch, layout, field, names):
    rows, planes, scalars = getattr(batch, field), [], []
    for name in names:
        feature, values = layout.features[name], layout.unpack(rows, name)
        for of_seat in [values] if feature.seats == 1 else values.swapaxes(0, 1):
            into = planes if isinstance(feature, Plane) else scalars
            into += declared_channels(feature, of_seat)
    for found, expected in zip(Expander(layout, names)(rows), (planes, scalars), strict=True):
        np.testing.assert_allclose(found.numpy(), np.stack(expected, axis=-1), atol=1e-6)


def test_expansion_takes_any_rows_and_leaves_them_alone(batch):
    expand = Expander(FEATURES, dtype=torch.bfloat16)
    rows = batch.features[:6].copy()
    planes, scalars = expand(rows)
    assert np.array_equal(rows, batch.features[:6])
    rows.flags.writeable = False
    assert torch.equal(expand(rows[::2])[0], planes[::2])
    assert torch.equal(expand(torch.tensor(rows[:1]))[1], scalars[:1])
    assert expand(rows[:0])[0].shape == (0, 34, expand.plane_count)
    with pytest.raises(ValueError, match="bytes"):
        expand(batch.hidden)


def test_masks_and_labels(batch):
    tensors = Tensors.of(batch)
    for name in ("legal_choices", "legal_discards", "legal_riichis", "legal_kans"):
        for mask, bits in zip(getattr(tensors, name)[:300], batch.actions[name], strict=False):
            assert mask.nonzero().flatten().tolist() == kinds_in(int(bits))
    assert tensors.tile.tolist() == batch.actions["tile"].tolist()
    assert tensors.round_change.tolist() == batch.outcomes["round_change"].tolist()


def test_augmentation_moves_features_masks_and_labels_alike(batch):
    plain, symmetries = Tensors.of(batch), torch.arange(len(batch)) % SYMMETRIES
    turned = Augmenter(FEATURES, HIDDEN)(plain, symmetries)
    images, rows = kind_images()[symmetries], np.arange(len(batch))
    features = turned.features.numpy()
    hands = FEATURES.unpack(features, "hand")
    assert np.array_equal(
        np.take_along_axis(hands, images, 1), FEATURES.unpack(batch.features, "hand")
    )
    theirs = np.take_along_axis(
        HIDDEN.unpack(turned.hidden.numpy(), "opponent_hand"), images[:, None], 2
    )
    assert np.array_equal(theirs, HIDDEN.unpack(batch.hidden, "opponent_hand"))
    for mask, plane in (("discards", "discard"), ("riichis", "riichi"), ("kans", "kan")):
        legal = getattr(turned, f"legal_{mask}").numpy()
        assert np.array_equal(legal, FEATURES.unpack(features, f"can_{plane}") > 0)
    tiles = batch.actions["tile"]
    assert turned.tile.tolist() == np.where(tiles < 0, -1, images[rows, tiles]).tolist()
    assert turned.legal_choices[rows, turned.choice].all()

    low = turned.legal_choices[:, Choice.CHI_LOW].numpy()
    offered = FEATURES.unpack(features, "offered").argmax(axis=1)[low]
    assert (symmetries[low] >= SUIT_ORDERS).any()
    assert hands[low, offered + 1].all() and hands[low, offered + 2].all()
    assert not np.isin(offered, parse_tiles("89m89p89s")).any()
    assert np.array_equal(low, FEATURES.unpack(features, "chi_low_shanten") > 0)
