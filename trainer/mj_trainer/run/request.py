"""What a command asks for, how a run stores that as its config, and whether the two agree."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from mj_agent import Model
from mj_agent.model.checkpoint import weights_digest
from mj_agent.model.starters import SHIPPED
from mj_common.cli import flag
from mj_common.errors import MjError
from mj_common.plugins import portable_plugins
from mj_datasets.shards.manifest import digest_of
from mj_trainer.run.migration import upgraded
from mj_trainer.run.settings import LENGTHS, Settings

Config = dict[str, Any]
"""It is empty for a run that has saved nothing."""

_STORED_AS = {"network": "network_flag"}  # in a config, `network` is the network's shape
_PLUGIN = "the plug-in"


@dataclass(frozen=True)
class Request:
    settings_type: type[Settings]
    target: str
    given: Mapping[str, Any]
    ranks: int

    def settings(self, config: Config, **filled_in: Any) -> Any:
        """A run's own take the place of today's defaults. The length is the command's."""
        had = self._had(config) if config.get("target") == self.target else {}
        kept = {name: value for name, value in had.items() if name not in LENGTHS}
        return self.settings_type(self.target, {**kept, **filled_in, **self.given})

    def new_config(self, old: Config, settings: Settings, model: Model) -> Config:
        values = {"target": self.target, "ranks": self.ranks}
        values |= {name: getattr(settings, name) for name in settings.declared()}
        return {
            "defaults": [name for name in settings.essentials() if name not in self.given],
            **{_STORED_AS.get(name, name): value for name, value in values.items()},
            "network": asdict(model.settings),
            "inputs": old.get("inputs", {}) | _digests(values),
        }

    def differences(self, config: Config) -> list[str]:
        """What makes this another run than the stored one."""
        if config["target"] != self.target:
            return [f"the target was {config['target']} and is now {self.target}"]
        had, is_named = self._had(config), "name" in self.given
        defaults = set(upgraded(config)["defaults"]).difference(self.given)
        wanted = {
            name: had[name] if name in defaults else value
            for name, value in self.settings({}).essentials().items()
            if not (name in LENGTHS and is_named)  # a named run's may change
        }
        if is_named and config["version"] < 4 and had.get("where"):
            del wanted["where"]  # it may need a new spelling. The stream checks its rows
        had["ranks"], wanted["ranks"] = config.get("ranks", 1), self.ranks
        changed = [_change(n, had[n], value) for n, value in wanted.items() if had[n] != value]
        for name in changed_inputs(config, wanted):
            # A new release may ship other weights, and a plug-in's file changes with any comment.
            if name.partition(" ")[2] not in SHIPPED and not name.startswith(_PLUGIN):
                changed.append(f"{name} does not hold the weights that it did")
        return changed

    def _had(self, config: Config) -> dict[str, Any]:
        """A setting that was added after the run began has had its default all along."""
        config = upgraded(config)
        keys = {name: _STORED_AS.get(name, name) for name in self.settings_type.declared()}
        stored = {name: config[key] for name, key in keys.items() if key in config}
        return self.settings_type(self.target, stored).essentials()


def changed_inputs(config: Config, values: Mapping[str, Any]) -> list[str]:
    """The models and plug-ins that are not what they were when the run was saved."""
    had = config.get("inputs", {})
    return [name for name, digest in _digests(values).items() if had.get(name, digest) != digest]


def _digests(values: Mapping[str, Any]) -> dict[str, str]:
    """Of each model that the settings name, and of each plug-in's file."""
    found = {}
    for name in filter(values.get, ("init", "teacher", "teacher_start")):
        with suppress(MjError):  # whoever needs it will say what is wrong
            found[f"{flag(name)} {values[name]}"] = weights_digest(values[name])
    for name, source in portable_plugins():
        if source is not None:
            found[f"{_PLUGIN} {name}"] = digest_of(source.hex())
    return found


def _change(name: str, *values: Any) -> str:
    old, new = ("not set" if value is None else value for value in values)
    subject = "the number of processes" if name == "ranks" else flag(name)
    return f"{subject} was {old} and is now {new}"
