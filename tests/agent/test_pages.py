"""A player's jobs, in a real browser."""

import re
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from mj_agent import Head, save_model
from mj_agent.commands.review import main
from mj_agent.review.folder import ReviewFolder
from mj_agent.review.page import data_of, read_summary, render_review
from mj_common.language import catalogue, languages
from mj_engine import RULESETS, TSUMOGIRI, EventType, Game, replay_game
from mj_engine.hand.tiles import TILE_NAMES
from mj_engine.rules.events import event_array
from mj_engine.rules.game import PlayerInfo
from mj_etl.formats import write_game
from tests.agent.reviews import HOSTILE, one_seats_view, short_games
from tests.engine.script import Round
from tests.games import played_games

DESKTOP, UPRIGHT, SIDEWAYS = (1280, 800), (360, 640), (667, 340)

# Seat 1's hand and the play, in a close last round. Few playouts are sure of these.
LESSONS = {
    "blunders": ("123m456p789s23s99p", "dora=1z 9m 9m 1s 7z 7z 7z 1s 6z 6z 6z 4s"),
    "missed-pon": ("7888m2344688p22z", "dora=8p 2z 9m"),
    "rightly-passed": ("223399m44p77999s", "dora=8p 9m 1z"),
}

# What is wider than its box or the screen. A long name may end in an ellipsis.
CUT_OFF = """() => [...document.querySelectorAll("body > :not(.sprites) *:not(option)")]
  .filter((node) => {
    const box = node.getBoundingClientRect();
    if (!box.width || !node.textContent.trim() || node.closest(".stage h1:has(bdi)")) return false;
    const room = node.matches("#table > :is(.round, .small)") ? document.querySelector(".centre")
      : node.matches(".shout") ? node.previousSibling
      : node.ownerSVGElement ?? document.documentElement;
    const { left, right } = room.getBoundingClientRect();
    const isBox = !node.ownerSVGElement && node.clientWidth;
    const excess = isBox && node.scrollWidth - node.clientWidth;
    return excess > 1 || box.left < left - 1 || box.right > right + 1;
  }).map((node) => node.textContent.slice(0, 40))"""
