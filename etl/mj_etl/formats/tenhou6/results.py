"""The result of a round, which tenhou.net/6 states in the words that its viewer shows."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from mj_common.errors import BadValue
from mj_engine.hand.yaku_list import YAKU_COUNT, YAKUMAN_HAN
from mj_engine.rules.events import Ending
from mj_engine.rules.results import NOBODY
from mj_etl.formats.json_text import NOT_UTF8
from mj_etl.formats.record import Claim, amounts, whole_number

WIN = "和了"
NO_RESULT = "不明"

_ALL_TENPAI, _NONE_TENPAI = "全員聴牌", "全員不聴"
_ENDINGS = {
    "流局": Ending.EXHAUSTED,
    _ALL_TENPAI: Ending.EXHAUSTED,
    _NONE_TENPAI: Ending.EXHAUSTED,
    "流し満貫": Ending.NAGASHI,
    "九種九牌": Ending.NINE_TERMINALS,
    "四風連打": Ending.FOUR_WINDS,
    "四家立直": Ending.FOUR_RIICHI,
    "四槓散了": Ending.FOUR_KANS,
    "三家和了": Ending.TRIPLE_RON,
}
_YAKU_NAMES = (
    *("門前清自摸和", "立直", "一発", "槍槓", "嶺上開花", "海底摸月", "河底撈魚"),
    *("平和", "断幺九", "一盃口"),
    *(f"{whose} {wind}" for whose in ("自風", "場風") for wind in "東南西北"),
    *(f"役牌 {dragon}" for dragon in "白發中"),
    *("両立直", "七対子", "混全帯幺九", "一気通貫", "三色同順", "三色同刻", "三槓子", "対々和"),
    *("三暗刻", "小三元", "混老頭", "二盃口", "純全帯幺九", "混一色", "清一色"),
    *("人和", "天和", "地和", "大三元", "四暗刻", "四暗刻単騎", "字一色", "緑一色", "清老頭"),
    *("九蓮宝燈", "純正九蓮宝燈", "国士無双", "国士無双13面", "大四喜", "小四喜", "四槓子"),
    *("ドラ", "裏ドラ", "赤ドラ"),
)  # fmt: skip
_YAKU = {name: yaku for yaku, name in enumerate(_YAKU_NAMES)}

_SEATS_NAMED = 3  # by a win: its winner, who dealt in, and who is liable
_LONGEST_LINE = 100  # normalising can take time that grows with the square of the length
_VALUE = re.compile(r"(?:(\d+)符\d+飜)?\D*(\d+)(?:-(\d+))?点(∀)?")
_YAKU_LINE = re.compile(r"([^(]+)\((?:(\d+)飜|役満)\)")


def ryuukyoku_claim(result: Sequence[Any], players: int) -> tuple[Ending, Claim]:
    name, *rest = result
    if "\ufffd" in name:
        raise BadValue(NOT_UTF8)
    claim = Claim(_changes(rest[0], players)) if rest and rest[0] else Claim()
    if name in (_ALL_TENPAI, _NONE_TENPAI):
        claim.tenpai = [name == _ALL_TENPAI] * players
    return _ENDINGS.get(name, Ending.UNSTATED), claim


def win_claim(
    changes: Sequence[Any], detail: Sequence[Any], players: int, from_tenhou: bool
) -> Claim:
    """Only the payments are taken from other sites, whose words and yaku are not Tenhou's."""
    claim = Claim(_changes(changes, players)) if any(changes) else Claim()
    if not from_tenhou or len(detail) <= _SEATS_NAMED:  # editors leave out what they cannot tell
        return claim
    winner, _, liable, *texts = detail
    value, *lines = (unicodedata.normalize("NFKC", text[:_LONGEST_LINE]) for text in texts)
    claim.liable = NOBODY if liable == winner else whole_number(liable, 8)
    if match := _VALUE.fullmatch(value):
        fu, points, from_dealer, from_each = match.groups()
        payers = players - 1 if from_each else players - 2 if from_dealer else 1
        claim.points = whole_number(int(points) * payers + int(from_dealer or 0))
        claim.fu = whole_number(int(fu), 16) if fu else claim.fu
    if yaku := _yaku(lines):
        claim.yaku = yaku
    return claim


def _changes(values: Sequence[Any], players: int) -> Sequence[int]:
    return amounts(values, "a result's payment", players)


def _yaku(lines: Sequence[str]) -> bytearray | None:
    """The han of each yaku, unless one is in other words than Tenhou's."""
    han_of = bytearray(YAKU_COUNT)
    for line in lines:
        if not (match := _YAKU_LINE.fullmatch(line)) or match[1] not in _YAKU:
            return None
        han_of[_YAKU[match[1]]] += int(match[2] or YAKUMAN_HAN)
    return han_of if lines else None
