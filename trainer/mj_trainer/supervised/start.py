"""The model that a supervised run starts from: a new one, or one to fine-tune."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from mj_agent import Model, load_model
from mj_agent.model.starters import check_players
from mj_agent.networks.heads import EXTRA_HEADS, Head
from mj_agent.networks.registry import find_network, name_for
from mj_agent.networks.settings import PRESETS, QUICK_PRESETS, NetworkSettings
from mj_common.cli import flag
from mj_common.errors import UsageError
from mj_common.names import split_name, typed_settings
from mj_datasets import Dataset
from mj_engine.features.rows import all_features
from mj_trainer.supervised.settings import TrainSettings


def first_model(settings: TrainSettings, dataset: Dataset | None, on_gpu: bool) -> Model:
    source = settings.teacher or ""  # with no dataset, the games are its own
    players = dataset.manifest.players if dataset else load_model(source).players
    settings.place_values(players)
    if settings.init is None:
        preset = "tiny" if settings.resnet_changes() else "deep" if on_gpu else "quick"
        usual = (PRESETS | QUICK_PRESETS)[preset]
        name, shape = _network(settings, name_for(usual), usual)
        features = _features(settings, (dataset.layout if dataset else all_features()).names)
        try:
            model = Model(shape, (), features, network_name=name, players=players)
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"The network {name} cannot be built as {shape}: {error}") from error
    else:
        model = load_model(settings.init)
        check_players(settings.init, model.players, players)
        own = model.network_name, model.settings
        if _network(settings, *own) != own:
            raise UsageError(
                "--init sets the network's shape: leave out --network, --preset and their flags."
            )
    network, target = model.network, settings.target
    if target == "all":
        network.use_heads(network.offers, EXTRA_HEADS)
    elif target in network.offers:
        # Other heads would go stale as the trunk moves, but this one may feed the head in training.
        network.use_heads({Head(target)} | (model.heads & {Head.HIDDEN}))
    else:
        raise UsageError(f"The network {model.network_name} has no head for {target}.")
    return model


def _network(settings: TrainSettings, name: str, shape: Any) -> tuple[str, Any]:
    """The name and shape that the flags ask for, or else those given."""
    try:
        if settings.preset:
            shape = (PRESETS | QUICK_PRESETS)[settings.preset]
            name = name_for(shape)
        elif settings.network:
            wanted, texts = split_name(settings.network)
            shape_type, wanted = find_network(wanted).Settings, wanted.lower()
            usual = asdict(PRESETS["tiny"]) if shape_type is NetworkSettings else {}
            own = typed_settings(settings.network, texts, shape_type)
            name, shape = wanted, shape_type(**(asdict(shape) if wanted == name else usual) | own)
        if (changes := settings.resnet_changes()) and not isinstance(shape, NetworkSettings):
            raise UsageError(
                f"{flag(next(iter(changes)))} shapes a resnet. For {name}, write its settings as "
                f"in --network {name}@SETTING=VALUE."
            )
        return name, replace(shape, **changes)
    except (TypeError, ValueError) as error:
        raise UsageError(f"The network's settings are refused: {error}.") from error


def _features(settings: TrainSettings, stored: Sequence[str]) -> list[str]:
    dropped = (settings.without or "").lower().replace(",", " ").split()
    if unknown := [name for name in dropped if name not in stored]:
        raise UsageError(f"--without: the dataset has no feature named {', '.join(unknown)}.")
    return [name for name in stored if name not in dropped]
