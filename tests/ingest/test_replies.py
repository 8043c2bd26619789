"""Responses and streams in every format, whole and cut at every event."""

import asyncio
import json
import subprocess
import sys
import time

import pytest

import turnkeep
from tests import fakes
from tests.fakes import MODELS, Reply
from tests.judges import outside
from tests.support import DATA, STOCK, assert_valid, said, turns
from turnkeep import InvalidInput, Session, Usage

PAY = ("call_pay", "stock", {"item": "bolts", "amount": 1250})
LLAMA = DATA / "llama-server"
LLAMA_FORMATS = {"chat": "openai-chat", "messages": "anthropic", "responses": "openai-responses"}

every_format = pytest.mark.parametrize("format", MODELS)


def asking():
    session = Session(tools=[STOCK])
    session.add_user_message("How many bolts?")
    return session


def full_reply(**changes):
    counts = {"input_tokens": 1000, "cached_tokens": 300, "output_tokens": 50, "reasoning_tokens": 20}
    return Reply("Let me check the bins.", [PAY], reasoning="Bins first.", **counts | changes)


def sdk_call(format, client, stream=False):
    if format == "anthropic":
        return lambda **request: client.messages.create(max_tokens=99, stream=stream, **request)
    if format == "gemini":
        return client.models.generate_content_stream if stream else client.models.generate_content
    if format == "gemini-interactions":
        return lambda **request: client.interactions.create(stream=stream, **request)
    if format == "bedrock":
        return client.converse_stream if stream else client.converse
    api = client.responses if format == "openai-responses" else client.chat.completions
    usage = {"stream_options": {"include_usage": True}} if stream and format == "openai-chat" else {}
    return lambda **request: api.create(stream=stream, **usage, **request)


@every_format
@pytest.mark.parametrize("way", ["dict", "object", "events", "sdk stream"])
def test_a_reply_is_recorded_the_same_whichever_way_it_comes(format, way):
    session, reply = asking(), full_reply()
    request = session.request(format, model=MODELS[format])
    if way == "dict":
        session.add_response(fakes.reply(format, reply))
    elif way == "events":
        events = fakes.events(format, reply)
        assert list(session.record(events)) == events
    elif way == "object":
        session.add_response(sdk_call(format, fakes.client(format, [reply]))(**request))
    else:
        list(session.record(sdk_call(format, fakes.client(format, [reply]), stream=True)(**request)))
    message = session.messages[-1]
    assert (message.text, message.model, message.status) == (reply.text, MODELS[format], "complete")
    assert [part.text for part in message.parts if part.type == "reasoning"] == ["Bins first."]
    assert (message.info.finish, bool(message.stop_reason)) == ("tool-calls", True)
    assert [(one.id, one.name, one.input) for one in session.pending_tool_calls] == [PAY]
    usage = message.usage
    assert (usage.input, usage.cache_read, usage.output + usage.reasoning) == (700, 300, 50)
    assert usage.reasoning == 20 or format in ("anthropic", "bedrock")

    session.add_tool_result(PAY[0], PAY[1], "41")
    again = session.request(format, model=MODELS[format])
    assert again.repairs == ()
    assert (reply.signature in json.dumps(again)) == (format != "openai-chat")
    outside.check_types(format, again)
    assert_valid(session)


def streams():
    for format in MODELS:
        yield pytest.param(fakes.events(format, full_reply()), PAY[2], id=format)
    for path in sorted(LLAMA.glob("*.stream.jsonl")):
        events = [json.loads(line) for line in path.read_text().splitlines()]
        yield pytest.param(events, {"city": "Paris"} if ".tool." in path.name else None, id=path.name)


