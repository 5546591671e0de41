import gzip
import itertools
import json
import statistics
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from benchmarks import costs
from mj_agent import load_model, load_player, play_match
from mj_agent.model.starters import STARTERS
from mj_agent.review.folder import ReviewFolder
from mj_agent.review.overview import _rates, mean_of
from mj_agent.review.reviewer import Reviewer
from mj_agent.review.source import MAX_GAMES, Subject
from mj_agent.search.effort import Effort
from mj_agent.search.searcher import load_searcher
from mj_datasets.store.logs import Log
from mj_engine import RULESETS, Game, Rules, replay_game
from mj_engine.drivers.one_seat import replay_seat
from mj_engine.rules.events import event_array
from mj_engine.rules.game import PlayerInfo
from mj_engine.rules.ruleset import usual_rules
from mj_etl.formats import write_game
from tests.agent.reviews import one_seats_view, short_games
from tests.crawler.conftest import site  # noqa: F401
from tests.engine.script import Round
from tests.games import played_games

ID = "2018010100gm-0081-0000-0123abcd"


def test_a_model_agrees_wholly_with_its_own_game(review):
    logs = {}
    play_match(
        load_player("starter"),
        load_player("rule"),
        4,
        rules=Rules(hanchan=False),
        on_log=logs.__setitem__,
    )
    log = write_game(logs[2], "mjlog")
    assert review(log, "--seat", 2)["agreement"] == 1
    assert 0.3 < review(log, "--seat", 1)["agreement"] < 0.95


def test_every_format_gives_the_same_review(review, game):
    logs = write_game(game, "mjlog"), gzip.compress(write_game(game, "mjai"))
    first, second = (review(log, "--seat", seat) for log, seat in zip(logs, (0, "あ"), strict=True))
    assert first == second
    assert first["decisions"] == (replay_game(game).decisions.actions["seat"] == 0).sum()


def test_a_url_is_downloaded_once_and_names_the_seat(review, game, site):  # noqa: F811
    site.logs[ID] = write_game(game, "mjlog")
    for _ in range(2):
        result = review(f"https://tenhou.net/0/?log={ID}&tw=3", "--base-url", site.url)
        assert (result["seat"], result["out"]) == (3, f"review-{ID}-3.html")
    assert len(site.requests) == 1


def test_a_folder_gets_a_page_for_each_game_that_can_be_reviewed(review, game, tmp_path):
    log = write_game(game, "mjlog")
    files = {
        "a/game.xml": log,
        "b/Game.json": write_game(replace(short_games(1)[0], players=game.players), "mjai"),
        "three.xml": log.replace(b'type="129"', b'type="145"'),
        "notes.txt": b"hello",
    }
    for name, content in files.items():
        (tmp_path / "games" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "games" / name).write_bytes(content)
    result = review("games", "--seat", "あ", "--out", "pages")
    written = {page.name for page in Path("pages").iterdir()}
    assert written == {"review-game-0.html", "review-Game-0-2.html", "index.html", "practice.html"}
    (failure,) = result["failures"]
    assert "three.xml" in failure and failure in result["said"]
    alone = review(log, "--seat", 0, "--out", "pages")
    assert Path(alone["out"]) == Path("pages/review-game-0.html")
    assert alone["pages"][0] in result["pages"]
    assert result["decisions"] == sum(page["decisions"] for page in result["pages"])
    assert "must be a folder" in review("games", "--out", "page.html", code=2)["error"]
    refused = review("games", "--seat", "nobody", code=1)
    assert len(refused["failures"]) == 3 and refused["said"].count("give --seat") == 1


def test_a_folder_counts_each_game_once_and_prints_its_index(review):
    second, first, third = short_games(3)
    lines = write_game(first, "mjai").splitlines()
    starts = [at for at, line in enumerate(lines) if b"start_kyoku" in line]
    files = {
        "a-view.json": one_seats_view(first, 0),
        "b.xml": write_game(first, "mjlog"),
        "c.json": write_game(first, "mjai"),
        "d-excerpt.json": b"\n".join([lines[0], *lines[starts[1] : starts[2] + 20]]),
        "e-excerpt.json": b"\n".join(write_game(third, "mjai").splitlines()[:60]),
    }
    Path("games").mkdir()
    for name, log in files.items():
        Path("games", name).write_bytes(log)
    earlier = review(write_game(second, "mjlog"), "--seat", 0, "--out", "pages/")
    alone = review("games/b.xml", "--seat", 0)
    for run in range(2):
        result = review("games", "--seat", 0, "--out", "pages")
        index, loss = Path(result["index"]).read_text(), (earlier["loss"] + alone["loss"]) / 2
        assert len(result["pages"]) == 3 and "<h1>3 games" in index
        assert result["loss_per_game"] == pytest.approx(loss)
        assert sum(leak["loss_per_game"] for leak in result["leaks"]) == pytest.approx(loss, 1e-3)
        assert f'id="loss">{loss:.2f}' in index and f"lost {loss:.2f} ± " in result["said"]
        assert f"Mistakes: {earlier['mistakes'] + alone['mistakes']}." in result["said"]
        assert not (run and result["reviewed"])