# All that can be read or heard, but for the names of players, files, models, rules and keys.
WORDS = """() => {
  const body = document.body.cloneNode(true);
  body.querySelectorAll("script, noscript, bdi, kbd, title, .name").forEach((n) => n.remove());
  const labels = [...body.querySelectorAll("[aria-label]")].map((node) => node.ariaLabel);
  return [body.textContent, ...labels].join(" ");
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own services reach nobody.
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"],
        )


@pytest.fixture
def opened(browser):
    trouble, pages = [], []

    def open_page(path, screen=DESKTOP, address="", script=""):
        size = dict(zip(("width", "height"), screen, strict=True))
        pages.append(
            page := browser.new_page(viewport=size, offline=True, has_touch=screen != DESKTOP)
        )
        page.set_default_timeout(10_000)
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: asked.url.startswith("file:") or trouble.append(asked))
        if script:
            page.add_init_script(script)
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
    for number, short in enumerate(short_games(5)):
        named = replace(short, players=(PlayerInfo(HOSTILE),) * 4)
        (folder / f"<b>short #{number}.xml").write_bytes(write_game(named, "mjlog"))
    (folder / "<i>cut.xml").write_bytes(write_game(game, "mjlog")[:99])
    return reviewed(folder, folder / "pages", 0)


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lessons")
    for name, (hand, script) in LESSONS.items():
        round = Round({1: hand}, script, number=7, scores=[31_000, 22_800, 23_000, 23_200])
        log = write_game(Game(event_array(round.events), round.rules), "mjai")
        (folder / f"{name}.json").write_bytes(log)
    reviewed(folder / "rightly-passed.json", f"{folder}/pages/", 12_000)  # it gets a tenth
    return reviewed(folder, folder / "pages", 4000)


@pytest.fixture(scope="module")
def spoken(request, pages, lessons, tmp_path_factory):
    """The language, and both folders in it. That takes no new playouts."""
    copies = [tmp_path_factory.mktemp(request.param) / "pages" for _ in range(2)]
    for folder, copy in zip((pages, lessons), copies, strict=True):
        reviewed(folder.parent, shutil.copytree(folder, copy), 0, "--lang", request.param)
    return request.param, *copies


def reviewed(logs, out, playouts, *flags):
    assert (
        main(list(map(str, [logs, "--seat", 1, "--playouts", playouts, "--out", out, *flags]))) == 0
    )
    return Path(out)


@pytest.fixture(scope="module")
def one(pages):
    return pages / "review-game-1.html"


@pytest.fixture(scope="module")
def blunders(lessons):
    return lessons / "review-blunders-1.html"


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


def in_words(language, template, **slots):
    return catalogue(language).get(template, template).format(**slots)


def is_legible(page, language):
    assert page.evaluate(CUT_OFF) == [] and page.get_attribute("html", "lang") == language
    assert language == "en" or re.findall("[A-Za-z]{2,}", page.evaluate(WORDS)) == []
    return True


def touch(page, selector):
    target = page.locator(selector).first
    return target.click() if page.viewport_size["width"] == DESKTOP[0] else target.tap()


def test_the_mistakes_by_keyboard(opened, one, blunders):
    mistakes = [cost for cost in read_summary(blunders)["costs"] if cost["verdict"] == "mistake"]
    worst = max(mistakes, key=lambda cost: cost["cost"])
    page = opened(blunders)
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
    page.press(".cost .term >> nth=0", "Enter")
    assert "one place in ten games" in page.inner_text("#tip")
    page = opened(one, address="#1.5")
    page.keyboard.press("PageDown")
    assert address(page) == "2.1"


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


def test_the_graph_and_the_list_lead_to_the_mistakes(opened, blunders):
    page = opened(blunders, address="#1.1")
    assert page.locator("#chart .slip").count() == read_summary(blunders)["mistakes"]
    for link in page.locator("#chart a").last, page.locator("#mistakes a").nth(1):
        link.click()
        arrives(page, link.get_attribute("href")[1:])
        assert "Mistake" in page.inner_text("#verdict") and is_in_view(page, "#table")


@pytest.mark.parametrize(
    ("spoken", "screen"),
    [("en", SIDEWAYS), *product(languages(), (DESKTOP, UPRIGHT))],
    indirect=["spoken"],
    scope="module",
)
def test_each_job_on_each_screen_in_each_language(opened, spoken, screen):
    language, pages, lessons = spoken
    page = opened(pages / "index.html", screen)
    read_the_index(page, language, pages)
    touch(page, "#games a[href='review-game-1.html']")
    page.wait_for_url("**/review-game-1.html#*")
    assert page.locator("h1 bdi").inner_text() == HOSTILE and page.locator("img").count() == 0
    assert page.title() == in_words(language, "Review of {name}", name="game")
    follow_the_game(page, language)
    page.goto((lessons / "index.html").as_uri())
    read_why(page, language, screen)
    follow_the_game(page, language)
    touch(page, ".up")
    page.wait_for_url("**/index.html")
    practise(page, language)


def read_the_index(page, language, pages):
    summaries = [read_summary(path) for path in pages.glob("review-*")]
    assert page.locator("#games tbody tr").count() == page.locator(".trend rect").count() == 6
    assert page.inner_text("#loss").startswith(f"{sum(each['loss'] for each in summaries) / 6:.2f}")
    leaks = [float(text.split()[0]) for text in page.locator(".leak h3 > span").all_inner_texts()]
    assert leaks == sorted(leaks, reverse=True) and len(leaks) >= 5
    assert in_words(language, "Phoenix") in page.inner_text("#rates")
    assert "<i>cut.xml" in page.inner_text("#failures")
    assert in_words(language, "the file is cut short") in page.inner_text("#failures")
    assert "<b>short #4" in page.inner_text("#games") and HOSTILE in page.inner_text("h1")
    assert is_legible(page, language)


def read_why(page, language, screen):
    assert is_legible(page, language)
    example = page.locator(".leak li a").first
    cost, wanted = example.locator("b").inner_text(), example.get_attribute("href")
    touch(page, ".leak li a")
    arrives(page, wanted.partition("#")[2])
    assert float(page.inner_text("#verdict .cost b")) == pytest.approx(float(cost), abs=1.1e-3)
    for selector in "#table", "#verdict .headline", "#verdict .cost", "nav", "#round":
        assert is_in_view(page, selector), selector
    assert page.locator("#table").bounding_box()["width"] >= 0.75 * min(screen)
    assert all(button.bounding_box()["height"] >= 40 for button in page.locator("nav button").all())
    assert in_words(language, "Mistake") in page.inner_text(".badge")

    word = page.locator(".reasons .term").first.inner_text()
    touch(page, ".reasons .term")
    heading, meaning = page.inner_text("#tip").split("\n")
    assert heading.lower() == word.lower() and len(meaning) > 10 and is_in_view(page, "#tip")
    assert is_legible(page, language)
    touch(page, ".badge")
    assert page.locator("#tip").is_hidden()


def follow_the_game(page, language):
    start = address(page)
    touch(page, "#next-decision")
    assert address(page) != start

    faults = page.evaluate(
        f"""(isEnglish) => frames.filter((f) => f.decision || isNaN(f.step) || f.index < 9)
          .flatMap((frame, index) => {{
            const isTelling = !frame.decision || isMistake(frame);
            if (!isTelling && !isEnglish && index % 10) return [];
            show(frame);
            const latin = isEnglish ? [] : byId("panel").innerText.match(/[a-z]{{2,}}/gi) ?? [];
            const isWide = byId("panel").scrollWidth > byId("panel").clientWidth;
            const cut = isTelling ? ({CUT_OFF})() : isWide ? [frame.address] : [];
            return [...cut, ...latin.filter((word) => !names.join().includes(word))];
          }})""",
        language == "en",
    )
    assert faults == []


def answer(page, rightly):
    """Gives the best move or its rival, and returns whether the game's move was the best."""
    tiles, is_discard, choice, was_right = page.evaluate(
        """(rightly) => {
          const { moves, rival, played } = problems.get(set.turns[set.at].id).decision;
          const { tiles, choice } = moves[rightly ? 0 : rival];
          return [tiles, choice === "discard", msg(choice), !played];
        }""",
        rightly,
    )
    icons = "".join(f":has(use[href='#tile-{tile}'])" for tile in tiles)
    touch(
        page,
        f".own .choosable{icons}" if is_discard else f".choices button{icons}:has-text('{choice}')",
    )
    return was_right


