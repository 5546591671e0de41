"""The order in which `rule` weighs its choices."""

import numpy as np

from mj_agent.model.moves import members
from mj_agent.players import rng
from mj_agent.players.player import Flags, Integers, Moves, Player, Questions, register_player
from mj_agent.players.rule.calls import CALLS, best_calls
from mj_agent.players.rule.discards import discard_merits
from mj_agent.players.rule.observations import KEEPS, NO_YAKU, Observations
from mj_agent.players.rule.style import DAMA_HAN, HOPEFUL_SHANTEN
from mj_engine.hand.tiles import COPIES, KINDS, NORTH
from mj_engine.rules.decisions import CHOICES, Choice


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
            choices[rows] = best_calls(obs.only(rows), legal[CALLS][:, rows])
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
            merits = discard_merits(Observations(questions.features, rows))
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
