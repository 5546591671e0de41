"""A test of the network contract, for the author of a network to run."""

import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mj_agent.model.checkpoint import load_model, save_model
from mj_agent.model.model import Model
from mj_agent.networks.contract import ORDERS, Outputs
from mj_agent.networks.registry import find_network
from mj_engine.features.declarations import FEATURES
from mj_engine.features.history import NO_EVENT, pack_history
from mj_engine.features.layout import HISTORY_LENGTH, Layout
from mj_engine.hand.tiles import KINDS, TILES
from mj_engine.rules.decisions import CHOICES
from mj_engine.rules.events import EVENT, MOVES, SEATS, USES_RED

_ROWS = 6
_SHAPES = {
    "choices": (CHOICES,),
    "tiles": (3, KINDS),
    "tenpai": (3,),
    "waits": (3, KINDS),
    "value": (3,),
    "orders": (len(ORDERS),),
}


def check_network(name: str, **settings: Any) -> None:
    """Raise an `AssertionError` that says how a registered network breaks the contract."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = Model(find_network(name).Settings(**settings), (), network_name=name)
        model.network.use_heads(model.network.offers)
        with torch.no_grad():  # weights that begin at 0 would hide what lies behind them
            for weight in model.network.parameters():
                weight.add_(0.05 * torch.randn_like(weight))
        rows = random_rows(FEATURES)
        _check_shapes(model, rows)
        _check_gradients(model, rows)
        with torch.no_grad():
            _check_sameness(model, rows)


def random_rows(layout: Layout, count: int = _ROWS) -> NDArray[np.uint8]:
    """Rows of the same random features, whichever layout they are packed in."""
    rows = np.zeros((count, layout.width), np.uint8)
    for name, feature in layout.features.items():
        random = np.random.default_rng(FEATURES.names.index(name))
        shape = count, feature.seats, KINDS if name in layout.slots else 1
        layout.pack(rows, name, random.integers(feature.maximum + 1, size=shape, dtype=np.uint8))
    if layout.has_history:
        rows[:, layout.history_start :] = pack_history(_random_events(count))
    return rows


def _random_events(count: int) -> NDArray[np.void]:
    random, events = np.random.default_rng(0), np.zeros((count, HISTORY_LENGTH), EVENT)
    for field, values in ("type", MOVES), ("seat", SEATS), ("tile", TILES), ("flags", USES_RED):
        events[field] = random.choice(values, events.shape)
    events["type"][np.arange(HISTORY_LENGTH) > random.choice(HISTORY_LENGTH, (count, 1))] = NO_EVENT
    return events


def _check_shapes(model: Model, rows: NDArray[np.uint8]) -> None:
    network = model.network
    shapes = {name: _SHAPES[name] for name in ("choices", "tiles", *model.forecasts)}
    declared = {"embedding": network.embedding_shape, "memory": network.memory_shape}
    shapes |= {name: shape for name, shape in declared.items() if shape}
    outputs = network(model.reader()(rows)).by_name()
    promised, given = sorted(shapes), sorted(outputs)
    _require(given == promised, f"it declares the outputs {promised}, but gives {given}")
    for name, output in outputs.items():
        shape = _ROWS, *shapes[name]
        _require(output.shape == shape, f"{name} must be {shape}, not {tuple(output.shape)}")
        _require(bool(output.isfinite().all()), f"{name} is not finite; the caller masks moves")


def _check_gradients(model: Model, rows: NDArray[np.uint8]) -> None:
    for bf16 in False, True:
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            outputs = model.network(model.reader()(rows)).by_name()
        weights = list(model.network.parameters())
        for name in *(["choices"] if model.network.chooses else []), "tiles", *model.forecasts:
            _require(outputs[name].requires_grad, f"{name} has no gradient")
            found = torch.autograd.grad(outputs[name].sum(), weights, None, True, allow_unused=True)
            is_finite = all(each.isfinite().all() for each in found if each is not None)
            _require(is_finite, f"the gradient of {name} is not finite")


def _check_sameness(model: Model, rows: NDArray[np.uint8]) -> None:
    network, read = model.network, model.reader()
    same = partial(_require_same, network(read(rows)))
    same(network(read(rows)), "it answers the same rows differently each time")
    same(network(read(rows[:1])), "a row's outputs depend on the other rows")
    same(network(read(rows, wanted=())), "its moves depend on which outputs are wanted")
    other = FEATURES.of(FEATURES.names[::-1])
    repacked = model.reader(other)(random_rows(other))
    same(network(repacked), "it does not follow `observations.layout`")
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, Path(folder, "model"))
        loaded = load_model(Path(folder, "model"))
    _require(asdict(loaded.settings) == asdict(model.settings), "its settings change in JSON")
    same(loaded.network(read(rows)), "it has state that a checkpoint does not keep")
    if network.memory_shape:
        steps = [network(read(rows[:1]))]
        for row in range(1, _ROWS):
            steps.append(network(read(rows[row : row + 1], memory=steps[-1].memory)))
        at_once = network(read(rows, timeline=torch.arange(_ROWS)[:, None]))
        last = Outputs(at_once.choices[-1:], at_once.tiles[-1:])
        _require_same(steps[-1], last, "a whole round at once differs from a decision at a time")


def _require_same(expected: Outputs, found: Outputs, fault: str) -> None:
    for name, output in found.by_name().items():
        wanted = expected.by_name()[name][: len(output)]
        _require(torch.allclose(output, wanted, rtol=1e-3, atol=1e-3), f"{fault} (see {name})")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The network breaks the contract: {fault}.")
