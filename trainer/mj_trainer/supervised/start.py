"""The model that a supervised run starts from: a new one, or one to fine-tune."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import torch

from mj_agent.model.checkpoint import load_model
from mj_agent.model.model import Model
from mj_agent.networks.heads import EXTRA_HEADS, Head
from mj_agent.networks.registry import find_network, name_for
from mj_agent.networks.settings import PRESETS, QUICK_PRESETS, NetworkSettings
from mj_common.cli import flag
from mj_common.errors import UsageError
from mj_common.names import split_name, typed_settings
from mj_trainer.supervised.settings import ModelSettings, ResnetSettings


def first_model(
    target: str,
    settings: ModelSettings,
    resnet: ResnetSettings,
    stored_features: Sequence[str],
    device: torch.device,
) -> Model:
    if settings.init is None:
        preset = "tiny" if resnet.changes() else "quick" if device.type == "cpu" else "deep"
        usual = (PRESETS | QUICK_PRESETS)[preset]
        name, shape = _network(settings, resnet, name_for(usual), usual)
        try:
            model = Model(shape, (), _features(settings, stored_features), network_name=name)
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"The network {name} cannot be built as {shape}: {error}") from error
    else:
        model = load_model(settings.init)
        own = model.network_name, model.settings
        if _network(settings, resnet, *own) != own:
            raise UsageError(
                "--init sets the network's shape: leave out --network, --preset and their flags."
            )
    network = model.network
    if target == "all":
        network.use_heads(network.offers, EXTRA_HEADS)
    elif target in network.offers:
        # Other heads would go stale as the trunk moves, but this one may feed the head in training.
        network.use_heads({Head(target)} | (model.heads & {Head.HIDDEN}))
    else:
        raise UsageError(f"The network {model.network_name} has no head for {target}.")
    return model


def _network(
    settings: ModelSettings, resnet: ResnetSettings, name: str, shape: Any
) -> tuple[str, Any]:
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
        if (changes := resnet.changes()) and not isinstance(shape, NetworkSettings):
            raise UsageError(
                f"{flag(next(iter(changes)))} shapes a resnet. For {name}, write its settings as "
                f"in --network {name}@SETTING=VALUE."
            )
        return name, replace(shape, **changes)
    except (TypeError, ValueError) as error:
        raise UsageError(f"The network's settings are refused: {error}.") from error


def _features(settings: ModelSettings, stored: Sequence[str]) -> list[str]:
    dropped = (settings.without or "").lower().replace(",", " ").split()
    if unknown := [name for name in dropped if name not in stored]:
        raise UsageError(f"--without: the dataset has no feature named {', '.join(unknown)}.")
    return [name for name in stored if name not in dropped]