def test_a_page_replaces_neither_somebodys_file_nor_another_games_page(review):
    Path("review-game-0.html").write_text("<!doctype html>mine")
    logs = [write_game(game, "mjai") for game in short_games(2)]
    first, second = (b"\n".join(log.splitlines()[:30]) for log in logs)
    pages = [review(log, "--seat", 0)["out"] for log in (first, second, first)]
    assert pages == [f"review-game-0-{number}.html" for number in (2, 3, 2)]
    assert Path("review-game-0.html").read_text() == "<!doctype html>mine"

    folders, reviewer = (
        [ReviewFolder(Path("shared")) for _ in range(2)],
        Reviewer(None, None, 1, Effort(0)),
    )
    for folder, log in zip(folders, (first, second), strict=True):  # as two commands at once
        folder.review(Subject(Log(None, "game", "mjai", log), "0"), reviewer)
    assert len(list(Path("shared").iterdir())) == 2


def test_a_page_of_an_earlier_release_is_made_again(review, monkeypatch):
    round = Round({0: "123m456p789s23s99p"}, "dora=1z 7z>5p")
    log = write_game(Game(event_array(round.events), round.rules), "mjai")
    with monkeypatch.context() as earlier:
        earlier.setattr("mj_agent.review.page.VERSION", 1)
        old = Path(review(log, "--seat", 0, "--out", "pages/")["out"])
    kept = Path("pages/review-other-0.html")
    kept.write_bytes(before := old.read_bytes())
    assert review(log, "--seat", 0, "--out", "pages/", "--lang", "ja")["out"] == str(old)
    assert 'lang="ja"' in old.read_text() and kept.read_bytes() == before


def test_a_seat_number_that_mixes_players_is_pointed_out(review, tmp_path):
    (tmp_path / "games").mkdir()
    for names, game in zip(("abcd", "bacd"), short_games(2), strict=True):
        named = replace(game, players=tuple(map(PlayerInfo, names)))
        (tmp_path / "games" / f"{names}.xml").write_bytes(write_game(named, "mjlog"))
    assert "Seat 0 had 2 different players" in review("games", "--seat", 0)["said"]
    said = review("games", "--seat", "a", "--out", "own", "--playouts", 500)["said"]
    assert "different players" not in said and "Phoenix room lose 0." in said
    assert "Beside Phoenix players the weakest point is" in said


def test_a_folder_loads_a_named_model_once_and_tells_of_a_hidden_seat_once(review, monkeypatch):
    Path("games").mkdir()
    for number, game in enumerate(short_games(3)):
        lines = one_seats_view(game, 2).splitlines()[:30]
        Path(f"games/{number}.json").write_bytes(b"\n".join(lines))
    monkeypatch.setattr("mj_agent.review.reviewer.load_model", loading := Mock(wraps=load_model))
    assert review("games", "--model", "starter")["reviewed"] == 3 and loading.call_count == 1
    refused = review("games", "--seat", 1, code=1)
    assert len(refused["failures"]) == 3 and refused["said"].count("Give --seat 2") == 1
    assert "The same goes for 2 more." in refused["said"]


@pytest.mark.parametrize(("discard", "leak"), [("5p", "efficiency"), ("7z", "riichi")])
def test_only_a_hand_that_stays_in_tenpai_has_withheld_riichi(review, discard, leak):
    round = Round({0: "123m456p789s23s99p"}, f"dora=1z 7z>{discard}")
    log = write_game(Game(event_array(round.events), round.rules), "mjai")
    (cost,) = review(log, "--seat", 0)["costs"]
    assert (cost["best"], cost["kind"]) == ("riichi 7z", leak)


def test_a_whole_collection_is_refused(review, tmp_path):
    with zipfile.ZipFile(tmp_path / "year.zip", "w") as archive:
        for number in range(MAX_GAMES + 1):
            archive.writestr(f"{number}.xml", b'<mjloggm ver="2.3"></mjloggm>')
    assert "more than 2,000 games" in review("year.zip", "--seat", 0, code=1)["error"]


