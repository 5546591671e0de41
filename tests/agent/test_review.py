import gzip
import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from mj_agent import Head, load_player, play_match, save_model
from mj_agent.commands.review import main
from mj_agent.players.guest.player import as_seen
from mj_agent.review.reviewer import Subject
from mj_datasets.store.logs import Log
from mj_engine import RULESETS, Rules, replay_game
from mj_engine.drivers.one_seat import replay_seat
from mj_engine.rules.game import PlayerInfo
from mj_etl.formats import write_game
from tests.crawler.conftest import site  # noqa: F401
from tests.games import played_games

HOSTILE = '</script><img src=x onerror="document.title=1">'
ID = "2018010100gm-0089-0000-0123abcd"


@pytest.fixture(scope="module")
def game():
    return replace(
        played_games(1)[0],
        players=tuple(map(PlayerInfo, ["あ", HOSTILE, HOSTILE[9:], ""])),
        room="upper",
    )


@pytest.fixture
def review(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reviewed(log, *flags, code=0):
        if isinstance(log, bytes):
            (tmp_path / "game.log").write_bytes(log)
            log = "game.log"
        return run(main, log, "--data", tmp_path / "data", *flags, code=code)

    return reviewed


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own services reach nobody.
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def opened(browser, tmp_path):
    trouble = []

    def open_page(result, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 850}, offline=True)
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith("file:") or trouble.append(request)
        )
        page.goto((tmp_path / result["out"]).as_uri())
        return page

    yield open_page
    assert not trouble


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
        "b/Game.json": write_game(game, "mjai"),
        "three.xml": log.replace(b'type="137"', b'type="153"'),
        "notes.txt": b"hello",
    }
    for name, content in files.items():
        (tmp_path / "games" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "games" / name).write_bytes(content)
    result = review("games", "--seat", "あ", "--out", "pages")
    written = {page.name for page in Path("pages").iterdir()}
    assert written == {"review-game-0.html", "review-Game-0-2.html"}
    (failure,) = result["failures"]
    assert "three.xml" in failure and failure in result["said"]
    alone = review(log, "--seat", 0, "--out", "pages")
    assert Path(alone["out"]) == Path("pages/review-game-0.html")
    assert (result["agreement"], result["decisions"]) == (
        alone["agreement"],
        2 * alone["decisions"],
    )
    assert "must be a folder" in review("games", "--out", "page.html", code=2)["error"]
    assert len(review("games", "--seat", "nobody", code=1)["failures"]) == 3


def test_a_whole_collection_is_refused(review, tmp_path):
    with zipfile.ZipFile(tmp_path / "year.zip", "w") as archive:
        for number in range(101):
            archive.writestr(f"{number}.xml", b'<mjloggm ver="2.3"></mjloggm>')
    assert "more than 100 games" in review("year.zip", "--seat", 0, code=1)["error"]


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


def test_the_page_by_keyboard(review, opened, game):
    result = review(write_game(game, "mjlog"), "--seat", 1)
    page = opened(result)
    gaps = [int(text[:-1].strip("<")) for text in page.locator("#gaps b").all_inner_texts()]
    assert gaps == sorted(gaps, reverse=True)
    assert len(gaps) == round(result["decisions"] * (1 - result["agreement"]))
    assert page.locator("#gaps button").first.get_attribute("aria-current") == "true"
    page.keyboard.press("n")
    assert page.locator("#gaps button").nth(1).get_attribute("aria-current") == "true"
    assert "The model prefers" in page.inner_text("#verdict")

    page.select_option("#round", index=0)
    assert page.inner_text("#moment") == "East 1, turn 1"
    backs = page.locator('#table .other use[href="#tile-back"]')
    assert backs.count() == 39
    page.keyboard.press("h")
    assert backs.count() == 0
    page.keyboard.press("ArrowRight")
    assert page.url.endswith("#2")
    page.keyboard.press("PageDown")
    assert page.locator("#round").evaluate("list => list.selectedIndex") == 1
    assert page.locator("#chart path[class^=place]").count() == 4


def one_seats_view(game, seat):
    messages = map(json.loads, write_game(game, "mjai").splitlines())
    return "\n".join(json.dumps(as_seen(message, seat)) for message in messages).encode()


def test_one_seats_view_is_reviewed_as_the_whole_game_is(review, game):
    whole = review(write_game(game, "mjai"), "--seat", 2)
    own = review(one_seats_view(game, 2))
    assert [own[key] for key in ("seat", "decisions", "agreement")] == [
        2,
        whole["decisions"],
        whole["agreement"],
    ]
    wins = game.claims["winner"] >= 0
    stated = replay_seat(
        Subject.read(Log(None, "own", "mjai", one_seats_view(game, 2)), None).game, 2
    )
    assert stated.results["points"][wins].tolist() == game.claims["points"][wins].tolist()
    assert (
        "only the tiles of seat 2" in review(one_seats_view(game, 2), "--seat", 1, code=1)["error"]
    )


@pytest.mark.parametrize("sort", ["four", "three", "one seat"])
def test_every_decision_draws_whole_hands_of_known_tiles(review, opened, game, sort):
    game = played_games(1, rules=RULESETS["majsoul3"])[0] if sort == "three" else game
    log = one_seats_view(game, 0) if sort == "one seat" else write_game(game, "mjlog")
    page = opened(review(log, "--seat", 0))
    assert page.locator("#table .other").count() == game.rules.players - 1
    faults = page.evaluate(
        """() => decisions.flatMap((decision, index) => {
          show(index);
          const uses = [...document.querySelectorAll("main use")];
          const melds = decision.table.players[review.seat].melds.length;
          const isWhole = decision.hands[0].length + 3 * melds === (decision.offered ? 13 : 14);
          const isKnown = uses.every((use) => document.querySelector(use.getAttribute("href")));
          const isMarked = document.querySelectorAll("#moves .played").length === 1;
          const hasGaps = /NaN|undefined/.test(document.querySelector("main").innerHTML);
          return isWhole && isKnown && isMarked && !hasGaps ? [] : [index];
        })"""
    )
    assert faults == []


def test_names_stay_text_and_a_phone_needs_no_sideways_scrolling(review, opened, game):
    page = opened(review(write_game(game, "mjlog"), "--seat", 1), width=360)
    assert page.inner_text("h1") == f"Review of {HOSTILE}"
    assert page.locator("img").count() == 0 and page.title() == "Review of game"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    before = page.url
    page.click("#next")
    assert page.url != before


def test_a_model_of_discards_alone_reviews_those(review, opened, game, random_model, tmp_path):
    save_model(random_model([Head.DISCARD]), tmp_path / "discard")
    page = opened(review(write_game(game, "mjlog"), "--seat", 0, "--model", tmp_path / "discard"))
    assert page.locator("#chart").count() == 0 and page.locator("#moves tr").count() > 1
