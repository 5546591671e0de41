"""A ruleset is data: a field for each thing in which sites, leagues and three players differ.

Readers of logs use this too, so it needs no numba.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

from mj_common.errors import BadValue

MAX_SCORE = 1_000_000


@dataclass(frozen=True)
class Rules:
    """The defaults are those of Tenhou's four-player hanchan."""

    red_fives: bool = True
    """One five of each suit is red, and counts as a dora."""
    open_tanyao: bool = True
    """All simples is a yaku for an open hand too."""
    hanchan: bool = True
    """The game has an east and a south wind. False for an east-only game."""
    tenpai_stop: bool | None = None
    """With `dealer_stop`: tenpai ends the game, as a win does. Tenhou's early games played on.
    None accepts either from a log, and plays as True."""
    short_extension: bool | None = None
    """An extension lasts one wind at most. Tenhou's early games played on. None is as above."""
    players: int = 4
    """3 or 4. Three have no 2m to 8m and no chi, and may set norths aside as dora."""
    kiriage: bool = False
    """4 han 30 fu and 3 han 60 fu are rounded up to mangan."""
    ron_winners: int = 2
    """How many may win on one tile. With 1, the nearest wins; with 2, three rons are an abort."""
    double_yakuman: bool = False
    """Suuankou tanki, thirteen-wait kokushi, pure nine gates and daisuushii count twice."""
    counted_yakuman: bool = True
    """13 han is a yakuman, and not a sanbaiman."""
    kokushi_robs_closed_kan: bool = False
    """Thirteen orphans may win on the tile of a closed kan."""
    abortive_draws: bool = True
    """Nine terminals, four winds, four riichi and four kans abort the round."""
    nagashi_mangan: bool = True
    """A river of terminals and honours, none of them called, is paid as a mangan."""
    open_kan_dora_at_once: bool = False
    """An open or added kan's indicator is turned up before the replacement draw, and not with
    the discard."""
    double_wind_fu: int = 4
    """2 or 4, for a pair of the wind that is both the seat's and the round's."""
    bankruptcy: bool = True
    """The game ends when a seat falls below zero."""
    riichi_needs_points: bool = True
    """A seat with less than 1,000 points may not declare riichi."""
    riichi_needs_draw: bool = True
    """A seat may declare riichi only with a draw to come. Else one tile in the wall will do."""
    extension: bool = True
    """The game goes past its last round until somebody has `target_score`."""
    dealer_stop: bool = True
    """The game ends when the last dealer wins and is first."""
    tsumo_loss: bool = True
    """With three players, nobody pays the empty seat's share of a tsumo. Else each pays half."""
    dealer_gets_fourteen: bool = False
    """The dealer's first draw comes with the deal, so no tile of the first turn is "just drawn"."""
    starting_score: int = 25_000
    """Each seat's points at the start."""
    target_score: int = 30_000
    """The points that end an extension, and that `oka` counts from."""
    uma: tuple[int, ...] = (20, 10, -10, -20)
    """What each place adds to the final points, in thousands."""
    oka: bool = True
    """Final points count from `target_score`, and the first place takes the difference. Else
    they count from `starting_score`."""
    ippatsu: bool = True
    """A win within one uninterrupted turn of riichi has a han more."""
    kan_dora: bool = True
    """Each kan turns up another dora indicator."""
    ura_dora: bool = True
    """A winner in riichi counts the tiles under the indicators too."""

    def __post_init__(self) -> None:
        if isinstance(self.uma, list):  # as JSON and TOML have it
            object.__setattr__(self, "uma", tuple(self.uma))
        for name, allowed in _NUMBERS.items():
            if type(value := getattr(self, name)) is not int or value not in allowed:
                raise BadValue(f"{name} must be {_in_words(allowed)}, not {value!r:.40}")
        uma = self.uma if isinstance(self.uma, tuple) else ()
        if len(uma) != self.players or any(type(n) is not int or abs(n) > 1000 for n in uma):
            raise BadValue(f"uma must be {self.players} whole numbers, one for each place")

    def altered(self, changes: Mapping[str, Any]) -> "Rules":
        """With changes that come from outside. Raises a ValueError that names a wrong one."""
        for name, value in changes.items():
            if name not in RULE_NAMES:
                raise BadValue(f"there is no rule {name!s:.40}")
            if name == "players" and value in _NUMBERS[name] and value != self.players:
                fitting = [key for key, each in RULESETS.items() if each.players == value]
                raise BadValue(f"for {value} players, start from {' or '.join(fitting)}")
            may_be_open = value is None and getattr(Rules, name) is None
            if name not in (*_NUMBERS, "uma") and type(value) is not bool and not may_be_open:
                raise BadValue(f"{name} must be true or false, not {value!r:.40}")
        return replace(self, **changes)

    def changes_from(self, other: "Rules") -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if own != getattr(other, name)}


