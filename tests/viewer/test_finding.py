"""Finding and filtering on the page, in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect

import turnkeep
from tests.viewer.large import large_session
from tests.viewer.test_page import opencode, tool
from turnkeep._viewer import render_html

pytestmark = pytest.mark.slow

LAID_OUT = """[...document.querySelectorAll('.entry > header')]
    .filter((one) => one.checkVisibility({contentVisibilityAuto: true})).length"""
CURRENT_IS_SEEN = """() => {
    const { x, y, width, height } = [...CSS.highlights.get('current')][0].getClientRects()[0];
    const holder = [...CSS.highlights.get('current')][0].startContainer.parentElement;
    return holder.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


def marked(page, name="match"):
    return page.evaluate("(name) => [...CSS.highlights.get(name)].map(String)", name)


@pytest.fixture(scope="module")
def long():
    return render_html(large_session(1000)[0])


def test_filtering(visit, demo):
    page = visit(demo)
    shown = page.locator(".entry:visible")
    everything = shown.count()
    page.keyboard.press("/")
    page.keyboard.type("CHARGE.py:41")
    expect(shown).to_have_count(1)
    expect(page.locator("#count")).to_have_text("1 of 1 match")
    expect(page.get_by_text("billing/charge.py:41")).to_be_visible()
    expect(page.locator("details[open]")).to_have_count(1)
    page.fill("#filter", '"def charge(order: Order)" culprit')
    assert marked(page) == ["culprit", "def charge(order: Order)"]
    page.fill("#filter", "14 callers")
    expect(page.locator(".branch .entry:visible")).to_have_count(1)
    page.fill("#filter", "(.*[")
    expect(page.get_by_text("No message matches.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(shown).to_have_count(everything)
    expect(page.locator("details[open]")).to_have_count(0)
    page.select_option("#kind", label="Problems")
    expect(shown).to_contain_text(["error", "awaiting approval"])
    expect(page.locator("#count")).to_contain_text("2 of ")
    page.select_option("#kind", label="Cache misses")
    expect(shown).to_contain_text(["system prompt", "A summary", "expired"])
    page.click("#outline >> text=Add a regression test")
    expect(page.locator(".entry.user", has_text="Add a regression test")).to_be_in_viewport()


def test_next_and_previous_go_through_every_match_and_open_what_holds_it(visit):
    outputs = [
        "hay\n" * 900 + "Needle\n" + "hay\n" * 900 + "NEEDLE",
        json.dumps({"a": [0] * 99, "b": "n\u00e9edle"}),
    ]
    calls = [tool("completed", {"pattern": "needlE"}, output=output) for output in outputs]
    page = visit(render_html(opencode(*calls).with_user_message("A needle?")))
    page.fill("#filter", "needle")
    expected = ["needlE", "Needle", "NEEDLE", "needlE", "n\u00e9edle", "needle"]
    for at in [*range(6), 0]:
        expect(page.locator("#count")).to_have_text(f"{at + 1} of 6 matches")
        page.wait_for_function(CURRENT_IS_SEEN)
        assert marked(page, "current") == [expected[at]]
        page.keyboard.press("Enter")
    page.keyboard.press("Shift+Enter")
    page.get_by_role("button", name="Previous match").click()
    expect(page.locator("#count")).to_have_text("6 of 6 matches")


@pytest.mark.parametrize(
    ("output", "query", "match"),
    [
        ("Ein Caf\u00e9.", "cafe", "Caf\u00e9"),
        ("Ein Cafe\u0301 hier", "CAF\u00c9 hier", "Cafe"),
        ("Die Stra\u00dfe", "strasse", "Stra\u00dfe"),
        ("\u039f\u0394\u039f\u03a3", "\u03bf\u03b4\u03cc\u03c2", "\u039f\u0394\u039f\u03a3"),
        (
            "\u05e9\u05c1\u05b8\u05dc\u05d5\u05b9\u05dd",
            "\u05e9\u05dc\u05d5\u05dd",
            "\u05e9\u05c1\u05b8\u05dc\u05d5\u05b9\u05dd",
        ),
        (json.dumps(["\U0001f30d \u5009\u5eab"]), "\u5009\u5eab", "\u5009\u5eab"),
        (json.dumps([json.dumps({"city": "Z\u00fcrich"})]), "zurich", "Z\\\\u00fcrich"),
        ("log: " + json.dumps("caf\u00e9 \U0001f30d"), "\U0001f30d", "\\ud83c\\udf0d"),
        (json.dumps({"path": "C:\\new\\table"}), "c:\\new", "C:\\\\new"),
        (json.dumps(["\U0001d407\U0001d422", "then"]), "then hi", "\U0001d407\U0001d422"),
        (json.dumps(["first line\nsecond"]), '"line second"', "line\\nsecond"),
        ('{"ok":true,"n":[1,2]}', 'n":[1,2]', 'n": [\n    1,\n    2\n  ]'),
    ],
)
def test_case_accents_and_escapes_do_not_matter(visit, output, query, match):
    page = visit(render_html(opencode(tool("completed", output=output))))
    page.fill("#filter", query)
    assert marked(page, "current") == [match]


def test_a_long_page_lays_out_only_what_is_near(visit, long):
    page = visit(long)
    page.get_by_role("slider").press("Enter")
    expect(page.locator("[data-round='1000']")).to_be_in_viewport()
    page.click("#outline >> text=Question 501.")
    expect(page.locator("[data-round='501']")).to_be_in_viewport()
    assert 0 < page.evaluate(LAID_OUT) <= 150
    page.fill("#filter", "page-")
    expect(page.locator("#count")).to_have_text("501 of 1,000 matches")
    page.wait_for_function(CURRENT_IS_SEEN)
    assert page.evaluate(LAID_OUT) <= 150


@pytest.mark.parametrize("clear", ["Escape", "Backspace", "all at once"])
@pytest.mark.parametrize(("query", "place"), [("page-777.", 777), ("nowhere", 501)])
def test_clearing_the_filter_keeps_the_place(visit, long, clear, query, place):
    page = visit(long)
    page.click("#outline >> text=Question 501.")
    page.keyboard.press("/")
    page.keyboard.type(query)
    if clear == "all at once":
        page.fill("#filter", "")
    for _ in {"Escape": " ", "Backspace": query}.get(clear, ""):
        page.keyboard.press(clear)
    page.wait_for_timeout(200)
    expect(page.locator("#count")).to_have_text("")
    expect(page.locator(f"[data-round='{place}']")).to_be_in_viewport()
    expect(page.locator(f"[data-round='{place + 1}']")).to_be_visible()


def test_clearing_keeps_a_place_scrolled_to_during_a_jump(visit, long):
    page = visit(long)
    # A jump lasts a few frames, and only a script is sure to turn the wheel within them.
    page.evaluate("addEventListener('change', () => dispatchEvent(new WheelEvent('wheel')), { once: true })")
    page.click("#outline >> text=Question 501.")
    page.select_option("#kind", label="Tool calls")
    page.wait_for_timeout(200)
    page.locator("[data-round='777']").evaluate("(one) => one.scrollIntoView()")
    page.wait_for_timeout(200)
    page.select_option("#kind", label="All")
    page.wait_for_timeout(200)
    expect(page.locator("[data-round='777']")).to_be_in_viewport()


def test_clearing_keeps_a_place_deep_in_a_long_message(visit):
    conversation = turnkeep.Conversation()
    for number in range(60):
        text = "A paragraph.\n\n" * 200 + "The needle." if number == 36 else "Short."
        conversation = conversation.with_user_message("Go").with_assistant_message(text)
    page = visit(render_html(conversation))
    page.fill("#filter", "needle")
    page.wait_for_function(CURRENT_IS_SEEN)
    page.keyboard.press("Escape")
    page.wait_for_timeout(200)
    expect(page.get_by_text("The needle.")).to_be_in_viewport()


def test_the_models_side_and_back_keeps_a_summarised_place(visit, demo):
    page = visit(demo, viewport={"width": 1200, "height": 400})
    page.click("#outline >> text=Do refunds")
    for is_seen in (False, True):
        page.keyboard.press("m")
        page.wait_for_timeout(200)
        assert page.locator("#m4").evaluate("(one) => one.getBoundingClientRect().top > 0") == is_seen
    expect(page.locator("#m4")).to_be_in_viewport()


def test_a_kind_of_message_and_back_keeps_the_place(visit, long):
    page = visit(long)
    page.click("#outline >> text=Question 511.")
    for kind, place in (("Problems", 550), ("All", 511)):
        page.select_option("#kind", label=kind)
        page.wait_for_timeout(200)
        expect(page.locator(f"[data-round='{place}']")).to_be_in_viewport()
