"""`to_dict`: what a web application hands to its page."""

import json
from datetime import datetime

import pytest

import turnkeep
from tests import fakes
from tests.support import CASES, DATA, PNG, USUAL, call


def plain(value):
    """Its `to_dict`, which must be made of JSON's own types alone."""
    found = value.to_dict()
    assert repr(json.loads(json.dumps(found, allow_nan=False))) == repr(found)
    assert all(type(one) in (dict, list, str, int, float, bool, type(None)) for one in within(found))
    return found


def within(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value, *(one for item in inner for one in within(item))]


def test_a_reply_says_all_that_a_page_shows():
    session = turnkeep.Session()
    calls = [("a", "stock", {"item": ["bolts"]}), ("b", "stock", {})]
    session.add_response(fakes.reply("anthropic", fakes.Reply("Looking.", calls, "Hm.")), metadata={"n": [1]})
    session.add_tool_result("a", "stock", ["forty", PNG])
    reply = session.add_tool_result("b", "stock", "no such bin", is_error=True)
    found, (first, second) = plain(reply), map(plain, reply.tool_calls)
    assert first == {
        "id": "a",
        "name": "stock",
        "input": {"item": ["bolts"]},
        "status": "completed",
        "approved": False,
        "decided_by": None,
    }
    assert datetime.fromisoformat(found.pop("created")).timestamp() == reply.info.time.created / 1000
    image = {
        "type": "file",
        "mime": "image/png",
        "url": reply.parts[2].state.attachments[0].url,
        "filename": None,
    }
    assert found == {
        "id": "msg_0001",
        "role": "assistant",
        "text": "Looking.",
        "parts": [
            {"type": "reasoning", "text": "Hm."},
            {"type": "text", "text": "Looking.", "synthetic": False},
            {"type": "tool", **first, "output": "forty", "error": None, "files": [image]},
            {"type": "tool", **second, "output": None, "error": "no such bin", "files": []},
        ],
        "tool_calls": [first, second],
        "status": "complete",
        "summary": False,
        "model": "claude-sonnet-4-6",
        "stop_reason": "tool_use",
        "error": None,
        "usage": {"input": 10, "output": 5, "reasoning": 0, "cache_read": 0, "cache_write": 0, "total": 15},
        "metadata": {"n": [1]},
    }


@pytest.mark.parametrize("format", USUAL)
def test_no_signature_or_storage_field_is_in_it(format):
    session = turnkeep.open("memory:").session("home-of-it")
    session.request(format, model=USUAL[format])
    reply = fakes.Reply("Looking.", [("a", "stock", {})], "Hm.")
    stored = session.add_response(fakes.reply(format, reply))
    text = json.dumps(plain(stored))
    assert "Looking." in text and (reply.signature in repr(stored) or format == "openai-chat")
    assert [one for one in (reply.signature, "home-of-it", "prt_", "turnkeep") if one in text] == []


def test_every_kind_of_message_has_one():
    sources = [*(case["input"] for case in CASES.values()), *sorted((DATA / "opencode").glob("*.json"))]
    messages = [plain(message) for source in sources for message in turnkeep.read(source).messages]
    kinds = {part["type"] for message in messages for part in message["parts"]}
    assert kinds >= {"text", "reasoning", "tool", "result", "compaction"}


def test_a_large_file_is_there_whole_and_editing_the_dict_changes_nothing():
    store = turnkeep.open("memory:")
    added = store.session("s").add_user_message([PNG + bytes(40_000)])
    store.session("s").add_assistant_message(None, [call("a")])
    question, reply = store.session("s").messages
    assert plain(question)["parts"][0]["url"] == added.parts[0].url
    reply.to_dict()["tool_calls"][0]["input"].clear()
    assert reply.tool_calls[0].input == {"item": "bolts"}


def test_a_sessions_info():
    store = turnkeep.open("memory:")
    store.session("s", title="Stock", owner="ann", metadata={"tags": ["a"]}).add_user_message("Hi")
    info = store.session("s").fork("f").info
    assert plain(info) == {
        "id": "f",
        "title": "Stock",
        "owner": "ann",
        "metadata": {"tags": ["a"]},
        "created": info.created.isoformat(),
        "updated": info.updated.isoformat(),
        "length": 1,
        "forked_from": ["s", "msg_0001"],
        "problem": None,
        "parent": None,
        "cursor": info.cursor,
    }
    assert plain(store.session(parent="s").info)["parent"] == "s"


def test_an_outcome():
    session = turnkeep.Session()
    session.add_user_message("Refund it.")
    response = fakes.reply("anthropic", fakes.Reply("One moment.", [("a", "refund", {"euros": [90]})]))
    outcome = turnkeep.run(session, lambda **request: response, format="anthropic", needs_approval=["refund"])
    held = {
        "id": "a",
        "name": "refund",
        "input": {"euros": [90]},
        "status": "awaiting_approval",
        "approved": False,
        "decided_by": None,
    }
    said = {"reason": "approval", "text": "One moment.", "pending": [held], "error": None, "output": None}
    assert plain(outcome) == said | {"usage": session.usage.to_dict() | {"complete": True}}
