"""A redacted secret stays gone, although a model that was shown it is still writing."""

import asyncio
import json
import pickle
import time
from urllib.parse import quote

import pytest

import turnkeep
from tests import fakes
from tests.stores.support import reply_events
from tests.support import said
from turnkeep import Conflict
from turnkeep._operations import record, redact

SECRET = "sk-made-up-1234"


@pytest.fixture(autouse=True)
def quick_streams(monkeypatch):
    monkeypatch.setattr(record, "FLUSH_SECONDS", 0.002)
    monkeypatch.setattr(redact, "FLUSH_SECONDS", 0.002)


def told(store, text=f"My key is {SECRET}."):
    session = store.session("s")
    session.replace([text, *[{"role": "assistant", "content": "Noted. " * 20}, "Go on."] * 20])
    return session


def everything(store):
    session = store.session("s")
    return repr([session.messages, session.branches(), session.request("anthropic")])


def reply(text, calls=()):
    return fakes.reply("openai-chat", fakes.Reply(text, list(calls)))


def wait_until_stored(session, text):
    deadline = time.monotonic() + 60
    while session.recent_messages(1)[0].text != text:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_a_summary_is_not_stored_and_can_be_asked_for_again(store):
    session = told(store)

    def summarize(prompt):
        store.session("s").redact(SECRET)
        return prompt[prompt.index("My key") :][:40]

    with pytest.raises(Conflict, match="compact again"):
        session.compact(summarize, keep_tokens=100)
    assert session.compact(summarize, keep_tokens=100).text.startswith("My key is [redacted].")
    assert SECRET not in everything(store)


@pytest.mark.parametrize(
    ("known", "before", "after", "kept"),
    [
        (False, f"It is {SECRET}.", f" Again, {SECRET}.", "It is [redacted]."),
        (False, f"It is {SECRET[:7]}", SECRET[7:], f"It is {SECRET[:7]}"),
        (True, f"It is {SECRET[:1]}", SECRET[1:], f"It is {SECRET[:1]}"),
        (True, "It is ", SECRET, "It is "),
    ],
    ids=["stored", "split", "barely begun", "yet to come"],
)
def test_a_stream_is_cut_where_it_stood(store, known, before, after, kept):
    session = told(store) if known else told(store, "Make up a key.")
    events = session.record(reply_events(before, after))
    next(events)
    wait_until_stored(session, before)
    store.session("s").redact(SECRET)
    next(events)
    # A recorder that did not hold the text back would store it in this time.
    time.sleep(0.02)
    assert SECRET not in everything(store)
    with pytest.raises(Conflict, match="redacted"):
        list(events)
    last = store.session("s").messages[-1]
    assert (last.text, last.status) == (kept, "cut")


def test_a_stream_without_the_secret_is_stored_whole():
    store = turnkeep.open("memory:")
    events = told(store).record(reply_events("I will ", "keep it safe."))
    next(events)
    assert store.session("s").redact(SECRET) == 1
    list(events)
    last = store.session("s").messages[-1]
    assert (last.text, last.status) == ("I will keep it safe.", "complete")


@pytest.mark.parametrize("way", ["text", "call", "stream", "by hand", "pickled request"])
@pytest.mark.parametrize("place", ["message", "system prompt", "summary", "file"])
def test_a_response_that_was_in_flight_is_refused(place, way):
    store = turnkeep.open("memory:")
    text_file = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": SECRET}}
    content = {"message": SECRET, "file": {"role": "user", "content": [text_file]}}.get(place, "Hello.")
    session = told(store, content)
    if place == "system prompt":
        session.configure(system_prompt=f"The key is {SECRET}.")
    elif place == "summary":
        session.compact(lambda prompt: f"The key is {SECRET}.", keep_tokens=100)
    request = session.request("openai-chat")
    assert store.session("s").redact(SECRET)
    ways = {
        "text": lambda: session.add_response(reply(f"It is {SECRET}.")),
        "call": lambda: session.add_response(reply("", [("a", "log_in", {"key": SECRET})])),
        "stream": lambda: list(session.record(reply_events(SECRET[:5], SECRET[5:]))),
        "by hand": lambda: session.add_assistant_message(f"It is {SECRET}."),
        "pickled request": lambda: store.session("s").add_response(
            reply(SECRET), request=pickle.loads(pickle.dumps(request))
        ),
    }
    with pytest.raises(Conflict, match="ask again"):
        ways[way]()
    assert SECRET not in everything(store)


def test_the_handle_that_redacted_refuses_it_too_and_takes_a_response_without_it(either_store):
    session = told(either_store)
    session.request("openai-chat")
    session.redact(SECRET)
    with pytest.raises(Conflict):
        session.add_response(reply(SECRET))
    assert session.add_response(reply("I will keep it safe.")).status == "complete"


def test_a_snapshot_from_before_cannot_be_saved():
    session = told(turnkeep.open("memory:"))
    value = session.conversation.with_assistant_message(f"It is {SECRET}.")
    session.redact(SECRET)
    with pytest.raises(Conflict):
        session.save(value)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("during", ["response", "stream", "summary"])
def test_a_run_asks_again(during, is_async):
    store = turnkeep.open("memory:")
    session, shown = told(store), []

    def model(**request):
        shown.append(SECRET in said(request))
        store.session("s").redact(SECRET)
        text = f"It is {SECRET}." if shown[-1] else "I have no key."
        return reply_events(text) if during == "stream" else reply(text)

    options = {"format": "openai-chat", "context_window": 1200 if during == "summary" else None}
    if is_async:
        outcome = asyncio.run(turnkeep.run_async(session, model, **options))
    else:
        outcome = turnkeep.run(session, model, **options)
    assert (outcome.reason, outcome.text, shown[0], shown[-1]) == ("finished", "I have no key.", True, False)
    assert any(one.info.summary for one in session.messages) == (during == "summary")
    assert SECRET not in everything(store)


ODD = "Pä@ss/w0rd-991"


@pytest.mark.parametrize(
    "content",
    [f"postgres://bob:{quote(ODD, safe='')}@db", json.dumps({"key": ODD}), b"%PDF-1.4\n\xff" + ODD.encode()],
    ids=["in a URL", "in JSON", "in a file"],
)
def test_a_reply_may_not_spell_out_a_secret_that_it_was_shown_in_another_form(content):
    session = turnkeep.Session()
    session.add_user_message(content)
    request = session.request("openai-chat")
    assert session.redact(ODD) == 1
    with pytest.raises(Conflict, match="ask again"):
        session.add_response(reply(f"It is {ODD}."), request=request)
    assert session.add_response(reply("I cannot say."), request=request).text == "I cannot say."


def test_a_reply_is_refused_if_the_prompt_that_held_the_secret_has_been_replaced():
    session = turnkeep.Session(f"The key is {SECRET}.")
    session.add_user_message("What is the key?")
    request = session.request("openai-chat")
    session.redact(SECRET)
    session.configure(system_prompt="Be brief.")
    with pytest.raises(Conflict, match="ask again"):
        session.add_response(reply(SECRET), request=request)
