"""Judging moves by playouts: what is exact, what is unbiased, and what search may not know."""

import itertools
from functools import cache
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from mj_agent import load_player, play_match
from mj_agent.commands import arena
from mj_agent.players.player import Questions, streams
from mj_agent.search.choosing import Belief, choose
from mj_agent.search.costs import compare_all, review
from mj_agent.search.decision import WIN
from mj_agent.search.effort import USUAL_RATE, Effort
from mj_agent.search.measuring import Measurer, Trial
from mj_agent.search.playouts import PLAYOUT
from mj_agent.search.searcher import load_searcher
from mj_agent.search.sight import Sight
from mj_agent.search.worth import with_value_joined, worth_of
from mj_common.errors import UsageError
from mj_engine import RULESETS, Choice, EventType, Game, Rules, replay_game
from mj_engine.hand.tiles import NO_TILE, parse_tiles
from mj_engine.rules.events import event, event_array
from tests.engine.script import Round
from tests.games import played_games

PASS = Choice.PASS, NO_TILE
PINFU = "123m456p789s23s99p"  # 1,000 points by a ron on 1s or 4s
SANMA_PINFU = "123p456p789s23s99m"

searcher_for = cache(load_searcher)


def decision_at(round, seat, value="place"):
    row, searcher = round.row(seat), searcher_for(round.rules.players)
    sights = [Sight.after(event_array(round.events), round.rules, row.features, row.actions)]
    return searcher.decisions(sights, searcher.opinion(sights), worth_of(value, round.rules))[0]


def costs_at(round, seat, playouts=600, value="place"):
    decision = decision_at(round, seat, value)
    return compare_all(decision, playouts, searcher_for(round.rules.players))


def ron(number, scores, seat=1, hand=PINFU, **rules):
    """The seat before `seat` deals in, on its second discard."""
    players = rules.get("players", 4)
    before = players + (seat - 1 - number % 4) % players
    return Round({seat: hand}, f"dora=1z .{before} 1s", number=number, scores=scores, **rules), seat