@pytest.mark.parametrize(("events", "arguments"), list(streams()))
def test_a_stream_cut_at_any_event_keeps_its_text_and_offers_no_cut_call(events, arguments):
    texts, statuses = [], []
    for count in range(1, len(events) + 1):
        session = asking()
        list(session.record(events[:count]))
        message = session.messages[-1]
        texts.append(message.text)
        statuses.append(message.status)
        whole = message.status == "complete" and arguments
        assert [one.input for one in session.pending_tool_calls] == ([arguments] if whole else [])
        assert_valid(session)
    assert all(texts[-1].startswith(text) for text in texts)
    assert len(set(texts)) > 2 or not texts[-1]
    assert (statuses[0], statuses[-1]) == ("cut", "complete")
    assert statuses.count("complete") <= 2


@pytest.mark.parametrize("api", LLAMA_FORMATS)
def test_llama_cpp_replies(api):
    def recorded(name):
        session = asking()
        session.add_response(json.loads((LLAMA / f"{api}.{name}.json").read_text())["response"])
        assert_valid(session)
        return session

    assert [one.input for one in recorded("tool").pending_tool_calls] == [{"city": "Paris"}]
    assert recorded("text").last_assistant_text
    cut = recorded("tool_cut")
    assert (cut.pending_tool_calls, cut.messages[-1].tool_calls[0].status) == ([], "error")
    assert "did not run" in said(cut.request(LLAMA_FORMATS[api], model="smol"))


@every_format
def test_the_token_limit_cuts_only_the_last_call(format):
    session = asking()
    session.add_response(
        fakes.reply(format, Reply(calls=[PAY, ("call_2", "stock", {"amount": 12})], stop="length"))
    )
    assert [one.id for one in session.pending_tool_calls] == ["call_pay"]
    assert session.messages[-1].info.finish == "length"


def test_the_sdk_helpers_final_message_after_a_silent_end_is_cut():
    session = asking()
    events = fakes.events("anthropic", Reply(calls=[PAY]))[:-3]
    with fakes.client("anthropic", [events]).messages.stream(model="m", max_tokens=9, messages=[]) as stream:
        message = session.add_response(stream.get_final_message())
    assert (message.status, session.pending_tool_calls) == ("cut", [])


@pytest.mark.parametrize("format", ["anthropic", "openai-chat", "openai-responses"])
def test_the_sdks_stream_helpers_can_be_recorded(format):
    session, client = asking(), fakes.client(format, [full_reply()])
    request = session.request(format, model=MODELS[format])
    if format == "anthropic":
        manager = client.messages.stream(max_tokens=9, **request)
    else:
        manager = (client.responses if format == "openai-responses" else client.chat.completions).stream(
            **request
        )
    list(session.record(manager))
    assert (session.last_assistant_text, len(session.pending_tool_calls)) == ("Let me check the bins.", 1)
    assert session.request(format, model=MODELS[format]).repairs[0].problem.endswith("has no result")


@pytest.mark.parametrize("error", [KeyboardInterrupt, ConnectionError])
@pytest.mark.parametrize("raised_by", ["stream", "reader"])
def test_an_exception_keeps_the_text_so_far(error, raised_by):
    def stream():
        yield from fakes.events("openai-chat", Reply("One two three four five six", cut_after=3))
        raise error

    session = asking()
    with pytest.raises(error):
        for count, _ in enumerate(session.record(stream())):
            if raised_by == "reader" and count == 2:
                raise error
    assert session.messages[-1].status == "cut"
    assert session.last_assistant_text and "One two three four five six".startswith(
        session.last_assistant_text
    )


@pytest.mark.parametrize("format", ["anthropic", "openai-chat", "openai-responses", "gemini"])
def test_async_streams(format):
    async def main():
        session = turnkeep.AsyncSession(asking())
        client = fakes.client(format, [full_reply()], asynchronous=True)
        create = sdk_call(format, client.aio if format == "gemini" else client, stream=True)
        events = [
            event async for event in session.record(await create(**await session.request(format, model="m")))
        ]
        assert len(events) > 2
        assert [one.input for one in await session.pending_tool_calls] == [PAY[2]]

    asyncio.run(main())


