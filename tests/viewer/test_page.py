"""What the page and the Markdown export say. test_browser.py has what the page does."""

import base64
import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import turnkeep
from tests import fakes
from tests.support import CASES, DATA, PNG, STOCK, call
from tests.viewer.large import large_session
from turnkeep._model.parts import ReasoningPart, ResultPart, TextPart, ToolPart
from turnkeep._model.setup import Setup
from turnkeep._operations.rounds import rounds_of
from turnkeep._viewer import display, render_html, render_markdown

SAMPLES = {f"opencode/{path.stem}": path for path in sorted((DATA / "opencode").glob("*.json"))}
SAMPLES |= {name: json.dumps(case["input"]) for name, case in CASES.items()}
PIXEL = "data:image/png;base64," + base64.b64encode(PNG).decode()

# Stands for a previewer that trusts its input.
TRUSTING = MarkdownIt("js-default", {"html": True})
TRUSTING.validateLink = lambda url: True


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += "" if self.cdata_elem in ("script", "style") else data

    def all(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]


def as_page(source, title=None):
    return Page(render_html(source, title))


def as_export(source, title=None):
    return Page(TRUSTING.render(render_markdown(source, title)))


@pytest.fixture(params=[as_page, as_export])
def view(request):
    return request.param


def saying(text):
    return turnkeep.Conversation().with_user_message("Go").with_assistant_message(text)


def opencode(*parts, **info):
    message = {"info": {"id": "msg_1", "role": "assistant", **info}, "parts": list(parts)}
    return turnkeep.read({"info": {"id": "ses_1"}, "messages": [message]})


def tool(status, given=None, **state):
    state = {"status": status, "input": given or {}, **state}
    return {"type": "tool", "tool": "run", "callID": "c1", "state": state}


def in_order(text, *pieces):
    return re.search(".*".join(map(re.escape, pieces)), text, re.DOTALL) is not None


@pytest.mark.parametrize("name", SAMPLES)
def test_every_word_of_every_sample_is_shown(name):
    conversation = turnkeep.read(SAMPLES[name])
    texts = [conversation.system_prompt or ""]
    for part in (part for message in conversation.messages for part in message.parts):
        if isinstance(part, TextPart | ReasoningPart):
            texts.append(part.text)
        elif isinstance(part, ToolPart):
            texts += [part.tool, part.call_id, part.state.output or part.state.error or ""]
            texts += [result.text for result in part.notes.interim]
        elif isinstance(part, ResultPart):
            texts.append(part.result.text)
    words = set(re.findall(r"[^\W_]{3,}", " ".join(texts)))
    for view in (as_page, as_export):
        shown = view(conversation).text.encode().decode()
        assert [word for word in words if word not in shown] == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("opencode/aborted-mid-text", "Interrupted: the reply was cut off here."),
        ("opencode/api-error", "The reply failed. APIError: mock says no"),
        ("opencode/compaction-tail", "the model sees a summary"),
        ("opencode/failing-tools", "210 ms"),
        ("opencode/killed-mid-tool", "No result was recorded. It may have run."),
        ("opencode/killed-mid-tool", "Output so far"),
        ("opencode/prune", "the model no longer sees it"),
        ("opencode/image", "Added by the program"),
        ("orphan-result", "no open call"),
        ("running-result", "Interim output"),
        ("signed-empty-thinking", "no readable text"),
        ("server-call-no-result", "server_tool_use"),
        ("missing-result", "No result was recorded. It may have run."),
    ],
)
def test_what_happened_is_said(view, name, expected):
    assert expected in view(turnkeep.read(SAMPLES[name])).text


