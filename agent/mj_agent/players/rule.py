"""`rule`, the baseline that plays by a few rules of thumb on the look-ahead features."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mj_agent.model.moves import members
from mj_agent.players import rng
from mj_agent.players.player import Flags, Integers, Moves, Player, Questions, register_player
from mj_engine.features.declarations import FEATURES
from mj_engine.hand.tiles import COPIES, EAST, FROM_END, KINDS, NORTH, RANKS, SUITS, WHITE
from mj_engine.rules.decisions import CHOICES, Choice

Bytes = NDArray[np.uint8]
Merits = NDArray[np.float32]
"""Of discarding each kind, counted in accepted tiles."""

FOLD_SHANTEN = 2  # against a riichi, give up a hand this far from tenpai
CHEAP_FOLD_SHANTEN = 1  # the same for a cheap hand
PUSH_DORA = 2  # a hand with fewer dora than this is cheap
DORA_WORTH = 3  # accepted tiles that it gives up to keep a dora
DANGER_COST = 2  # and, when pushing, for each step of `riichi_danger`
DAMA_HAN = 5  # no riichi if every wait is worth this many han without it
SIMPLES_STRAYS = 1  # call towards all simples with at most this many terminals and honours
FLUSH_STRAYS = 1  # and towards a flush with at most this many tiles of other suits
CALL_SHANTEN = 2  # open a hand for all simples only if that leaves this shanten or less
HOPEFUL_SHANTEN = 2  # nine terminals that are this near to a win are played out

# Each outweighs all that come after it.
_SAFETY, _YAKU, _SHANTEN = np.float32(4000), np.float32(1000), 250
_WORTH = {
    "keeps_shanten": _SHANTEN,
    "acceptance": 1,
    "regular_rank": 1,
    "good_acceptance": 0.5,
    "most_han": 1,
    "leaves_furiten": -2,
}
_VALUE_TILE, _VALUE_PAIR = np.float32(0.3), np.float32(4.3)  # for each han of their triplet

# Between equals: honours go first, then tiles from the outside in.
_USEFULNESS = (0.25 * FROM_END.clip(max=3)).astype(np.float32)

KEEPS, LOWERS = 2, 3  # what a `_gain` feature says of the shanten
NO_YAKU = 1  # a `_han` feature is this plus the han of a win, or 0 out of tenpai

KIND = np.arange(KINDS)
IS_ORPHAN = FROM_END <= 1
FLUSH_KINDS = (np.arange(SUITS)[:, None] == KIND // RANKS) | (KIND >= EAST)
"""`(3, 34)`: what a half flush in each suit may hold."""
CALLS = np.array([Choice.CHI_LOW, Choice.CHI_MIDDLE, Choice.CHI_HIGH, Choice.PON])
_IS_PON = (CALLS == Choice.PON)[:, None]
_LOWEST = np.array([[0], [-1], [-2], [0]])  # each call's meld, from the offered kind
_HIGHEST = np.array([[2], [1], [0], [0]])
_NAMES = [Choice(call).name.lower() for call in CALLS]


class Observations:
    """Some of a batch's rows. Copying is slow, so only the bytes that are asked for are read."""

    def __init__(self, features: Bytes, rows: Integers) -> None:
        self._features, self._rows = features, rows
        self._strips: dict[int, Bytes] = {}

    def only(self, rows: Integers) -> "Observations":
        return Observations(self._features, self._rows[rows])

    def plane(self, name: str) -> Bytes:
        """`(rows, 34)`; the viewer's own, if each seat has one."""
        strip, shift, mask = FEATURES.slots[name][0]
        if strip not in self._strips:
            self._strips[strip] = self._features[self._rows, strip * KINDS : (strip + 1) * KINDS]
        return self._strips[strip] >> np.uint8(shift) & np.uint8(mask)

    def scalar(self, name: str) -> Bytes:
        return self._features[:, FEATURES.scalar_bytes[name][0]][self._rows]

    @cached_property
    def honour_han(self) -> Bytes:
        """What a triplet of each kind is worth."""
        return self.plane("seat_wind") + self.plane("round_wind") + (KIND >= WHITE)

    @cached_property
    def has_value_triplet(self) -> Flags:
        concealed = (self.plane("hand") >= 3) & (self.honour_han > 0)
        return (self.scalar("melded_honours") > 0) | concealed.any(1)

    @cached_property
    def melds_are_simple(self) -> Flags:
        """Whether all simples can still be this hand's yaku."""
        spoiled = self.plane("melds")[:, IS_ORPHAN].any(1)
        return (self.scalar("open_tanyao") > 0) & ~spoiled

    @cached_property
    def flush_kinds(self) -> Flags:
        """The honours and the longest suit."""
        held = (self.plane("hand") + self.plane("melds"))[:, :EAST]
        return FLUSH_KINDS[held.reshape(-1, SUITS, RANKS).sum(2).argmax(1)]

    @cached_property
    def melds_are_flush(self) -> Flags:
        return np.where(self.flush_kinds, 0, self.plane("melds")).max(1) == 0

    def folds_at(self, shanten: NDArray[np.integer]) -> Flags:
        """Whether a hand of this shanten gives up, because of a riichi."""
        is_cheap = self.scalar("held_dora") < PUSH_DORA
        is_far = (shanten >= FOLD_SHANTEN) | (is_cheap & (shanten >= CHEAP_FOLD_SHANTEN))
        return (self.scalar("riichi_count") > 0) & is_far


