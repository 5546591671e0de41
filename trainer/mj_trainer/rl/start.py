"""The model that self-play starts from, grown as the settings ask."""

from dataclasses import asdict, replace
from typing import Any

from mj_agent import Model, load_model
from mj_agent.model.starters import check_players
from mj_agent.networks.heads import MOVE_HEADS
from mj_agent.networks.split import SplitSettings
from mj_common import cli
from mj_common.errors import UsageError
from mj_datasets import Dataset
from mj_etl.formats import load_rules
from mj_trainer.rl.settings import RlSettings


def first_model(settings: RlSettings, dataset: Dataset | None, on_gpu: bool = False) -> Model:
    model = load_model(settings.init)
    settings.place_values(model.players)
    if dataset:
        check_players(settings.init, model.players, dataset.manifest.players)
    if settings.rules:
        check_players(settings.init, model.players, load_rules(settings.rules).players)
    if lacking := MOVE_HEADS - model.heads:
        raise UsageError(
            f"{settings.init} was not trained on these heads: {', '.join(sorted(lacking))}. "
            f"Self-play needs them: {cli.command_line('mj-train', 'all', '--init', settings.init)}"
        )
    if settings.memory:
        return _with_memory(model, settings)
    is_split = isinstance(model.settings, SplitSettings)
    # A network with memory cannot be split, so there only the discard's own weights learn.
    stays_whole = settings.learn == "discards" or model.network.memory_shape
    has_own_weights = stays_whole and model.network.discard_weights()
    return model if settings.learn == "all" or is_split or has_own_weights else _split(model)


def _with_memory(model: Model, settings: RlSettings) -> Model:
    channels = getattr(model.settings, "memory", None)
    if channels is None:
        raise UsageError(f"The network {model.network_name} has no setting for a memory.")
    if channels not in (0, settings.memory):
        raise UsageError(f"{settings.init} has a memory of {channels} channels already.")
    grown = _like(model, replace(model.settings, memory=settings.memory), model.network_name)
    grown.network.load_state_dict(model.network.state_dict(), strict=False)
    return grown


def _split(model: Model) -> Model:
    if model.network.memory_shape:
        raise UsageError("A network with memory cannot have a second one for its discards.")
    split = _like(model, SplitSettings(model.network_name, asdict(model.settings)), "split")
    for half in split.network.children():  # the second has no extra heads
        half.load_state_dict(model.network.state_dict(), strict=False)
    return split


def _like(model: Model, settings: Any, name: str) -> Model:
    rest = model.heads, model.features, model.history, model.extras
    return Model(settings, *rest, network_name=name, players=model.players)
