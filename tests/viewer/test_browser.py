"""The page in headless Chromium."""

import http.server
import itertools
import threading

import pytest
from playwright.sync_api import expect

import turnkeep
from tests.viewer.test_page import PIXEL, SAMPLES, everywhere, opencode, saying, tool
from tests.viewer.test_showcase import Agent, showcase
from turnkeep._viewer import render_html

pytestmark = pytest.mark.slow

PHONE = {"width": 320, "height": 640}
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def demo():
    return render_html(showcase())


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. A script's error, or anything that the policy blocks, fails the test."""
    pages, complaints, numbers = [], [], itertools.count()

    def visit(html, page=None, **options):
        if page is None:
            pages.append(page := browser.new_page(locale="en-US", **options))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    visit.complaints = complaints
    yield visit
    for page in pages:
        page.close()
    assert complaints == []


@pytest.fixture
def server():
    """Its `url` goes into conversations, and `seen` lists each connection, even one with no request."""

    class Server(http.server.ThreadingHTTPServer):
        def verify_request(self, request, address):
            self.seen.append(address)
            return True

    with Server(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as listening:
        listening.seen, listening.url = [], f"http://127.0.0.1:{listening.server_port}"
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        yield listening
        listening.shutdown()


def active_html(url):
    return (
        f'<script>window.ran = 1</script><img src="{url}/img" onerror="window.ran = 1">'
        f'<link rel="stylesheet" href="{url}/css"><style>body {{ background: url({url}/bg) }}</style>'
    )


def test_nothing_runs_and_nothing_is_fetched_even_without_the_policy(visit, server):
    url = server.url
    text = (
        f'"></title></code></pre>{active_html(url)}<iframe src="{url}/frame"></iframe>\n\n'
        f"![a]({url}/md.png) ![b][ref] [![c]({url}/in.png)]({url}/out) ![pixel]({PIXEL}) {url}/bare\n"
        "[d](javascript:window.ran=1) [e](JaVa&#x53;cript:window.ran=1) <javascript:window.ran=1>\n"
        f'[f](data:text/html,x) [g](file:///x)\n\n[ref]: {url}/ref.png\n\n```"><script>\n</script>\n```'
    )
    image = {"type": "image_url", "image_url": {"url": f"{url}/attached.png"}}
    html = render_html(everywhere(text).with_user_message([image]), text)
    unguarded = html.replace("Content-Security-Policy", "nothing", 1)
    for version in (html, unguarded):
        page = visit(version, viewport={"width": 1200, "height": 6000})
        page.keyboard.press("e")
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth === 1)")
        assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 3]
        schemes = page.evaluate("[...document.links].map((a) => a.getAttribute('href').split(/[:#]/)[0])")
        assert set(schemes) == {"", "http", "data"}
        assert "<script>window.ran = 1</script>" in page.inner_text(".prose")
    assert server.seen == []


def test_the_policy_alone_would_stop_markup_that_got_through(visit, server):
    html = render_html(saying("HERE")).replace("HERE", active_html(server.url))
    page = visit(html)
    assert page.evaluate("window.ran") is None and server.seen == []
    assert any("Content Security Policy" in complaint for complaint in visit.complaints)
    # The same markup does act without the policy, so this test and the one above can fail.
    visit(html.replace("Content-Security-Policy", "nothing", 1), page)
    assert page.evaluate("window.ran") == 1 and server.seen
    page.close()
    visit.complaints.clear()


def test_the_samples_fit_a_phone(visit):
    # One page of all the broken histories is much quicker than one page for each.
    read = {name: turnkeep.read(source) for name, source in SAMPLES.items()}
    long = "w" * 400
    wide = f"{long}\n\n```py\n{long} = 1\n```\n\n|{'column|' * 30}\n|{'-|' * 30}"
    sources = [
        turnkeep.Conversation(messages=[one for name in read for one in read[name].messages]),
        everywhere(long).with_assistant_message(wide),
        turnkeep.Conversation(),
        showcase(),
    ]
    page = None
    for source in sources:
        page = visit(render_html(source), page, viewport=PHONE, has_touch=True)
        page.tap("#expand")
        page.evaluate(
            "document.querySelectorAll('.group').forEach((group) => group.classList.remove('full'))"
        )
        assert page.evaluate("innerWidth") == PHONE["width"] and page.evaluate(FITS)


