"""Stopping a run, and the calls that outlive it."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import turnkeep
from tests import fakes
from tests.agent.support import (
    CHAT,
    opened,
    process,
    results,
    run_sync,
    stalling,
    statuses,
    text_in,
    types,
    until,
    use,
    words,
)
from tests.fakes import MODELS, Reply
from tests.ingest.test_replies import sdk_call
from tests.providers.made_up import CLAUDE, asked, chunk, claude, script
from tests.support import assert_valid, said


@pytest.fixture
def gate():
    """What a slow tool or a stalled stream waits for."""
    yield (gate := threading.Event())
    gate.set()


def test_another_process_stops_a_stalled_stream(target, gate, tmp_path):
    with turnkeep.open(target, sync=False) as store:
        session, told = opened(store), tmp_path / "told"
        assert not session.stop()
        with process(lambda: told.write_text(turnkeep.run(session, stalling(gate), **CHAT).reason)):
            until(lambda: session.last_assistant_text)
            assert session.stop() and not session.running
            until(lambda: told.exists() and told.read_text() == "stopped")
        *_, reply, end = session.follow()
        assert (reply.message.status, end.outcome.reason, end.outcome.text) == ("cut", "stopped", "So far")
        assert turnkeep.run(session, script(words("Again.")), **CHAT).reason == "finished"
        assert_valid(session)


def test_text_that_was_not_yet_stored_is_kept(run, gate):
    session = asked()
    outcome = run(session, stalling(gate), on_event=lambda event: session.stop(), **CHAT)
    assert (outcome.reason, outcome.text, session.messages[-1].status) == ("stopped", "So far", "cut")


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_real_sdks_stalled_connection(asynchronous):
    import anthropic

    session = asked()
    with fakes.serve([Reply("One two three", stall_after=3)]) as url, ThreadPoolExecutor() as pool:
        client = (anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic)(
            base_url=url, api_key="none"
        )
        stopping = pool.submit(lambda: until(lambda: session.last_assistant_text) and session.stop())
        loop = turnkeep.run_async if asynchronous else turnkeep.run
        outcome = loop(session, client.messages.stream, max_tokens=9, **CLAUDE)
        outcome = asyncio.run(outcome) if asynchronous else outcome
        assert stopping.result() and (outcome.reason, outcome.text) == ("stopped", "One t")


@pytest.mark.parametrize("format", MODELS)
def test_a_cut_replys_usage_is_not_passed_off_as_complete(format):
    session = asked()
    model = sdk_call(format, fakes.client(format, [Reply("One two three"), Reply("Whole.")]), stream=True)
    events = turnkeep.stream(session, model, format=format, model=MODELS[format])
    next(event for event in events if event.type == "text_delta")
    events.close()
    cut, outcome = session.messages[-1], list(session.follow())[-1].outcome
    assert (cut.status, cut.usage.complete, cut.usage.cost) == ("cut", False, None)
    assert (outcome.usage.cost, outcome.to_dict()["usage"]["complete"]) == (None, False)
    whole = turnkeep.run(session, model, format=format, model=MODELS[format]).usage
    assert whole.complete and not session.usage.complete and session.usage.total >= whole.total > 0


def test_a_blocked_run_is_over_at_once_and_returns_when_its_call_does(store, gate):
    session, ran, called = opened(store), [], threading.Event()

    def model(**request):
        called.set()
        gate.wait(30)
        return claude(use("refund"))

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_sync, session, model, {"refund": lambda: ran.append(1)})
        assert called.wait(30) and store.session("s").stop()
        assert list(session.follow())[-1].outcome.reason == "stopped" and not running.done()
        gate.set()
        assert (running.result().reason, ran, len(session)) == ("stopped", [], 1)


def test_a_call_that_outlives_a_stop_is_not_repeated_and_its_result_is_stored(store, gate):
    session, ran = opened(store), []
    tools = {
        "slow": lambda: ran.append("slow") or (gate.wait(30) and "Late."),
        "next": lambda: ran.append("next"),
    }
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_sync, session, script(claude(use("slow"), use("next", "b"))), tools)
        until(lambda: ran)
        assert session.stop() and statuses(session) == ["running", "pending"]
        model = script(claude("It may have run."))
        assert run_sync(store.session("s"), model, tools, safe_to_repeat=["slow"]).reason == "finished"
        assert ran == ["slow", "next"] and "may have run" in said(model.seen[0])
        gate.set()
        assert running.result().reason == "stopped"
    assert (statuses(session), session.messages[1].parts[0].state.output) == (["completed"] * 2, "Late.")


def test_a_call_that_was_never_started_is_closed_once_the_user_has_moved_on(run):
    session, ran = asked(), []
    tools = {"halt": lambda: session.stop(), "refund": lambda: ran.append(1)}
    assert run(session, script(claude(use("halt"), use("refund", "b"))), tools).reason == "stopped"
    until(lambda: statuses(session) == ["completed", "pending"])
    session.add_user_message("Never mind.")
    run(session, model := script(claude("All right.")), tools)
    assert (ran, statuses(session)) == ([], ["completed", "error"]) and "did not run" in said(model.seen[0])


@pytest.mark.parametrize("asynchronous", [False, True])
def test_cancelling_stops_the_run_and_lets_the_tool_finish(asynchronous, gate):
    session = asked()

    async def waits():
        return await asyncio.to_thread(gate.wait, 30)

    async def main():
        tools = {"slow": waits if asynchronous else lambda: gate.wait(30)}
        task = asyncio.create_task(turnkeep.run_async(session, script(claude(use("slow"))), tools, **CLAUDE))
        await asyncio.to_thread(until, lambda: statuses(session) == ["running"])
        await asyncio.sleep(0.05)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (session.running, statuses(session)) == (False, ["running"])
        gate.set()
        await asyncio.to_thread(until, lambda: statuses(session) == ["completed"])

    asyncio.run(main())
    assert list(session.follow())[-1].outcome.reason == "stopped"


def test_cancelling_closes_an_async_stream():
    session, closed = asked(), []

    async def model(**request):
        try:
            yield chunk(content="So far")
            await asyncio.sleep(60)
        finally:
            closed.append(True)

    async def main():
        async with asyncio.timeout(None) as limit:
            await turnkeep.run_async(session, model, on_event=lambda event: limit.reschedule(0), **CHAT)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert (closed, session.last_assistant_text, session.running) == ([True], "So far", False)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("at", "left"), [("text_delta", []), ("message_finished", ["pending"]), ("tool_started", ["error"])]
)
def test_closing_a_stream_of_events_stops_the_run(at, left, asynchronous):
    session, ran, reply = asked(), [], Reply("One two three", [("a", "refund", {})])
    arguments = session, script(fakes.events("anthropic", reply)), {"refund": lambda: ran.append(1)}

    async def main():
        events = turnkeep.stream_async(*arguments, **CLAUDE)
        while (await anext(events)).type != at:
            pass
        await events.aclose()

    if asynchronous:
        asyncio.run(main())
    else:
        events = turnkeep.stream(*arguments, **CLAUDE)
        next(event for event in events if event.type == at)
        events.close()
    until(lambda: statuses(session) == left)
    assert (ran, list(session.follow())[-1].outcome.reason) == ([], "stopped")


def test_ctrl_c_stops_the_run(run):
    def model(**request):
        yield chunk(content="So far")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(session := asked(), model, **CHAT)
    assert (text_in(events := list(session.follow())), events[-1].outcome.reason) == ("So far", "stopped")


def test_a_tool_that_times_out_goes_on_and_the_run_does_too(run, gate):
    ran = []

    @turnkeep.tool(timeout=0.05, safe_to_repeat=True)
    def slow():
        ran.append(1)
        return gate.wait(30) and "Late."

    session, model = asked(), script(claude(use("slow")), claude("No news."))
    assert run(session, model, [slow]).reason == "finished" and statuses(session) == ["running"]
    assert "may have run" in results(model.seen[1])[0][0] and "tool_finished" not in types(session.follow())
    gate.set()
    until(lambda: statuses(session) == ["completed"])
    assert ran == [1]


PROGRAM = """
import threading, turnkeep
session, never = turnkeep.Session(), threading.Event()
session.add_user_message("Hi")
call = {"index": 0, "id": "a", "function": {"name": "hangs", "arguments": "{}"}}

def model(**request):
    if len(session) == 1:
        yield {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    else:
        yield {"choices": [{"delta": {"content": "So far"}}]}
        never.wait()

tools = [turnkeep.tool(lambda: never.wait(), name="hangs", timeout=0.01)]
stop = lambda event: len(session) > 2 and session.stop()
print(turnkeep.run(session, model, tools, format="openai-chat", on_event=stop).reason)
left_open = turnkeep.stream(session, model, tools, format="openai-chat")
print(next(event for event in left_open if event.type == "text_delta").text)
"""


def test_nothing_that_hangs_keeps_a_program_from_ending():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr, done.returncode) == ("stopped\nSo far\n", "", 0)
