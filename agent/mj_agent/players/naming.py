"""From a PLAYER on the command line to the player.

random   rule   starter   data/runs/all     one player
runs/discard+runs/riichi                    models that play as one
starter@temperature=1@symmetries=6          with settings
15%starter,85%rule@noise=2                  a mixture
mjai:./mortal                               another program
"""

import math
import os
import re
from collections.abc import Collection
from typing import Literal

from mj_agent.players.mixture import Mixture
from mj_agent.players.player import Player
from mj_agent.players.random import RandomPlayer
from mj_agent.players.rule.player import RulePlayer
from mj_common.errors import UsageError
from mj_common.files import expanded

_WEIGHTED = re.compile(r"\s*(\d+(?:\.\d+)?)%\s*(\S.*?)\s*")
_COMMAND = re.compile(r"mjai(?:-(array|each))?:(.*)", re.DOTALL)
_NEXT_VARIANT = re.compile(r",(?=\s*\d+(?:\.\d+)?%)")


def load_player(
    text: str,
    *,
    mix_per: Literal["game", "round"] = "game",
    device: str = "auto",
    precision: Literal["auto", "bf16", "fp32"] = "fp32",
    timeout: float = 30,
) -> Player:
    """`timeout` is how many seconds another program may take to answer."""
    if command := _COMMAND.fullmatch(text):
        from mj_agent.players.guest.player import Guest

        return Guest(command[2], command[1] or "lines", timeout)
    if _is_path(text) or not _WEIGHTED.fullmatch(text):
        return _single(text, device, precision)
    variants = {}
    for part in _NEXT_VARIANT.split(text):
        weighted = _WEIGHTED.fullmatch(part)
        if not weighted or weighted[2] in variants:
            raise UsageError(
                f"{text}: a mixture names each variant once, as in 15%starter,85%rule."
            )
        variants[weighted[2]] = _single(weighted[2], device, precision), float(weighted[1])
    if not math.isclose(total := sum(weight for _, weight in variants.values()), 100, abs_tol=1):
        raise UsageError(f"{text}: the shares add up to {total:g}%, not to 100%.")
    return Mixture(variants, mix_per)


def _single(text: str, device: str, precision: str) -> Player:
    name, *settings = [text] if _is_path(text) else re.split(r"@(?=\w+=)", text)
    if name.lower() == "random":
        return RandomPlayer(**_settings(text, settings, ()))
    if name.lower() == "rule":
        return RulePlayer(**_settings(text, settings, ["noise"]))
    values = _settings(text, settings, ["temperature", "noise", "symmetries"])
    if (symmetries := values.pop("symmetries", 1)) not in (1, 6, 12):
        raise UsageError(f"{text}: symmetries must be 1, 6 or 12.")

    from mj_agent.model.checkpoint import load_model
    from mj_agent.model.hardware import find_device, uses_bf16
    from mj_agent.players.model import ModelPlayer

    names = [name] if _is_path(name) else name.split("+")
    models = [load_model(each, find_device(device)) for each in names]
    bf16 = uses_bf16(precision, models[0].device)
    return ModelPlayer(models, symmetries=int(symmetries), bf16=bf16, **values)


def _settings(text: str, settings: list[str], known: Collection[str]) -> dict[str, float]:
    values = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        if name not in known:
            raise UsageError(f"{text}: no setting {name}. It has {', '.join(known) or 'none'}.")
        if not re.fullmatch(r"\d{1,4}(\.\d*)?|\.\d+", value):
            raise UsageError(f"{text}: {name} must be a number such as 1 or 0.5.")
        values[name] = float(value)
    return values


def _is_path(text: str) -> bool:
    """A file's name is taken as it is, whatever signs it holds."""
    return os.path.exists(expanded(text))  # noqa: PTH110 (this one never raises)
