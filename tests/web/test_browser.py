"""The example chat in Chromium, against two worker processes on PostgreSQL."""

import re
import secrets

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

import turnkeep
from examples.web.scripted import POLICY
from tests.agent.support import statuses, until
from tests.integrations.ai_sdk.support import again, deciding, post, user
from tests.providers.made_up import picture
from tests.web.deployment import ROOT, Deployment

pytestmark = pytest.mark.slow

expect.set_options(timeout=20_000)
ASKS_POLICY = "What is your returns policy?"
# Every text that the answer has had, so that a passing loss or doubling shows too.
KEEP_TEXTS = """
window.texts = [];
new MutationObserver(() => {
    texts.push([...document.querySelectorAll(".assistant .text")].map((one) => one.textContent).join(""));
}).observe(document, { subtree: true, childList: true, characterData: true });
"""


@pytest.fixture(scope="module")
def deployment(cluster, tmp_path_factory):
    if not (ROOT / "examples/web/page/dist/main.js").exists():
        pytest.skip("THE EXAMPLE CHAT IS NOT TESTED: run `python3 dev.py page`")
    target = cluster.new_database("web")
    with turnkeep.open(target) as store, Deployment(target, tmp_path_factory.mktemp("shop")) as deployed:
        deployed.store = store
        yield deployed


@pytest.fixture
def site(deployment):
    deployment.start()
    return deployment


@pytest.fixture
def visitor(browser, site):
    """Signs in under a new name. An error in a script fails the test."""
    contexts, errors = [], []

    def visitor(**options):
        contexts.append(context := browser.new_context(base_url=site.url, **options))
        context.on("weberror", lambda error: errors.append(error.error))
        context.add_init_script(KEEP_TEXTS)
        (page := context.new_page()).goto("/")
        page.user = f"ü {secrets.token_hex(3)}"
        page.get_by_label("Your name").fill(page.user)
        press(page, "Continue")
        expect(page.get_by_text("How can we help?")).to_be_visible()
        return page

    yield visitor
    for context in contexts:
        context.close()
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).last.click()


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    press(page, "Send")


def answer(page):
    return page.locator(".assistant").last


def settle(page, words):
    expect(answer(page)).to_contain_text(words)
    expect(answer(page).get_by_label("Regenerate")).to_be_enabled()


def stored(site, page):
    return site.store.session(page.url.partition("#")[2], create=False)


def letters(text):
    return "".join(text.split())


def assert_has_the_whole_reply_once(site, page):
    settle(page, "zips and poles.")
    _, reply = stored(site, page).messages
    assert reply.text.endswith(POLICY) and reply.status == "complete"
    whole, seen = letters(re.sub("<.*?>", "", MarkdownIt().render(reply.text))), page.evaluate("texts")
    assert letters(seen[-1]) == whole and len(set(seen)) > 5
    # Markdown that is half written shows its marks.
    unmarked = [re.sub(r"[*\d.]", "", letters(text)) for text in (whole, *seen)]
    assert all(unmarked[0].startswith(text) for text in unmarked)


def test_a_reload_in_mid_reply_carries_on_from_the_other_worker(site, visitor):
    say(page := visitor(), ASKS_POLICY)
    expect(answer(page)).to_contain_text("30 days")
    site.swap()
    page.reload()
    expect(button(page, "Stop")).to_be_visible()
    assert_has_the_whole_reply_once(site, page)
    assert site.who_served("/stream") is not site.who_served("/messages")


def test_a_second_tab_follows_and_the_run_outlives_the_first(site, visitor):
    say(first := visitor(), ASKS_POLICY)
    expect(answer(first)).to_contain_text("You can")
    site.swap()
    (second := first.context.new_page()).goto(first.url)
    expect(button(second, "Stop")).to_be_visible()
    first.close()
    assert_has_the_whole_reply_once(site, second)


def test_a_tab_that_is_open_learns_of_a_message_from_another(visitor):
    say(first := visitor(), "Hello")
    settle(first, "Try order")
    (second := first.context.new_page()).goto(first.url)
    settle(second, "Try order")
    say(first, "Where is order 1042?")
    settle(second, "on the van.")
    expect(second.locator("article")).to_have_count(4)


def test_a_double_submit_gives_one_reply(site, visitor):
    (page := visitor()).get_by_label("Message", exact=True).fill("Where is order 1042?")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        page.locator(".composer").evaluate("(form) => { form.requestSubmit(); form.requestSubmit(); }")
    # The page holds back its own second one, so these stand for a proxy's retries: in the run, and after it.
    for _ in range(2):
        site.swap()
        assert "on the van" in page.request.post(sent.value.url, data=sent.value.post_data_json).text()
    settle(page, "on the van.")
    expect(page.locator("article")).to_have_count(2)
    assert [message.role for message in stored(site, page).messages] == ["user", "assistant", "assistant"]


def test_a_worker_killed_in_mid_tool_leaves_a_chat_that_goes_on(site, visitor):
    say(page := visitor(), "Please refund order 1043.")
    press(page, "Approve refund")
    until(lambda: site.refunds_to(page.user))
    site.who_served("/messages").kill()
    settle(page, "I will not try again")
    expect(answer(page).get_by_text("Interrupted")).to_be_visible()
    expect(answer(page).get_by_text("I can refund that in full.")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)
    say(page, "Where is order 1044?")
    settle(page, "packed.")
    assert site.refunds_to(page.user) == [34.5]
    assert statuses(stored(site, page)) == ["completed", "running", "completed"]


