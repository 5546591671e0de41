import shlex
import sys

import numpy as np
import polars as pl
import pytest

from mj_agent import Questions, load_player, play_match, save_model
from mj_agent.arena.interval import is_clear, mean_interval
from mj_agent.arena.match import Match
from mj_agent.commands.arena import main
from mj_common.intervals import student_quantile
from mj_engine import Simulator
from mj_etl.formats import recognise, replay_log
from tests.agent.matches import BRIEF, BRIEFLY, FOUR_DEALS


@pytest.fixture
def arena(run, tmp_path):
    return lambda *arguments, code=0: run(main, *arguments, "--data", tmp_path, code=code)


@pytest.mark.parametrize("player", ["rule", "starter"])
def test_equal_deterministic_players_are_exactly_even(arena, player):
    result = arena(player, player, "--games", 7, *BRIEFLY)
    assert (result["games"], result["mean_rank"], result["ci95"]) == (8, 2.5, [2.5, 2.5])


def test_bf16_reaches_every_model_and_turns_few_moves():
    questions = Questions.of(Simulator(range(300)).pending)
    exact, (quick,) = load_player("starter"), load_player("100%starter", precision="bf16").parts()
    assert (exact.judge(questions, 1).tile_logits != quick.judge(questions, 1).tile_logits).any()
    assert (exact.decide(questions).tiles == quick.decide(questions).tiles).mean() > 0.95


def test_long_names_are_cut_in_the_tables_and_given_below(arena):
    mixture = "50%rule@noise=0.000000000001,50%random"
    lines = arena(mixture, "rule", "--games", 8, *BRIEFLY)["said"].splitlines()
    assert [len(line.split()) for line in lines if line.startswith("…1,50%random (1)")] == [11, 7]
    assert f"(1) {mixture}" in lines and "(2) rule@noise=0.000000000001" in lines


def test_rule_beats_random(arena):
    result = arena("rule", "random", "--games", 200)
    assert result["ci95"][1] < 1.1
    assert result["placements"][0] > 0.9 and result["opponent"]["rates"]["win"] < 0.02


