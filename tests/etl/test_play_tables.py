"""The index's tables of wins and discards."""

import re
from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest
from mahjong.shanten import Shanten

from examples import cookbook
from mj_datasets import Index
from mj_engine import FEATURES, TILE_NAMES, Rules
from mj_engine.hand.tiles import KIND_OF, parse_tiles
from tests.built import build, small_data, write_logs
from tests.games import played_games
from tests.test_real_games import logs_in

SEAT = ["game_id", "round", "seat"]


def tables(data):
    names = ("games", "rounds", "decisions", "wins", "discards")
    return {
        name: pl.scan_parquet(data / f"shards/index/{name}/*.parquet").collect() for name in names
    }


@pytest.fixture(scope="module")
def real(real_data, tmp_path_factory):
    """Some real games with their tables, among them ten with a double ron."""
    data, logs = tmp_path_factory.mktemp("real"), logs_in(real_data, "phoenix-2022")
    doubles = [log for log in logs if re.search(rb"<AGARI[^>]*><AGARI", log.data)]
    logs = {log.game_id: log.data for log in [*doubles[:10], *logs[::25]]}
    (data / "logs").mkdir()
    for game_id, xml in logs.items():
        (data / "logs" / f"{game_id}.mjlog").write_bytes(xml)
    build(data, data / "logs")
    return logs, tables(data), data


