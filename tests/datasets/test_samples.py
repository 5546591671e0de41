import io
import tarfile

import numpy as np
import pytest

from mj_datasets.shards.samples import Sample, TarWriter, read_samples
from mj_engine import replay_game
from tests.games import played_games


@pytest.fixture(scope="module")
def written():
    game, writer = played_games(1)[0], TarWriter()
    decisions = replay_game(game).decisions
    writer.add(game, decisions)
    return writer.finish(), decisions.features


def test_the_headers_are_those_that_tarfile_writes(written):
    tar, _ = written
    members = tarfile.open(fileobj=io.BytesIO(tar)).getmembers()  # noqa: SIM115
    assert len(members) == 6
    for member in members:
        plain = tarfile.TarInfo(member.name)
        plain.size = member.size
        assert tar[member.offset : member.offset_data] == plain.tobuf(tarfile.USTAR_FORMAT)


@pytest.mark.parametrize("start", [0, 1, 2])
def test_unpacking_in_place_touches_no_other_row(written, start):
    tar, features = written
    rows = np.full((len(features) + 2, features.shape[1]), 7, np.uint8)
    place, expected = slice(start, start + len(features)), rows.copy()
    expected[place] = features
    next(read_samples(tar)).unpack_into("features", rows, place)
    assert (rows == expected).all()


@pytest.mark.parametrize(("kept_bytes", "extra_rows"), [(-1000, 0), (None, 1), (None, -1)])
def test_unpacking_in_place_notices_a_wrong_size(written, kept_bytes, extra_rows):
    tar, features = written
    members = next(read_samples(tar)).members
    sample = Sample({**members, "features.npy.zst": members["features.npy.zst"][:kept_bytes]})
    rows = np.zeros((len(features) + 9, features.shape[1]), np.uint8)
    with pytest.raises(ValueError):
        sample.unpack_into("features", rows, slice(5, 5 + len(features) + extra_rows))
