"""What a seat sees. Of the other seats this reads rivers, melds and riichi, never `hand.counts`."""

from typing import Any

import numpy as np

from mj_engine.compiling.bits import members, only_if, size
from mj_engine.compiling.jit import Record, inner
from mj_engine.features.look_ahead import look_ahead
from mj_engine.features.planes import add_plane, mark
from mj_engine.features.safety import see_safety, see_unseen
from mj_engine.features.view import View, Workspace, pack_features, pack_hidden
from mj_engine.hand.hand import Hand, count_in, is_red, kind_of, melded_triplets
from mj_engine.hand.scoring import yakuhai_han
from mj_engine.hand.shanten import shanten
from mj_engine.hand.tiles import HONOURS, MAN, NO_TILE, NORTH, ORPHANS, PIN, SOU
from mj_engine.rules.legal import Legal
from mj_engine.rules.table import (
    Phase,
    Seat,
    Table,
    deals_left,
    has_drawn_tile,
    is_furiten,
    is_offering,
    rank_of,
    round_wind,
    seat_after,
    seat_wind,
    steps_between,
)
from mj_engine.rules.winning import open_dora


@inner
def observe(table: Table, seat: int, moves: Legal, work: Workspace, row: Any) -> None:
    """Pack the features of a seat, whose legal moves are `moves`, into `row`."""
    view = work.features
    _see_moment(table, seat, view)
    _see_game(table, seat, view)
    _see_own_hand(table, seat, view)
    for place in range(table.players):
        _see_river(table.round.seats[seat_after(table, seat, place)], place, view)
        _see_seat(table, seat_after(table, seat, place), place, view)
    unseen = see_unseen(table, seat, view)
    see_safety(table, seat, unseen, view)
    look_ahead(table, seat, moves, unseen, work)
    pack_features(view, row)


@inner
def observe_hidden(table: Table, seat: int, work: Workspace, row: Any) -> None:
    """Pack what a seat may not know of the other hands into `row`."""
    view = work.hidden
    for place in range(table.players - 1):
        player = table.round.seats[seat_after(table, seat, 1 + place)]
        add_plane(view.opponent_hand[place], player.hand.counts, 1)
        mark(view.opponent_red_five[place], player.hand.reds, 1)
        mark(view.opponent_waits[place], player.waits, 1)
        view.opponent_tenpai[place] = player.waits != 0
        view.opponent_shanten[place] = shanten(player.hand)
        view.opponent_furiten[place] = is_furiten(player)
    pack_hidden(view, row)


@inner
def _see_moment(table: Table, seat: int, view: View) -> None:
    round = table.round
    if is_offering(table):
        view.moment = 2 if round.phase == Phase.DISCARD_OFFERED else 3
        view.offered[kind_of(round.tile)] = 1
        view.offered_by = steps_between(table, seat, round.actor)
        view.offered_red = is_red(round.tile)
    elif round.tile == NO_TILE:
        view.moment = 1
    elif has_drawn_tile(table):
        view.drawn[kind_of(round.tile)] = 1
    view.wall = round.wall
    view.turn = round.seats[seat].discards + 1
    for index in range(round.indicators_shown):
        view.dora[round.dora_kinds[index]] += 1


@inner
def _see_game(table: Table, seat: int, view: View) -> None:
    view.red_fives, view.open_tanyao = table.rules.red_fives, table.rules.open_tanyao
    view.round_number = table.number
    view.rounds_left = deals_left(table)
    view.honba, view.sticks = table.honba, table.sticks
    view.dealer = steps_between(table, seat, table.dealer)
    view.seat_wind[seat_wind(table, seat)] = 1
    view.round_wind[round_wind(table)] = 1
    for place in range(1, table.players):
        other = seat_after(table, seat, place)
        view.lead[place - 1] = 100 + (table.scores[seat] - table.scores[other]) // 200
        view.riichi_count += 1 if table.round.seats[other].riichi else 0


@inner
def _see_own_hand(table: Table, seat: int, view: View) -> None:
    player = table.round.seats[seat]
    hand = player.hand
    add_plane(view.hand, hand.counts, 1)
    mark(view.red_five, hand.reds, 1)
    view.held_dora = open_dora(table, hand)
    view.held_orphans = count_in(hand, ORPHANS)
    man, pin, sou = count_in(hand, MAN), count_in(hand, PIN), count_in(hand, SOU)
    view.off_suit = man + pin + sou - max(man, pin, sou)
    view.pairs = size(hand.paired)
    view.furiten = is_furiten(player)


@inner
def _see_river(player: Seat, place: int, view: View) -> None:
    river = player.river
    add_plane(view.river[place], river.counts, 1)
    add_plane(view.river_order[place], river.first_turns, 1)
    for count in (1, 3, 6):
        mark(view.river_recency[place], _latest_kinds(river, player.discards, count), 1)
    for kinds in (river.from_hand, river.last_two_from_hand, river.last_from_hand):
        mark(view.from_hand[place], kinds, 1)
    if place:
        view.tsumogiri_streak[place - 1] = river.tsumogiri_streak
        mark(view.riichi_tile[place - 1], river.declared_riichi, 1)


@inner
def _latest_kinds(river: Record, discards: int, count: int) -> int:
    """The kinds of the last `count` of the river's `discards`."""
    kinds = 0
    for age in range(count):  # a fixed count, which the processor can predict
        kinds |= only_if(discards > 0, river.kinds[np.uint64(max(discards - 1 - age, 0))])
    return kinds


@inner
def _see_seat(table: Table, seat: int, place: int, view: View) -> None:
    player = table.round.seats[seat]
    view.score[place] = table.scores[seat] // 500
    view.rank[place] = rank_of(table, seat)
    view.riichi[place], view.ippatsu[place] = player.riichi, player.ippatsu
    if player.hand.melds or player.hand.norths:
        _see_melds(table, seat, player.hand, place, view)


@inner
def _see_melds(table: Table, seat: int, hand: Hand, place: int, view: View) -> None:
    view.calls[place] = hand.calls
    add_plane(view.melds[place], hand.melded, 1)
    view.melded_dora[place] = size(hand.melded_reds) + hand.norths
    for index in range(table.round.indicators_shown):
        dora = table.round.dora_kinds[index]
        view.melded_dora[place] += hand.melded[dora] + (hand.norths if dora == NORTH else 0)
    for kind in members(melded_triplets(hand) & HONOURS):
        view.melded_honours[place] += yakuhai_han(kind, seat_wind(table, seat), round_wind(table))
