"""An application's notes on messages: kept wherever the message goes, and never sent."""

import pytest

import turnkeep
from tests import fakes, internals
from tests.support import TARGETS, call, said
from turnkeep import InvalidInput, NotFound

NOTES = {"trace": "private-7", "tags": ["a", {"b": 1.5}]}


def notes_in(session):
    return [message.metadata for message in session.messages]


def with_every_add(session):
    session.add_user_message("How many?", metadata=NOTES)
    session.add_assistant_message("Looking.", [call("a")], metadata=NOTES)
    session.add_assistant_message("Again.", [call("b")])
    session.add_tool_result("b", "stock", "forty", metadata=NOTES)
    session.add_response(fakes.reply("anthropic", fakes.Reply("Forty.", reasoning="Hm.")), metadata=NOTES)
    list(session.record(fakes.events("gemini", fakes.Reply("Yes, forty.")), metadata=NOTES))
    session.add_assistant_message("Once more.", [call("c")])
    session.add_user_message([{"type": "tool_result", "tool_use_id": "c", "content": "41"}], metadata=NOTES)
    return session


def test_every_add_takes_notes(any_store):
    with_every_add(any_store.session("s"))
    assert notes_in(any_store.session("s")) == [NOTES] * 6


def test_no_model_is_sent_them_and_no_search_finds_them():
    store, prompts = turnkeep.open("memory:"), []
    session = with_every_add(store.session("s"))
    for format, model in TARGETS:
        assert "private-7" not in said(session.request(format, model=model)), (format, model)
    session.compact(lambda prompt: prompts.append(prompt) or "In short.", keep_tokens=0)
    assert "Yes, forty." in prompts[0] and "private-7" not in prompts[0]
    assert store.search("private") == []


def test_a_note_changes_no_request_not_even_one_with_signed_reasoning():
    session, model = turnkeep.Session(), "claude-opus-5-5"
    question = session.add_user_message("How many?")
    session.request("anthropic", model=model)
    answer = session.add_response(fakes.reply("anthropic", fakes.Reply("Forty.", [], "Hm.", model=model)))
    session.add_user_message("Sure?")
    before = session.request("anthropic", model=model)
    session.annotate(question, NOTES)
    session.annotate(answer, NOTES)
    assert session.request("anthropic", model=model) == before and "Hm." in said(before)


def test_notes_merge_and_none_takes_one_out_on_any_branch(any_store):
    session = any_store.session("s")
    first = session.add_user_message("Hi", metadata={"a": 1, "b": {"c": 2}, "unset": None})
    session.replace(["Other."] * 40)
    merged = any_store.session("s").annotate(first, {"a": None, "b": {"d": None}, "self": 0, "": False})
    assert merged.metadata == {"b": {"d": None}, "self": 0, "": False}
    assert session.branches()[0].messages == (merged,)


def test_the_same_note_again_is_no_change_but_true_is_not_one(either_store):
    session = either_store.session("s")
    first, before = session.add_user_message("Hi", metadata={"a": 1}), session.info
    assert session.annotate(first, {"a": 1, "b": None}) == session.annotate(first, {}) == first
    assert session.info == before
    assert session.annotate(first, {"a": True}).metadata["a"] is True


def test_a_retry_leaves_the_notes_as_they_have_become(either_store):
    session = either_store.session("s")
    session.add_user_message("Hi", message_id="m", metadata={"state": "sent"})
    session.annotate("m", {"state": "read"})
    assert session.add_user_message("Hi", message_id="m", metadata={"state": "sent"}).metadata == {
        "state": "read"
    }


def test_notes_are_copied_in_and_out():
    session, given = turnkeep.Session(), {"tags": ["a"]}
    message = session.add_user_message("Hi", metadata=given)
    given["tags"].append("in")
    message.metadata["tags"].append("out")
    assert notes_in(session) == [{"tags": ["a"]}]


