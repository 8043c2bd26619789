"""The page in headless Chromium. test_finding.py has its search."""

import http.server
import itertools
import json
import re
import threading

import pytest
from playwright.sync_api import expect

import turnkeep
from tests.viewer.test_page import PIXEL, SAMPLES, everywhere, opencode, saying, tool
from tests.viewer.test_showcase import showcase
from turnkeep._model.values import well_formed
from turnkeep._viewer import render_html
from turnkeep._viewer.transcript import transcript_of

pytestmark = pytest.mark.slow

CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": "{}"}}
PHONE = {"width": 320, "height": 640}
FITS = "document.documentElement.scrollWidth <= innerWidth"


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


def test_a_wide_table_scrolls_on_a_phone(visit):
    row = "|" + " a cell of several plain words |" * 5
    page = visit(render_html(saying(f"{row}\n|{'-|' * 5}\n{row}")), viewport=PHONE, has_touch=True)
    assert page.evaluate(FITS) and page.locator("td").first.bounding_box()["width"] > 120
    assert page.locator(".prose .wide").evaluate("(box) => ((box.scrollLeft = 200), box.scrollLeft)") == 200


def test_right_to_left_text_runs_its_own_way(visit):
    said = "\u05e9\u05dc\u05d5\u05dd \u05e2\u05d5\u05dc\u05dd!"
    calls = [tool("completed", {"say": said}, output=output) for output in (said, json.dumps({"said": said}))]
    page = visit(render_html(opencode(*calls).with_user_message(said)))
    page.keyboard.press("e")
    page.wait_for_selector(".json .s")
    ends_on_the_left = """(element) => {
        const range = new Range(), text = element.firstChild;
        const [end, start] = ["!", "\u05e9"].map((letter) => {
            range.setStart(text, text.data.indexOf(letter));
            range.setEnd(text, text.data.indexOf(letter) + 1);
            return range.getBoundingClientRect().left;
        });
        return end < start;
    }"""
    for selector in (".gist", ".inside dd", ".inside pre", ".json .s", ".typed"):
        assert page.locator(selector).first.evaluate(ends_on_the_left), selector


def test_an_image_enlarges(visit):
    page = visit(render_html(saying(f"![dot]({PIXEL})")))
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.click("dialog img")):
        page.get_by_role("button", name="dot").press("Enter")
        assert page.locator("dialog img").bounding_box()["width"] > 1000
        close()
        expect(page.locator("dialog")).to_be_hidden()


def test_the_theme_is_kept_from_page_to_page(visit, demo):
    page = visit(demo, color_scheme="light")
    page.click("#theme")
    visit(render_html(saying("Another page")), page)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("#theme")).to_have_attribute("aria-pressed", "true")


def test_json_is_laid_out_and_keeps_its_numbers(visit):
    output = '{"n":1.10,"n":12345678901234567890123,"a":[],"s":"caf\\u00e9 \\u202e \\\\u00e9 ,{"}'
    page = visit(render_html(opencode(tool("completed", output=output))))
    page.click("summary >> text=run")
    page.wait_for_selector(".json .m")
    lines = [
        '"n": 1.10,',
        '"n": 12345678901234567890123,',
        '"a": [],',
        '"s": "caf\u00e9 \\u202e \\\\u00e9 ,{"',
    ]
    assert page.text_content(".json") == "{\n  " + "\n  ".join(lines) + "\n}"


def test_every_raw_view_is_the_stored_message(visit):
    session = turnkeep.Session()
    awkward = [
        "\nA line break first, and " + "so on " * 9,
        "Two\r\nlines, \x1b[31mred\x1b[0m <b>& " * 3,
        '["a\\u00e9", 1.0]',
    ]
    for number, text in enumerate(
        [*awkward, json.dumps(awkward), "diff --git a b\n+new\n" * 4, "long " * 400]
    ):
        session.add_user_message(text)
        given = {"command": text, "rows": [text] * 9, "content": text * 9, "path": "a.py"}
        session.add_assistant_message(
            f"```\n{text}\n```", [{"id": f"c{number}", "name": "run", "input": given}]
        )
        session.add_tool_result(f"c{number}", "run", text)
    session.configure(result_limit=200)
    read = [one for source in SAMPLES.values() for one in turnkeep.read(source).messages]
    for source in (session, turnkeep.Conversation(messages=read)):
        entries = [one for one in transcript_of(source, None).items if one.kind != "setup"]
        page = visit(render_html(source))
        page.keyboard.press("e")
        page.evaluate("document.querySelectorAll('.show-raw').forEach((button) => button.click())")
        expect(page.locator(".raw")).to_have_count(len(entries))
        views = page.locator(".raw").evaluate_all(
            "(all) => all.map((one) => [1, 3].map((at) => one.children[at].textContent))"
        )
        for entry, (text, stored) in zip(entries, views, strict=True):
            assert "of data left out" in stored or json.loads(stored) == json.loads(entry.stored)
            assert well_formed(text) == well_formed(
                "\n\n".join(filter(None, (one.text for one in entry.messages)))
            )


def test_copying(visit):
    conversation = saying("**Bold** and `code`").with_assistant_message(
        {"role": "assistant", "tool_calls": [CHAT_CALL]}
    )
    page = visit(render_html(conversation), permissions=["clipboard-read", "clipboard-write"])

    def copied(anchor):
        page.click(f"{anchor} .copy")
        expect(page.locator(f"{anchor} .copy")).to_have_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    assert copied("#m2") == "**Bold** and `code`"
    assert json.loads(copied("#m3"))["parts"][-1]["callID"] == "c1"
    page.evaluate("void (navigator.clipboard.writeText = () => Promise.reject())")
    page.click("#m1 .copy")
    page.wait_for_function("() => String(getSelection()) === 'Go'")


def test_as_the_model_sees_it(visit, demo):
    page = visit(demo)
    first, summary = (
        page.locator(".entry:not(.setup):visible").first,
        page.locator(".prose:visible", has_text="Retries now"),
    )
    expect(first).to_contain_text("summarised")
    page.get_by_role("button", name="As the model sees it now").click()
    expect(first).to_contain_text("What did we do so far?")
    expect(summary).to_have_count(1)
    expect(page.locator(".beside:visible, .withheld:visible, .miss.notice:visible")).to_have_count(0)
    page.fill("#filter", "culprit")
    expect(page.locator("#count")).to_have_text("0 matches")
    page.click("#misses summary")
    page.click("#misses >> text=Round 2 >> nth=0")
    expect(page.locator("[data-round='2'] .miss")).to_be_in_viewport()
    expect(page.locator("[data-round='2'] .miss")).to_contain_text("The system prompt changed.")


def test_the_keyboard(visit, demo):
    page = visit(demo)
    for key in "jjjjk":
        page.keyboard.press(key)
    expect(page.locator("[data-round='1']")).to_be_focused()
    page.keyboard.press("o")
    expect(page.locator("details[open]")).to_have_count(4)
    for key in ("o", "Tab", "Tab", "Tab", "Enter"):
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
    said = re.compile(
        "Round 2 of 27: 9,420 tokens, 0% from the cache, 9,000 written to it. Cache miss.* system prompt"
    )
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
