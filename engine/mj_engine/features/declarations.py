"""Every feature, declared once. Shapes, packing, channels, augmentation and docs follow from this.

A name never changes its meaning, range or channels: stored shards and checkpoints rely on that.
To add a feature, declare it under a new name and set `view.<name>` where its neighbours are set.
Values above a maximum are stored as the maximum.
"""

from mj_engine.features.layout import Feature, Layout, Plane, Scalar


def _each(first: int, last: int) -> tuple[int, ...]:
    return tuple(range(first, last + 1))


_AND_DISCARD = "after {} and the best discard"
_AFTER_CALL = [
    ("shanten", f"1 + the shanten {_AND_DISCARD}; 0 if it is not legal", 7, _each(1, 4)),
    ("gain", "What {} does to the shanten: 1 raises it, 2 keeps it, 3 lowers it", 3, _each(1, 3)),
    ("acceptance", f"Unseen tiles accepted {_AND_DISCARD}", 63, (1, 5, 9, 17)),
    ("han", "If {} gives tenpai: 1 + the han of the best ron; 1 means no yaku", 7, _each(1, 5)),
]


def _after_call(call: str, mirror: str | None = None) -> list[Feature]:
    words = call.replace("_", " ")
    return [
        Scalar(
            f"{call}_{name}", meaning.format(words), most, 1, bins, mirror and f"{mirror}_{name}"
        )
        for name, meaning, most, bins in _AFTER_CALL
    ]


_OWN_TILES: list[Feature] = [
    Plane("hand", "Concealed copies", 4, steps=_each(1, 4)),
    Plane("red_five", "The concealed hand has the red one"),
    Plane("drawn", "The tile just drawn"),
    Plane("offered", "The discard, kan or north that is up for a call"),
    Plane("dora", "How many indicators point at it", 3, steps=(1, 2)),
    Plane(
        "unseen", "Copies not in the own hand, rivers, melds or indicators", 4, steps=_each(1, 4)
    ),
    Plane("seat_wind", "The viewer's wind"),
    Plane("round_wind", "The round's wind"),
]

_RIVERS_AND_MELDS: list[Feature] = [
    Plane("river", "Copies discarded, called ones included", 3, seats=4, steps=(1, 2)),
    Plane("river_order", "The turn of its first discard", 31, seats=4, steps=(7,), scale=18),
    Plane(
        "river_recency",
        "3 for the latest discard, 2 within the latest three, 1 within the latest six",
        3,
        seats=4,
        steps=_each(1, 3),
    ),
    Plane(
        "from_hand",
        "Discarded from the hand, not tsumogiri: 3 the latest such, 2 the one before, else 1",
        3,
        seats=4,
        steps=_each(1, 3),
    ),
    Plane("riichi_tile", "The discard that declared riichi", seats=3),
    Plane("melds", "Copies in melds", 3, seats=4, steps=(1, 3)),
]

_SAFETY: list[Feature] = [
    Plane(
        "safe",
        "2 if a ron on it would be furiten; 1 if it passed since that hand last changed",
        2,
        seats=3,
        steps=(1, 2),
    ),
    Plane(
        "open_sides",
        "Two-sided waits on it that neither suji nor used-up tiles rule out",
        2,
        seats=3,
        steps=(1, 2),
    ),
    Plane(
        "riichi_danger",
        "Waits on it that the worst riichi may have: 2 for each two-sided, 1 for each other sort",
        7,
        steps=(1, 2, 3, 4, 6),
    ),
]

_NEARNESS = "7 for the most, then 6 to 1 within 1, 2, 4, 6, 10 or more tiles of it"
_LOOK_AHEAD: list[Feature] = [
    Plane("can_discard", "It may be discarded"),
    Plane("can_riichi", "It may be discarded with riichi"),
    Plane("can_kan", "It may make a kan or, as north with three players, be set aside"),
    Plane("keeps_shanten", "No discard leaves a lower shanten"),
    Plane(
        "keeps_regular",
        "3 less how far four sets and a pair are behind the best shanten, after this discard",
        3,
        steps=_each(1, 3),
    ),
    Plane("keeps_pairs", "The same for seven pairs", 3, steps=(2, 3)),
    Plane("keeps_orphans", "The same for thirteen orphans", 3, steps=(2, 3)),
    Plane("acceptance", "Unseen tiles that lower the shanten left by this discard", 127, 1, (), 64),
    Plane(
        "acceptance_rank",
        f"Acceptance among the discards that keep shanten: {_NEARNESS}",
        7,
        steps=_each(2, 7),
    ),
    Plane("regular_rank", "The same for four sets and a pair alone", 7, steps=(1, 3, 4, 5, 7)),
    Plane(
        "good_acceptance",
        "If this discard leaves one shanten: accepted tiles that give five or more winning tiles",
        31,
        scale=24,
    ),
    Plane("accepted", "Accepted by the hand; on its turn, after any discard of most acceptance"),
    Plane(
        "wait_han",
        "If an accepted tile is a wait: 1 + the han of a ron on it; 1 means no yaku",
        7,
        steps=(1, 2),
        scale=7,
    ),
    Plane("most_han", "The highest wait_han after this discard", 7, steps=(1, 2, 4), scale=7),
    Plane("least_han", "The lowest wait_han after this discard", 7, steps=(2,), scale=7),
    Plane("leaves_furiten", "After this discard, an accepted tile lies in the own river"),
]