RULE_NAMES = tuple(field.name for field in fields(Rules))
_NUMBERS = {
    "players": range(3, 5),
    "ron_winners": range(1, 4),
    "double_wind_fu": range(2, 5, 2),
    **dict.fromkeys(("starting_score", "target_score"), range(0, MAX_SCORE + 1, 100)),
}

_THREE: Any = {"players": 3, "starting_score": 35_000, "target_score": 40_000}
_MAHJONG_SOUL = Rules(
    ron_winners=3,
    double_yakuman=True,
    kokushi_robs_closed_kan=True,
    dealer_gets_fourteen=True,
    tenpai_stop=True,
    short_extension=True,
    uma=(15, 5, -5, -15),
    oka=False,
)
_COMPETITION = Rules(
    counted_yakuman=False,
    abortive_draws=False,
    nagashi_mangan=False,
    open_kan_dora_at_once=True,
    bankruptcy=False,
    riichi_needs_points=False,
    extension=False,
    dealer_stop=False,
)
RULESETS = {
    "tenhou": Rules(),
    "tenhou3": Rules(**_THREE, uma=(20, 0, -20)),
    "majsoul": _MAHJONG_SOUL,
    "majsoul3": replace(_MAHJONG_SOUL, **_THREE, uma=(15, 0, -15)),
    "mleague": replace(
        _COMPETITION,
        kiriage=True,
        riichi_needs_draw=False,
        ron_winners=1,
        double_wind_fu=2,
        uma=(30, 10, -10, -30),
    ),
    "ema": replace(
        _COMPETITION,
        red_fives=False,
        ron_winners=3,
        kokushi_robs_closed_kan=True,
        starting_score=30_000,
        uma=(15, 5, -5, -15),
        oka=False,
    ),
}
"""The presets, by name."""


def usual_rules(players: int, site: str = "tenhou") -> Rules:
    """A site's preset for this many players."""
    return RULESETS[site if players == 4 else f"{site}{players}"]


@lru_cache(maxsize=1024)
def nearest_preset(rules: Rules) -> tuple[str, tuple[str, ...]]:
    """Its name, and what differs from it, as in `kiriage=true`. The game's length is left out."""
    changes = {
        name: replace(rules, hanchan=True).changes_from(preset)
        for name, preset in RULESETS.items()
        if preset.players == rules.players
    }
    name = min(changes, key=lambda name: len(changes[name]))
    return name, tuple(spelled(*change) for change in changes[name].items())


def spelled(name: str, value: Any) -> str:
    return f"{name}={json.dumps(value, separators=(',', ':'))}"


def unspelled(text: str) -> tuple[str, Any]:
    name, _, value = text.lower().partition("=")
    try:
        return name.strip().replace("-", "_"), json.loads(value)
    except (ValueError, RecursionError):
        raise BadValue(f"{text!r:.60} is not a rule and its value, as in kiriage=true") from None


def rules_as_text(rules: Rules) -> str:
    """As in `majsoul@kiriage=true`."""
    name, changes = nearest_preset(rules)
    return "@".join([name, *changes, *([] if rules.hanchan else [spelled("hanchan", False)])])


def rules_from_text(text: str) -> Rules:
    """Raises a ValueError that says what is wrong."""
    name, *changes = text.split("@")
    if (preset := RULESETS.get(name.strip().lower().replace("-", ""))) is None:
        raise BadValue(f"there is no preset {name!r:.60}, only {', '.join(RULESETS)}")
    return preset.altered(dict(map(unspelled, changes)))


def _in_words(allowed: range) -> str:
    if len(allowed) > 3:
        return f"a multiple of {allowed.step} from {allowed[0]} to {allowed[-1]:,}"
    return " or ".join(map(str, allowed))