def test_an_approval_survives_a_restart_of_both_workers(site, visitor):
    say(page := visitor(), "Please refund order 1043.")
    expect(button(page, "Approve refund")).to_be_enabled()
    for worker in site.workers:
        worker.kill()
    site.start()
    page.reload()
    assert site.refunds_to(page.user) == []
    press(page, "Approve refund")
    until(lambda: site.refunds_to(page.user))
    site.swap()
    page.reload()
    settle(page, "anything else")
    expect(page.locator(".assistant .text")).to_have_text(
        [re.compile(one) for one in ("^Let", "^I can", "^34")]
    )
    assert site.refunds_to(page.user) == [34.5]
    assert stored(site, page).messages[2].tool_calls[0].decided_by == page.user


def test_a_worker_that_is_told_to_stop_lets_its_tool_finish(site, visitor):
    say(page := visitor(), "Please refund order 1043.")
    press(page, "Approve refund")
    until(lambda: site.refunds_to(page.user))
    session, worker = stored(site, page), site.who_served("/messages")
    page.close()
    worker.process.terminate()
    worker.process.wait(30)
    assert statuses(session) == ["completed"] * 2 and session.last_assistant_text.startswith("34.50 euros")


def test_one_user_cannot_open_follow_stop_or_approve_anothers_chat(site, visitor):
    owner, other = visitor(), visitor()
    say(owner, "Please refund order 1043.")
    expect(button(owner, "Approve refund")).to_be_enabled()
    session = stored(site, owner)
    path, approval = f"/api/chats/{session.id}", deciding(session, {"approved": True})
    say(owner, ASKS_POLICY)
    until(lambda: session.running)
    for method, ending, body in [
        ("POST", "/stop", None),
        ("GET", "/stream", None),
        ("GET", "/messages", None),
        ("POST", "/messages", approval),
        ("POST", "/messages", post(user("Hello"))),
        ("POST", "/messages", again()),
        ("PUT", "/version", {"id": session.messages[0].id}),
        ("PUT", "", {"title": "Mine"}),
        ("DELETE", "", None),
    ]:
        assert other.request.fetch(path + ending, method=method, data=body).status == 404, (method, ending)
    other.goto(owner.url)
    expect(other.get_by_text("There is no such chat")).to_be_visible()
    assert other.request.get("/api/chats").json()["chats"] == []
    other.context.clear_cookies()
    assert other.request.get(f"{path}/stream").status == 401
    settle(owner, "zips and poles.")
    assert statuses(session) == ["completed", "awaiting_approval"] and session.info.title != "Mine"
    assert site.refunds_to(owner.user) == site.refunds_to(other.user) == []


def test_stop_ends_the_run_in_the_other_worker_and_it_can_be_continued(site, visitor):
    say(page := visitor(), ASKS_POLICY)
    expect(answer(page)).to_contain_text("30 days")
    site.swap()
    press(page, "Stop")
    expect(page.get_by_text("This answer was not finished.")).to_be_visible()
    session = stored(site, page)
    assert session.messages[-1].status == "cut" and not session.running
    assert site.who_served("/stop") is not site.who_served("/messages")
    press(page, "Continue")
    settle(page, "zips and poles.")
    expect(page.locator(".assistant .text")).to_have_count(2)


def test_edit_regenerate_and_a_switch_between_versions(site, visitor):
    say(page := visitor(), "Please refund order 1043.")
    press(page, "Decline")
    settle(page, "not refunded anything")
    press(page, "Edit")
    page.get_by_label("Edited message").fill("Where is order <b>999</b>?")
    press(page, "Save and send")
    settle(page, "There is no order 999. Is there")
    expect(page.locator(".user")).to_have_text("Where is order <b>999</b>?2 / 2")
    press(page, "Regenerate")
    expect(answer(page)).to_contain_text("2 / 2")
    page.locator(".user").get_by_label("Previous version").click()
    settle(page, "not refunded anything")
    page.reload()
    expect(page.locator(".user")).to_have_text("Please refund order 1043.1 / 2")
    press(page, "Next version")
    expect(answer(page)).to_contain_text("2 / 2")
    assert site.refunds_to(page.user) == []


def test_a_message_that_did_not_arrive_goes_back_to_the_composer(visitor):
    (page := visitor()).route(
        "**/messages", lambda route: route.fulfill(status=503, body="Not now."), times=1
    )
    say(page, "Hello")
    expect(page.get_by_role("alert")).to_have_text("Not now.")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Hello")
    press(page, "Send")
    settle(page, "Try order")
    expect(page.locator("article")).to_have_count(2)


def test_on_a_phone_with_a_photo_and_older_messages(site, visitor):
    page = visitor(viewport={"width": 320, "height": 640}, is_mobile=True, has_touch=True)
    session = site.store.scoped(page.user).session(title="An old chat " * 9)
    for number in range(15):
        session.add_user_message(f"Question {number} {'w' * 200}")
        for _ in range(2):
            session.add_assistant_message(f"Reply {number}")
    page.reload()
    press(page, "Your chats")
    page.get_by_role("link", name="An old chat").click()
    expect(page.locator(".user")).to_have_count(7)
    for count in (14, 15):
        press(page, "Show earlier messages")
        expect(page.locator(".user")).to_have_count(count)
    expect(button(page, "Show earlier messages")).to_have_count(0)
    photo = {"name": "tent.png", "mimeType": "image/png", "buffer": picture((900, 600))}
    page.locator("input[type=file]").set_input_files(photo)
    press(page, "Send")
    settle(page, "Thanks for the photo.")
    expect(page.locator(".assistant")).to_have_count(16)
    page.reload()
    expect(page.get_by_alt_text("tent.png")).to_have_js_property("naturalWidth", 900)
    for selector in ("html", ".scroller"):
        assert page.locator(selector).evaluate("(one) => one.scrollWidth") <= 320
