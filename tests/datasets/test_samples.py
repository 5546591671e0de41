import io
import tarfile

import numpy as np
import pytest

from mj_datasets.loading.sources import GameRows
from mj_datasets.loading.windows import Window
from mj_datasets.shards.samples import Sample, TarWriter, read_samples
from mj_engine import replay_game
from mj_engine.rules.decisions import ACTION
from tests.games import played_games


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


def add_to_window(rows, sample, count):
    window = Window({"features": rows}, np.arange(len(rows)))
    window.add(GameRows(sample, 0, np.zeros(count, ACTION), np.arange(count)))()


@pytest.mark.parametrize("start", [0, 1, 2])
def test_a_game_added_to_a_window_touches_no_other_row(written, start):
    tar, features = written
    rows = np.full((len(features) + 2, features.shape[1]), 7, np.uint8)
    expected = rows.copy()
    expected[start : start + len(features)] = features
    add_to_window(rows[start:], next(read_samples(tar)), len(features))
    assert (rows == expected).all()


@pytest.mark.parametrize(("kept_bytes", "extra_rows"), [(-1000, 0), (None, 1), (None, -1)])
def test_a_window_notices_features_of_a_wrong_size(written, kept_bytes, extra_rows):
    tar, features = written
    members = next(read_samples(tar)).members
    sample = Sample({**members, "features.npy.zst": members["features.npy.zst"][:kept_bytes]})
    rows = np.zeros((len(features) + 9, features.shape[1]), np.uint8)
    with pytest.raises(ValueError):
        add_to_window(rows, sample, len(features) + extra_rows)