def test_what_cannot_be_reviewed_is_explained(review, game):
    log = write_game(game, "mjlog")
    assert "0 (あ)" in review(log, code=2)["error"]
    assert "not an HTML page" in review(log, "--seat", 0, "--out", "game.log", code=2)["error"]
    assert "holds no mjlog" in review(b"hello", "--seat", 0, code=1)["error"]
    three = write_game(played_games(1, rules=RULESETS["tenhou3"])[0], "mjlog")
    assert "Use starter3" in review(three, "--seat", 0, "--model", "starter", code=1)["error"]
    assert (
        "one of 0 (seat 0), 1 (seat 1), 2 (seat 2)." in review(three, "--seat", 3, code=2)["error"]
    )
    assert "neither a file nor" in review(f"logs/{ID}.xml", "--seat", 0, code=1)["error"]


def test_one_seats_view_is_reviewed_as_the_whole_game_is(review, game):
    whole = review(write_game(game, "mjai"), "--seat", 2, "--playouts", 1200)
    own = review(one_seats_view(game, 2), "--playouts", 1200)
    assert [own[key] for key in ("seat", "decisions", "agreement")] == [
        2,
        whole["decisions"],
        whole["agreement"],
    ]
    assert own["costs"] == whole["costs"]  # so no hidden tile bears on a cost or a reason
    wins = game.claims["winner"] >= 0
    stated = replay_seat(Subject(Log(None, "own", "mjai", one_seats_view(game, 2)), None).game, 2)
    assert stated.results["points"][wins].tolist() == game.claims["points"][wins].tolist()
    assert (
        "only the tiles of seat 2" in review(one_seats_view(game, 2), "--seat", 1, code=1)["error"]
    )


def test_the_costs_add_up_to_the_loss_and_a_mistake_is_beyond_its_margin(review):
    result = review(write_game(played_games(1)[0], "mjlog"), "--seat", 0, "--playouts", 10_000)
    costs = result["costs"]
    worst = max(costs, key=lambda cost: (cost["verdict"] == "mistake", cost["cost"]))
    assert "{played} cost {cost:.3f}. Best was {best}.".format(**worst) in result["said"]
    assert len(costs) == result["decisions"] and min(each["cost"] for each in costs) == 0
    assert result["loss_per_game"] == pytest.approx(sum(each["loss"] for each in costs), abs=1e-3)
    assert {each["verdict"] for each in costs} >= {"best", "unclear", "mistake"}
    for each in costs:
        assert (
            (each["verdict"] == "best") == (each["played"] == each["best"]) == (not each["reasons"])
        )
        assert each["verdict"] != "mistake" or (
            each["loss"] > 0.005 < each["cost"] and each["playouts"] and not each["is_opinion"]
        )


def test_without_playouts_there_are_only_opinions_and_more_time_refines_the_page(
    review, monkeypatch
):
    clock = SimpleNamespace(monotonic=itertools.count(0, 0.05).__next__)
    monkeypatch.setattr("mj_agent.search.measuring.time", clock)
    round = Round({0: "123m456p789s23s99p"}, "dora=1z .20 7z>5p")
    log = write_game(Game(event_array(round.events), round.rules), "mjai")
    quick = review(log, "--seat", 0, "--out", "pages/")
    assert quick["mistakes"] == 0 and all(each["is_opinion"] for each in quick["costs"])
    assert "only the model's opinion" in quick["said"]
    timed = review(log, "--seat", 0, "--out", "pages/", "--seconds", 0.2)
    same = review(log, "--seat", 0, "--out", "same.html", "--playouts", timed["playouts"])
    assert timed["playouts"] and timed["out"] == quick["out"] and timed["costs"] == same["costs"]
    long = review(log, "--seat", 0, "--out", "pages/", "--playouts", 5000)
    assert long["out"] == quick["out"] and long["costs"][-1]["verdict"] == "mistake"
    assert review(log, "--seat", 0, "--out", "pages/")["costs"] == long["costs"]
    clock.monotonic = itertools.count(0, 0.6).__next__  # more time, on a slower machine
    assert review(log, "--seat", 0, "--out", "pages/", "--seconds", 1.5)["costs"] == long["costs"]
    other = review(log, "--seat", 0, "--out", "pages/", "--value", 90, 45, 0, -135)
    assert other["playouts"] == 0


@pytest.mark.parametrize("players", [4, 3])
def test_the_loss_orders_players_as_their_results_do(players):
    searcher, found = load_searcher(players), []
    for name in STARTERS[players], "random":
        logs, rules = {}, replace(usual_rules(players), hanchan=False)
        play_match(load_player(name), load_player("rule"), 1, rules=rules, on_log=logs.__setitem__)
        found.append([costs.check(searcher, logs[seat], seat, 3000, 0) for seat in range(2)])
    good, bad = (sum(sum(game["leaks"].values()) for game in games) for games in found)
    assert bad > good + 0.5