def test_each_state_of_a_call(view):
    session = turnkeep.Session("Be brief.", tools=[STOCK])
    session.add_user_message("Go")
    names = ["idle", "held", "allowed", "refused", "busy", "broken", "fine"]
    session.add_assistant_message("", [call(name, name=f"{name}_tool") for name in names])
    for name in ("held", "allowed", "refused"):
        session.ask_approval(name)
    session.approve("allowed")
    session.deny("refused", "Too risky.")
    session.start_tool("busy")
    session.start_tool("busy", retry=True)
    session.add_tool_result("broken", None, "boom", is_error=True)
    session.add_tool_result("fine", None, "")
    text = view(session).text
    states = ["pending", "awaiting approval", "approved", "denied", "running, retried 1 time", "error"]
    for name, state in zip(names, [*states, "completed"], strict=True):
        assert re.search(f"{name}_tool (item: bolts|\u00b7) {state}", text), name
    assert in_order(text, "Be brief.", "Look up stock.", "Too risky.", "Output: empty.")
    session.add_user_message("Never mind")
    assert in_order(view(session).text, "idle_tool", "never started", "awaiting approval", "interrupted")


def test_a_reply_that_is_streaming_and_then_cut(view):
    session = turnkeep.Session()
    session.add_user_message("Go")
    stream = session.record(fakes.events("anthropic", fakes.Reply("A long answer in many pieces.")))
    for _ in range(3):
        next(stream)
    assert "Still streaming" in view(session).text
    stream.close()
    assert "cut off here" in view(session).text
    assert "Still streaming" not in view(session).text
    session.add_response(fakes.reply("anthropic", fakes.Reply("So", stop="length")))
    assert "token limit" in view(session).text


def test_branches_stand_where_they_part_and_show_what_they_share_once(view):
    session = turnkeep.Session()
    for text in ("trunk", "shared-start", "first-end"):
        session.add_user_message(text)
    session.undo_last()
    session.add_user_message("second-end")
    session.rewind(session.messages[0])
    session.add_user_message("current")
    first, second = session.branches()
    text = view(session, "Title").text
    assert in_order(text, "trunk", first.id, second.id, "current")
    assert in_order(text, "shared-start", "first-end", f"first 1 message of {first.id}", "second-end")
    assert render_html(session).count(">shared-start</div>") == 1
    session.clear()
    assert all(word in view(session, "Title").text for word in ("trunk", "first-end", "current"))


def test_usage_and_cost_cover_every_branch(view):
    tokens = {"input": 1000, "output": 200, "reasoning": 50, "cache": {"read": 3000, "write": 0}}
    (reply,) = opencode({"type": "text", "text": "Hi"}, tokens=tokens, cost=0.25, modelID="m-1").messages
    session = turnkeep.Session()
    for _ in range(2):
        session.clear()
        session.add_user_message("Go")
        session.add_response(reply)
    text = view(session).text
    assert in_order(
        text, "8.5k", "75%", "$0.50", "on every branch", "m-1", "2,000", "6,000", "4k in, 250 out"
    )
    unpriced = view(opencode(tokens=tokens, modelID="unheard-of")).text
    assert "unknown" in unpriced and "$" not in unpriced


def test_without_usage_the_context_is_estimated_and_falls_at_a_compaction():
    session = turnkeep.Session()
    for turn in range(4):
        if turn == 3:
            session.compact(lambda _: "In short.", keep_tokens=0)
        session.add_user_message("word " * 700)
        session.add_assistant_message("Yes.")
    rounds = rounds_of(session.messages, Setup())
    assert [[change.cause for change in one.changes] for one in rounds] == [[], [], [], ["compaction"]]
    assert [round(one.context, -3) for one in rounds] == [1000, 2000, 3000, 1000]
    assert in_order(as_page(session).text, "Estimated", "Compacted", "In short.")


