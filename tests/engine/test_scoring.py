"""Generated complete hands, valued by us and by the `mahjong` package."""

import random
from collections import Counter

from mahjong.hand_calculating.hand import HandCalculator
from mahjong.hand_calculating.hand_config import HandConfig, OptionalRules
from mahjong.meld import Meld

from mj_engine import EventType, Yaku
from mj_engine.hand.tiles import kind_set, kinds_in
from tests.engine.probes import value

POOLS = [
    kinds_in(kind_set(text))
    for text in (
        "123456789m123456789p123456789s1234567z",
        "123456789m123456789p123456789s",
        "123m123p123s",
        "1379m1379p1379s15z",
        "123456789p",
        "123456789s1567z",
        "19m19p19s",
        "1234567z",
        "23468s6z",
    )
]
ORPHANS = kinds_in(kind_set("19m19p19s1234567z"))
TENHOU = OptionalRules(has_open_tanyao=True, has_double_yakuman=False)


def groups_of(dice):
    """The groups of a complete hand, each with how it was melded or None."""
    pool, form = dice.choice(POOLS), dice.random()
    if form < 0.01:
        return [([*ORPHANS, dice.choice(ORPHANS)], None)]
    if form < 0.02:
        return [([0, 0, *range(9), 8, 8, dice.randrange(9)], None)]
    if form < 0.1 and len(pool) >= 7:
        return [([kind] * 2, None) for kind in dice.sample(pool, 7)]
    groups, openness, runs = [([dice.choice(pool)] * 2, None)], dice.choice([0, 0.5]), dice.random()
    kans = dice.choice([0.05, 0.05, 0.8])
    for _ in range(4):
        kind, is_open = dice.choice(pool), dice.random() < openness
        if kind < 27 and kind % 9 < 7 and dice.random() < runs * 1.5:
            groups.append(([kind, kind + 1, kind + 2], EventType.CHI_LOW if is_open else None))
        elif dice.random() < kans:
            groups.append(([kind] * 4, EventType.OPEN_KAN if is_open else EventType.CLOSED_KAN))
        else:
            groups.append(([kind] * 3, EventType.PON if is_open else None))
    return groups


def their_value(groups, kind, config):
    ids = {kind: list(range(4 * kind, 4 * kind + 4)) for kind in range(34)}
    tiles, melds = [], []
    for kinds, meld in groups:
        own = [ids[each].pop() for each in kinds]
        tiles += own
        if meld:
            sort = {EventType.CHI_LOW: Meld.CHI, EventType.PON: Meld.PON}.get(meld, Meld.KAN)
            melds.append(Meld(sort, own, opened=meld != EventType.CLOSED_KAN))
        elif kind in kinds:
            winning = own[kinds.index(kind)]
    return HandCalculator.estimate_hand_value(tiles, winning, melds, config=config)


def test_scoring_equals_the_mahjong_package():
    dice, seen, compared = random.Random(0), Counter(), 0
    while compared < 12_000:
        groups = groups_of(dice)
        if max(Counter(kind for kinds, _ in groups for kind in kinds).values()) > 4:
            continue
        compared += 1
        kind = dice.choice([kind for kinds, meld in groups if not meld for kind in kinds])
        is_closed = all(meld in (None, EventType.CLOSED_KAN) for _, meld in groups)
        tsumo, riichi = dice.random() < 0.5, is_closed and dice.random() < 0.5
        winds = 27 + dice.randrange(4), 27 + dice.randrange(3)
        config = HandConfig(
            tsumo, riichi, player_wind=winds[0], round_wind=winds[1], options=TENHOU
        )
        theirs = their_value(groups, kind, config)

        called = [meld not in (None, EventType.CLOSED_KAN) for _, meld in groups]
        tiles = [k for (kinds, _), skip in zip(groups, called, strict=True) for k in kinds[skip:]]
        melds = [(meld, kinds[0]) for kinds, meld in groups if meld]
        ours = value(tiles, melds, kind, tsumo, *winds, riichi << Yaku.RIICHI, 0, True)
        if theirs.error:
            assert (theirs.error, ours.han) == ("no_yaku", 0), groups
            continue
        shares = (2 if tsumo else 6) if winds[0] == 27 else (2 if tsumo else 4)
        assert -(-ours.base * shares // 100) * 100 == theirs.cost["main"], (
            groups,
            kind,
            theirs.yaku,
        )
        assert ours.han == theirs.han, (groups, kind, theirs.yaku)
        assert ours.yakuman or ours.fu == theirs.fu, (groups, kind, theirs.fu_details)
        seen.update(yaku for yaku in Yaku if ours.yaku >> yaku & 1)

    by_moment = "IPPATSU CHANKAN RINSHAN HAITEI HOUTEI DOUBLE_RIICHI RENHOU TENHOU CHIIHOU"
    not_dealt = {*by_moment.split(), "ROUND_NORTH", "DORA", "URA", "RED_FIVE"}
    assert {yaku.name for yaku in Yaku if not seen[yaku]} == not_dealt