def test_a_folder_is_reviewed_again_only_where_it_changed(review, tmp_path):
    first, second, third = (write_game(game, "mjlog") for game in short_games(3))
    (games := tmp_path / "games").mkdir()
    (games / "b.xml").write_bytes(first)
    assert review("games", "--seat", 0, "--out", "pages")["reviewed"] == 1
    (games / "c.xml").write_bytes(second)
    (games / "cut.xml.gz").write_bytes(gzip.compress(third)[:200])
    (games / "noise.json").write_bytes(b"hello")
    before = (tmp_path / "pages/review-b-0.html").stat().st_mtime_ns
    result = review("games", "--seat", 0, "--out", "pages")
    assert result["reviewed"] == 1 and len(result["pages"]) == len(result["failures"]) == 2
    assert (tmp_path / "pages/review-b-0.html").stat().st_mtime_ns == before
    assert sum(leak["loss_per_game"] for leak in result["leaks"]) == pytest.approx(
        result["loss_per_game"], abs=1e-3
    )
    index = Path(result["index"]).read_text()
    assert all(name in index for name in ("cut.xml.gz", "noise.json", "review-b-0.html"))

    # Another game of the same name, which comes first, takes no page away.
    (games / "a").mkdir()
    (games / "a/b.xml").write_bytes(third)
    (tmp_path / "pages/review-c-0.html").write_text(
        Path("pages/review-c-0.html").read_text()[:-5000]
    )
    again = review("games", "--seat", 0, "--out", "pages")
    assert again["reviewed"] == 2 and all(page in again["pages"] for page in result["pages"])
    assert review("games", "--seat", 0, "--out", "pages", "--symmetries", 6)["reviewed"] == 3
    assert review("games", "--seat", 0, "--out", "pages", "--symmetries", 6)["reviewed"] == 0


def test_games_that_are_reviewed_one_by_one_share_an_index(review, game):
    logs = [write_game(game, "mjlog") for game in short_games(2)]
    excerpt = b"\n".join(write_game(game, "mjai").splitlines()[:60])
    losses = [review(log, "--seat", 0, "--out", "new/")["loss"] for log in (*logs, excerpt)]
    index = Path("new/index.html").read_text()
    assert "3 games" in index and f'id="loss">{statistics.mean(losses[:2]):.2f}' in index


@pytest.mark.parametrize(
    ("start_time", "shown"), [(0, "2024-03-01"), (1709263800, "2024-03-01 12:00")]
)
def test_the_index_gives_an_hour_only_if_the_log_has_one(review, game, start_time, shown):
    head = {"uuid": "240301-01234567-89ab-cdef-0123-456789abcdef", "start_time": start_time}
    first, *rest = write_game(game, "mjai").splitlines()[:30]
    log = b"\n".join([json.dumps(json.loads(first) | {"majsoul": head}).encode(), *rest])
    review(log, "--seat", 0, "--out", "new/")
    assert f">{shown}<" in Path("new/index.html").read_text()


def test_what_never_varied_in_a_few_games_gets_no_exact_interval():
    found = _rates([{"players": 4, "rank": 1, "play": {"rounds": 10, "win": 3}}] * 2, 4)
    share, interval, _ = found["rates"]["riichi"]
    assert share == 0 and interval == pytest.approx([0, 0.161], abs=0.001)
    assert found["rank"] == (1, None)


def test_somebodys_own_index_is_left_alone(review, tmp_path):
    for number, game in enumerate(short_games(2)):
        (tmp_path / f"{number}.xml").write_bytes(write_game(game, "mjlog"))
    (tmp_path / "index.html").write_text("<!doctype html>mine")
    for name in "practice.html", "mjforge-practice.html":
        (tmp_path / name).write_text("mine")
    assert review(".", "--seat", 0)["index"] == "mjforge-index.html"
    assert (tmp_path / "mjforge-practice-2.html").exists()
    assert (tmp_path / "index.html").read_text() == "<!doctype html>mine"


@pytest.mark.parametrize(("count", "student"), [(2, 12.706), (3, 4.303), (6, 2.571), (31, 2.042)])
def test_an_interval_is_students(count, student):
    values = [number**2 for number in range(count)]
    margin = student * statistics.stdev(values) / count**0.5
    assert mean_of(values) == pytest.approx((statistics.mean(values), margin), rel=0.01)
