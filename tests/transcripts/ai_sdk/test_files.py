"""The AI SDK's UI messages, in and out."""

import pytest

import turnkeep
from tests.ingest.saved import PIXEL, PIXEL_URL, outline
from tests.support import STOCK, USUAL, assert_valid, said
from tests.transcripts.ai_sdk.samples import STEP, UI, call, eventful, session_of, text, written
from turnkeep import InvalidInput


def test_each_step_is_a_reply():
    history = turnkeep.read(UI)
    assert (history.system_prompt, history.messages[0].metadata) == ("Be brief.", {"sent": 5})
    assert outline(history)[:2] == [
        ("user", "Where?", ("image/png", PIXEL_URL)),
        (
            "assistant",
            ("reasoning", "Hm."),
            ("weather", {"day": 1}, "completed", '{"degrees":21}'),
            ("tide", {"day": 2}, "completed", '{"a":1}'),
            ("weather", {"day": 3}, "error", "TypeError: no day"),
            (
                "weather",
                {"day": 4},
                "error",
                "[denied] The user denied this call, so it did not run. Too far.",
            ),
        ),
    ]
    assert [(one.id, one.status) for one in history.pending_tool_calls] == [("c6", "awaiting_approval")]
    sent = said(history.request("anthropic", model=USUAL["anthropic"]))
    assert ("U0lHTkVE" in sent, "No rain" in sent, "For the page" in sent) == (True, True, False)
    assert_valid(history)


def test_a_file_is_written_back_as_it_came():
    assert written(session_of(UI))[::2] == (UI, [])


def test_a_file_holds_what_a_page_is_not_shown():
    file = written(session := eventful())
    back = turnkeep.read(file.document)
    assert back.messages[1].parts[1].state.attachments[0].url == PIXEL_URL
    sent = said(back.request("anthropic", model=USUAL["anthropic"]))
    for words in (
        "U0lHTkVE",
        "The harbour",
        "Stray.",
        '{"of": "Os',
        "It is late.",
        "We took photos.",
        "Left out",
    ):
        assert words in sent
    assert [one.role for one in back.messages] == [one.role for one in session.messages]
    assert back.messages[2].parts[0].synthetic
    assert ["only their provider can open" in file.left_out[0], "no compaction" in file.left_out[1]] == [
        True
    ] * 2


def test_what_has_no_place_is_named():
    session = session_of({"messages": [{"role": "user", "content": "Hi"}], "tools": [STOCK]})
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "U0lHTkVE"}
    session.add_response(
        {"model": "MiniMax-M2", "content": [thinking, text("Hello.")], "stop_reason": "end_turn"}
    )
    file = written(session)
    assert "U0lHTkVE" not in str(file.document)
    assert all(word in one for word, one in zip(("tools", "models", "signature"), file.left_out, strict=True))


@pytest.mark.parametrize(
    ("format", "items"),
    [
        (
            "gemini",
            [{"role": "model", "parts": [{"functionCall": {"name": "f"}, "thoughtSignature": "U0lHTkVE"}]}],
        ),
        (
            "openai-responses",
            [
                {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "U0lHTkVE"},
                {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"},
            ],
        ),
    ],
)
def test_a_signature_goes_through_a_file_and_back_to_its_provider(format, items):
    session = session_of(["Hi", *items])
    request = turnkeep.read(written(session).document).request(format, model=USUAL[format])
    assert "U0lHTkVE" in str(request)
    assert request == session.request(format, model=USUAL[format])


def test_version_4():
    invocation = {"toolCallId": "c1", "toolName": "weather", "args": {}, "state": "result", "result": 21}
    parts = [
        {"type": "reasoning", "reasoning": "Hm."},
        {"type": "tool-invocation", "toolInvocation": invocation},
    ]
    photo = {"url": PIXEL_URL, "contentType": "image/png"}
    history = turnkeep.read(
        [
            {"id": "1", "role": "user", "content": "Where?", "experimental_attachments": [photo]},
            {
                "role": "assistant",
                "content": "Oslo.",
                "toolInvocations": [invocation],
                "parts": [*parts, text("Oslo.")],
            },
            {"role": "assistant", "content": "", "toolInvocations": [invocation | {"toolCallId": "c2"}]},
        ]
    )
    done = ("weather", {}, "completed", "21")
    assert outline(history) == [
        ("user", "Where?", ("image/png", PIXEL_URL)),
        ("assistant", ("reasoning", "Hm."), done, "Oslo."),
        ("assistant", done),
    ]


def test_model_messages():
    calls = [{"type": "tool-call", "toolCallId": name, "toolName": "f", "input": {}} for name in "ab"]
    photo = {"type": "content", "value": [text("Here."), {"type": "image-data", "data": PIXEL}]}
    outputs = zip("ab", (photo, {"type": "error-json", "value": {"code": 4}}), strict=True)
    history = turnkeep.read(
        [
            {"role": "user", "content": [{"type": "image", "image": PIXEL}]},
            {"role": "assistant", "content": calls},
            {
                "role": "tool",
                "content": [{"type": "tool-result", "toolCallId": at, "output": one} for at, one in outputs],
            },
        ]
    )
    assert outline(history) == [
        ("user", ("image/png", PIXEL_URL)),
        ("assistant", ("f", {}, "completed", "Here."), ("f", {}, "error", '{"code":4}')),
    ]
    assert history.messages[1].parts[0].state.attachments[0].url == PIXEL_URL


def test_a_call_that_was_still_streaming_never_runs():
    history = turnkeep.read([{"id": "a", "role": "assistant", "parts": [STEP, call(1, "input-streaming")]}])
    assert history.pending_tool_calls == []


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (call(1, "done", output=21), "\"state\" is 'done'"),
        (call(1, "input-available", output="21 degrees"), '"output" holds content'),
        ({"type": "file", "mediaType": "image/png"}, "neither content nor an address"),
    ],
)
def test_a_part_that_is_not_understood_is_refused(part, cause):
    with pytest.raises(InvalidInput, match=rf"messages\[0\]: parts\[1\]: .*{cause}"):
        turnkeep.read([{"id": "a", "role": "assistant", "parts": [STEP, part]}])
