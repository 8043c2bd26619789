"""What the page says that the model sees, held against the request that it would really get."""

import random
import re
from html.parser import HTMLParser

import pytest

import turnkeep
from tests import fakes
from tests.support import STOCK, call, said
from tests.viewer.test_page import SAMPLES, as_export, as_page, in_order, opencode, tool
from turnkeep._operations.next_request import Addressee
from turnkeep._viewer import render_html
from turnkeep._viewer.entries import Entry
from turnkeep._viewer.transcript import transcript_of

CLAUDE = "claude-sonnet-4-6"


class Side(HTMLParser):
    """The text of the messages on one side of a page, without the gists that repeat it."""

    def __init__(self, html, side):
        super().__init__()
        self.skipped = {"only-model" if side == "record" else "only-record", "gist"}
        self.text, self.hiding = "", []
        self.feed(html[html.index('<div id="transcript"') : html.index("</main>")])

    def handle_starttag(self, tag, attrs):
        if self.hiding[:1] == [tag] or (
            not self.hiding and self.skipped & set((dict(attrs).get("class") or "").split())
        ):
            self.hiding.append(tag)

    def handle_endtag(self, tag):
        if self.hiding[:1] == [tag]:
            self.hiding.pop()

    def handle_data(self, data):
        self.text += "" if self.hiding else data


def marks(source, **to):
    items = transcript_of(source, None, Addressee(**to)).items
    entries = [one for item in items for one in ([item] if isinstance(item, Entry) else item.entries)]
    return [", ".join(one.marks) for one in entries if one.side != "model" and one.kind != "setup"]


def random_session(chance):
    """Every text is made of words that occur nowhere else."""
    session, numbers, waiting = turnkeep.Session("w0x"), iter(range(1, 10**6)), []

    def words(count=1):
        return " ".join(f"w{next(numbers)}x" for _ in range(count))

    for _ in range(chance.randrange(5, 40)):
        match chance.choices(range(8), [5, 6, 6, 2, 1, 1, 1, 1])[0]:
            case 0:
                session.add_user_message(words())
            case 1:
                format, model = chance.choice([("anthropic", CLAUDE), ("openai-chat", "deepseek-reasoner")])
                request = session.request(format, model=model)
                if chance.random() < 0.2:
                    session.add_user_message(words())
                waiting.append(f"call_{next(numbers)}")
                reply = fakes.Reply(
                    words(), [(waiting[-1], "stock", {"item": words()})], words(), model=model
                )
                session.add_response(fakes.reply(format, reply), request=request)
            case 2 if waiting:
                session.add_tool_result(waiting.pop(chance.randrange(len(waiting))), "stock", words(60))
            case 3:
                session.compact(lambda _: words(), keep_tokens=chance.choice([0, 200, 600]))
            case 4:
                session.prune(keep_tokens=100, min_tokens=0)
            case 5:
                session.undo_last()
            case 6:
                session.configure(result_limit=chance.choice([None, 40]))
            case 7 if any(one.info.summary for one in session.messages):
                session.undo_compaction()
    session.add_user_message(words())
    return session


@pytest.mark.parametrize("seed", range(60))
def test_the_models_side_has_the_words_of_the_next_request_in_their_order(seed):
    session = random_session(random.Random(seed))
    shown = Side(render_html(session, to=Addressee("anthropic", CLAUDE)), "model").text
    request = session.request("anthropic", model=CLAUDE)
    sent = said({"system": request["system"], "messages": request["messages"]})
    telling = r"w\d+x|\[interrupted\]|content cleared|\d+ characters left out"
    assert re.findall(telling, re.sub(r"Repair .*", "", shown)) == re.findall(telling, sent)


def test_each_mark():
    session = turnkeep.Session()
    for name in ("old", "pruned", "long", "short"):
        session.add_user_message(name)
        session.add_assistant_message("", [call(name)])
        session.add_tool_result(name, "stock", "Few." if name == "short" else f"{name} " * 500)
        if name == "old":
            session.compact(lambda _: "In short.", keep_tokens=0)
        elif name == "long":
            session.prune(keep_tokens=0, min_tokens=0)
    session.add_user_message("A slip")
    session.undo_last()
    session.configure(result_limit=100)
    seen, cut = "in view", "cut by result_limit"
    assert marks(session) == [
        "summarised",
        "summarised",
        seen,
        seen,
        "pruned",
        seen,
        cut,
        seen,
        seen,
        "taken back",
    ]
    assert all(mark in as_export(session).text for mark in ("summarised", "pruned", cut, "taken back"))
    assert Side(render_html(session), "record").text.count("long ") >= 500


def test_a_reply_that_failed_in_another_program_is_not_sent():
    assert marks(turnkeep.read(SAMPLES["opencode/api-error"]))[-1] == "not sent"


def test_what_a_budget_left_out_of_the_last_request():
    session = turnkeep.Session()
    for _ in range(3):
        session.add_user_message("word " * 300)
        request = session.request("anthropic", model=CLAUDE, budget=600, system="Be brief.", tools=[STOCK])
        session.add_response(fakes.reply("anthropic", fakes.Reply("Yes.", input_tokens=0)), request=request)
    assert marks(session) == ["left out by a budget"] * 4 + ["in view"] * 2
    assert in_order(as_page(session).text, "budget, of 600 tokens", "its own system prompt and tools")


def test_a_budget_inside_one_long_turn():
    session = turnkeep.Session()
    session.add_user_message("Go")
    for number in range(4):
        request = session.request("anthropic", model=CLAUDE, budget=900)
        reply = fakes.Reply("", [(f"c{number}", "stock", {})], input_tokens=0)
        session.add_response(fakes.reply("anthropic", reply), request=request)
        session.add_tool_result(f"c{number}", "stock", "word " * 400)
    assert marks(session) == ["in view", *["left out by a budget"] * 3, "in view"]