@register_player("rule")
class RulePlayer(Player):
    """Fewest shanten, then most acceptance. Calls towards a yaku, declares riichi, and folds."""

    def __init__(self, noise: float = 0) -> None:
        """`noise` is the spread of what is added to each discard's merit, in accepted tiles."""
        self._noise = noise

    def decide(self, questions: Questions) -> Moves:
        actions = questions.actions
        legal = members(actions["legal_choices"], CHOICES).T
        obs = Observations(questions.features, np.arange(len(questions)))
        on_turn = legal[Choice.DISCARD]
        choices = np.where(on_turn, Choice.DISCARD.value, Choice.PASS.value)
        tiles = self.discards(questions)

        if len(rows := np.flatnonzero(legal[CALLS].any(0))):
            choices[rows] = _best_calls(obs.only(rows), legal[CALLS][:, rows])
        # Each of the rest overrules what stands above it.
        keeps_tenpai = (actions["legal_riichis"] >> tiles) & 1 == 1
        if len(rows := np.flatnonzero(legal[Choice.RIICHI] & keeps_tenpai)):
            choices[rows[_wants_riichi(obs.only(rows), tiles[rows])]] = Choice.RIICHI
        if len(rows := np.flatnonzero(legal[Choice.KAN] & on_turn)):
            rows = rows[_wants_kan(obs.only(rows), actions["legal_kans"][rows])]
            choices[rows] = Choice.KAN
            tiles[rows] = members(actions["legal_kans"][rows], KINDS).argmax(1)
        if len(rows := np.flatnonzero(on_turn & (actions["legal_kans"] >> NORTH & 1 == 1))):
            rows = rows[_wants_kita(obs.only(rows))]
            choices[rows], tiles[rows] = Choice.KAN, NORTH
        choices[legal[Choice.ABORT] & (obs.scalar("shanten") > HOPEFUL_SHANTEN)] = Choice.ABORT
        choices[legal[Choice.WIN]] = Choice.WIN
        return Moves.of(choices, tiles)

    def discards(self, questions: Questions) -> Integers:
        """The kind that it would let go, in the rows where it is the seat's turn."""
        kind_sets, tiles = questions.actions["legal_discards"], np.zeros(len(questions), np.int64)
        if len(rows := np.flatnonzero(kind_sets)):
            merits = _discard_merits(Observations(questions.features, rows))
            if self._noise:
                merits += self._noise * rng.normal(questions.keys()[rows], KINDS)
            tiles[rows] = np.where(members(kind_sets[rows], KINDS), merits, -np.inf).argmax(1)
        return tiles


def _wants_riichi(obs: Observations, tiles: Integers) -> Flags:
    discarded = np.arange(len(tiles)), tiles
    can_win = obs.plane("acceptance")[discarded] > 0
    return can_win & (obs.plane("least_han")[discarded] < NO_YAKU + DAMA_HAN)


def _wants_kan(obs: Observations, kinds: Integers) -> Flags:
    """A kan that costs no shanten, unless its dora could pay a riichi that it does not match."""
    is_harmless = (obs.scalar("riichi_count") == 0) | (obs.scalar("riichi") > 0)
    # The look-ahead speaks of the best of several kans, and does not say which that is.
    return is_harmless & (obs.scalar("kan_gain") >= KEEPS) & (np.bitwise_count(kinds) == 1)


