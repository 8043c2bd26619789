"""The AI SDK itself judges what is written, and writes what is read."""

import pytest

import turnkeep
from tests.ingest.samples import HISTORIES
from tests.ingest.saved import PIXEL_URL, outline
from tests.integrations.ai_sdk.test_real_client import node  # noqa: F401
from tests.render.test_repairs import RICH
from tests.support import CASES, USUAL, said
from tests.transcripts.ai_sdk.samples import UI, eventful, session_of, written

pytestmark = pytest.mark.slow


def test_what_is_written_is_valid_and_says_the_same(node):  # noqa: F811
    sources = [UI, *HISTORIES.values(), *RICH.values(), *(case["input"] for case in CASES.values())]
    for session in (eventful(), *map(session_of, sources)):
        if messages := written(session).document:
            sent = said(turnkeep.read(node("convert", messages=messages)).request("openai-chat"))
            for part in (part for message in session.messages for part in message.parts):
                assert part.type != "text" or part.text.strip() in sent


def test_a_chat_that_it_saved_is_read_whole(node):  # noqa: F811
    saved = node("chat", image=PIXEL_URL)
    for messages in (saved["ui"], saved["model"]):
        history = turnkeep.read(messages)
        question, calling, answer = outline(history)
        assert (question, answer) == (("user", "Where?", ("image/png", PIXEL_URL)), ("assistant", "Sunny."))
        assert calling[:3] == (
            "assistant",
            ("reasoning", "Hm."),
            ("weather", {"city": "Oslo"}, "completed", '{"degrees":21}'),
        )
        assert calling[3][2:] == ("error", "No port.")
        assert "U0lHTkVE" in said(history.request("anthropic", model=USUAL["anthropic"]))
    assert node("convert", messages=written(session_of(saved["ui"])).document) == saved["model"]