def test_files(view):
    def file(mime, url, name):
        return {"type": "file", "mime": mime, "url": url, "filename": name}

    page = view(
        opencode(
            file("image/jpeg", PIXEL.replace("png", "jpeg", 1), "mislabelled.jpg"),
            file("image/svg+xml", "data:image/svg+xml,%3Csvg onload='x()'/%3E", "drawing.svg"),
            file("application/pdf", "data:application/pdf;base64,JVBERi0=", "paper.pdf"),
            file("image/png", "data:image/png;base64,\u00e9!", "broken.png"),
            file("image/png", "http://127.0.0.1:9/a.png", "far.png"),
            file("text/plain", "file:///notes.txt", "notes.txt"),
            file("image/png", "", "uploaded.png"),
            tool("completed", output="shot", attachments=[file("image/png", PIXEL, "shot.png")]),
        )
    )
    assert [image["src"] for image in page.all("img")] == [PIXEL, PIXEL]
    assert in_order(
        page.text, "<svg onload", "5 bytes", "not valid base64", "not loaded", "file:///notes", "the provider"
    )


def test_cited_text_reads_as_one_sentence(view):
    cited = {"type": "web_search_result_location", "url": "http://127.0.0.1:9/sky", "title": "On the sky"}
    blocks = [{"type": "text", "text": text} for text in ("The sky is ", "blue", ", they say.")]
    blocks[1]["citations"] = [cited]
    page = view(saying({"role": "assistant", "content": blocks}))
    assert in_order(page.text, "The sky is blue, they say.", "On the sky")
    assert cited["url"] in [link["href"] for link in page.all("a")]


def test_arguments_and_output_stay_exact(view):
    edit = {"path": "a.py", "old_string": "same\nold", "new_string": "same\nnew", "deep": [{"k": "v" * 200}]}
    text = view(opencode(tool("completed", edit, output='{"n":1.10,"n":12345678901234567890123}'))).text
    assert in_order(text, " same\n-old\n+new", "v" * 200, '"n":', "1.10", '"n":', "12345678901234567890123")
    broken = {"id": "c", "type": "function", "function": {"name": "run", "arguments": '{"path": "a'}}
    assert '{"path": "a' in view(saying({"role": "assistant", "tool_calls": [broken]})).text


@pytest.mark.parametrize(
    "text",
    [
        "> " * 200 + "needle",
        "| a |\n|---|\n| b | needle |",
        "[note]: needle",
        "[a link](needle.py)",
        "![needle](http://127.0.0.1:9/a.png)",
        "<!-- needle -->",
        "List<needle>",
        "```raw\nneedle\n```",
        "x " * 60_000 + "needle",
    ],
    ids=lambda text: text[:20],
)
def test_markdown_swallows_nothing(view, text):
    page = view(saying(text))
    assert "needle" in page.text or {"href": "needle.py"} in page.all("a")


@pytest.mark.parametrize("render", [render_html, render_markdown])
def test_odd_characters_do_no_harm(render):
    odd = "a\ud83d b\x00 \x1b]0;title\x07 \x9b2J \u202egnp \rover &#x202e; \U0001f30d"
    text = {"type": "text", "text": odd}
    source = opencode(text, tool("error", {odd: odd}, error=f"\x1b[31mred\x1b[0m {odd}"), modelID=odd)
    shown = render(source, odd).encode().decode()
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", shown)
    assert all(piece in shown for piece in ("a\ufffd b\u2400 \u241b", "\U0001f30d", "red a"))


def test_a_models_identifiers_and_sums_are_not_taken_for_emphasis():
    page = as_page(saying("Call __init__ with 2*3*4, *not* **twice**, or ***ever***."))
    assert "Call __init__ with 2*3*4, not twice, or ever." in page.text
    assert (len(page.all("em")), len(page.all("strong"))) == (2, 2)