@pytest.mark.parametrize("finished", [True, False])
def test_a_note_on_a_reply_that_is_streaming_outlasts_the_stream(store, finished):
    events = store.session("s").record(fakes.events("openai-chat", fakes.Reply("Forty.")), metadata={"a": 1})
    next(events), next(events)
    store.session("s").annotate("msg_0001", {"b": 2})
    list(events) if finished else events.close()
    (reply,) = store.session("s").messages
    assert (reply.metadata, reply.text) == ({"a": 1, "b": 2}, "Forty." if finished else "Fo")


def test_a_note_that_is_made_during_a_summary_does_not_keep_its_message_in_view():
    session = with_every_add(turnkeep.Session())
    session.compact(lambda prompt: session.annotate("msg_0002", {"late": 1}) and "In short.", keep_tokens=0)
    assert "Looking." not in said(session.request("anthropic"))
    assert notes_in(session)[1] == NOTES | {"late": 1}


def test_notes_go_along_with_their_message():
    store, backup = turnkeep.open("memory:"), turnkeep.open("memory:")
    session = with_every_add(store.session("s"))
    assert notes_in(session.fork()) == [NOTES] * 6
    internals.copy(store, backup, "s")
    session.annotate("msg_0001", {"rating": 5})
    assert internals.copy(store, backup, "s") == "updated"
    assert notes_in(backup.session("s")) == [NOTES | {"rating": 5}, *[NOTES] * 5]
    session.compact(lambda prompt: "In short.", keep_tokens=0)
    session.undo_compaction()
    session.replace(session.messages[1:])
    assert notes_in(session) == [NOTES] * 5


def test_every_copy_of_a_message_has_the_same_notes():
    session = turnkeep.Session()
    session.replace(["One", "Two"])
    session.replace(session.messages[1:])
    session.annotate("msg_0002", NOTES)
    session.redo()
    assert notes_in(session) == [{}, NOTES]


def test_a_secret_is_redacted_from_notes():
    session = turnkeep.Session()
    session.add_user_message("Hi", metadata={"key": "sk-12345", "sk-12345": 1, "pin": 987654})
    assert (session.redact("sk-12345"), session.redact("987654")) == (2, 1)
    assert notes_in(session) == [{"key": "[redacted]", "[redacted]": 1, "pin": "[redacted]"}]


@pytest.mark.parametrize("bad", ["text", ["a"], {"a": object()}, {"a": float("nan")}, {("a",): 1}])
def test_notes_that_are_no_json_object_are_refused_and_nothing_is_stored(either_store, bad):
    session = either_store.session("s")
    reply, before = session.add_assistant_message(None, [call("a")]), session.info
    for use in (
        lambda: session.annotate(reply, bad),
        lambda: session.add_user_message("Hi", metadata=bad),
        lambda: session.add_assistant_message("Hi", metadata=bad),
        lambda: session.add_response(fakes.reply("anthropic", fakes.Reply("Hi")), metadata=bad),
        lambda: session.add_tool_result("a", "stock", "forty", metadata=bad),
        lambda: session.record(fakes.events("anthropic", fakes.Reply("Hi")), metadata=bad),
    ):
        with pytest.raises(InvalidInput):
            use()
    assert session.info == before


def test_a_note_needs_a_message(either_store):
    with pytest.raises(NotFound, match="nope"):
        either_store.session("s").annotate("nope", NOTES)
    with pytest.raises(InvalidInput):
        either_store.session("s").annotate(None, NOTES)


def test_a_repeated_result_leaves_later_notes_alone():
    session = turnkeep.Session()
    session.add_assistant_message("", [{"id": "call_1", "name": "stock", "input": {}}])
    session.annotate(session.add_tool_result("call_1", None, "nine", metadata={"seen": 1}), {"seen": 2})
    assert session.add_tool_result("call_1", None, "nine", metadata={"seen": 1}).metadata == {"seen": 2}