def test_cancelling_an_async_stream_marks_the_reply_as_cut():
    async def main():
        session, stalled = asking(), asyncio.Event()

        async def stream():
            for event in fakes.events("anthropic", Reply("One two three four", cut_after=4)):
                yield event
            stalled.set()
            await asyncio.Event().wait()

        async def consume():
            async for _ in session.record(stream()):
                pass

        task = asyncio.create_task(consume())
        await stalled.wait()
        task.cancel()
        await asyncio.wait([task])
        assert (task.cancelled(), session.messages[-1].status) == (True, "cut")
        assert session.last_assistant_text.startswith("One")

    asyncio.run(main())


STALLING = """
import sys, time, turnkeep
def stream():
    for text in ("One ", "two ", "three"):
        yield {"choices": [{"delta": {"content": text}}]}
        time.sleep(0.15)
    time.sleep(60)
for _ in turnkeep.open(sys.argv[1]).session("s").record(stream()):
    pass
"""


def test_another_process_tells_a_live_reply_from_a_killed_one(target):
    with turnkeep.open(target) as store:
        session = store.session("s")
        session.add_user_message("Count.")
        with subprocess.Popen([sys.executable, "-c", STALLING, target]) as child:
            try:
                deadline = time.monotonic() + 30
                while session.last_assistant_text != "One two three" and time.monotonic() < deadline:
                    time.sleep(0.02)
                assert session.messages[-1].status == store.session("s").messages[-1].status == "streaming"
            finally:
                child.kill()
        for handle in (session, store.session("s")):
            assert (handle.last_assistant_text, handle.messages[-1].status) == ("One two three", "cut")
        session.add_user_message("Go on.")
        assert [hit.message_id for hit in store.search("three")] == ["msg_0002"]
        assert_valid(store.session("s"))


def test_streaming_appends_only_what_is_new(monkeypatch):
    monkeypatch.setattr("turnkeep._operations.record.FLUSH_SECONDS", 0.001)
    session, written = asking(), []
    commit = session._engine.log.commit

    def counting(since, batch):
        written.extend([*(put.data for put in batch.puts), *(data for _, data in batch.chunks)])
        return commit(since, batch)

    def stream():
        for step in range(1, 41):
            yield {"choices": [{"delta": {"content": "x" * 1000}}]}
            while len(session.last_assistant_text or "") < step * 1000:
                time.sleep(0.001)

    monkeypatch.setattr(session._engine.log, "commit", counting)
    list(session.record(stream()))
    assert len(written) > 40
    assert sum(map(len, written)) < 2.5 * 40_000


def test_a_reply_renders_after_the_message_that_it_saw():
    session = asking()
    request = session.request("anthropic", model="claude-opus-5-5")
    session.add_user_message("And nuts?")
    reply = full_reply()
    session.add_response(fakes.reply("anthropic", reply))
    assert [one.role for one in session.messages] == ["user", "user", "assistant"]
    session.add_tool_result(PAY[0], PAY[1], "41")
    first, second, third = turns(again := session.request("anthropic", model="claude-opus-5-5"))
    assert (first, second["content"][0]["signature"]) == (turns(request)[0], reply.signature)
    assert [block["type"] for block in third["content"]] == ["tool_result", "text"]
    assert again.repairs == ()


def test_a_reply_to_an_undone_question_goes_with_it():
    session = asking()
    request = session.request("openai-chat")
    session.undo_last()
    session.add_response(fakes.reply("openai-chat", full_reply()), request=request)
    assert (len(session), session.pending_tool_calls) == (0, [])
    assert [one.role for one in session.branches()[0].messages] == ["user", "assistant"]


def test_a_filler_turn_stays_once_it_has_been_answered():
    session = asking()
    session.add_assistant_message("Some")
    request = session.request("gemini", model="gemini-3.6-flash")
    session.add_response(fakes.reply("gemini", Reply("more.")))
    assert turns(session.request("gemini"))[:-1] == turns(request)