def practise(page, language):
    touch(page, "header .primary")
    page.wait_for_url("**/practice.html")
    history = set()
    for number in range(1, 6):
        assert page.inner_text("h1") == in_words(
            language, "Problem {number} of {count}", number=number, count=5
        )
        assert page.inner_text(".badge") == in_words(language, "What would you do?")
        assert page.locator("#moves, .flag, .own .hand .latest, #game:visible").count() == 0
        assert set(faces(page, ".other .hand")) == {"back"} and is_legible(page, language)
        assert all(is_in_view(page, each) for each in ("#table", "nav", ".choices button >> nth=0"))
        was_right = answer(page, rightly=number > 1)
        history.add(was_right)
        assert page.inner_text(".badge")[2:] == in_words(
            language, "Right" if number > 1 else "Wrong"
        )
        told = "and were right." if was_right else "which was a mistake."
        ending = catalogue(language).get(told := "In the game you played {move}, " + told, told)
        assert ending.partition("{move}")[2] in page.inner_text("#history")
        assert page.inner_text("#moves small") == in_words(language, "played")
        assert float(page.inner_text(".cost b")) > 0.005 and page.locator(".reasons dd").count() > 1
        assert is_legible(page, language)
        touch(page, "#next")
    assert history == {True, False} and page.inner_text("h1") == in_words(language, "Once more")
    answer(page, rightly=True)
    touch(page, "#next")
    assert page.inner_text(".badge") == in_words(
        language, "{right} of {count} right", right=4, count=5
    )
    assert is_legible(page, language)
    touch(page, ".moments button")
    touch(page, "#game")
    page.wait_for_url("**/review-*#1.*")
    assert page.locator("#moves").is_visible()


