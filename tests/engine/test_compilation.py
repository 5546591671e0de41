import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mj_engine.compiling.cache import cache_folder, cached_array
from mj_engine.compiling.jit import blank, kernel
from mj_engine.drivers.warm_up import ASKING, REPLAYING, SIMULATING, SPECTATING, expect_compilation
from mj_engine.features.declarations import FEATURES
from mj_engine.features.planes import add_plane, kinds_with_bit, mark
from mj_engine.features.view import WORKSPACE, pack_features
from tests.compile_engine import compile_engine


@kernel
def _work_on(planes, kinds):
    mark(planes[1], kinds, 3)
    add_plane(planes[1], planes[0], 2)
    return kinds_with_bit(planes[0], 2)


def test_plane_operations_are_their_loops_and_touch_no_neighbour():
    random = np.random.default_rng(0)
    for _ in range(200):
        planes, chosen = random.integers(5, size=(3, 34), dtype=np.int8), random.random(34) < 0.5
        expected, bits = planes.copy(), 1 << np.arange(34)
        expected[1] += 3 * chosen + 2 * planes[0]
        answer = bits[planes[0] & 2 > 0].sum()
        assert _work_on(planes, bits[chosen].sum()) == answer
        assert (planes == expected).all()


@kernel
def _pack(workspaces, row):
    pack_features(workspaces[0].features, row)


def test_packing_holds_each_feature_to_its_range_and_blanks_the_view():
    random, work = np.random.default_rng(0), blank(1, WORKSPACE)
    rows, expected = np.full((3, FEATURES.width), 255, np.uint8), {}
    for name, feature in FEATURES.features.items():
        values = work["features"][name]
        highest = min(feature.maximum + 3, np.iinfo(values.dtype).max)
        values[:] = random.integers(-3, highest + 1, values.shape)
        expected[name] = values[0].clip(0, feature.maximum)
    _pack(work, rows[1])
    for name, values in expected.items():
        assert (FEATURES.unpack(rows[1], name) == values).all(), name
    assert (rows[[0, 2]] == 255).all() and not any(work.tobytes())


@pytest.mark.parametrize("stride", [1, 2])
def test_a_cached_array_is_built_once_and_again_if_it_is_damaged(stride):
    name, builds = f"test-{os.getpid()}", []
    path = cache_folder() / f"{name}.array"

    def build():
        builds.append(np.arange(1000).repeat(stride)[::stride])
        return builds[-1]

    for size, count in (None, 1), (None, 1), (500, 2), (0, 3):
        if size is not None:
            os.truncate(path, size)
        assert cached_array(name, build).tolist() == list(range(1000))
        assert len(builds) == count
    path.write_bytes(path.read_bytes()[:-9] + b"\1" + path.read_bytes()[-8:])
    assert cached_array(name, build).tolist() == list(range(1000)) and len(builds) == 4
    path.unlink()


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path):
    (tmp_path / "file").touch()
    code = "from mj_engine.compiling import cache; from mj_engine.drivers import replay; "
    code += "print(cache.cache_folder())"
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=variables, capture_output=True, text=True, check=True
    )
    assert "Set NUMBA_CACHE_DIR" in done.stderr
    assert "engine-" in done.stdout and not Path(done.stdout.strip()).exists()


def test_nothing_is_announced_once_the_engine_is_compiled(capsys):
    compile_engine()
    capsys.readouterr()  # on an empty cache, that shows its progress
    assert not expect_compilation(*REPLAYING, *SIMULATING, *SPECTATING, *ASKING)
    assert not capsys.readouterr().err


_FIRST_START = """
from mj_engine.compiling.bits import members, size
from mj_engine.compiling.cache import cached_array
from mj_engine.compiling.jit import kernel
from mj_engine.drivers.warm_up import ASKING, expect_compilation
import numpy as np

@kernel
def total(kinds):
    sum = 100 * size(kinds)
    for kind in members(kinds):
        sum += kind
    return sum

print(expect_compilation(*ASKING), total(0b1101), cached_array("all", lambda: np.ones(10**6)).sum())
"""


def test_processes_that_start_together_on_an_empty_cache_all_succeed(tmp_path):
    (tmp_path / "first.py").write_text(_FIRST_START)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, tmp_path / "first.py"]
    for process in [subprocess.Popen(command, env=variables, **pipes) for _ in range(2)]:
        output, said = process.communicate()
        assert output.split() == ["True", "305", "1000000.0"], said
        assert said.count("Compiling the engine") == 1