def test_filtering(visit, demo):
    page = visit(demo)
    shown = page.locator(".entry:visible")
    everything = shown.count()
    page.keyboard.press("/")
    page.keyboard.type("CHARGE.py:41")
    expect(shown).to_have_count(1)
    expect(page.locator("#count")).to_contain_text("1 of ")
    expect(page.get_by_text("billing/charge.py:41")).to_be_visible()
    expect(page.locator("details[open]")).to_have_count(1)
    page.fill("#filter", '"def charge(order: Order)" culprit')
    page.wait_for_function("() => CSS.highlights.get('match').size === 2")
    marked = page.evaluate("[...CSS.highlights.get('match')].map(String)")
    assert marked == ["def charge(order: Order)", "culprit"]
    page.fill("#filter", "14 callers")
    expect(page.locator(".branch .entry:visible")).to_have_count(1)
    page.fill("#filter", "(.*[")
    expect(page.get_by_text("No message matches.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(shown).to_have_count(everything)
    expect(page.locator("details[open]")).to_have_count(0)
    page.select_option("#kind", label="Problems")
    expect(shown).to_contain_text(["error", "awaiting approval"])
    expect(shown).to_have_count(2)
    page.click("#outline >> text=Add a regression test")
    expect(page.locator(".entry.user", has_text="Add a regression test")).to_be_in_viewport()


def test_the_keyboard(visit, demo):
    page = visit(demo)
    for key in "jjjjk":
        page.keyboard.press(key)
    expect(page.locator("[data-round='1']")).to_be_focused()
    page.keyboard.press("o")
    expect(page.locator("details[open]")).to_have_count(4)
    for key in ("o", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("details[open]")).to_contain_text("Reasoning")
    page.keyboard.press("e")
    expect(page.locator("#transcript details:not([open])")).to_have_count(0)
    page.click("#keys summary")
    page.uncheck("#shortcuts")
    page.keyboard.press("e")
    expect(page.locator("#transcript details:not([open])")).to_have_count(0)


def test_the_chart(visit, demo):
    page = visit(demo)
    chart = page.get_by_role("slider")
    chart.press("Home")
    chart.press("ArrowRight")
    said = "Round 2 of 27: 9,420 tokens, 81% from the cache, 1,400 written to it"
    expect(chart).to_have_attribute("aria-valuetext", said)
    box = chart.bounding_box()
    chart.click(position={"x": box["width"] * 19.5 / 27, "y": 20})
    expect(page.locator("[data-round='20']")).to_be_focused()
    expect(page.locator("[data-round='20']")).to_be_in_viewport()


def contrast(one, other):
    def luminance(colour):
        channels = [int(value) / 255 for value in colour[4:-1].split(",")]
        linear = [value / 12.92 if value < 0.04 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(one) / luminance(other), luminance(other) / luminance(one))


def test_both_themes_are_legible(visit, demo):
    page = visit(demo, color_scheme="dark")

    def colour(name):
        return page.evaluate(
            "(id) => ((document.head.style.color = `var(--${id})`), getComputedStyle(document.head).color)",
            name,
        )

    for dark in (True, False):
        assert (contrast(colour("paper"), "rgb(0, 0, 0)") < 2) == dark
        inks = [colour(name) for name in ("ink", "soft", "accent", "good", "waiting", "bad", "violet")]
        grounds = [colour(name) for name in ("paper", "card", "well", "tint")]
        assert min(contrast(*pair) for pair in itertools.product(inks, grounds)) >= 4.5
        page.keyboard.press("t")


def test_it_reads_without_scripts(visit, demo):
    page = visit(demo, java_script_enabled=False)
    page.click("summary >> text=grep")
    assert page.get_by_text("billing/charge.py:41").is_visible()
    assert page.locator("#chart .read").is_visible() and not page.locator("#filter").is_visible()


def test_a_match_deep_in_a_long_output_is_brought_into_view(visit):
    page = visit(render_html(opencode(tool("completed", output="hay\n" * 900 + "needle"))))
    page.fill("#filter", "needle")
    page.wait_for_function("() => document.querySelector('.inside pre').scrollTop > 10000")


def test_2000_rounds_lay_out_only_what_is_near(visit):
    agent = Agent(turnkeep.Session(), asks=False)
    for number in range(1, 2001):
        if number % 10 == 1:
            agent.ask(f"Question {number}.")
        agent.reply("", ("read", {"path": "a.py"}, f"result-{number}.", 0), grows=50)
    page = visit(render_html(agent.session.conversation))
    laid_out = """[...document.querySelectorAll('.entry > header')]
        .filter((one) => one.checkVisibility({contentVisibilityAuto: true})).length"""
    page.get_by_role("slider").press("Enter")
    expect(page.locator("[data-round='2000']")).to_be_in_viewport()
    page.click("#outline >> text=Question 1001.")
    expect(page.locator("[data-round='1001']")).to_be_in_viewport()
    assert 0 < page.evaluate(laid_out) <= 200
    page.fill("#filter", "result")
    expect(page.locator("#count")).to_have_text("2,000 of 2,200")
    assert page.evaluate(laid_out) <= 200
    page.fill("#filter", "result-1777.")
    expect(page.get_by_text("result-1777.")).to_be_in_viewport()
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("[data-round='1777']")).to_be_in_viewport()
    expect(page.locator("[data-round='1778']")).to_be_in_viewport()
