"""A run's events, for its own caller and for followers."""

import asyncio
import json
import random
import re
import threading
import time

import pytest

import turnkeep
from tests import fakes
from tests.agent.support import CHAT, opened, process, text_in, types, until, use, words
from tests.fakes import MODELS, Reply
from tests.ingest.test_replies import sdk_call
from tests.internals import verify
from tests.providers.made_up import CLAUDE, asked, chunk, claude, script
from turnkeep._api.store import catalogue_of
from turnkeep._engine.run_state import HELD_HERE, RunState
from turnkeep._operations.follow import Follower

ROUND = ["message_started", "message_finished"]


def all_of(events):
    async def gather():
        return [event async for event in events]

    return asyncio.run(gather()) if hasattr(events, "__aiter__") else list(events)


def but_deltas(events):
    return [event.to_dict() for event in events if not event.type.endswith("_delta")]


@pytest.mark.parametrize("stream", [turnkeep.stream, turnkeep.stream_async], ids=["sync", "async"])
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("format", MODELS)
def test_every_format_gives_the_same_events(format, streamed, stream):
    def stock(item: str):
        return {item: 41}

    replies = [
        Reply("Looking.", [("a", "stock", {"item": "bolts"})], reasoning="Hmm, bolts."),
        Reply("There are 41."),
    ]
    is_async = stream is turnkeep.stream_async and format != "bedrock"
    client = fakes.client(format, replies, asynchronous=is_async)
    session, raw = asked(), []
    model = sdk_call(format, client, streamed)
    events = all_of(stream(session, model, [stock], format=format, model=MODELS[format], on_event=raw.append))
    steps = ["run_started", *ROUND, "tool_started", "tool_finished", *ROUND, "run_finished"]
    assert [one["type"] for one in but_deltas(events)] == steps and bool(raw) == streamed
    assert (text_in(events), text_in(events, "reasoning_delta")) == ("Looking.There are 41.", "Hmm, bolts.")
    assert types(events).count("text_delta") == (6 if streamed else 2)
    finished, outcome = next(one for one in events if one.type == "tool_finished"), events[-1].outcome
    assert (finished.call.status, finished.text, finished.message_id) == (
        "completed",
        '{"bolts":41}',
        "msg_0002",
    )
    assert (outcome.reason, outcome.text, outcome.usage) == ("finished", "There are 41.", session.usage)

    assert len({event.cursor for event in events}) == len(events)
    assert all(re.fullmatch(r"[\w.]{1,40}", event.cursor) for event in events)
    assert json.loads(json.dumps(but_deltas(events))) == but_deltas(session.follow())
    for count, event in enumerate(events, 1):
        resumed = events[:count] + list(session.follow(after=event.cursor))
        assert but_deltas(resumed) == but_deltas(events)
        assert all(
            text_in(resumed, kind) == text_in(events, kind) for kind in ("text_delta", "reasoning_delta")
        )


def test_a_follower_that_keeps_reconnecting_gets_each_character_once(target):
    pieces, chance = [f"{number}\N{GRINNING FACE} " for number in range(40)], random.Random(1)

    def model(**request):
        for event in words(*pieces):
            time.sleep(0.012)
            yield event

    with turnkeep.open(target, sync=False) as store:
        session, events = opened(store), []
        with process(lambda: turnkeep.run(session, model, **CHAT)):
            until(lambda: next(session.follow(), None))
            while "run_finished" not in types(events):
                following = store.session("s").follow(after=events[-1].cursor if events else None)
                events += [event for _, event in zip(range(chance.randint(1, 2)), following, strict=False)]
        assert text_in(events) == "".join(pieces) and types(events).count("message_started") == 1


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_started_run_goes_on_whoever_listens(store, asynchronous):
    session, go = opened(store), threading.Event()
    arguments = session, lambda **request: go.wait(30) and iter(words("Hel", "lo."))

    async def main():
        twin = turnkeep.AsyncSession(store.session("s"))
        cursor = await turnkeep.start_async(*arguments, **CHAT)
        assert await twin.running and cursor == await turnkeep.start_async(*arguments, **CHAT)
        await anext(left := twin.follow())
        await left.aclose()
        go.set()
        return [event async for event in twin.follow(after=cursor)]

    if asynchronous:
        events = asyncio.run(main())
    else:
        cursor = turnkeep.start(*arguments, **CHAT)
        assert session.running and next(session.follow()).type == "run_started"
        go.set()
        events = list(session.follow(after=cursor))
    assert (events[0].type, text_in(events), events[-1].outcome.reason) == (
        "run_started",
        "Hello.",
        "finished",
    )


@pytest.mark.parametrize("asks", ["follower", "list"])
def test_a_run_that_ends_just_after_a_look_is_not_taken_for_dead(store, monkeypatch, asks):
    session, go, has_died = opened(store), threading.Event(), RunState.has_died.fget
    cursor = turnkeep.start(session, lambda **request: go.wait(30) and iter(words("Hello.")), **CHAT)

    def after_the_end(run):
        go.set()
        until(lambda: cursor.split(".")[0] not in HELD_HERE)
        return has_died(run)

    monkeypatch.setattr(RunState, "has_died", property(after_the_end))
    if asks == "follower":
        assert types(store.session("s").follow(cursor))[-1] == "run_finished"
    else:
        assert store.sessions(interrupted=True) == []


