"""Ollama's own messages and replies, in its library's types and as JSON."""

import ollama
import pytest
from ollama._types import ChatRequest

import turnkeep
from tests.ingest.saved import PIXEL, PIXEL_URL, outline
from tests.support import PNG, STOCK, assert_valid
from turnkeep import Conversation, InvalidInput

CALLS = [{"function": {"name": name, "arguments": {"city": "Oslo"}}} for name in ("weather", "tide")]
REPLY = ollama.Message(role="assistant", content="", thinking="Hm.", tool_calls=CALLS)
MESSAGES = [
    ollama.Message(role="system", content="Be brief."),
    ollama.Message(role="user", content="Where?", images=[ollama.Image(value=PNG)]),
    REPLY,
    ollama.Message(role="tool", content="Low", tool_name="tide"),
    ollama.Message(role="tool", content="21", tool_name="weather"),
]
REQUEST = ChatRequest(model="qwen3", messages=MESSAGES, options={"seed": 1}, think=True)
SAVED = {
    "objects": MESSAGES,
    "with nulls": [one.model_dump() for one in MESSAGES],
    "request": REQUEST.model_dump_json(exclude_none=True),
    "request with nulls": REQUEST.model_dump_json(),
}
DONE = {"model": "qwen3", "done": True, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5}
ASKED = Conversation().with_user_message("Hi")


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("format", [None, "ollama"])
def test_images_thinking_and_results_by_name(way, format):
    history, oslo = turnkeep.read(SAVED[way], format), {"city": "Oslo"}
    assert outline(history) == [
        ("user", "Where?", ("image/png", PIXEL_URL)),
        (
            "assistant",
            ("reasoning", "Hm."),
            ("weather", oslo, "completed", "21"),
            ("tide", oslo, "completed", "Low"),
        ),
    ]
    assert_valid(history)


def test_its_messages_are_known_after_others_that_chat_claimed():
    late = {"role": "user", "content": "", "images": [PIXEL, "cat.jpg"]}
    history = turnkeep.read({"messages": [*SAVED["with nulls"][2:], late], "tools": [STOCK]})
    assert [part.state.output for part in history.messages[0].parts[1:]] == ["21", "Low"]
    assert outline(history)[1] == ("user", ("image/png", PIXEL_URL), ("image/jpeg", "cat.jpg"))
    assert "cat.jpg" in str(history.request("anthropic").repairs)


def test_an_image_that_is_none_is_refused():
    with pytest.raises(InvalidInput, match=r"messages\[0\]: images\[0\]: .* neither base64"):
        turnkeep.read([{"role": "user", "content": "Hi", "images": ["<a picture>"]}])


@pytest.mark.parametrize("spelled", [lambda reply: reply, ollama.ChatResponse.model_dump])
def test_a_reply_has_its_usage_and_calls_to_run(spelled):
    history = ASKED.with_assistant_message(spelled(ollama.ChatResponse(message=REPLY, **DONE)))
    reply = history.messages[1]
    assert (reply.model, reply.info.provider_id, reply.info.finish) == ("qwen3", "ollama", "tool-calls")
    assert reply.usage == turnkeep.Usage(20, 5)
    assert len({call.id for call in history.pending_tool_calls}) == 2


def test_how_a_reply_ended():
    long = ASKED.with_assistant_message(
        ollama.GenerateResponse(response="Once", **DONE | {"done_reason": "length"})
    )
    assert (long.messages[1].text, long.messages[1].stop_reason) == ("Once", "length")
    pieces = [{"message": {"role": "assistant", "content": text}, "done": False} for text in ("Hel", "lo")]
    last = DONE | {"message": {"role": "assistant", "content": ""}}
    for given, status in ((pieces, "cut"), ([*pieces, last], "complete")):
        for reply in (ASKED.with_assistant_message(given).messages[1], *turnkeep.read(given).messages):
            assert (reply.text, reply.status) == ("Hello", status)


def test_a_history_that_chat_has_always_read_stays_as_it_was():
    body = {"model": "qwen3", "options": {"seed": 1}, "messages": [{"role": "user", "content": "Hi"}]}
    body["messages"].append({"role": "assistant", "content": "Hello.", "thinking": "Hm."})
    assert turnkeep.read(body, "openai-chat").request("openai-chat")["messages"] == body["messages"]
