import io
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest

from mj_datasets.loading.sources import GameRows
from mj_datasets.loading.windows import Window
from mj_datasets.shards.samples import Sample, TarWriter, read_samples
from mj_engine import FEATURES, HIDDEN, replay_game
from mj_engine.rules.decisions import ACTION
from tests.games import played_games

NEEDED = "features", "actions"


@pytest.fixture(scope="module")
def written():
    game, writer = played_games(1)[0], TarWriter()
    decisions = replay_game(game).decisions
    writer.add(game, decisions)
    return writer.finish(), decisions.features


def test_a_tar_holds_what_tarfile_would_write(written):
    tar, _ = written
    plain = io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(tar)) as ours,
        tarfile.open(fileobj=plain, mode="w", format=tarfile.USTAR_FORMAT) as theirs,
    ):
        assert len(ours.getmembers()) == 6
        for member in ours:
            header = tarfile.TarInfo(member.name)
            header.size = member.size
            theirs.addfile(header, ours.extractfile(member))
    assert plain.getvalue() == tar.ljust(len(plain.getvalue()), b"\0")


def features_in_a_window(sample, count, parts, size):
    """Of a game of `count` rows, which is given once for each part of them."""
    window = Window(SimpleNamespace(layout=FEATURES, hidden_layout=HIDDEN), size, NEEDED, False)
    games = [GameRows(sample, 0, np.zeros(count, ACTION), np.arange(count)[p]) for p in parts]
    window.fill(games, np.arange(size), threads=2)
    return window.batch(0, size).features


@pytest.mark.parametrize("start", [1, 2])
def test_a_game_in_a_window_touches_no_other_row(written, start):
    tar, features = written
    parts = slice(-start, None), slice(None), slice(1)
    expected = np.concatenate([*(features[part] for part in parts), 0 * features[:2]])
    found = features_in_a_window(next(read_samples(tar)), len(features), parts, len(expected))
    assert (found == expected).all()


@pytest.mark.parametrize(("kept_bytes", "extra_rows"), [(-1000, 0), (None, 1), (None, -1)])
def test_a_window_notices_features_of_a_wrong_size(written, kept_bytes, extra_rows):
    tar, features = written
    members = next(read_samples(tar)).members
    sample = Sample({**members, "features.npy.zst": members["features.npy.zst"][:kept_bytes]})
    with pytest.raises(ValueError):
        features_in_a_window(sample, len(features) + extra_rows, [slice(None)], len(features) + 9)