ENDINGS = {
    "the last round, from first": (ron(7, [20_000, 40_000, 20_000, 20_000]), 1),
    "the last round, overtaking": (ron(7, [35_000, 34_000, 16_000, 15_000]), 1),
    "the last round, a tie lost": (ron(7, [35_000, 33_000, 17_000, 15_000]), 2),
    "the last round, from last": (ron(7, [40_000, 5000, 30_000, 25_000]), 4),
    "the last of an east-only game": (ron(3, [40_000, 20_000, 30_000, 10_000], hanchan=False), 3),
    "a seat goes under": (ron(1, [500, 30_000, 40_000, 29_500], seat=1), 2),
    "the last dealer stops": (ron(7, [20_000, 20_000, 25_000, 35_000], seat=3), 1),
    "an extra round reaches the target": (ron(8, [24_000, 29_500, 23_500, 23_000]), 1),
    "the extension runs out": (ron(11, [26_000, 23_000, 26_000, 25_000]), 4),
    "no extension": (ron(7, [26_000, 24_500, 26_000, 23_500], extension=False), 2),
    "three players": (ron(6, [50_000, 20_000, 35_000], hand=SANMA_PINFU, players=3), 3),
    "a tsumo": (
        (Round({1: PINFU}, "dora=1z .6 1s>", number=7, scores=[40_000, 21_000, 22_000, 17_000]), 1),
        2,
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_win_that_ends_the_game_has_its_exact_value_and_passing_is_measured_against_it(ending):
    (round, seat), place = ENDINGS[ending]
    decision, players = decision_at(round, seat), round.rules.players
    actor = int(decision.sights[0].table["round"]["actor"])
    events = event_array([*round.events, event(EventType.WIN, seat, value=actor)])
    replayed = replay_game(Game(events, round.rules))
    assert replayed.finished and replayed.ranks[seat] == place
    assert decision.final_places.tolist() == np.eye(4)[place - 1].tolist()

    searcher = searcher_for(players)
    costs = compare_all(decision, 500, searcher)
    best, other = next(iter(costs)), PASS if PASS in costs else next(m for m in costs if m != WIN)
    assert costs[WIN].final_place == place
    (played,) = searcher.run([Trial(decision, {decision.moves.index(other): 400})], stage=9)
    passing = next(iter(played.values()))["places"] @ np.arange(1, 5)
    measured = costs[other].places - costs[WIN].places
    margin = 2 * np.hypot(costs[other].margin + costs[WIN].margin, 2 * passing.std() / 20)
    assert measured == pytest.approx(passing.mean() - place, abs=margin + 1e-6)
    if place == 1:
        assert best == WIN == next(iter(compare_all(decision, 0, searcher)))
    if place == players:
        assert WIN not in (best, next(iter(compare_all(decision, 0, searcher))))


@pytest.mark.parametrize(
    "position",
    [
        ron(6, [20_000, 40_000, 20_000, 20_000]),
        ron(7, [26_000, 24_000, 26_000, 24_000]),  # nobody has the target
        ron(7, [40_000, 20_000, 25_000, 15_000], seat=3),  # the dealer is not first
        ron(7, [20_000, 20_000, 25_000, 35_000], seat=3, dealer_stop=False),
        ron(1, [500, 30_000, 40_000, 29_500], bankruptcy=False),
        ron(1, [1500, 30_000, 40_000, 28_500]),  # the dealer's ron leaves exactly 0
    ],
)
def test_a_win_after_which_the_game_goes_on_has_no_exact_value(position):
    decision = decision_at(*position)
    assert WIN in decision.moves and decision.final_places is None


def test_the_ura_dora_of_a_last_win_are_counted_over_the_unseen_tiles():
    script = "dora=1z .6 7z>7z* .3 6z .2 1s"  # riichi and pinfu are 2,000, and 3,900 with one more
    round = Round({1: PINFU}, script, number=7, scores=[36_000, 30_000, 18_000, 16_000])
    decision = decision_at(round, 1)
    unseen, pointing = decision.sights[0].unseen(), parse_tiles("912m3458p12678s9s")
    first = unseen[pointing].sum() / unseen.sum()
    assert decision.final_places.tolist() == pytest.approx([first, 1 - first, 0, 0])


def test_the_same_budget_gives_the_same_costs_on_any_number_of_threads():
    decision, found = decision_at(Round({0: "6678m3445p456s44z"}, "dora=1z .8 7s>"), 0), []
    for threads in 1, 3:
        found.append(compare_all(decision, 2400, Measurer(searcher_for(4).coach, threads)))
    assert found[0] == found[1] and all(cost.playouts for cost in found[0].values())


def test_what_a_place_is_worth_changes_the_best_move():
    """A win now is third for sure. Waiting may give more, or less."""
    round, seat = ron(7, [40_000, 17_500, 25_500, 17_000], hand="234m234p23s789s99p")
    assert next(iter(costs_at(round, seat, value="1,1,1,0"))) == WIN
    assert next(iter(costs_at(round, seat, 1500, value="1,1,0,0"))) != WIN


class Made(Measurer):
    """Playouts that are only noise about a known cost, so that the statistics can be checked."""

    def __init__(self, true_cost):
        self.true_cost, self.random = true_cost, np.random.default_rng(0)

    def run(self, trials, stage):
        return [{m: self._made(t.decision, m, n) for m, n in t.playouts.items()} for t in trials]

    def _made(self, decision, move, count):
        playouts = np.zeros(count, PLAYOUT)
        playouts["places"][:, 1] = self.true_cost(move) + self.random.normal(0, 0.2, count)
        return playouts

    def difference(self, playouts, rival, worth):
        lost = (playouts["places"] - rival["places"][: len(playouts)]) @ worth
        return float(lost.mean()), 0.2 * (2 / len(lost)) ** 0.5


@pytest.fixture(scope="module")
def decisions():
    (game,) = played_games(1, rules=Rules(hanchan=False))
    played, searcher = replay_game(game), searcher_for(4)
    sights = [Sight.in_game(game, played, row) for row in range(40)]
    return searcher.decisions(sights, searcher.opinion(sights), worth_of("place", game.rules))


def test_among_moves_that_are_all_as_good_hardly_a_game_has_a_mistake(decisions):
    made, moves = Made(lambda move: 0), [each.moves[1] for each in decisions]
    games = [review(decisions, moves, 30_000, made) for _ in range(40)]
    flagged = [any(f.costs[m].is_mistake for f, m in zip(g, moves, strict=True)) for g in games]
    losses = [sum(finding.loss for finding in game) for game in games]
    assert sum(flagged) <= 2 and abs(np.mean(losses)) < 3 * np.std(losses) / 40**0.5


def test_a_mistake_that_is_only_just_found_is_not_overcharged(decisions):
    made, moves = Made(lambda move: 0.035 * (move > 0)), [each.moves[1] for each in decisions]
    found = [
        f.costs[m]
        for _ in range(40)
        for f, m in zip(review(decisions, moves, 50_000, made), moves, strict=True)
    ]
    charged = [cost.places for cost in found if cost.is_mistake]
    assert 30 < len(charged) < len(found) / 2
    assert np.mean(charged) == pytest.approx(0.035, rel=0.2)


def test_noise_does_not_take_a_questions_advice_from_the_model(decisions):
    made = Made(lambda move: 0.002 * (move > 0))
    kept = [next(iter(compare_all(each, 10_000, made))) == each.moves[0] for each in decisions]
    assert np.mean(kept) >= 0.9


def test_the_margin_of_a_question_counts_how_its_made_up_positions_differ():
    playouts, rival = np.zeros((2, 28_000), PLAYOUT)
    playouts["sight"] = np.arange(28_000) % 28
    playouts["places"][:, 1] = 0.1 * (playouts["sight"] % 2)
    _, error = searcher_for(4).difference(playouts, rival, np.arange(4.0))
    assert error == pytest.approx(0.05 / 28**0.5)


def test_a_comparison_stops_once_it_is_clear(decisions):
    spent = []
    for cost in 0, 1:
        made, counts = Made(lambda move, cost=cost: cost * move), []
        made.run = lambda trials, stage, run=made.run, counts=counts: (
            counts.extend(sum(trial.playouts.values()) for trial in trials),
            run(trials, stage),
        )[1]
        choose([[Belief(decision)] for decision in decisions], 3000, made)
        spent.append(sum(counts))
    assert 0 < spent[1] < 0.6 * spent[0]


def test_search_makes_the_same_move_whatever_the_true_hands_are():
    player, found = load_player("strong@search=400"), []
    waits = "123m456m789m23p11z", "123m456m789m23s11z", "19m19p19s1234567z"
    for riichi in waits:
        script = "dora=2z 9p 6z>6z* 8s 8s 8p 7m 7m 7m 5s>"
        round = Round({0: "234p34678s888m34z", 1: riichi}, script)
        row, game = round.row(0), Game(event_array(round.events), round.rules)
        zero, searcher = np.zeros(1, int), player._searcher
        before = searcher.playouts
        with player.watching(lambda _, game=game: game):
            move = player.decide(Questions(row.features, row.actions, zero, streams(0, 0, 0), zero))
        decision = decision_at(round, 0)
        found.append((np.ravel(move).tolist(), compare_all(decision, 300, searcher_for(4))))
        assert searcher.playouts > before
    assert found[0] == found[1] == found[2]


def test_a_time_gives_playouts_though_finding_their_pace_took_all_of_it(decisions, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(0, 60).__next__)
    monkeypatch.setattr("mj_agent.search.measuring.time", clock)
    with load_searcher(4).spending(Effort(seconds=0.5), 0, decisions) as budget:
        assert budget == 0.5 * USUAL_RATE / 10


def test_a_player_that_searches_plays_in_the_arena_on_its_threads(run, tmp_path, monkeypatch):
    (rules := tmp_path / "rules.toml").write_text('preset = "tenhou3"\nstarting_score = 1000')
    monkeypatch.setattr("mj_agent.arena.match.play_match", playing := Mock(wraps=play_match))
    flags = "--rules", rules, "--games", 3, "--threads", 5, "--data", tmp_path
    assert run(arena.main, "starter3@search=60", "rule", *flags)["games"] == 3  # a win ends each
    searcher = playing.call_args.args[0]._searcher
    assert searcher.playouts and searcher.threads == 5
    refused = run(arena.main, "strong@search=9@temperature=1", "rule", "--data", tmp_path, code=2)
    assert "takes no temperature" in refused["error"]


@pytest.mark.parametrize(
    ("value", "rules", "points"),
    [
        ("place", "tenhou", (3, 2, 1, 0)),
        ("1 2 3 4", "tenhou", (3, 2, 1, 0)),
        ("+90, 45, 0, −135", "tenhou", (90, 45, 0, -135)),
        ("phoenix:7", "tenhou", (90, 45, 0, -135)),
        ("Phoenix 7 dan", "tenhou", (90, 45, 0, -135)),
        ("tokujou4", "tenhou", (75, 30, 0, -90)),
        ("jade:master2", "majsoul", (125, 60, -5, -195)),
        ("1,0,0", "tenhou3", (1, 0, 0)),
    ],
)
def test_a_value_is_scaled_to_places(value, rules, points):
    lost = (points[0] - np.array(points)) / (points[0] - points[-1]) * (len(points) - 1)
    assert worth_of(value, RULESETS[rules])[: len(points)] == pytest.approx(lost)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("phoenix", "is not known"),
        ("phoenix:11", "is not known"),
        ("3,2,1", "each of 4 places"),
        ("1,1,1,1", "in order"),
        ("90,0,45,-135", "in order"),
    ],
)
def test_a_value_that_cannot_be_is_refused(value, words):
    with pytest.raises(UsageError, match=words):
        worth_of(value, Rules())


def test_a_values_numbers_may_be_typed_apart():
    typed = "--value", "90", "45", "0", "-135", "game.xml", "--seat", "2"
    assert with_value_joined(typed) == ["--value=90 45 0 -135", "game.xml", "--seat", "2"]
