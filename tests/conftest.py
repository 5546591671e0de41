"""Fixtures that the whole suite shares."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from mj_common.curves import draw_curves

# Compiled code checks no index unless told to, before numba is first imported.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# The suite runs in several processes, whose idle threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["LANGUAGE"] = "en"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real Tenhou logs, which may not be redistributed with the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MJ_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real logs in {folder}; set MJ_TEST_DATA")
    return folder


@pytest.fixture
def run(capsys):
    """Call a command's `main` with --json. The result also has what it wrote for people."""

    def call(main, *arguments, code=0):
        capsys.readouterr()
        exit_code = main([*map(str, arguments), "--json"])
        output, said = capsys.readouterr()
        assert exit_code == code, said
        return json.loads(output) | {"said": said}

    return call


@pytest.fixture
def own_features():
    """Features that the test registers are gone after it."""
    from mj_engine import FEATURES

    before = vars(FEATURES).copy()
    yield
    vars(FEATURES).update(before)


@pytest.fixture(scope="session", autouse=True)
def no_plots():
    """Drawing a run's curves takes longer than most runs of a test or a shared fixture."""
    with mock.patch("mj_trainer.run.metrics.draw_curves", lambda *_: None):
        yield


@pytest.fixture(autouse=True)
def plots(request, monkeypatch):
    """The tests that are marked do draw them."""
    if request.node.get_closest_marker("plots"):
        monkeypatch.setattr("mj_trainer.run.metrics.draw_curves", draw_curves)