_SITUATION: list[Feature] = [
    Scalar(
        "moment",
        "0 after a draw, 1 after a call, 2 a discard is offered, 3 a kan or a north",
        3,
        1,
        _each(0, 3),
    ),
    Scalar("offered_by", "The seat that offers the tile, or 0", 3, bins=_each(1, 3)),
    Scalar("offered_red", "The offered tile is a red five"),
    Scalar("red_fives", "The game has red fives"),
    Scalar("open_tanyao", "The game allows open tanyao"),
    Scalar("round_number", "0 for East 1, 4 for South 1", 11, bins=(0, 4, 8)),
    Scalar("rounds_left", "Deals after this one, without an extension", 7, bins=_each(0, 4)),
    Scalar("dealer", "The dealer's seat", 3, bins=_each(0, 3)),
    Scalar("honba", "Repeat counters", 7, bins=(1, 2, 3)),
    Scalar("sticks", "Riichi sticks on the table", 7, bins=(1, 2, 3)),
    Scalar("wall", "Draws left", 70, bins=(0, 1, 4, 8, 12, 20, 28, 36, 44, 52, 60, 66)),
    Scalar("turn", "The viewer's discards so far, plus 1", 24, bins=(1, 2, 3, 4, 6, 8, 11, 14)),
    Scalar("score", "Points ÷ 500", 160, seats=4, bins=(0, 4, 16, 40, 60, 80)),
    Scalar(
        "lead",
        "100 + the viewer's lead in points ÷ 200, rounded down",
        200,
        seats=3,
        bins=(0, 40, 60, 80, 90, 100, 110, 120, 140, 160),
    ),
    Scalar("rank", "The place by score; 0 is first", 3, seats=4, bins=_each(0, 3)),
    Scalar("riichi", "In riichi", seats=4),
    Scalar("riichi_count", "Opponents in riichi", 3, bins=(1, 2)),
    Scalar("ippatsu", "A win now would be ippatsu", seats=4),
    Scalar("calls", "Open melds", 4, seats=4, bins=_each(1, 3)),
    Scalar(
        "melded_dora",
        "Dora and red fives in melds, with norths set aside",
        7,
        seats=4,
        bins=_each(1, 3),
    ),
    Scalar("melded_honours", "Han from melded winds and dragons", 3, seats=4, bins=(1,)),
    Scalar("tsumogiri_streak", "Tsumogiri in a row", 7, seats=3, bins=(0, 1, 3)),
]

_OWN_HAND: list[Feature] = [
    Scalar(
        "held_dora", "Dora, red fives and norths set aside, melds included", 7, bins=_each(0, 4)
    ),
    Scalar("held_orphans", "Terminals and honours in the hand and its melds", 14, 1, _each(0, 4)),
    Scalar("off_suit", "Suited tiles outside the longest suit, melds included", 9, 1, _each(0, 5)),
    Scalar("pairs", "Kinds held twice or more", 7, bins=_each(0, 5)),
    Scalar("shanten", "On the seat's turn, after the best discard", 6, bins=_each(0, 4)),
    Scalar("regular_shanten", "The same for four sets and a pair", 8, bins=_each(0, 5)),
    Scalar("pairs_shanten", "The same for seven pairs; 7 with melds", 7, bins=_each(0, 4)),
    Scalar("orphans_shanten", "The same for thirteen orphans; 13 with melds", 13, 1, (0, 3, 4, 5)),
    Scalar("best_acceptance", "Unseen accepted tiles", 95, bins=(0, 3, 5, 7, 9, 13, 17, 25, 41)),
    Scalar("best_han", "The highest wait_han, or 0", 7, bins=_each(1, 6)),
    Scalar("furiten", "A ron is barred"),
    Scalar("win_han", "If a win is legal, its han without ura dora", 13, bins=(1, 3, 5)),
    *_after_call("chi_low", mirror="chi_high"),
    *_after_call("chi_middle"),
    *_after_call("chi_high", mirror="chi_low"),
    *_after_call("pon"),
    *_after_call("kan"),
]

BUILT_IN = Layout(
    [*_OWN_TILES, *_RIVERS_AND_MELDS, *_SAFETY, *_LOOK_AHEAD, *_SITUATION, *_OWN_HAND]
)

FEATURES = Layout(BUILT_IN.features.values())
"""Those, and after them any that plug-ins add."""

HIDDEN = Layout(
    [
        Plane("opponent_hand", "Concealed copies", 4, seats=3, steps=_each(1, 4)),
        Plane("opponent_red_five", "The concealed hand has the red one", seats=3),
        Plane("opponent_waits", "It would complete the hand, yaku or not", seats=3),
        Scalar("opponent_tenpai", "In tenpai", seats=3),
        Scalar("opponent_shanten", "Shanten", 6, seats=3, bins=_each(0, 3)),
        Scalar("opponent_furiten", "A ron is barred", seats=3),
    ]
)