def test_a_cursor_stays_with_its_own_run(store):
    session = opened(store)
    assert list(session.follow()) == []
    first = list(turnkeep.stream(session, script(words("One.")), **CHAT))
    for number in range(25):
        session.add_user_message("Again.")
        turnkeep.run(session, script(words(f"{number}.")), **CHAT)
    anew = store.session("s")
    assert (list(anew.follow(after=first[0].cursor)), text_in(anew.follow())) == (first[1:], "24.")
    assert list(anew.follow(after=first[-1].cursor)) == [] and verify(store, "s", False) == []
    other = store.session("other")
    turnkeep.run(other, script(), **CHAT)
    with pytest.raises(turnkeep.NotFound, match="cursor"):
        list(other.follow(after=first[0].cursor))
    for junk in ("", "7", first[0].cursor + "\n", "../" * 9, 7):
        with pytest.raises(turnkeep.InvalidInput):
            session.follow(after=junk)


def test_a_late_follower_sees_calls_as_they_stood():
    session, model = asked(), script(claude(use("refund", euros=90)), claude("Done."))
    held = list(turnkeep.stream(session, model, {"refund": dict}, needs_approval=["refund"], **CLAUDE))
    assert types(held)[-2:] == ["approval_requested", "run_finished"]
    session.approve("a", input={"euros": 20}, by="ann")
    _, started, *_ = turnkeep.stream(session, model, {"refund": dict}, needs_approval=["refund"], **CLAUDE)
    assert started.call == turnkeep.ToolCall("a", "refund", {"euros": 20}, "running", True, "ann")
    assert list(session.follow(after=held[0].cursor)) == held[1:]


@pytest.mark.parametrize("stream", [turnkeep.stream, turnkeep.stream_async], ids=["sync", "async"])
def test_a_failure_is_an_event_and_then_an_exception(stream):
    def model(**request):
        yield chunk(content="So far")
        raise ConnectionError("The peer hung up.")

    async def gather(events):
        async for event in events:
            seen.append(event)

    session, seen = asked(), []
    events = stream(session, model, **CHAT)
    with pytest.raises(ConnectionError):
        seen.extend(events) if stream is turnkeep.stream else asyncio.run(gather(events))
    assert (seen[-1].type, seen[-1].error) == ("run_failed", "ConnectionError: The peer hung up.")
    assert seen == list(session.follow())


def responses_stream(deltas, output):
    yield {"type": "response.created", "response": {"model": "gpt-5.5", "output": []}}
    yield from deltas
    yield {"type": "response.completed", "response": {"status": "completed", "output": output}}


def test_followers_get_what_was_streamed_even_if_the_whole_reply_says_otherwise():
    delta = {"type": "response.output_text.delta", "output_index": 0, "delta": "Draft hunter22."}
    final = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Final."}]}
    session = asked()
    events = list(
        turnkeep.stream(session, lambda **_: responses_stream([delta], [final]), format="openai-responses")
    )
    assert text_in(events) == text_in(session.follow()) == "Draft hunter22."
    assert session.last_assistant_text == "Final." and session.redact("hunter22") == 1
    assert text_in(session.follow()) == "Draft [redacted]."


def test_passages_of_reasoning_stream_as_they_are_stored():
    kind = "response.reasoning_summary_text.delta"
    deltas = [
        {"type": kind, "output_index": 0, "summary_index": at, "delta": text} for at, text in enumerate("AB")
    ]
    item = {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [{"type": "summary_text", "text": text} for text in "AB"],
    }
    session = asked()
    events = turnkeep.stream(session, lambda **_: responses_stream(deltas, [item]), format="openai-responses")
    assert text_in(events, "reasoning_delta") == session.messages[-1].parts[0].text == "A\n\nB"


def test_idle_followers_share_one_look_at_the_store_and_take_no_thread(monkeypatch):
    session, go = opened(store := turnkeep.open("memory:")), threading.Event()
    backend, looks, reads = catalogue_of(store)._backend, [], []
    glance, news = backend.glance, Follower.all_news
    monkeypatch.setattr(backend, "glance", lambda ids: looks.append(ids) or glance(ids))
    monkeypatch.setattr(Follower, "all_news", lambda self: reads.append(1) or news(self))
    # A heartbeat comes between any two looks, and is no news.
    monkeypatch.setattr("turnkeep._agent.lease._BEATS_PER_LEASE", 3600 * 50)

    async def follow():
        return text_in([event async for event in turnkeep.AsyncSession(store.session("s")).follow()])

    async def after_looks(count):
        goal = len(looks) + count
        while len(looks) < goal:
            await asyncio.sleep(0.01)
        return len(reads)

    async def main():
        turnkeep.start(
            session, lambda **request: go.wait(30) and claude("Hello."), lease_seconds=3600, **CLAUDE
        )
        followers = [asyncio.create_task(follow()) for _ in range(200)]
        counts = [await after_looks(3)]
        while counts[-1] < 200 or len(set(counts[-3:])) > 1 or len(counts) < 3:
            counts.append(await after_looks(3))
            assert counts[-1] < 1000
        assert threading.active_count() < 150
        go.set()
        return await asyncio.gather(*followers)

    assert asyncio.run(main()) == ["Hello."] * 200 and set(map(tuple, looks)) == {("s",)}
