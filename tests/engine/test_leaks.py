"""A row holds nothing that its seat could not know."""

import numpy as np

from mj_engine import Choice, EventType, Rules, Simulator, replay_game
from mj_engine.compiling.jit import blank
from mj_engine.drivers.simulator.walls import tile_set
from mj_engine.drivers.spectator import Spectator, apply_trusted, observe_seat
from mj_engine.features.rows import empty_rows
from mj_engine.features.view import WORKSPACE
from mj_engine.rules.melds import tiles_from_hand
from mj_engine.rules.table import new_tables
from tests.games import answers, played_games

MASKS = ["legal_choices", "legal_discards", "legal_riichis", "legal_kans"]


def test_a_seat_that_is_shown_no_other_tile_computes_the_same_rows():
    compared = 0
    for game in played_games(4):
        played = replay_game(game)
        rows, events = played.decisions, game.events.view("<i8")
        for seat in range(4):
            spectator, done = Spectator(seat, game.rules), 0
            for row in np.flatnonzero(rows.actions["seat"] == seat):
                at = played.event_index[row]
                start = np.flatnonzero(game.events["type"][:at] == EventType.ROUND)[-1]
                news = slice(max(done, start), at)
                spectator.follow(events[news][game.events["type"][news] < EventType.URA].tolist())
                seen, done, compared = spectator.row(), at, compared + 1
                assert (seen.features[0] == rows.features[row]).all()
                assert seen.actions[MASKS][0] == rows.actions[MASKS][row]
    assert compared > 2000


def reshuffled(events, seat, random):
    """A round so far, with other tiles wherever the seat has not seen one."""
    events = events.copy()
    shown = np.zeros((4, 37), int)  # what each hand has let go, and so must have held
    for type, who, tile, flags, _ in events.tolist():
        if type in (EventType.DISCARD, EventType.ADDED_KAN):
            shown[who, tile] += 1
        elif EventType.CHI_LOW <= type <= EventType.CLOSED_KAN:
            np.add.at(shown[who], tiles_from_hand(type, tile, flags), 1)
    taken = np.isin(events["type"], (EventType.DEAL, EventType.DRAW))
    unseen = []
    for at in np.flatnonzero(taken & (events["seat"] != seat)):
        if shown[events["seat"][at], events["tile"][at]]:
            shown[events["seat"][at], events["tile"][at]] -= 1
        else:
            unseen.append(at)
    pool = np.bincount(tile_set(Rules()))
    kept = np.setdiff1d(np.flatnonzero(taken | (events["type"] == EventType.DORA)), unseen)
    pool -= np.bincount(events["tile"][kept], minlength=37)
    events["tile"][unseen] = random.permutation(np.repeat(np.arange(37), pool))[: len(unseen)]
    return events


def row_at_the_end(events, seat):
    """On a table that holds every tile; unchecked, since a reshuffled riichi is not in tenpai."""
    tables, rows = new_tables(1, Rules()), empty_rows(1)
    apply_trusted(tables, events)
    assert observe_seat(tables, seat, blank(1, WORKSPACE), rows, 0)
    return rows


def test_reshuffling_what_a_seat_cannot_see_changes_no_feature_or_mask():
    random, hidden_changed = np.random.default_rng(0), []
    for game in played_games(12):
        played = replay_game(game)
        for row in random.choice(len(played.decisions), 60, replace=False):
            action, at = played.decisions.actions[row], played.event_index[row]
            start = np.flatnonzero(game.events["type"][:at] == EventType.ROUND)[-1]
            seat = int(action["seat"])
            other = row_at_the_end(reshuffled(game.events[start:at], seat, random), seat)
            assert (other.features[0] == played.decisions.features[row]).all()
            assert other.actions[MASKS][0] == action[MASKS]
            hidden_changed.append((other.hidden[0] != played.decisions.hidden[row]).any())
    assert all(hidden_changed)


def test_a_row_does_not_depend_on_the_move_made():
    """The simulator writes its rows before any move exists, and replay after it."""
    simulator, asked, logs = Simulator(range(8), record=True), {}, {}
    while len(pending := simulator.pending):
        for game, action, features in zip(
            pending.game, pending.actions, pending.features, strict=True
        ):
            asked.setdefault((game, action["round"], action["seat"]), []).append(
                (action[MASKS].item(), features.tobytes())
            )
        ended = simulator.step(*answers(pending))
        logs.update(zip(ended.games["game"], ended.logs, strict=True))
    made = set()
    for game, log in logs.items():
        rows = replay_game(log).decisions
        for action, features in zip(rows.actions, rows.features, strict=True):
            assert (action[MASKS].item(), features.tobytes()) in asked[
                game, action["round"], action["seat"]
            ]
        made.update(rows.actions["choice"].tolist())
    assert made >= set(Choice) - {Choice.ABORT}


def test_an_open_kans_indicator_changes_nothing_at_the_discard_that_follows():
    found = 0
    for game in played_games(12):
        played, types = replay_game(game), game.events["type"]
        for row, at in enumerate(played.event_index):
            if types[at - 1] == EventType.DORA and types[at] == EventType.DISCARD:
                start = np.flatnonzero(types[:at] == EventType.ROUND)[-1]
                without = row_at_the_end(
                    game.events[start : at - 1].copy(), int(game.events["seat"][at])
                )
                assert (without.features[0] == played.decisions.features[row]).all()
                found += 1
    assert found > 10