def test_impossible_times_and_counts_are_passed_over(view):
    tokens = {"input": -5, "output": 10**18, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    done = tool("completed", output="fine", time={"start": 9, "end": 1e300})
    assert "fine" in view(opencode(done, time={"created": 1e18}, tokens=tokens, cost=1)).text
    assert "fine" in view(opencode(done, tokens=tokens | {"input": 10**400})).text


def test_titles_and_bad_input(view):
    session = turnkeep.Session()
    assert view(session).text.strip().startswith(session.id)
    assert "Conversation" in view(turnkeep.Conversation()).text
    session.add_user_message("First words")
    assert view(session).text.strip().startswith("First words")
    session.configure(title="Stored")
    assert view(session).text.strip().startswith("Stored")
    assert view(session, "*Given* <b>").text.strip().startswith("*Given* <b>")
    with pytest.raises(turnkeep.InvalidInput, match="not a list"):
        view([])
    with pytest.raises(turnkeep.InvalidInput, match="title"):
        view(session, 3)


def test_a_page_is_little_larger_than_its_content():
    session, content = large_session(300)
    assert len(render_html(session).encode()) - len(render_html(turnkeep.Session())) < 1.5 * content


def test_the_export_keeps_good_markdown_and_closes_an_open_fence():
    good = "**Bold**, `a<b>`, <http://127.0.0.1:9/> and [this](src/a.py:3).\n\n- one\n\n```html\n<b>\n```"
    assert f"\n\n{good}\n" in render_markdown(saying(good))
    cut = render_markdown(saying("# Plan\n\nUse List<T>:\n\n```py\nx = 1").with_user_message("Go on"))
    assert "#### Plan\n\nUse List\\<T>:\n\n```py\nx = 1\n```\n\n## User" in cut


FRAGMENTS = [
    *"`\n\t <>[]()!\\|*#-:\"'",
    *["```", "~~~", "\n\n", "    ", "> ", "- ", "\n===", "\n|-|\n", "[a]", "[a]: ", "![a]", "&#106;", "<!--"],
    *["<script>", "</script>", "<img src=x onerror=x>", "(javascript:x)", "<javascript:1>", "javascript:x"],
    *["(http://127.0.0.1:9/a)", "http://127.0.0.1:9/", "(data:text/html,x)", '" onclick="x', "{{ 7 * 7 }}"],
]
SAFE_TAGS = {"p", "br", "hr", "em", "strong", "s", "code", "pre", "a", "ul", "ol", "li", "blockquote"}
SAFE_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", *(f"h{level}" for level in range(1, 7))}


def everywhere(text):
    """A conversation with `text` in each place that can hold any."""
    return opencode(
        {"type": "text", "text": text},
        {"type": "reasoning", "text": text},
        {
            **tool("error", {text: text, "command": text}, error=text, title=text),
            "tool": text,
            "callID": text,
        },
        {"type": "file", "mime": text, "url": text, "filename": text},
        {"type": "file", "mime": text, "url": "data:application/pdf;base64,JVBERi0=", "filename": text},
        {"type": "file", "mime": text, "url": "http://127.0.0.1:9/" + "".join(text.split())},
        {"type": f"x{text}", "description": text},
        {"type": "text", "text": text},
        modelID=text,
        cost=1,
        tokens={"input": 1},
        error={"name": text, "data": {"message": text}},
    ).with_user_message("The end")


@settings(max_examples=120)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
@example("- a\n\n\t<script>")
@example("|`a|<script>`|\n|-|-|\n")
def test_whatever_is_said_stays_text(text):
    page, export = as_page(everywhere(text), text), as_export(everywhere(text), text)
    assert len(page.all("script")) == 1 and not page.all("img")
    assert {tag for tag, _ in export.tags} <= SAFE_TAGS
    assert [name for _, attrs in page.tags for name in attrs if name.startswith(("on", "style"))] == []
    for link in page.all("a"):
        assert link["href"].startswith(("#", "http://127.0.0.1:9/", "data:application/octet-stream;"))
    assert not [link for link in export.all("a") if link["href"].startswith(("javascript:", "data:"))]
    assert [tag for tag, _ in export.tags[-2:]] == ["h2", "p"]


@pytest.mark.parametrize(
    ("milliseconds", "expected"),
    [
        (0, ""),
        (84, "84 ms"),
        (3200, "3.2 s"),
        (59_990, "1 min 0 s"),
        (3_660_000, "1 h 1 min"),
        (2e8, "2 d 7 h"),
    ],
)
def test_durations(milliseconds, expected):
    assert display.duration(1000, 1000 + milliseconds) == expected
