"""The AI SDK's own client, against a server of the standard library. Its page must equal the store."""

import contextlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import turnkeep
from tests import fakes
from tests.agent.support import until
from tests.docs.pages import DOCS, blocks_in, code_in
from tests.fakes import Reply
from tests.integrations.ai_sdk.support import Shop, page, texts, tool_parts
from tests.integrations.ai_sdk.test_messages import CITING, PIXEL, every_state
from tests.providers.made_up import CLAUDE, claude
from tests.web.ports import connection_to, free_port
from turnkeep.integrations.ai_sdk import HEADERS, accept, ui_messages, ui_stream

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
SHARED = HERE.parents[1] / "data"
ASKS_FOR_REFUND = Reply("It is lost.", [("c2", "refund", {"euros": 30})])


@pytest.fixture(scope="module", params=["ai-6", "ai-7"])
def node(request):
    if not (shutil.which("node") and (HERE / "node_modules" / request.param).exists()):
        pytest.skip("THE AI SDK'S CLIENT IS NOT TESTED: run `python3 dev.py install`")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", HERE / "client.mjs", request.param], **pipes) as process:

        def ask(step, **options):
            print(json.dumps({"step": step, **options}), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert "failure" not in answer, answer["failure"]
            return answer["result"]

        yield ask


class Routes(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        site, body = self.server.site, self.rfile.read(int(self.headers["content-length"]))
        session = site.store.session("chat")
        try:
            shown = accept(session, body)
        except turnkeep.TurnkeepError as error:
            return self.answer(400, {}, [str(error)])
        cursor = turnkeep.start(session, site.model, site.shop.tools, **CLAUDE)
        site.posts += 1
        if site.loses_response:
            site.loses_response = False
            list(session.follow(after=cursor))
            return self.answer(502, {}, ["Bad gateway"])
        self.answer(200, HEADERS, ui_stream(session.follow(after=cursor), shown if site.is_exact else None))

    def do_GET(self):
        self.answer(200, HEADERS, ui_stream(self.server.site.store.session("chat").follow()))

    def answer(self, status, headers, lines):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            for line in lines:
                self.wfile.write(line.encode())

    def log_message(self, *words):
        pass


class Site:
    def __init__(self, node, store, url):
        self.node, self.store, self.url, self.session = node, store, url, store.session("chat")
        self.shop, self.script, self.gate = Shop(), [], threading.Event()
        self.posts, self.is_exact, self.loses_response = 0, True, False

    def model(self, **request):
        reply = self.script.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return self._stream(reply) if isinstance(reply, Reply) else reply

    def _stream(self, reply):
        for count, event in enumerate(fakes.events("anthropic", reply)):
            if count == reply.stall_after:
                self.gate.wait(30)
            yield event

    def open(self):
        return Tab(self)


class Tab:
    def __init__(self, site):
        self.site, self.node = site, site.node
        self.number = site.node("open", api=site.url, messages=page(site.session))

    def do(self, method, argument=None, wait=True):
        self.node("call", chat=self.number, method=method, argument=argument, wait=wait)

    def __getattr__(self, name):
        return self.node("look", chat=self.number)[name]

    def decide(self, at=-1, **decision):
        """Returns once the post that follows has been taken."""
        posts = self.site.posts
        held = [part for part in tool_parts(self.messages[at]) if part["state"] == "approval-requested"]
        for part in held:
            self.do("addToolApprovalResponse", {"id": part["approval"]["id"], **decision})
        if at != -1:
            self.do("sendMessage", wait=False)
        until(lambda: self.site.posts > posts)

    def shows(self, *expected):
        until(lambda: texts(self.messages) == list(expected))

    def settle(self):
        until(lambda: self.status in ("ready", "error"))
        assert self.error is None

    def equals_the_store(self, *ignored):
        self.settle()
        assert plain(self.messages, ignored) == plain(page(self.site.session), ignored)
        if "approval" not in ignored:
            self.node("validate", messages=self.messages)


def plain(messages, ignored):
    """The client numbers its reasoning."""
    return [
        {key: value for key, value in one.items() if key not in ignored}
        | {"parts": [{k: v for k, v in part.items() if k not in ("id", *ignored)} for part in one["parts"]]}
        for one in messages
    ]


@pytest.fixture
def site(node):
    with (
        turnkeep.open("memory:") as store,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Routes) as server,
    ):
        server.site = Site(node, store, f"http://127.0.0.1:{server.server_port}/api/chat")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.site
        server.site.gate.set()
        server.shutdown()


def held(site, *then):
    site.script = [Reply("Looking.", [("c1", "find", {"order": 7})], "Hm."), ASKS_FOR_REFUND, *then]
    (tab := site.open()).do("sendMessage", {"text": "Where is 7?"})
    return tab


def test_its_validators_take_every_state_and_every_sample(node):
    node("validate", messages=ui_messages(every_state().messages))
    cases = [json.loads(path.read_text()) for path in sorted((SHARED / "cases").rglob("*.json"))]
    shown = [ui_messages(turnkeep.read(case["input"], case["format"]).messages) for case in cases]
    assert len(shown) > 40
    for messages in filter(None, shown):
        node("validate", messages=messages)


def test_a_turn_with_a_file_reasoning_tools_and_sources(site):
    site.script = [
        Reply("Looking.", [("c1", "find", {"order": 7}), ("c2", "find", {})], "Hm."),
        CITING["anthropic"],
    ]
    file = {"type": "file", "mediaType": "image/png", "url": PIXEL, "filename": "box.png"}
    (tab := site.open()).do(
        "sendMessage", {"text": "Where is \U0001f4e6\u2028 7?\n\ndata: x", "files": [file]}
    )
    tab.equals_the_store()
    assert [part["type"] for part in tab.messages[1]["parts"]] == [
        *("step-start", "reasoning", "text", "tool-find", "tool-find"),
        *("step-start", "text", "source-url", "source-document"),
    ]


@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize("reloads", [True, False])
@pytest.mark.parametrize("decision", [{"approved": True}, {"approved": False, "reason": "Too much."}])
def test_a_decision_goes_on_in_the_same_message(site, decision, reloads, is_exact):
    site.is_exact, tab = is_exact, held(site, Reply("Done."))
    tab.equals_the_store()
    if reloads:
        (tab := site.open()).do("resumeStream")
    tab.decide(**decision)
    tab.shows("Where is 7?", "Looking.It is lost.Done.")
    tab.equals_the_store()
    assert site.shop.refunds == [30] * decision["approved"] and site.posts == 2


@pytest.mark.parametrize("approved", [True, False])
def test_a_reload_after_a_decision_gets_the_whole_answer_once(site, approved):
    held(site, Reply("abcdef", stall_after=3)).decide(approved=approved)
    until(lambda: site.session.last_assistant_text == "ab")
    (tab := site.open()).do("resumeStream", wait=False)
    until(lambda: tab.status == "streaming")
    site.gate.set()
    tab.shows("Where is 7?", "Looking.It is lost.abcdef")
    # No chunk of version 6 can say how an approval was decided.
    tab.equals_the_store("approval")


def test_resuming_changes_nothing_when_no_run_is_live(site):
    (tab := site.open()).do("resumeStream")
    assert tab.messages == [] and tab.error is None
    site.script = [Reply("One."), Reply("Two.")]
    tab.do("sendMessage", {"text": "Pick."})
    first = tab.messages[1]["id"]
    tab.do("regenerate")
    site.session.switch(first)
    (tab := site.open()).do("resumeStream")
    tab.shows("Pick.", "One.")
    tab.equals_the_store()


def test_edits_and_regenerates_one_after_another(site):
    site.script, tab = [Reply(f"Reply {number}.") for number in range(7)], site.open()
    tab.do("sendMessage", {"text": "A"})
    tab.do("sendMessage", {"text": "B"})
    first = tab.messages[0]["id"]
    for method, argument, expected in [
        ("regenerate", {"messageId": tab.messages[3]["id"]}, ["A", "Reply 0.", "B", "Reply 2."]),
        ("sendMessage", {"text": "C", "messageId": first}, ["C", "Reply 3."]),
        ("regenerate", None, ["C", "Reply 4."]),
        ("sendMessage", {"text": "D", "messageId": first}, ["D", "Reply 5."]),
        ("sendMessage", {"text": "A", "messageId": first}, ["A", "Reply 6."]),
    ]:
        tab.do(method, argument)
        assert texts(tab.messages) == expected
        tab.equals_the_store("id")


def test_a_message_from_another_tab_in_mid_reply_gets_its_own_answer(site):
    site.script = [Reply("abcdef", stall_after=3), Reply("ghijkl", stall_after=5)]
    site.open().do("sendMessage", {"text": "A"}, wait=False)
    until(lambda: site.session.last_assistant_text == "ab")
    (second := site.open()).do("sendMessage", {"text": "B"}, wait=False)
    until(lambda: site.posts == 2)
    (third := site.open()).do("resumeStream", wait=False)
    until(lambda: third.status != "ready")
    site.gate.set()
    for tab in (second, third):
        tab.shows("A", "ab", "B", "ghijkl")
    assert texts(page(site.session)) == ["A", "abcdef", "B", "ghijkl"]


def test_a_post_that_is_sent_again_after_its_run_gets_what_it_missed(site):
    site.loses_response = True
    tab = held(site, Reply("Done."))
    assert tab.error == "Bad gateway"
    tab.do("sendMessage")
    tab.equals_the_store()
    site.loses_response = True
    tab.decide(approved=True)
    until(lambda: tab.error)
    tab.do("sendMessage")
    tab.shows("Where is 7?", "Looking.It is lost.Done.")
    tab.equals_the_store()
    assert site.shop.refunds == [30]


def test_a_call_can_be_denied_after_the_user_has_moved_on(site):
    (tab := held(site, Reply("Hello."))).do("sendMessage", {"text": "Hi."})
    tab.decide(at=1, approved=False)
    until(lambda: tool_parts(tab.messages[1])[-1]["state"] == "output-denied")
    tab.equals_the_store()


def test_a_stop_in_an_approved_tool_does_not_make_the_page_post_again(site):
    site.shop.tools[1] = turnkeep.tool(lambda euros: site.gate.wait(30), name="refund", needs_approval=True)
    (tab := held(site)).decide(approved=True)
    until(lambda: site.session.pending_tool_calls[0].status == "running")
    site.session.stop()
    tab.settle()
    assert tool_parts(tab.messages[1])[-1]["state"] == "input-available" and site.posts == 2


def test_a_failure_shows_no_secret_and_a_retry_goes_on(site):
    site.script = [RuntimeError("key sk-secret is wrong"), Reply("Fine.")]
    (tab := site.open()).do("sendMessage", {"text": "A"})
    assert (tab.error, len(tab.messages)) == ("The reply could not be completed.", 1)
    tab.do("regenerate")
    tab.shows("A", "Fine.")
    tab.equals_the_store()


def test_calls_with_one_id_are_shown_and_decided_apart(site):
    calls = [
        {"type": "tool_use", "id": "c", "name": "refund", "input": {"euros": euros}} for euros in (5, 900)
    ]
    site.script = [claude(*calls), Reply("Done.")]
    (tab := site.open()).do("sendMessage", {"text": "A"})
    tab.equals_the_store()
    for part in tool_parts(tab.messages[1]):
        decision = {"id": part["approval"]["id"], "approved": part["input"] == {"euros": 900}}
        tab.do("addToolApprovalResponse", decision)
    tab.shows("A", "Done.")
    tab.equals_the_store()
    assert site.shop.refunds == [900]


def test_data_that_the_clients_parser_refuses_goes_as_text(site):
    site.shop.tools = [turnkeep.tool(lambda **given: {"constructor": {"prototype": 1}}, name="echo")]
    site.script = [Reply(calls=[("c", "echo", {"__proto__": {"a": "\ud800"}})]), Reply("Done.")]
    (tab := site.open()).do("sendMessage", {"text": "A"})
    tab.shows("A", "Done.")
    tab.equals_the_store()


def test_the_guides_page_chats_with_the_guides_routes(node, tmp_path):
    guide, port = DOCS / "guides" / "web-server.md", free_port()
    (tmp_path / "guide.py").write_text("\n".join(code_in(guide)))
    (code,) = [block.text for block in blocks_in(guide) if block.language == "js"]
    command = [sys.executable, "-m", "uvicorn", "guide:app", "--port", str(port), "--log-level=error"]
    with fakes.serve([Reply("Hello.")]) as url:
        variables = os.environ | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
        with subprocess.Popen(command, cwd=tmp_path, env=variables) as server:
            try:
                until(lambda: connection_to(port)).close()
                shown = node("guide", code=code, origin=f"http://127.0.0.1:{port}", text="Hi.")
            finally:
                server.kill()
    assert (texts(shown["messages"]), shown["error"], shown["stopped"]) == (["Hi.", "Hello."], None, False)