def _wants_kita(obs: Observations) -> Flags:
    """Unless it costs shanten. With fewer than four norths, their "kan" can only be a kita."""
    norths = obs.plane("hand")[:, NORTH] + obs.plane("melds")[:, NORTH]
    return (norths < COPIES) & (obs.scalar("kan_gain") >= KEEPS)


def _best_calls(obs: Observations, legal: Flags) -> Integers:
    """A call or PASS for each row. `legal`, as the arrays here, is `(calls, rows)`.

    It calls only to get nearer to tenpai, and only with a yaku in sight.
    """
    shanten, gain, acceptance, han = (
        np.array([obs.scalar(f"{name}_{what}") for name in _NAMES], np.int16)
        for what in ("shanten", "gain", "acceptance", "han")
    )
    shanten -= 1  # the feature keeps 0 for an illegal call
    kind = obs.plane("offered").argmax(1)
    offered = np.arange(len(kind)), kind
    is_open = obs.scalar("calls") > 0

    makes_value = _IS_PON & (obs.honour_han[offered] > 0) & (obs.plane("hand")[offered] == 2)
    for_simples = (
        obs.melds_are_simple
        & ~(IS_ORPHAN[(kind + _LOWEST) % KINDS] | IS_ORPHAN[(kind + _HIGHEST) % KINDS])
        & (is_open | (obs.scalar("held_orphans") <= SIMPLES_STRAYS))
        & (is_open | (shanten <= CALL_SHANTEN))
    )
    for_flush = (
        obs.melds_are_flush & obs.flush_kinds[offered] & (obs.scalar("off_suit") <= FLUSH_STRAYS)
    )
    has_yaku = obs.has_value_triplet | for_simples | for_flush | (is_open & (han > NO_YAKU))
    helps = ((gain == LOWERS) & has_yaku) | ((gain >= KEEPS) & makes_value)
    is_tenpai = obs.scalar("shanten") == 0
    can_win = is_tenpai & (~is_open | (obs.scalar("best_han") > NO_YAKU))
    wanted = legal & helps & ~can_win & ~obs.folds_at(shanten)
    best = np.where(wanted, acceptance, -1).argmax(0)
    return np.where(wanted.any(0), CALLS[best], Choice.PASS.value)


def _discard_merits(obs: Observations) -> Merits:
    """Fewest shanten, then most acceptance; but a yaku comes first, and safety when folding."""
    hand = obs.plane("hand")
    dora = obs.plane("dora") + np.where(hand == 1, obs.plane("red_five"), 0)
    triplet_han = np.where(obs.plane("unseen") + hand >= 3, obs.honour_han, 0)
    merits = -_USEFULNESS - np.float32(DORA_WORTH) * dora
    merits -= triplet_han * np.where(hand == 2, _VALUE_PAIR, _VALUE_TILE)
    for name, worth in _WORTH.items():
        merits += np.float32(worth) * obs.plane(name)
    if len(rows := np.flatnonzero(obs.scalar("calls"))):
        merits[rows] += np.where(_towards_yaku(obs.only(rows)), _YAKU, 0)
    if len(rows := np.flatnonzero(obs.scalar("riichi_count"))):
        merits[rows] -= _risk(obs.only(rows))
    return merits


def _towards_yaku(obs: Observations) -> Flags:
    """For open hands: the discards that give tenpai with a yaku, or else bring a yaku nearer."""
    tenpai = obs.plane("most_han") > NO_YAKU
    flush_is_nearer = obs.scalar("off_suit") < obs.scalar("held_orphans")
    for_flush = obs.melds_are_flush & (flush_is_nearer | ~obs.melds_are_simple)
    strays = np.where(
        for_flush[:, None], ~obs.flush_kinds, IS_ORPHAN & obs.melds_are_simple[:, None]
    )
    needs_yaku = ~obs.has_value_triplet & ~tenpai.any(1)
    return tenpai | (strays & needs_yaku[:, None])


def _risk(obs: Observations) -> Merits:
    folds = obs.folds_at(obs.scalar("shanten"))
    cost = np.where(folds, _SAFETY, np.float32(DANGER_COST))
    return np.multiply(cost[:, None], obs.plane("riichi_danger"), dtype=np.float32)
