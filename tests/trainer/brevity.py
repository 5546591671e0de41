"""A plug-in that spares the processes of a test what fixtures spare the test's own."""

import sys
from functools import partial

from mj_agent.arena import match
from mj_engine import Simulator

if "tests.conftest" not in sys.modules:
    match.Simulator = partial(Simulator, rounds=1)
    if metrics := sys.modules.get("mj_trainer.run.metrics"):
        metrics.draw_curves = lambda *_: None
