"""Networks by name: ours, and those of the plug-ins."""

from importlib import import_module
from typing import Any

from mj_agent.networks.contract import Network
from mj_common.errors import UsageError
from mj_common.plugins import VARIABLE, Registry

NETWORKS: Registry[type[Network]] = Registry("network")
register_network = NETWORKS.register


class UnknownNetwork(UsageError):
    """Its `result` has the name, under `network`."""


def find_network(name: str) -> type[Network]:
    if network := NETWORKS.find(name):
        return network
    raise UnknownNetwork(
        f"There is no network named {name}. Choose one of {', '.join(NETWORKS.all())}, or set "
        f"{VARIABLE} to the Python file or module that registers it.",
        {"network": name},
    )


def name_for(settings: Any) -> str:
    """The name of the one network that takes settings of this class."""
    names = [name for name, each in NETWORKS.all().items() if each.Settings is type(settings)]
    if len(names) != 1:
        raise ValueError(f"{len(names)} networks take {type(settings).__name__}: give network_name")
    return names[0]


# Each registers itself.
for _ours in "resnet.network", "ragged.quick", "ragged.deep", "ragged.corrected", "split":
    import_module(f"mj_agent.networks.{_ours}")
