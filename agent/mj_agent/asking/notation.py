"""Tiles and winds as people type them."""

import re
import unicodedata
from urllib.parse import unquote

from mj_common.language import msg
from mj_engine.hand.tiles import EAST, FIRST_RED_FIVE, KINDS, RANKS

MAX_CHARACTERS = 1000

_HONOURS = dict(zip("eswnpfc", "1234567", strict=True)) | dict(
    zip("東东南西北白發発发中", "1123456667", strict=True)
)
_SUITS = {"m": 0, "萬": 0, "万": 0, "p": 1, "筒": 1, "s": 2, "索": 2, "z": 3}
_WINDS = ("e east 東 东 ton 1z", "s south 南 nan 2z", "w west 西 sha shaa 3z", "n north 北 pei 4z")

# These are spelled out before NFKC, which would make a circled pin a bare digit.
_SPELLED = {
    **{0x1F000 + place: f" {rank}z " for place, rank in enumerate("1234765")},
    **{
        0x1F007 + 9 * s + r: f" {r + 1}{suit} "
        for s, suit in enumerate("msp")
        for r in range(RANKS)
    },
    **{ord("①") + rank: f"{rank + 1}p " for rank in range(RANKS)},
    **{ord(numeral): str(rank) for rank, numeral in enumerate("一二三四五六七八九", 1)},
    ord("伍"): "5",
    ord("赤"): " r",
    **dict.fromkeys((0xFE0E, 0xFE0F, 0xFEFF, 0x200B), ""),
}
_GAP = r"[\s,;、・/]"
_STRAY_SIGN = re.compile(rf"(?!{_GAP})[\W_]")
_GROUP = re.compile(rf"(?P<digits>(?:r?[0-9]{_GAP}*)+r?)(?P<suit>[{''.join(_SUITS)}])?")
_RED_AFTER_SUIT = re.compile(r"5([mps])r(?=(5\d*([mps]))?)")
_ADDRESS = re.compile(r"(?i)\s*(?:https?://)?(?:www\.)?tenhou\.net/2\S*?[?&][pq]=([^&#\s]*)\S*\s*")
_CALLED = re.compile("[-=+－＝＋]")  # Majiang's marks: from the left, from across, from the right
_CLOSED_KAN = re.compile(r"(?i)[mpsz](?:(\d)\1{3}|[05]{4})")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)")
_KANJI = "一二三四五伍六七八九"
_NO_SUIT = r"(?![mpszMPSZｍｐｓｚ萬万筒索])"
_BARE_KANJI = re.compile(rf"(?:[赤r]?(?:[五伍]r?|[{_KANJI}]){_GAP}*+)++{_NO_SUIT}")
_BARE_DIGITS = re.compile(rf"(?:[赤r]?(?:[5５]r?|[0-9０-９]){_GAP}*+)++{_NO_SUIT}")
_LEADING_SUIT = re.compile(r"(?i)([mpsz]) ?((?:r?[0-9] ?)++r?)")
_SUIT_FIRST = re.compile(
    rf"[^\dmpsz]*+(?:[mpsz] ?(?:r?[0-9] ?)++r?(?:{_GAP}|[A-Z]|[^\x00-\x7f])*+)++"
)
_TWO_LETTERS = re.compile(r"\b(?:([ESWN])w|([WGR])d)\b")  # Ew is the east wind, Gd the green dragon


def read_tiles(text: str, *, japanese: bool = False) -> list[int]:
    """The tiles in the order written. Raises a ValueError that names what is not a tile.

    `japanese` takes bare digits as sou, as they are wherever `is_japanese` holds.
    """
    plain = _plain(text, _SPELLED)
    if address := _ADDRESS.fullmatch(text):
        return _read(unquote(address[1]), text)
    if sign := _STRAY_SIGN.search(plain):
        example = "m34p456s22345z1,p999-" if _CALLED.match(sign[0]) else "123m406p11z"
        raise _no_tile(sign[0], text, example)
    # s and p are honours too, so s123m456p is a south wind and more.
    if _SUIT_FIRST.fullmatch(plain) or (_SUIT_FIRST.fullmatch(plain.lower()) and _ends_bare(plain)):
        return _read(_LEADING_SUIT.sub(r"\2\1 ", plain), text)
    written = _BARE_DIGITS.sub(r"\g<0>s ", text) if japanese or is_japanese(text) else text
    return _read(_BARE_KANJI.sub(r"\g<0>m ", written), text)


def is_japanese(text: str) -> bool:
    """Whether the kind of numeral is the suit: 一二三 man, ①②③ pin, and 123 sou."""
    plain = _plain(text, {})
    if _BARE_KANJI.search(plain) or re.search("[①-⑨]", text):
        return True
    return bool(re.search("[０-９東南西北白發発中]", text)) and not re.search(
        "(?i)[mpsz萬万筒索]", plain
    )


