"""The hands that search deals, and the playouts from them."""

import numpy as np
import pytest
import torch

from benchmarks import hands
from mj_agent.model.starters import COACHES
from mj_agent.players.model import ModelPlayer
from mj_agent.players.player import Questions
from mj_agent.search.coach import load_coach
from mj_agent.search.hands import blocks
from mj_agent.search.hands.dealing import Dealer
from mj_agent.search.playouts import play_out
from mj_agent.search.sight import Sight
from mj_engine import FEATURES, HIDDEN, RULESETS, Rules, Simulator, replay_game
from mj_engine.drivers.simulator.referee import MATCH
from mj_engine.drivers.simulator.tables import Tables
from mj_engine.drivers.simulator.walls import tile_set
from mj_engine.hand.tiles import KINDS
from tests.games import played_games


def sights_of(rules, games=2, every=9):
    for game in played_games(games, rules=rules):
        played = replay_game(game)
        yield from (Sight.in_game(game, played, r) for r in range(0, len(played.decisions), every))


def test_a_real_hand_is_spelled_with_its_own_tiles_and_its_shanten():
    rows = replay_game(played_games(1)[0]).decisions
    held, shantens = (
        HIDDEN.unpack(rows.hidden, f"opponent_{name}").astype(int) for name in ("hand", "shanten")
    )
    forms, spelled = np.empty(shantens.shape, int), np.empty((*shantens.shape, 13), int)
    offers = np.zeros((*spelled.shape, blocks.MOST_CHOICES), np.uint8)
    blocks.spell(
        held, shantens, FEATURES.unpack(rows.features, "unseen"), 0, forms, spelled, offers
    )
    known = forms != blocks.NONE
    kinds = np.where(spelled[..., None] == blocks.NONE, blocks.NONE, blocks.KINDS_OF[spelled])
    assert known.mean() > 0.97 and (blocks.SHANTEN_OF[forms] == shantens)[known].all()
    assert ((kinds[..., None] == np.arange(KINDS)).sum((2, 3)) == held)[known].all()
    waits = (HIDDEN.unpack(rows.hidden, "opponent_waits").astype(int) << np.arange(KINDS)).sum(2)
    first = blocks.WAITS_OF[spelled[..., 0]][known]
    assert ((first & waits[known]) != 0).tolist() == (waits[known] != 0).tolist()


@pytest.mark.parametrize("preset", ["tenhou", "tenhou3", "ema"])
def test_a_deal_has_every_tile_once_and_changes_nothing_that_the_seat_sees(preset):
    rules = RULESETS[preset]
    dealer, riichis = Dealer(load_coach(COACHES[rules.players]).hands), 0
    for sight in sights_of(rules):
        tables = Tables(4, rules)
        tables.seat_positions(dealer.deal(sight, 4, 0), seeds=range(4))
        for match in tables.matches:
            round, wall = match["table"]["round"], match["wall"][: len(tile_set(rules))]
            seats = round["seats"][: rules.players]
            others = np.delete(seats, sight.seat)
            assert (others["hand"]["counts"].sum(1) + 3 * others["hand"]["melds"] == 13).all()
            assert (others["waits"][others["riichi"]] != 0).all()
            riichis += others["riichi"].sum()
            live = wall[-14 - round["wall"] - round["replacements"] : -14 - round["replacements"]]
            held, melded = (sum(seats["hand"][name].tolist()) for name in ("reds", "melded_reds"))
            for red, five in (34, 4), (35, 13), (36, 22):
                is_shown = red in sight.shown or melded >> five & 1
                assert (live == red).sum() + (held >> five & 1) + is_shown <= rules.red_fives
            in_wall = np.bincount(np.where(live > 33, 9 * (live - 34) + 4, live), minlength=KINDS)
            assert (in_wall + others["hand"]["counts"].sum(0) <= sight.unseen()).all()
        tables.step()
        own = tables.rows.actions["seat"] == sight.seat  # else another seat claims the tile too
        assert (tables.rows.features[own] == sight.features).all()
    assert riichis


@pytest.mark.parametrize(("archive", "games"), [("luckyj", 30), ("sanma", 15)])
def test_the_dealt_hands_are_as_often_tenpai_and_dangerous_as_real_ones(real_data, archive, games):
    read = list(hands.games_in(real_data / f"{archive}.tar.xz", games))
    dealer = Dealer(load_coach(COACHES[read[0].rules.players]).hands)
    for (name, _), rows in hands.calibration(read, dealer, share=0.05, deals=24).items():
        games, one_half, real, other_half = rows.T
        dealt = (one_half + other_half) / 2
        error = np.linalg.norm(np.bincount(games.astype(int), real - dealt)) / len(rows)
        assert real.mean() == pytest.approx(dealt.mean(), abs=3 * error), name
        if dealt.std():  # and they tell the cases apart
            assert real[dealt > dealt.mean()].mean() > 1.2 * real[dealt <= dealt.mean()].mean()


@pytest.mark.parametrize("rules", [Rules(hanchan=False), RULESETS["tenhou3"]])
def test_a_playout_of_the_players_own_move_ends_as_its_round_did(rules):
    model = load_coach(COACHES[rules.players]).player
    player, simulator = ModelPlayer([model]), Simulator(range(24), tables=24, rules=rules)
    for _ in range(20):
        simulator.step(*player.decide(Questions.of(simulator.pending)))
    while len((pending := simulator.pending).table) > 24:  # until no two seats may claim a tile
        simulator.step(*player.decide(Questions.of(pending)))
    positions, seats = simulator._tables.copies(np.arange(24)), pending.actions["seat"]
    answers = np.transpose(player.decide(Questions.of(pending)))
    played = play_out(model, positions, None, seats.astype(int), answers)

    winners = {}
    while len(winners) < 24:
        ended = simulator.step(*player.decide(Questions.of(simulator.pending)))
        for game in ended.result_games:
            winners.setdefault(game, ended.results["winner"][ended.result_games == game])
    won = played["won"]
    assert won.tolist() == [seat in winners[game] for game, seat in enumerate(seats)]
    assert won.any() and (played["points"][won] > 0).all()
    assert played["places"][won, 0].mean() > played["places"][~won, 0].mean()
    assert played["places"][:, : rules.players].sum(1) == pytest.approx(1, abs=0.01)


@torch.no_grad()
def test_luck_has_a_mean_of_nothing_and_explains_results():
    coach = load_coach("coach")
    sight = next(s for s in sights_of(Rules()) if s.actions["legal_riichis"])
    positions, answer = (
        Dealer(coach.hands).deal(sight, 1500, 0),
        sight.actions[0][["choice", "tile"]],
    )
    assert positions.view(MATCH)["table"]["round"]["wall"].min() > 20
    answers = np.tile([*answer.tolist(), -1], (1500, 1))
    played = play_out(coach.player, positions, np.arange(1500), np.full(1500, sight.seat), answers)
    luck, place = played["luck"], played["places"] @ np.arange(4)
    assert (abs(luck.mean(0)) <= 4 * luck.std(0) / 1500**0.5).all()
    assert (place - luck @ coach.estimate.luck_worth.numpy()).var() < 0.9 * place.var()