def test_the_counts_are_those_of_the_xml(real):
    logs, index, _ = real
    for game_id, xml in logs.items():
        wins, discards = (index[name].filter(game_id=game_id) for name in ("wins", "discards"))
        assert len(discards) == len(re.findall(rb"<[D-G]\d+/>", xml))
        assert discards["declares_riichi"].sum() == len(re.findall(rb'<REACH[^>]*step="1"', xml))
        stated = [
            dict(re.findall(r'(\w+)="([^"]*)"', tag))
            for tag in re.findall("<AGARI[^>]*>", xml.decode())
        ]
        assert wins.select("winner", "payer", "points", "tile").rows() == [
            (
                int(win["who"]),
                None if win["who"] == win["fromWho"] else int(win["fromWho"]),
                int(win["ten"].split(",")[1]),
                TILE_NAMES[int(win["machi"]) // 4],
            )
            for win in stated
        ]
        on_discards = re.findall(rb"<[D-G]\d+/>(?:<(?:BYE|UN) [^>]*>)*<AGARI", xml)
        assert discards["dealt_in"].sum() == len(on_discards)
    assert len(index["wins"]) >= index["wins"].n_unique(["game_id", "round"]) + 10


@cache
def judged(hand, discard):
    """The shanten and waits after a discard, by the `mahjong` package."""
    counts = np.bincount(KIND_OF[parse_tiles(hand)], minlength=34).tolist()
    counts[TILE_NAMES.index(discard)] -= 1
    is_closed = sum(counts) == 13

    def shanten(extra=None):
        tiles = [count + (kind == extra) for kind, count in enumerate(counts)]
        return Shanten().calculate_shanten(tiles, is_closed, is_closed)

    if (left := shanten()) > 0:
        return left, []
    return left, [TILE_NAMES[kind] for kind in range(34) if counts[kind] < 4 and shanten(kind) < 0]


def test_shanten_and_waits_are_an_independent_librarys(real):
    _, index, _ = real
    hands = index["decisions"].select("game_id", "event", "seat", "hand")
    rows = index["discards"].join(hands, ["game_id", "event", "seat"])
    assert len(rows) >= (~index["discards"]["forced"]).sum()
    rows = pl.concat([rows.filter(shanten=0), rows.gather_every(20)])
    for hand, tile, shanten, waits in rows["hand", "tile", "shanten", "waits"].rows():
        assert (shanten, waits) == judged(hand, tile), hand
    assert len(rows) > 3000


def test_a_win_is_on_the_wait_of_the_seats_last_discard(real):
    _, index, _ = real
    last = index["discards"].group_by(SEAT).last()
    rows = (
        index["wins"]
        .join(last, SEAT, suffix="_before")
        .filter(pl.col("calls") == pl.col("calls_before"))
    )
    rows = rows.filter(~pl.col("yaku").list.contains("rinshan"))
    assert rows["waits"].equals(rows["waits_before"]) and len(rows) > 500
    assert rows.select(pl.col("tile").is_in(pl.col("waits")).all()).item()
    plain = rows.filter(~pl.col("tsumo"), pl.col("waits").list.len() == 1, ura=0, red=False)
    plain = plain.filter(
        pl.col("yaku").list.set_intersection(["ippatsu", "houtei"]).list.len() == 0
    )
    # They differ only where a kan has turned up a dora since.
    assert (plain["points"] == plain["points_before"]).mean() > 0.95 and len(plain) > 20


def test_no_genbutsu_deals_in_and_no_suji_or_walled_tile_to_a_two_sided_wait(real):
    _, index, _ = real
    risks = index["discards"].filter(pl.col("against").list.len() > 0)
    risks = risks.explode("against", "genbutsu", "suji", "hit")
    wins = index["wins"].select("game_id", "round", "wait_shape", against="winner")
    hits = risks.filter("hit").drop("wait_shape").join(wins, ["game_id", "round", "against"])
    assert len(hits) == len(index["wins"].filter("in_riichi", ~pl.col("tsumo"))) > 100
    assert not hits["genbutsu"].any() and hits["suji"].any()
    assert (
        not hits.filter(wait_shape="ryanmen")
        .select(pl.col("suji") | pl.col("walled"))
        .to_series()
        .any()
    )


def test_the_cookbook_finds_what_players_know(real, tmp_path):
    answers = cookbook.main(real[2] / "shards", tmp_path / "answers.png")
    values = {name: dict(answer["name", "value"].rows()) for name, answer in answers.items()}
    assert len(answers) == 12 and (tmp_path / "answers.png").stat().st_size > 10_000
    assert values["suji"]["1 or 9, suji"] < values["suji"]["4 or 6"]
    assert (
        values["leading"][1] < values["leading"][4] and values["passing"][0] > values["passing"][3]
    )
    assert values["waits"]["ryanmen"] > values["waits"]["kanchan"]
    assert (
        values["pushing"][0] > values["pushing"][2] and values["calling"][0] > values["calling"][2]
    )


def check_standings(index, players):
    rounds = index.rounds.select("game_id", "round", "dealer", "score")
    rows = index.decisions.join(rounds, ["game_id", "round"]).collect()
    seen = index.load(rows)
    assert rows["place"].to_list() == (1 + seen.feature("rank")[:, 0]).tolist()
    assert rows["rounds_left"].to_list() == seen.feature("rounds_left").tolist()
    assert rows["held_dora"].clip(0, 7).to_list() == seen.feature("held_dora").tolist()
    winds = np.array(["east", "south", "west", "north"])[seen.feature("seat_wind").argmax(1) - 27]
    assert rows["seat_wind"].to_list() == winds.tolist()
    assert rows["is_dealer"].equals(rows["dealer"] == rows["seat"])
    assert rows["dealer_in_riichi"].equals(rows["riichi_seats"].list.contains(rows["dealer"]))
    offers = ((rows["offered_by"] - rows["seat"]) % players).fill_null(0)
    assert offers.to_list() == seen.feature("offered_by").tolist()
    for row in rows.filter(choice="pass").iter_rows(named=True):
        assert row["passed"] == next(c for c in ("win", "kan", "pon", "chi") if row[f"can_{c}"])
    assert rows["passed"].is_null().equals(rows["choice"] != "pass")
    for row in rows.filter(opponents_in_riichi=0, in_riichi=False)[::5].iter_rows(named=True):
        scores = sorted(row["score"], reverse=True)
        gaps = [None, *(-np.diff(scores)).tolist(), None]
        assert [row["gap_above"], row["gap_below"]] == gaps[row["place"] - 1 : row["place"] + 1]


@pytest.mark.parametrize("players", [4, 3])
def test_the_index_says_what_the_features_do(tmp_path_factory, tmp_path, players):
    data = small_data(tmp_path_factory)
    if players == 3:
        games = played_games(6, rules=Rules(players=3, uma=(20, 0, -20), starting_score=35_000))
        build(data := tmp_path, write_logs(tmp_path / "logs", games, ids=False), "--players", 3)
    index = Index(data / "shards")
    check_standings(index, players)
    keys = ["game_id", "event", "seat"]
    rows = index.decisions.join(index.discards, keys, suffix="_after").collect()
    assert rows["riichi_seats"].equals(rows["against"]) and rows["pushes"].any()
    assert rows["pushes"].equals(~rows["genbutsu"].list.all())
    seen, at = index.load(rows), np.arange(len(rows))
    kinds, hands = seen.actions["tile"], seen.feature("hand")
    assert rows["tile"].equals(rows["tile_after"]) and rows["turn"].equals(rows["turn_after"])
    assert rows["free_discard"].equals(~rows["forced"])
    assert rows["declares_riichi"].equals(rows["choice"] == "riichi")
    assert [len(parse_tiles(hand)) for hand in rows["hand"]] == hands.sum(1).tolist()
    assert rows["copies_seen"].to_list() == (3 - seen.feature("unseen")[at, kinds]).tolist()
    assert rows["opponents_in_riichi"].to_list() == seen.feature("riichi_count").tolist()
    safe, sides = (seen.feature(name)[at, :, kinds] for name in ("safe", "open_sides"))
    checked = Counter()
    for number, row in enumerate(rows.iter_rows(named=True)):
        for seat, genbutsu, suji in zip(row["against"], row["genbutsu"], row["suji"], strict=True):
            place = (seat - row["seat"]) % players - 1
            assert genbutsu == (safe[number, place] == 2)
            assert not (suji or row["walled"]) or sides[number, place] == 0
            checked.update(genbutsu=genbutsu, suji=suji, walled=row["walled"])
    assert min(checked.values()) > 5
    ready = rows["shanten_after"].to_numpy() == 0
    han = rows["han"].to_numpy() - rows["declares_riichi"].to_numpy()
    is_plain = (
        ready
        & (han > 0)
        & (han < 6)
        & ~rows["declares_riichi"].to_numpy()
        & ~rows["red"].to_numpy()
    )
    most = FEATURES.unpack(seen.packed, "most_han")[at, kinds]
    assert (han == most - 1)[is_plain].mean() > 0.97  # but for a kan's indicator that turns up