def test_messages_put_in_front_are_in_view():
    session = turnkeep.Session()
    session.add_user_message("Go")
    session.add_response(fakes.reply("anthropic", fakes.Reply("Yes.")), request=session.request("anthropic"))
    session.replace([{"role": "user", "content": "Before"}, *session.messages])
    assert marks(session) == ["in view"] * 3


def test_the_providers_own_summary_stands_for_what_came_before_it():
    block = {"type": "compaction", "content": "In short.", "signature": "c2ln"}
    turns = [
        {"role": "user", "content": "Old"},
        {"role": "assistant", "content": [block, {"type": "text", "text": "So."}]},
    ]
    conversation = turnkeep.read({"model": CLAUDE, "messages": turns}, "anthropic")
    assert marks(conversation, format="anthropic", model=CLAUDE) == ["summarised", "in view"]
    assert marks(conversation, format="gemini") == ["in view", "in view"]


def test_the_next_requests_repairs_are_those_of_a_real_one():
    session = turnkeep.Session()
    session.add_user_message("Go")
    session.add_response(fakes.reply("anthropic", fakes.Reply("Hm.", reasoning="Thought.", model=CLAUDE)))
    assert in_order(
        as_page(session).text, "Next request: no repairs", CLAUDE, "before the user's next message"
    )
    session.add_user_message("And?")
    for number in range(7):
        session.add_assistant_message("", [call(f"c{number}")])
    repairs = session.request("openai-responses", model="gpt-5.5").repairs
    html = render_html(session, to=Addressee(model="gpt-5.5"))
    assert f"Next request: {len(repairs)} repairs" in html and "There are 2 more of this kind" in html
    assert all(one.problem in Side(html, "model").text for one in repairs)
    assert "Thought." in Side(html, "record").text and "Thought." not in Side(html, "model").text


def test_the_count_of_kept_messages_leaves_out_an_earlier_compaction(view):
    session = turnkeep.Session()
    for number in range(8):
        session.add_user_message(f"Question {number} " + "word " * 100)
        session.add_assistant_message("Yes.")
        if number in (5, 6):
            session.compact(lambda _: "In short.", keep_tokens=900 if number == 5 else 700)
            kept = len(re.findall(r"(?<!was:\]\n)Question|Yes", said(session.to_api_format())))
            assert re.findall(r"except the last (\d+)", view(session).text)[-1] == str(kept)
    assert in_order(
        view(session).text, "Until the next compaction the model saw", "From here on the model sees"
    )


@pytest.fixture(params=[as_page, as_export])
def view(request):
    return request.param


def test_branches_are_named_for_what_left_them(view):
    session = turnkeep.Session()
    session.add_user_message("First " * 50)
    session.add_assistant_message("One.")
    session.compact(lambda _: "In short.", keep_tokens=0)
    session.add_user_message("Second")
    session.add_assistant_message("Stays-in-place.")
    session.undo_compaction()
    text = view(session, "Title").text
    assert in_order(text, "Compaction, undone", "kept 2 other messages", "no longer sees this summary")
    assert text.count("Stays-in-place.") == 1 and "From here on" not in text and "Taken back" not in text
    session.add_user_message("Third")
    reply = session.add_assistant_message("Poor.")
    session.rewind(reply, before=True)
    session.add_assistant_message("Better.")
    session.add_user_message("A slip")
    session.undo_last()
    assert in_order(view(session, "Title").text, "Reply taken back", "Better.", "Taken back")


def test_a_command_that_failed_and_a_call_that_was_killed(view):
    assert "exit code 3" in view(turnkeep.read(SAMPLES["opencode/failing-tools"])).text
    assert "completed" in view(opencode(tool("completed", output="", metadata={"exit": 0}))).text
    for name in ("opencode/killed-mid-tool", "missing-result"):
        text = view(turnkeep.read(SAMPLES[name])).text
        assert "interrupted" in text and "running" not in text


def test_a_users_text_is_as_typed(view):
    typed = "Why does __init__ take *args and **kwargs?\n\n# not a heading\n    2 * 3 * 4 <b>&amp; \\_"
    assert typed in view(turnkeep.Conversation(typed).with_user_message("Hi")).text
    assert typed in view(turnkeep.Conversation().with_user_message(typed), "Title").text


def test_the_known_part_of_a_cost_is_shown(view):
    tokens = {"input": 1000, "output": 200, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    priced, unpriced = (
        opencode(tokens=tokens, modelID=model, cost=cost) for model, cost in (("a", 0.25), ("b", 0))
    )
    text = view(turnkeep.Conversation(messages=[*priced.messages, *unpriced.messages])).text
    assert in_order(text, "at least $0.25", "$0.25", "unknown")


def test_children_notes_and_approvers(view):
    store = turnkeep.open("memory:")
    parent = store.session("parent", metadata={"plan": "gold"})
    parent.add_user_message("Go", metadata={"rating": 5})
    parent.add_assistant_message("", [call("yes"), call("no")])
    parent.approve("yes", by="finance")
    parent.add_tool_result("yes", "stock", "Done.")
    parent.deny("no", by="legal")
    child = store.session("helper", parent="parent", title="Looks it up")
    child.add_user_message("Asked-of-the-child")
    store.session("inner", parent="helper").add_user_message("Asked-of-the-grandchild")
    text = view(parent).text
    assert in_order(text, "plan", "gold", "rating", "completed, approved by finance", "denied by legal")
    assert in_order(
        text, "Child session", "helper", "Asked-of-the-child", "child of helper", "Asked-of-the-grandchild"
    )
    assert "child of parent" in view(child).text
    assert not re.search("rating|Asked-of", Side(render_html(parent), "model").text)