def test_progress_outlasts_a_reload_and_a_new_review(opened, lessons, tmp_path):
    folder = shutil.copytree(lessons, tmp_path / "pages")
    page = opened(folder / "practice.html", address="#calling")
    assert page.inner_text("h1") == "Problem 1 of 2" and page.input_value("#leak") == "calling"
    answer(page, rightly=False)
    table = faces(page, ".own .hand")
    reviewed(lessons.parent / "missed-pon.json", folder, 4100, "--lang", "ja")
    page.reload()
    assert page.inner_text(".badge") == "✗ 不正解" and faces(page, ".own .hand") == table
    page.keyboard.press("ArrowRight")
    answer(page, rightly=True)
    page.reload()
    assert page.inner_text("#score") == "2問中1問正解"

    # The missed one leads the queue, and then those that were never posed.
    page.select_option("#leak", "")
    arrives(page, "")
    page.evaluate("go(set.turns.length)")
    counts = page.locator("#scores td:not(.text)").all_inner_texts()
    assert sorted([counts[:3], counts[3:]]) == [["0", "0", "3"], ["1", "1", "2"]]
    sets = page.evaluate(
        "[1, 2].map((size) => newSet(size).turns.map(({ id }) => load(id)?.grade ?? 'new').sort())"
    )
    assert sets == [["mistake"], ["mistake", "new"]]
    page.click("#next")
    assert page.inner_text("h1") == "第1問 / 5" and page.locator(".choices").is_visible()


def test_only_playouts_make_an_answer_wrong_or_right(opened, lessons):
    refusal = "Storage.prototype.setItem = () => { throw new Error() }"  # which changes nothing
    page = opened(lessons / "practice.html", address="#calling", script=refusal)
    for facts, badge, score in (
        ({"verdict": "unclear"}, "≈ Not wrong", "1 of 1 right"),
        ({"verdict": "unclear", "playouts": 0}, "? Not counted", ""),
    ):
        page.evaluate(
            "(facts) => ofLeak(leak).map((p) => Object.assign(p.decision.moves[1], facts))",
            facts,
        )
        answer(page, rightly=False)
        assert (page.inner_text(".badge"), page.inner_text("#score")) == (badge, score)
        page.click("#next")
        page.click("#next")
        assert page.inner_text("h1") == "Your score"
        page.click("#next")


def test_a_loss_below_0_hangs_from_the_charts_axis(opened, pages, tmp_path):
    for number, loss in enumerate([0.3, -0.1]):
        path = sorted(pages.glob("review-*"))[number]
        page = render_review(
            data_of(path.read_bytes(), "review"), read_summary(path) | {"loss": loss}
        )
        (tmp_path / path.name).write_text(page)
    page = opened(ReviewFolder(tmp_path).write_index([])[0])
    up, down = sorted(
        (bar.bounding_box() for bar in page.locator(".trend rect").all()), key=lambda box: box["y"]
    )
    assert up["y"] + up["height"] == pytest.approx(down["y"], abs=1)
    assert up["height"] == pytest.approx(3 * down["height"], abs=1) and down["height"] > 20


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


@pytest.mark.parametrize("sort", ["four", "three", "one seat", "cut short", "discards alone"])
def test_every_frame_draws_whole_hands_of_known_tiles(review, opened, sort, random_model):
    # The third has kans. Another model changes only the verdicts, for which two rounds do.
    game = short_games(3)[0 if sort == "discards alone" else 2]
    if sort == "three":
        (game,) = played_games(1, rules=replace(RULESETS["majsoul3"], hanchan=False))
    log = one_seats_view(game, 0) if sort == "one seat" else write_game(game, "mjai")
    save_model(random_model([Head.DISCARD]), Path("discard"))
    flags = ("--model", "discard") if sort == "discards alone" else ()
    log = b"\n".join(log.splitlines()[:60]) if sort == "cut short" else log
    page = opened(review(log, "--seat", 0, *flags)["out"])
    assert page.locator("#table .other").count() == game.rules.players - 1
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
