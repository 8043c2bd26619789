"""Stored messages as UI messages."""

import json

import pytest

import turnkeep
from tests.agent.support import until, use
from tests.integrations.ai_sdk.support import page, texts, tool_parts
from tests.providers.made_up import asked, chunk, claude, completion
from turnkeep.integrations.ai_sdk import ui_messages

PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
URL = "https://example.com/sky"
WEB = {"url": URL, "title": "Sky"}
CITING = {
    "anthropic": claude(
        "It is ",
        {"type": "text", "text": "blue", "citations": [{"type": "web_search_result_location", **WEB}] * 2},
        {"type": "text", "text": ".", "citations": [{"type": "page_location", "document_title": "sky.pdf"}]},
    ),
    "openai-chat": completion(
        content="It is blue.", annotations=[{"type": "url_citation", "url_citation": WEB}]
    ),
    "perplexity": completion(content="It is blue.") | {"citations": [URL], "search_results": [WEB]},
    "openai-responses": {
        "object": "response",
        "status": "completed",
        "output": [
            {
                "type": "message",
                "role": "assistant",
                "content": [
                    {
                        "type": "output_text",
                        "text": "It is blue.",
                        "annotations": [{"type": "url_citation", **WEB}],
                    }
                ],
            }
        ],
    },
    "gemini": {
        "candidates": [
            {
                "content": {"role": "model", "parts": [{"text": "It is blue."}]},
                "finishReason": "STOP",
                "groundingMetadata": {"groundingChunks": [{"web": {"uri": URL, "title": "Sky"}}]},
            }
        ]
    },
    "gemini-interactions": {
        "object": "interaction",
        "status": "completed",
        "steps": [
            {
                "type": "model_output",
                "content": [
                    {"type": "text", "text": "It is blue.", "annotations": [{"type": "url_citation", **WEB}]}
                ],
            }
        ],
    },
    "bedrock": {
        "stopReason": "end_turn",
        "output": {
            "message": {
                "role": "assistant",
                "content": [
                    {
                        "citationsContent": {
                            "content": [{"text": "It is blue."}],
                            "citations": [{"title": "Sky", "location": {"web": {"url": URL}}}],
                        }
                    }
                ],
            }
        },
    },
}


def every_state():
    session = asked(system_prompt="The prompt is secret.")
    names = ["pending", "running", "held", "approved", "denied", "done", "paid", "failed", "raised"]
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "secret-signature"}
    session.add_response(
        claude(thinking, *(use("act", name, n=1) for name in names)), metadata={"a": "secret"}
    )
    session.start_tool("running")
    for name in ("held", "approved", "denied", "paid"):
        session.ask_approval(name)
    session.approve("approved", input={"n": 2})
    session.approve("paid")
    session.deny("denied", "Too much.")
    session.add_tool_result("done", None, {"ok": [1]})
    session.add_tool_result("paid", None, "[paid")
    session.add_tool_result("failed", None, "There is no such order.", is_error=True)
    session.add_tool_result("raised", None, OSError("postgresql://app:secret@db refused"))
    return session


def test_a_call_in_each_state():
    shown = page(every_state())
    found = {part.pop("toolCallId"): part for part in tool_parts(shown[1])}
    for part in found.values():
        assert part.pop("type") == "tool-act" and part.get("approval", {"id": "none"}).pop("id")
    one, yes = {"input": {"n": 1}}, {"approval": {"approved": True}}
    assert found == {
        "pending": one | {"state": "input-available"},
        "running": one | {"state": "input-available"},
        "held": one | {"state": "approval-requested", "approval": {}},
        "approved": yes | {"input": {"n": 2}, "state": "approval-responded"},
        "denied": one | {"state": "output-denied", "approval": {"approved": False, "reason": "Too much."}},
        "done": one | {"state": "output-available", "output": {"ok": [1]}},
        "paid": one | yes | {"state": "output-available", "output": "[paid"},
        "failed": one | {"state": "output-error", "errorText": "There is no such order."},
        "raised": one | {"state": "output-error", "errorText": "The tool failed."},
    }
    assert "secret" not in json.dumps(shown)


def test_an_mcp_servers_exception_is_not_shown():
    (session := every_state()).add_tool_result(
        "pending", None, "Error executing tool act: secret", is_error=True
    )
    assert tool_parts(page(session)[1])[0]["errorText"] == "The tool failed."


def test_a_call_that_the_model_went_on_without_is_not_shown_as_running():
    (session := every_state()).add_assistant_message("I cannot tell.")
    running = tool_parts(page(session)[1])[1]
    assert running["state"] == "output-error" and "may have run" in running["errorText"]


@pytest.mark.parametrize("name", CITING)
def test_sources_from_every_provider(name):
    (session := asked()).add_response(CITING[name])
    _, text, source, *documents = page(session)[1]["parts"]
    assert text["text"] == "It is blue."
    assert source == {"type": "source-url", "sourceId": source["sourceId"], **WEB}
    expected = [("sky.pdf", "application/pdf")] * (name == "anthropic")
    assert [(one["title"], one["mediaType"]) for one in documents] == expected


def test_geminis_sources_are_streamed_stored_and_redacted(target):
    with turnkeep.open(target) as store:
        (session := store.session("s")).add_user_message("Colour?")
        list(session.record(iter([CITING["gemini"]]), "gemini"))
        assert page(store.session("s"))[1]["parts"][-1]["url"] == URL
        assert session.redact("example.com") == 1
        assert "example.com" not in json.dumps(page(store.session("s")))


def test_a_script_is_never_a_sources_address():
    (session := asked()).add_response(completion(content="Hi.") | {"citations": ["javascript:alert(1)"]})
    assert page(session)[1]["parts"][-1]["type"] == "source-document"


def test_files_of_the_user_and_of_a_tool():
    image = {"type": "image_url", "image_url": {"url": PIXEL}}
    session = asked([image, {"type": "file", "file": {"file_id": "file-private"}}])
    session.add_assistant_message(None, [use("draw")])
    session.add_tool_result("a", None, [image])
    question, answer = page(session)
    assert (
        question["parts"] == answer["parts"][2:] == [{"type": "file", "mediaType": "image/png", "url": PIXEL}]
    )


def test_what_only_the_model_sees_is_left_out():
    session = turnkeep.Session()
    session.replace([{"role": "user", "content": "A"}, {"role": "system", "content": "Secret."}])
    session.add_assistant_message("B")
    session.add_user_message("C")
    session.compact(lambda prompt: "A summary.", keep_tokens=1)
    session.add_assistant_message("D")
    assert texts(page(session)) == ["A", "B", "C", "D"]


def test_a_reply_that_is_arriving_is_marked_so():
    events = (session := asked()).record(iter([chunk(content="So far"), chunk("stop")]))
    next(events)
    assert until(lambda: page(session)[1]["parts"][1:]) == [
        {"type": "text", "text": "So far", "state": "streaming"}
    ]
    events.close()
    assert page(session)[1]["parts"][1]["state"] == "done"


def test_other_values_are_refused():
    with pytest.raises(turnkeep.InvalidInput, match="a session's messages, not an object"):
        ui_messages([{"role": "user", "content": "Hi."}])