def is_address(text: str) -> bool:
    """Whether it is of Tenhou's efficiency calculator, which writes the drawn tile last."""
    return bool(_ADDRESS.fullmatch(text))


def split_hand(text: str) -> tuple[str, list[str]]:
    """The concealed tiles, and the melds that Majiang writes after commas: m34p456z11,p999-."""
    concealed, *melds = (part.strip() for part in re.split("[,，]", text))
    if concealed.endswith("*"):
        raise ValueError(
            msg("the star says that the hand is in riichi, so it has no discard to choose")
        )
    if not all(_CALLED.search(meld) or _CLOSED_KAN.fullmatch(meld) for meld in filter(None, melds)):
        return text, []  # the commas only part the tiles
    if any(melds) and not all(melds):
        raise ValueError(
            msg(
                "a comma with no meld after it says that the hand has just called, and only a hand "
                "that has just drawn can be asked about"
            )
        )
    return concealed, [meld if _CALLED.search(meld) else f"[{meld}]" for meld in melds if meld]


def read_meld(text: str, *, japanese: bool = False) -> tuple[list[int], bool]:
    """Its tiles, and whether it is a closed kan, which stands in brackets."""
    closed = _BRACKETED.fullmatch(text.strip())
    written = closed[0][1:-1] if closed else _CALLED.sub("", text, count=1)
    if not (tiles := read_tiles(written, japanese=japanese)):
        raise ValueError(msg("a meld has no tiles"))
    return tiles, bool(closed)


def _no_tile(sign: str, text: str, example: str = "123m406p11z") -> ValueError:
    slots = {"sign": repr(sign), "text": repr(text), "example": example}
    return ValueError(msg("{sign} in {text} is not a tile; write as in {example}", **slots))


def _ends_bare(plain: str) -> bool:
    return bool(re.search(r"\dr?+(?!\s*[\dmpsz])", plain.lower()))


def _read(written: str, text: str) -> list[int]:
    plain = unicodedata.normalize("NFKC", written.translate(_SPELLED))
    plain = _TWO_LETTERS.sub(lambda name: name[1] or "PFC"["WGR".index(name[2])], plain).lower()
    plain = _RED_AFTER_SUIT.sub(_red_first, plain)
    tiles, at = [], 0
    while at < len(plain):
        if group := _GROUP.match(plain, at):
            tiles += _group(group)
            at = group.end()
            continue
        if plain[at] in _HONOURS:
            tiles.append(EAST + int(_HONOURS[plain[at]]) - 1)
        elif not re.match(_GAP, plain[at]):
            raise _no_tile(plain[at], text)
        at += 1
    return tiles


def read_wind(text: str) -> int:
    """0 for east."""
    word = _plain(text, {}).strip().lower().rstrip("家場场")
    for wind, names in enumerate(_WINDS):
        if word in names.split():
            return wind
    raise ValueError(msg("{text} is not a wind such as E, South or 西", text=repr(text)))


def read_round(text: str) -> int:
    """0 for `E` or `East 1`, 7 for `S4` or `南4局`."""
    plain = _plain(text, _SPELLED).strip()
    numbered = re.fullmatch(r"(\D+?)[\s-]*([1-4])\s*局?", plain)
    return 4 * read_wind(numbered[1]) + int(numbered[2]) - 1 if numbered else 4 * read_wind(text)


def _plain(text: str, spelled: dict[int, str]) -> str:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            msg("{count} characters are too many for tiles or a wind", count=f"{len(text):,}")
        )
    return unicodedata.normalize("NFKC", text.translate(spelled))


def _red_first(match: re.Match[str]) -> str:
    if match[2] and match[3] != match[1]:
        raise ValueError(
            msg(
                "in {text} either five could be the red one; write it as 0",
                text=match[0] + match[2],
            )
        )
    return f"0{match[1]}"


def _group(group: re.Match[str]) -> list[int]:
    digits = re.sub(_GAP, "", group["digits"])
    if not group["suit"]:
        raise ValueError(
            msg("{digits} has no suit after it: m, p, s, or z for the honours", digits=digits)
        )
    suit, tiles = _SUITS[group["suit"]], []
    for digit in re.sub("r[05]|5r", "0", digits):
        if digit == "r":
            raise ValueError(msg("in {text} only a five can be red", text=group[0]))
        kind = suit * RANKS + int(digit) - 1
        if suit * RANKS == EAST and not EAST <= kind < KINDS:
            raise ValueError(msg("{digit}z is not a tile: the honours are 1z to 7z", digit=digit))
        tiles.append(FIRST_RED_FIVE + suit if digit == "0" else kind)
    return tiles
