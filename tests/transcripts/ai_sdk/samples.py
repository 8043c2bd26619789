"""UI messages with every kind of part, and sessions that have what a live page leaves out."""

import turnkeep
from tests.ingest.saved import PIXEL, PIXEL_URL
from turnkeep._api.session import engine_of
from turnkeep._operations.export import export
from turnkeep._transcripts.registry import TRANSCRIPTS

STEP = {"type": "step-start"}


def text(words, **keys):
    return {"type": "text", "text": words, **keys}


def call(number, state, **keys):
    return {
        "type": "tool-weather",
        "toolCallId": f"c{number}",
        "input": {"day": number},
        "state": state,
        **keys,
    }


UI = [
    {"id": "s", "role": "system", "parts": [text("Be brief.")]},
    {
        "id": "u",
        "role": "user",
        "metadata": {"sent": 5},
        "parts": [
            text("Where?"),
            {"type": "file", "mediaType": "image/png", "url": PIXEL_URL, "filename": "a.png"},
        ],
    },
    {
        "id": "a",
        "role": "assistant",
        "parts": [
            STEP,
            text(
                "Hm.",
                type="reasoning",
                state="done",
                providerMetadata={"anthropic": {"signature": "U0lHTkVE"}},
            ),
            call(1, "output-available", output={"degrees": 21}, title="Weather"),
            call(2, "output-available", output='{"a":1}', type="dynamic-tool", toolName="tide"),
            call(3, "output-error", errorText="TypeError: no day"),
            call(4, "output-denied", approval={"id": "p4", "approved": False, "reason": "Too far."}),
            STEP,
            call(5, "output-available", output=["No rain"], providerExecuted=True),
            {"type": "source-url", "sourceId": "w", "url": "https://a.example/", "title": "Forecast"},
            {"type": "data-chart", "id": "d", "data": {"label": "For the page"}},
            text("Sunny.", state="done"),
            call(6, "approval-requested", approval={"id": "p6"}),
        ],
    },
]


def session_of(source):
    session = turnkeep.open("memory:").session("s")
    session.replace(turnkeep.read(source))
    return session


def written(session):
    return export(engine_of(session), TRANSCRIPTS["ai-sdk"])


def eventful():
    """It has a summary, an image in a result, broken arguments, a stray result and a file that is held."""
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    held = {"type": "document", "source": {"type": "file", "file_id": "file_1"}}
    calls = [{"type": "tool_use", "id": name, "name": "photo", "input": {}} for name in ("c1", "c2")]
    results = [
        {"type": "tool_result", "tool_use_id": "c1", "content": [text("The harbour"), image]},
        {"type": "tool_result", "tool_use_id": "c9", "content": "Stray."},
    ]
    broken = {"id": "c3", "type": "function", "function": {"name": "photo", "arguments": '{"of": "Os'}}
    session = session_of(
        [
            {"role": "user", "content": [text("Photos?"), held]},
            {
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm.", "signature": "U0lHTkVE"}, *calls],
            },
            {"role": "user", "content": results},
            {"role": "assistant", "tool_calls": [broken]},
            {"role": "system", "content": "It is late."},
            {"role": "user", "content": ""},
            {"role": "assistant", "content": "Done."},
        ]
    )
    session.compact(lambda prompt: "We took photos.", keep_tokens=0)
    return session