def test_gemini_calls_without_ids_get_distinct_ones():
    session, twice = asking(), Reply(calls=[(None, "stock", {}), (None, "stock", {})])
    ids = {one.id for _ in range(2) for one in session.add_response(fakes.reply("gemini", twice)).tool_calls}
    assert len(ids) == 4
    assert not any(one in said(session.request("gemini")) for one in ids)


def test_usage_follows_each_providers_way_of_counting():
    def usage(response):
        return asking().add_response(response).usage

    chat = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    counts = {"prompt_tokens": 100, "completion_tokens": 10}
    assert usage(chat | {"usage": counts | {"prompt_cache_hit_tokens": 60}}) == Usage(40, 10, 0, 60)
    assert usage(chat | {"usage": counts | {"total_tokens": 135}}) == Usage(100, 10, 25)
    gemini = {"promptTokenCount": 100, "candidatesTokenCount": 30, "thoughtsTokenCount": 20}
    assert usage({"usageMetadata": gemini | {"totalTokenCount": 150}}) == Usage(100, 30, 20)
    assert usage({"usageMetadata": gemini | {"totalTokenCount": 130}}) == Usage(100, 10, 20)
    compaction = {"type": "compaction", "input_tokens": 900, "output_tokens": 90}
    claude = {
        "input_tokens": 50,
        "output_tokens": 5,
        "cache_creation_input_tokens": 7,
        "iterations": [compaction],
    }
    assert usage({"content": [], "stop_reason": "end_turn", "usage": claude}) == Usage(950, 95, 0, 0, 7)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (None, "cannot be None"),
        (17, "a number"),
        ({"answer": 1}, "its keys are: answer"),
        ({"error": {"message": "no"}}, "recover"),
        ({"choices": [{"delta": {}}]}, "record"),
        ({"choices": "many"}, "must be a list"),
    ],
)
def test_what_is_not_a_response_is_refused(response, cause):
    session = asking()
    with pytest.raises(InvalidInput, match=cause):
        session.add_response(response)
    assert len(session) == 1


def test_what_is_not_a_stream_is_refused():
    session = asking()
    for stream, cause in ((fakes.reply("gemini", Reply("Hi")), "add_response"), ([{"a": 1}], "no event")):
        with pytest.raises(InvalidInput, match=cause):
            list(session.record(stream))
    with pytest.raises(InvalidInput, match="in the gemini format"):
        list(session.record(fakes.events("gemini", Reply("Hi")), "anthropic"))
    assert len(session) == 1


def streamed_gemini_call(*calls):
    session = turnkeep.Session()
    session.add_user_message("Weather?")
    chunks = [{"candidates": [{"content": {"parts": [{"functionCall": one}]}}]} for one in calls]
    list(session.record([*chunks, {"candidates": [{"finishReason": "STOP"}]}]))
    return session


def test_geminis_streamed_arguments_add_up_to_one_call():
    partials = [
        {"jsonPath": "$.city", "stringValue": "Os"},
        {"json_path": "$.city", "string_value": "lo"},
        {"jsonPath": "$.days[0].n", "numberValue": 2.0},
        {"jsonPath": "$.days[1]['a.b']", "boolValue": False},
        {"jsonPath": "$.unit", "nullValue": None},
    ]
    begun = [{"name": "weather", "willContinue": True}]
    begun += [{"partialArgs": [one], "willContinue": True} for one in partials]
    session = streamed_gemini_call(*begun, {}, {"name": "time", "args": {}})
    assert [(one.name, one.input) for one in session.pending_tool_calls] == [
        ("weather", {"city": "Oslo", "days": [{"n": 2}, {"a.b": False}], "unit": None}),
        ("time", {}),
    ]
    assert streamed_gemini_call(*begun).pending_tool_calls == []
    for path in ("city", "$", "$.city.x", "$.days[5]", "$[0]", "$..x"):
        wrong = {"partialArgs": [{"jsonPath": path, "stringValue": "?"}]}
        assert streamed_gemini_call(*begun, wrong).pending_tool_calls == [], path