def test_intervals_of_equal_sampling_players_cover_an_even_result():
    player = load_player("rule@noise=4")
    match = play_match(player, player, 4000, rules=BRIEF)
    parts = match.seats.with_columns(part=pl.col("game") // 20).partition_by("part")
    intervals = np.array([Match(seats, match.rounds).ci95 for seats in parts])
    covered = (intervals[:, 0] <= 2.5) & (intervals[:, 1] >= 2.5)
    assert len(covered) == 200 and 0.9 < covered.mean() < 0.99


def test_a_few_seeds_that_happen_to_agree_give_no_certainty():
    low, high = mean_interval(np.array([3.5, 3.5]))
    assert low < 2.5 < high
    assert mean_interval(np.array([2.0, 2.0]), players=3) == (2, 2)


def test_students_quantiles():
    published = {1: 12.706, 5: 2.571, 9: 2.262, 30: 2.042, 1000: 1.962, 10**7: 1.96}
    assert {n: student_quantile(n) for n in published} == pytest.approx(published, abs=0.0005)


def test_a_match_is_the_same_at_any_batch_size_and_another_seed_is_not():
    players = load_player("50%random,50%rule@noise=2"), load_player("rule@noise=1")
    first, second = (play_match(*players, 12, 3, rules=BRIEF, tables=tables) for tables in (5, 12))
    assert first.seats.equals(second.seats) and first.rounds.equals(second.rounds)
    assert set(first.seats["seed"]).isdisjoint(
        play_match(*players, 12, 4, rules=BRIEF).seats["seed"]
    )


@pytest.mark.parametrize("format", ["mjlog", "mjai"])
def test_the_tables_agree_with_the_saved_games(arena, tmp_path, format):
    result = arena(
        "rule@noise=2", "rule", "--games", 8, "--save", tmp_path / "games", "--format", format
    )
    seats, rounds = (
        pl.read_parquet(f"{result['results']}/{name}.parquet") for name in ("seats", "rounds")
    )
    logs = [path.read_bytes() for path in sorted((tmp_path / "games").iterdir())]
    assert (len(logs), len(seats)) == (8, 32)
    for number, data in enumerate(logs):
        assert recognise(data) == format
        game, played = replay_log(data, format, decisions=False)
        own = seats.filter(game=number)
        assert [player.name for player in game.players] == own["player"].to_list()
        assert own["challenger"].arg_true().to_list() == [number % 4]
        assert (tuple(own["score"]), tuple(own["rank"])) == (played.scores, played.ranks)
        assert own["won"].to_list() == [
            (played.results["winner"] == seat).sum() for seat in range(4)
        ]
        changes = (
            rounds.filter(game=number).group_by("seat").agg(pl.col("change").sum()).sort("seat")
        )
        last = played.results[-1]
        assert (25000 + changes["change"]).to_list() == (last["scores"] + last["changes"]).tolist()
    challenger = seats.filter("challenger")
    assert result["mean_rank"] == challenger["rank"].mean()
    assert result["rates"]["riichi"] == challenger["riichi"].sum() / challenger["rounds"].sum()


def test_the_same_command_keeps_what_it_wrote_for_an_earlier_model(arena, tmp_path, random_model):
    def played(seed):
        save_model(random_model(seed=seed), tmp_path / "model")
        flags = "--games", 4, *BRIEFLY, "--save", tmp_path / "games"
        arena(tmp_path / "model", "rule", *flags)
        return {f: f.read_bytes() for f in tmp_path.glob("[ag]*/**/*") if f.is_file()}

    first = played(0)
    assert len(first) == 6 and played(0) == first
    both = played(1)
    assert len(both) == 12 and first.items() <= both.items()


def test_a_blind_test_records_who_played(arena):
    result = arena("25%rule,75%random", "random", "--games", 200, *FOUR_DEALS)
    rule, random = result["variants"]["rule"], result["variants"]["random"]
    assert 30 < rule["seats"] < 70 and rule["seats"] + random["seats"] == 200
    assert rule["ci95"][1] < 1.4 and random["ci95"][0] < 2.5 < random["ci95"][1]

    result = arena("random", "25%rule,75%random", "--games", 80, "--mix-per", "round", *FOUR_DEALS)
    rule, random = (result["opponent"]["variants"][name] for name in ("rule", "random"))
    assert rule["rates"]["win"] > 0.3 > 0.02 > random["rates"]["win"] and "mean_rank" not in rule


def test_a_round_robin(arena):
    result = arena("rule", "random", "rule@noise=300", "--games", 16, *FOUR_DEALS)
    ranks = {(m["player"], m["opponent"]["player"]): m["mean_rank"] for m in result["matches"]}
    assert len(ranks) == 6 and ranks["rule", "random"] < 1.5 and ranks["random", "rule"] > 3
    assert "3 rule@noise=300" in result["said"]
    first, second, _ = result["comparison"]
    assert first["mean_rank"] == (ranks["rule", "random"] + ranks["rule", "rule@noise=300"]) / 2
    gap = ranks["random", "rule@noise=300"] - ranks["rule", "rule@noise=300"]
    assert second["minus_first"]["mean_rank"] == gap


def test_players_against_one_opponent_are_compared_seed_by_seed(arena):
    players, flags = ("rule@noise=1", "rule@noise=1", "random"), ("--games", 40, *BRIEFLY)
    result = arena(*players, "--against", "rule", *flags)
    first, same, worse = result["comparison"]
    alone = arena(players[0], "--against", "rule", *flags)
    assert first["mean_rank"] == result["mean_rank"] == alone["mean_rank"]
    assert first["ci95"] == pytest.approx(alone["ci95"]) and first["ci95"][0] < first["ci95"][1]
    assert same["minus_first"] == {"mean_rank": 0, "ci95": [0, 0], "verdict": "not shown"}
    seats = pl.read_parquet(f"{result['results']}/seats.parquet").filter("challenger")
    ranks = seats.sort("match", "game")["rank"].to_numpy().reshape(3, 10, 4).mean(2)
    gaps = ranks[2] - ranks[0]
    margin = 2.26216 * gaps.std(ddof=1) / 10**0.5
    ends = pytest.approx([gaps.mean() - margin, gaps.mean() + margin], abs=1e-5)
    assert worse["minus_first"]["ci95"] == ends and worse["minus_first"]["verdict"] == "weaker"
    assert "settings" not in result
    assert "--until-sure" in arena(*players, "--against", "rule", "--until-sure", code=2)["error"]


@pytest.mark.parametrize(
    ("kind", "flags"), [("mjai", ""), ("mjai-array", ""), ("mjai-each", "--always-reply")]
)
def test_our_bot_as_a_guest_plays_as_it_does_at_home(kind, flags):
    bot = shlex.quote(f"{sys.prefix}/bin/mj-bot")
    guest, rule = load_player(f"{kind}:{bot} --model rule {flags}"), load_player("rule")
    away, home = (play_match(each, rule, 4, 3, rules=BRIEF) for each in (guest, rule))
    assert away.rounds.equals(home.rounds) and home.rounds["round"].max() >= 2


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("import sys; sys.exit('out of memory')", "exited with code 1 (out of memory)"),
        ("import time; time.sleep(60)", "did not answer within 2 seconds"),
        ("""print('{"type": "hora", "actor": 2}'); input()""", "a reply that is no move"),
        ("print('hello'); input()", "no JSON object (hello)"),
        ("""print('{"type": "hora"}'); input()""", "made an illegal move, in row 0"),
        ("""print('{"type": "dahai", "pai": "0z"}'); input()""", "a reply that is no move"),
    ],
)
def test_a_guests_fault_is_reported_by_name(arena, tmp_path, program, cause):
    (tmp_path / "faulty.py").write_text(program)
    guest = f"mjai:{shlex.join([sys.executable, '-u', str(tmp_path / 'faulty.py')])}"
    error = arena(guest, "rule", "--timeout", 2, code=1)["error"]
    assert cause in error and "faulty.py" in error


