"""A player's jobs, in a real browser."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from mj_agent import Head, save_model
from mj_agent.commands.review import main
from mj_agent.review.summary import read_summary
from mj_engine import RULESETS, TSUMOGIRI, EventType, replay_game
from mj_engine.hand.tiles import TILE_NAMES
from mj_engine.rules.game import PlayerInfo
from mj_etl.formats import write_game
from tests.agent.reviews import EAST_ONLY, HOSTILE, one_seats_view
from tests.games import played_games

DESKTOP, UPRIGHT, SIDEWAYS = (1280, 800), (360, 640), (667, 340)
SCREENS = pytest.mark.parametrize("screen", [DESKTOP, UPRIGHT, SIDEWAYS])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own services reach nobody.
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def opened(browser):
    trouble, pages = [], []

    def open_page(path, screen=DESKTOP, address=""):
        size = dict(zip(("width", "height"), screen, strict=True))
        pages.append(
            page := browser.new_page(viewport=size, offline=True, has_touch=screen != DESKTOP)
        )
        page.set_default_timeout(10_000)
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: asked.url.startswith("file:") or trouble.append(asked))
        page.goto(Path(path).resolve().as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble


@pytest.fixture(scope="module")
def pages(tmp_path_factory, game):
    """Of seat 1: `game`, five short games, and a file that cannot be read."""
    folder = tmp_path_factory.mktemp("games")
    (folder / "game.xml").write_bytes(write_game(game, "mjlog"))
    for number, short in enumerate(played_games(5, seed=1, rules=EAST_ONLY)):
        named = replace(short, players=(PlayerInfo(HOSTILE),) * 4)
        (folder / f"<b>short #{number}.xml").write_bytes(write_game(named, "mjlog"))
    (folder / "<i>cut.xml").write_bytes(write_game(game, "mjlog")[:99])
    assert (
        main([str(folder), "--seat", "1", "--playouts", "4000", "--out", str(folder / "pages")])
        == 0
    )
    return folder / "pages"


@pytest.fixture(scope="module")
def one(pages):
    return pages / "review-game-1.html"


def address(page):
    return page.url.partition("#")[2]


def arrives(page, wanted):
    page.wait_for_url(f"**/*#{wanted}")
    page.locator("#moment").wait_for()
    page.evaluate("new Promise(requestAnimationFrame)")


def faces(page, selector):
    return page.locator(f"{selector} use").evaluate_all(
        "uses => uses.map((use) => use.getAttribute('href').slice('#tile-'.length))"
    )


def is_in_view(page, selector):
    box, screen = page.locator(selector).bounding_box(), page.viewport_size
    return (
        min(box["x"], box["y"]) >= 0
        and box["x"] + box["width"] <= screen["width"]
        and box["y"] + box["height"] <= screen["height"]
    )


def test_the_mistakes_by_keyboard(opened, one):
    mistakes = [cost for cost in read_summary(one)["costs"] if cost["verdict"] == "mistake"]
    worst = max(mistakes, key=lambda cost: cost["cost"])
    page = opened(one)
    listed = list(map(float, page.locator("#mistakes b").all_inner_texts()))
    assert listed == sorted(listed, reverse=True) and len(listed) == len(mistakes) > 2
    assert address(page) == worst["address"] and "✗ Mistake" in page.inner_text("#verdict")
    assert float(page.inner_text("#verdict .cost b")) == pytest.approx(worst["cost"], abs=6e-4)

    page.keyboard.press("Home")
    assert address(page) == "1.1"
    for mistake in mistakes[:3]:
        page.keyboard.press("n")
        assert address(page) == mistake["address"]
    page.keyboard.press("p")
    assert address(page) == mistakes[1]["address"]
    page.focus("#move-0")
    page.keyboard.press("Enter")
    assert "✓ Best move" in page.inner_text("#verdict")
    page.keyboard.press("PageDown")
    assert address(page).endswith(".1")


def test_the_game_can_be_followed_to_its_end(opened, one, game):
    page, played = opened(one, address="#1.1"), replay_game(game)
    assert faces(page, ".other .hand") == ["back"] * 40
    page.keyboard.press("h")
    assert "back" not in faces(page, ".other .hand")
    page.keyboard.press("ArrowRight")
    assert "discards" in page.inner_text("#verdict") or page.locator("#moves").count()
    assert len(faces(page, ".river")) == 1

    starts = [*(game.events["type"] == EventType.ROUND).nonzero()[0], len(game.events)]
    win = next(result for result in played.results if result["winner"] >= 0)
    events = game.events[starts[win["round"]] : starts[win["round"] + 1]]
    discards = events[events["type"] == EventType.DISCARD]
    page = opened(one, address=f"#{win['round'] + 1}.end")
    assert faces(page, ".own .river") == [
        TILE_NAMES[t] for t in discards["tile"][discards["seat"] == 1]
    ]
    assert page.locator(".river .dot").count() == (discards["flags"] & TSUMOGIRI > 0).sum()
    assert page.locator(".river [transform*=rotate]").count() == win["riichi"].sum()
    assert sum(map(int, page.locator(".yaku b").all_inner_texts())) == win["han"]
    paid = [
        text.replace("−", "-").replace(",", "")
        for text in page.locator("#scores td:nth-child(2)").all_inner_texts()
    ]
    assert [int(text or 0) for text in paid] == win["changes"].tolist()

    page.keyboard.press("End")
    assert "Final standings" in page.inner_text("#verdict")
    shown = page.locator("#scores td:last-child").all_inner_texts()
    assert shown == [
        f"{score:,}".replace("-", "−") for score in sorted(played.scores, reverse=True)
    ]


def test_the_address_holds_the_position(opened, one):
    page = opened(one)
    start, verdict = address(page), page.inner_text("#panel")
    for _ in range(3):
        page.click("#next")
    stepped, table = address(page), page.inner_html("#table")
    page.reload()
    assert (
        page.inner_html("#table")
        == table
        == opened(one, address=f"#{stepped}").inner_html("#table")
    )
    page.select_option("#round", "final")
    page.go_back()
    arrives(page, stepped)
    assert page.inner_html("#table") == table
    page.go_back()
    arrives(page, start)
    assert page.inner_text("#panel") == verdict
    first = page.evaluate("review.decisions[0]")
    assert address(opened(one, address=f"#e{first['event']}")) == f"1.{first['step']}"
    assert opened(one, address="#99.x").inner_text("#panel") == verdict


def test_the_graph_and_the_list_lead_to_the_mistakes(opened, one):
    page = opened(one, address="#1.1")
    assert page.locator("#chart .slip").count() == read_summary(one)["mistakes"]
    for link in page.locator("#chart a").last, page.locator("#mistakes a").nth(1):
        link.click()
        arrives(page, link.get_attribute("href")[1:])
        assert "Mistake" in page.inner_text("#verdict") and is_in_view(page, "#table")


@SCREENS
def test_the_table_the_verdict_and_the_controls_are_in_view_together(opened, one, screen):
    page = opened(one, screen)
    for selector in "#table", "#verdict .headline", "#verdict .cost", "nav", "#round":
        assert is_in_view(page, selector), selector
    assert page.locator("#table").bounding_box()["width"] >= 0.75 * min(screen)
    assert page.evaluate("document.documentElement.scrollWidth") <= screen[0]
    too_wide = page.locator("#panel").evaluate(
        """panel => frames.filter((frame) => frame.decision || isNaN(frame.step))
          .filter((frame) => (show(frame), panel.scrollWidth > panel.clientWidth))
          .map((frame) => frame.address)"""
    )
    assert too_wide == []
    assert all(button.bounding_box()["height"] >= 40 for button in page.locator("nav button").all())
    assert page.locator("h1 bdi").inner_text() == HOSTILE
    assert page.locator("img").count() == 0 and page.title() == "Review of game"


def test_a_phone_taps_and_swipes(opened, one):
    page = opened(one, UPRIGHT, "#1.1")
    page.tap("#next")
    touch = page.context.new_cdp_session(page)
    for type, points in (
        ("touchStart", [250]),
        ("touchMove", [200]),
        ("touchMove", [120]),
        ("touchEnd", []),
    ):
        touch.send(
            "Input.dispatchTouchEvent",
            {"type": type, "touchPoints": [{"x": x, "y": 200} for x in points]},
        )
    arrives(page, "1.3")
    page = opened(one, UPRIGHT, "#1.3")
    page.locator(".own .choosable").first.tap()
    assert faces(page, "#moves .chosen") == faces(page, ".own .hand .latest") != []


def test_a_red_five_and_a_plain_one_are_chosen_apart(opened, one):
    page = opened(one)
    address, red = page.evaluate(
        """() => frames.flatMap(({ address, decision }) => {
          const thrown = decision?.moves.filter(isDiscard).map((move) => move.tiles[0]) ?? [];
          const red = thrown.find((name) => name[0] === "0" && thrown.includes(kindOf(name)));
          return red ? [address, red] : [];
        }).slice(0, 2)"""
    )
    page = opened(one, address=f"#{address}")
    for name in red, f"5{red[1]}":
        page.locator(f".own .choosable:has(use[href='#tile-{name}'])").first.click()
        assert faces(page, "#moves .chosen") == faces(page, ".own .hand .latest") == [name]


@SCREENS
def test_the_index_leads_to_the_games_and_their_leaks(opened, pages, screen):
    page = opened(pages / "index.html", screen)
    summaries = [read_summary(path) for path in pages.glob("review-*")]
    assert page.locator("#games tbody tr").count() == page.locator(".trend rect").count() == 6
    assert page.inner_text("#loss").startswith(f"{sum(each['loss'] for each in summaries) / 6:.2f}")
    leaks = [float(text.split()[0]) for text in page.locator(".leak h3 > span").all_inner_texts()]
    assert leaks == sorted(leaks, reverse=True) and len(leaks) >= 5
    assert "Phoenix" in page.inner_text("#rates") and "<i>cut.xml" in page.inner_text("#failures")
    assert "<b>short #4" in page.inner_text("#games") and HOSTILE in page.inner_text("h1")
    assert page.evaluate("document.documentElement.scrollWidth") <= screen[0]

    example = page.locator(".leak a").first
    cost, wanted = (
        example.locator("b").inner_text(),
        example.get_attribute("href").partition("#")[2],
    )
    example.click()
    arrives(page, wanted)
    assert float(page.inner_text("#verdict .cost b")) == pytest.approx(float(cost), abs=1.1e-3)
    page.click(".up")
    page.wait_for_url("**/index.html")


@SCREENS
def test_a_mistake_is_tried_again_with_the_answer_hidden(opened, pages, screen):
    page = opened(pages / "index.html", screen)
    page.click("text=Practise")
    page.wait_for_url("**/practice.html")
    assert "What would you do?" in page.inner_text("#verdict")
    assert page.locator("#moves, .flag, .own .hand .latest").count() == 0
    assert set(faces(page, ".other .hand")) == {"back"}
    assert all(
        is_in_view(page, selector) for selector in ("#table", "nav", ".choices button >> nth=0")
    )
    page.locator(".choices button").first.click()
    assert "You chose" in page.inner_text("#verdict") and "of 1 right" in page.inner_text("#score")
    assert page.locator("#moves small").inner_text() == "played"
    page.keyboard.press("ArrowRight")
    arrives(page, "2")
    assert "What would you do?" in page.inner_text("#verdict")
    page.click("#game")
    page.wait_for_url("**/review-*")
    assert "Mistake" in page.inner_text("#verdict")


@pytest.mark.parametrize("sort", ["four", "three", "one seat", "cut short", "discards alone"])
def test_every_frame_draws_whole_hands_of_known_tiles(review, opened, sort, random_model):
    rules = replace(RULESETS["majsoul3"], hanchan=False) if sort == "three" else EAST_ONLY
    (game,) = played_games(1, rules=rules)
    log = one_seats_view(game, 0) if sort == "one seat" else write_game(game, "mjai")
    save_model(random_model([Head.DISCARD]), Path("discard"))
    flags = ("--model", "discard") if sort == "discards alone" else ()
    log = b"\n".join(log.splitlines()[:200]) if sort == "cut short" else log
    page = opened(review(log, "--seat", 0, *flags)["out"])
    assert page.locator("#table .other").count() == rules.players - 1
    faults = page.evaluate(
        """() => (byId("reveal").checked = true, frames).flatMap((frame) => {
          show(frame);
          const { round, step, decision } = frame;
          const { players, last } = tableAfter(round, step > 0 ? step : round.steps.length);
          const holder = ["draw", "chi", "pon"].includes(last.do) && last.seat;
          const isWhole = players.every(({ hand, drawn, melds }, seat) =>
            hand.length + !!drawn + 3 * melds.length === 13 + (seat === holder));
          const uses = [...document.querySelectorAll("main use")];
          const isKnown = uses.every((use) => document.querySelector(use.getAttribute("href")));
          const held = [...players[0].hand, players[0].drawn];
          const discards = decision?.moves.filter(isDiscard) ?? [];
          const isHeld = discards.every((move) => held.includes(move.tiles[0]));
          const hasGaps = /NaN|undefined|null/.test(document.querySelector("main").innerHTML);
          return isWhole && isKnown && isHeld && !hasGaps ? [] : [frame.address];
        })"""
    )
    assert faults == []
