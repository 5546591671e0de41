"""From a PLAYER on the command line to the player.

random   rule   starter   data/runs/all     one player, or a plug-in's by its name
runs/discard+runs/riichi                    models that play as one
starter@temperature=1@symmetries=6          with settings
strong@search=2000                          with playouts
15%starter,85%rule@noise=2                  a mixture
mjai:./mortal   mjai-tcp:11600              another program

A file's name is taken as it is, whatever signs it holds.
"""

import math
import re
from typing import Literal

import mj_agent.players.random
import mj_agent.players.rule  # noqa: F401 (each registers itself)
from mj_agent.networks.heads import MOVE_HEADS
from mj_agent.players.mixture import Mixture
from mj_agent.players.player import PLAYERS, Player
from mj_agent.search.effort import MOST_PLAYOUTS
from mj_common.errors import UsageError
from mj_common.files import is_path
from mj_common.names import split_name, typed_settings

_WEIGHTED = re.compile(r"\s*(\d+(?:\.\d+)?)%\s*(\S.*?)\s*")
GUEST = re.compile(r"(mjai(?:-array|-each|-tcp)?|akochan):(.*)", re.DOTALL)
_NEXT_VARIANT = re.compile(r",(?=\s*\d+(?:\.\d+)?%)")


def load_player(
    text: str,
    *,
    mix_per: Literal["game", "round"] = "game",
    device: str = "auto",
    precision: Literal["auto", "bf16", "fp32"] | None = "fp32",
    timeout: float = 30,
    threads: int | None = None,
) -> Player:
    """`timeout` is how many seconds another program may take to answer. `threads` are for search,
    which by default has one for each core."""
    if command := GUEST.fullmatch(text):
        from mj_agent.players.guest.player import Guest

        return Guest(command[2], command[1], timeout)
    hardware = device, precision, threads
    if is_path(text) or not _WEIGHTED.fullmatch(text):
        return _single(text, *hardware)
    variants = {}
    for part in _NEXT_VARIANT.split(text):
        weighted = _WEIGHTED.fullmatch(part)
        if not weighted or weighted[2] in variants:
            raise UsageError(
                f"{text}: a mixture names each variant once, as in 15%starter,85%rule."
            )
        variants[weighted[2]] = _single(weighted[2], *hardware), float(weighted[1])
    if not math.isclose(total := sum(weight for _, weight in variants.values()), 100, abs_tol=1):
        raise UsageError(f"{text}: the shares add up to {total:g}%, not to 100%.")
    return Mixture(variants, mix_per)


def _single(text: str, device: str, precision: str | None, threads: int | None) -> Player:
    name, settings = (text, {}) if is_path(text) else split_name(text)
    for setting in settings.keys() & {"noise", "temperature"}:
        if settings[setting].startswith("-"):
            raise UsageError(f"{text}: {setting} must be a number such as 1 or 0.5.")
    if make := PLAYERS.find(name):
        return make(**typed_settings(text, settings, make))

    def model_player(
        temperature: float = 0, noise: float = 0, symmetries: int = 1, search: int = 0
    ) -> Player:
        if not 0 <= search <= MOST_PLAYOUTS or (search and temperature):
            raise UsageError(
                f"{text}: search is up to {MOST_PLAYOUTS:,} playouts, and takes no temperature."
            )
        if symmetries not in (1, 6, 12):
            raise UsageError(f"{text}: symmetries must be 1, 6 or 12.")
        from mj_agent.model.checkpoint import load_model
        from mj_agent.model.hardware import find_device
        from mj_agent.players.model import ModelPlayer

        names = [name] if is_path(name) else name.split("+")
        models = [load_model(each, find_device(device)) for each in names]
        bf16 = all(model.uses_bf16(precision) for model in models)
        player = ModelPlayer(
            models, temperature=temperature, noise=noise, symmetries=symmetries, bf16=bf16
        )
        if not search:
            return player
        if not frozenset().union(*(model.heads for model in models)) >= MOVE_HEADS:
            raise UsageError(f"{text}: search needs a model that was trained on every move.")
        from mj_agent.search.player import SearchPlayer

        return SearchPlayer(player, search, threads)

    return model_player(**typed_settings(text, settings, model_player))