def test_wrong_usage(arena):
    assert "refused" in arena("rule", "rule", "--games", "x", code=2)["error"]
    assert "two players" in arena("rule", code=2)["error"]
    assert "--games" in arena("rule", "rule", "--games", 0, code=2)["error"]
    assert "cannot be started" in arena("mjai:/no/such/bot", "rule", code=1)["error"]


def test_until_sure_stops_early_and_counts_whole_seeds_from_the_first(arena):
    result = arena("rule", "random", "--until-sure", "--games", 240, *FOUR_DEALS)
    assert result["verdict"] == "stronger" and result["games"] < 200
    assert result["ci95"][1] < 2.5 < result["opponent"]["ci95"][0]
    fixed = arena("rule", "random", "--games", result["games"], *FOUR_DEALS)
    assert (fixed["mean_rank"], fixed["rates"]) == (result["mean_rank"], result["rates"])
    assert fixed["ci95"][1] < result["ci95"][1]
    even = arena("rule", "rule", "--until-sure", "--games", 40, *BRIEFLY)
    assert (even["games"], even["verdict"]) == (40, "not shown")


@pytest.mark.parametrize(("gain", "least", "most"), [(0, 0, 0.05), (0.05, 0.95, 1)])
def test_looking_again_and_again_finds_a_gain_only_where_there_is_one(gain, least, most):
    """Each game's rank is drawn anew, and the match is looked at ever less often."""
    random, looks = np.random.default_rng(0), np.unique(np.geomspace(1, 4000, 60).astype(int))
    shares = 0.25 + gain / 3 * np.array([1, 0, 0, -1])
    matches = random.choice([1, 2, 3, 4], (120, looks[-1], 4), p=shares).mean(2)
    called = [any(is_clear(ranks[:seeds]) for seeds in looks) for ranks in matches]
    assert least <= np.mean(called) <= most
