"""What a tool returns reaches every model whole, whether it is a block or only looks like one."""

import base64
import json

import pytest

import turnkeep
from tests.support import PNG, USUAL, assert_valid, call, said
from turnkeep import InvalidInput

DATA = base64.b64encode(PNG).decode()
KEPT = "Returns policy"
LOOKALIKES = [
    {"type": "document", "source": "wiki", "title": KEPT},
    {"type": "document", "source": {"name": KEPT}},
    {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}, "summary": KEPT},
    {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf", "owner": KEPT}},
    {"type": "image", "source": "camera 2", "title": KEPT},
    {"type": "image", "mimeType": "image/png", "name": KEPT},
    {"type": "search_result", "source": "wiki", "snippet": KEPT},
    {"type": "search_result", "source": "wiki", "title": "Hit", "content": [{"line": KEPT}]},
    {"type": "tool_reference", "tool_name": "stock", "why": KEPT},
    {"type": "text", "text": {"en": KEPT}},
    {"type": "text", "text": "See the policy.", "citations": [KEPT]},
    {"type": "text", "text": "See the policy.", "annotations": [KEPT]},
    {"type": "image_url", "image_url": "https://example.com/a.png", "caption": KEPT},
    {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "alt": KEPT}},
    {"type": "input_audio", "input_audio": KEPT},
    {"type": "input_text", "text": "Name", "placeholder": KEPT},
    {"type": "input_file", "file_id": "7", "summary": KEPT},
    {"type": "input_image", "file_id": 7, "detail": KEPT},
    {"type": "shell_call", "command": KEPT},
    {"type": "shell_call_output", "lines": [KEPT]},
    {"image": {"data": KEPT}},
    {"document": {"format": "wiki page", "source": KEPT}},
    {"inlineData": {"data": "rows", "about": KEPT}},
    {"type": "text", "text": "See the policy.", "annotations": {"author": KEPT}},
    {"type": "text", "text": "See the policy.", "citations": [{"type": "book", "title": KEPT}]},
]
BLOCKS = [
    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
    {"type": "image", "mimeType": "image/png", "data": DATA, "annotations": None, "meta": None},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}", "detail": "low"}},
    {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}", "detail": "auto", "file_id": None},
    {"inline_data": {"mime_type": "image/png", "data": PNG}},
    {"image": {"format": "png", "source": {"bytes": PNG}}},
]


def waiting():
    session = turnkeep.Session()
    session.add_user_message("Look it up.")
    session.add_assistant_message("", [call("call_1")])
    return session


@pytest.mark.parametrize("in_list", [False, True])
@pytest.mark.parametrize("data", LOOKALIKES, ids=lambda data: " ".join(map(str, [data.get("type"), *data])))
def test_data_that_resembles_a_block_stays_data(data, in_list):
    session, output = waiting(), [data] if in_list else data
    assert json.loads(session.add_tool_result("call_1", None, output).parts[0].state.output) == output
    assert [
        name for name, model in USUAL.items() if KEPT not in said(session.request(name, model=model))
    ] == []
    assert_valid(session)


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: " ".join(block))
def test_a_real_block_stays_media(block):
    state = waiting().add_tool_result("call_1", None, ["The shelf:", block]).parts[0].state
    assert (state.output, [file.url for file in state.attachments]) == (
        "The shelf:",
        [f"data:image/png;base64,{DATA}"],
    )


@pytest.mark.parametrize("block", BLOCKS[:4], ids=lambda block: " ".join(block))
def test_a_real_image_that_says_more_is_both_seen_and_read(block):
    session, text = waiting(), {"type": "input_text", "text": "The shelf:", "annotations": []}
    state = session.add_tool_result("call_1", None, [text, block | {"caption": KEPT}]).parts[0].state
    assert [file.url for file in state.attachments] == [f"data:image/png;base64,{DATA}"]
    assert state.output.startswith("The shelf:") and KEPT in state.output and DATA not in state.output
    assert_valid(session)


HUGE = 10**5000
WAYS_IN = {
    "result": lambda session: session.add_tool_result("call_1", None, {"value": HUGE}),
    "bare result": lambda session: session.add_tool_result("call_1", None, -HUGE),
    "key": lambda session: session.add_tool_result("call_1", None, {HUGE: 1}),
    "arguments": lambda session: session.add_assistant_message(
        "", [{"id": "b", "name": "f", "input": {"n": [HUGE]}}]
    ),
    "call id": lambda session: session.add_assistant_message("", [{"id": HUGE, "name": "f", "input": {}}]),
    "metadata": lambda session: session.configure(metadata={"n": HUGE}),
    "setting": lambda session: session.configure(max_rounds=HUGE),
    "budget": lambda session: session.request("anthropic", budget=-HUGE),
    "part": lambda session: session.add_user_message(turnkeep.TextPart("Hi", time=turnkeep.Span(HUGE))),
    "value": lambda session: session.conversation.with_tool_result("call_1", [HUGE]),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_an_integer_too_long_to_read_back_is_refused_and_nothing_is_stored(way):
    session = waiting()
    before = session.conversation, session.info
    with pytest.raises(InvalidInput, match="digits"):
        WAYS_IN[way](session)
    assert (session.conversation, session.info) == before


def test_the_longest_integer_is_stored_and_read_back(store):
    longest = 10**4300 - 1
    store.session("s").add_assistant_message("", [{"id": "a", "name": "f", "input": {"n": longest}}])
    assert store.session("s").pending_tool_calls[0].input == {"n": longest}
    assert store.session("s").request("anthropic", budget=longest).repairs


def test_the_loop_tells_the_model_of_an_output_that_cannot_be_shown():
    session = waiting()
    outcome = turnkeep.run(
        session, lambda **request: "Too many.", {"stock": lambda item: HUGE}, format="anthropic"
    )
    assert outcome.reason == "finished" and "The tool ran, but" in session.messages[1].parts[0].state.error
