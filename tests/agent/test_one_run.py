"""However many call `run` on a session, one of them drives it."""

import asyncio
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import turnkeep
from tests.agent.support import (
    CHAT,
    opened,
    process,
    run_sync,
    stalling,
    statuses,
    text_in,
    types,
    until,
    use,
    words,
)
from tests.providers.made_up import CLAUDE, asked, chunk, claude, piece, script
from tests.support import said
from turnkeep._agent import lease
from turnkeep._operations import runs


def test_a_double_click_refunds_once(target):
    refunds, one_has_left = [], threading.Event()

    def model(**request):
        assert one_has_left.wait(30)
        return claude("Done.") if refunds else claude(use("refund", order=17))

    def click(_):
        with turnkeep.open(target, sync=False) as store:
            session = store.session("chat")
            session.add_user_message("Refund order 17.", message_id="request-1")
            outcome = run_sync(session, model, {"refund": lambda order: refunds.append(order)})
            one_has_left.set()
            return outcome.reason

    with ThreadPoolExecutor() as pool:
        assert (sorted(pool.map(click, range(2))), refunds) == (["finished", "waiting"], [17])


def test_a_second_run_calls_nothing_and_the_first_answers_its_message(store, run):
    session, second, ran = opened(store), script(claude("No.")), []

    def slow():
        ran.append(1)
        other = store.session("s")
        other.add_user_message("And another thing.")
        assert other.running
        assert run(other, second, {"slow": slow}, safe_to_repeat=["slow"]).reason == "waiting"
        (event,) = turnkeep.stream(other, second, **CLAUDE)
        assert (event.outcome.reason, event.cursor) == ("waiting", turnkeep.start(other, second, **CLAUDE))
        return "Slow."

    first = script(claude(use("slow")), claude("Both done."))
    assert run_sync(session, first, {"slow": slow}).reason == "finished"
    assert (ran, second.seen, statuses(session), session.running) == ([1], [], ["completed"], False)
    assert "another thing" in said(first.seen[1])


@pytest.mark.parametrize("stop", ["end_turn", "max_tokens", "refusal", "server_timeout"])
def test_a_message_at_the_last_instant_is_answered(store, monkeypatch, stop):
    session, ending, late = opened(store), runs.ending, ["Wait!"]

    def at_the_last_instant(*arguments):
        # The run has decided to end, and has yet to commit that.
        if late:
            store.session("s").add_user_message(late.pop())
        return ending(*arguments)

    monkeypatch.setattr(runs, "ending", at_the_last_instant)
    outcome = run_sync(session, script(claude("Bye.", stop=stop), claude("Yes?")), max_rounds=1)
    assert (outcome.reason, outcome.text) == ("finished", "Yes?")


def test_a_message_that_a_reply_missed_gets_its_own_rounds(run):
    session, replies = asked(), script(claude("One."), claude("Two."))

    def model(**request):
        if not replies.seen:
            session.add_user_message("More.")
        return replies(**request)

    assert run(session, model, max_rounds=1).text == "Two."


def test_the_calls_of_a_stream_that_the_user_typed_over_are_run(run):
    session, seen, ran = asked(), [], []

    def model(**request):
        seen.append(said(request))
        yield chunk(content="One moment.")
        if len(seen) == 1:
            session.add_user_message("Thanks!")
            yield piece("{}", "refund", index=0, id="a")
        yield chunk("stop")

    assert run(session, model, {"refund": lambda: ran.append(1) or "Refunded."}, **CHAT).reason == "finished"
    assert (ran, statuses(session), len(seen)) == ([1], ["completed"], 2)
    assert "Thanks!" in seen[1] and "Refunded." in seen[1]


def test_a_slow_tool_keeps_its_lease_and_heartbeats_change_nothing(store):
    session = opened(store)

    def slow():
        other = store.session("s")
        updated, snapshot = other.info.updated, other.conversation
        time.sleep(1.3)
        assert other.running and store.sessions()[0].updated == updated == other.info.updated
        other.save(snapshot.with_user_message("Saved."))

    outcome = run_sync(session, script(claude(use("slow")), claude("Done.")), {"slow": slow}, lease_seconds=1)
    assert (outcome.reason, statuses(session)) == ("finished", ["completed"])
    updated = session.info.updated
    assert run_sync(session, script()).reason == "finished" and store.sessions()[0].updated == updated


def test_a_dead_holders_lease_is_free_at_once(target):
    with turnkeep.open(target, sync=False) as store:
        session = opened(store)
        store.session("idle", owner="ann")

        def stalls(**request):
            yield chunk(content="So far")
            signal.pause()

        with process(lambda: turnkeep.run(session, stalls, lease_seconds=3600, **CHAT)) as pid:
            until(lambda: session.last_assistant_text)
            assert session.running and store.sessions(interrupted=True) == []
            following = session.follow()
            assert types([next(following) for _ in range(3)])[-1] == "text_delta"
            os.kill(pid, signal.SIGKILL)
            rest = list(following)
        assert (types(rest), rest[0].message.status) == (["message_finished", "run_failed"], "cut")
        assert not session.running and [info.id for info in store.sessions(interrupted=True)] == ["s"]
        assert store.scoped("ann").sessions(interrupted=True) == []
        assert turnkeep.run(session, script(words("The rest.")), **CHAT).reason == "finished"
        assert store.sessions(interrupted=True) == []
        # The run that took over has written down what the follower had worked out.
        assert list(session.follow(after=rest[0].cursor)) == rest[1:]


def test_on_another_machine_a_death_shows_when_the_lease_runs_out(tmp_path):
    session = opened(turnkeep.open(tmp_path, sync=False))

    def elsewhere(seconds):
        lease.this_host = lambda: "elsewhere"
        run_sync(session, lambda **request: os._exit(0), lease_seconds=seconds)

    with process(lambda: elsewhere(0.3)):
        assert types(until(lambda: list(session.follow()))) == ["run_started", "run_failed"]
    with process(lambda: elsewhere(3600)):
        until(lambda: session.running)
    assert run_sync(session, script()).reason == "waiting"
    assert session.stop() and run_sync(session, script(claude("Here."))).text == "Here."


@pytest.mark.parametrize("frozen_in", ["model", "stream", "tool"])
def test_a_holder_that_wakes_too_late_starts_no_tool_and_stores_no_reply(target, frozen_in, tmp_path):
    log = tmp_path / "log"

    def note(text):
        with log.open("a") as file:
            print(text, file=file)

    def freeze(place):
        if place == frozen_in:
            note("frozen")
            # With the handle's lock, so that no other thread is caught in a commit.
            # The signal goes to this thread, which would otherwise run on until another had taken it.
            with session._engine.lock:
                signal.raise_signal(signal.SIGSTOP)

    def model(**request):
        freeze("model")
        yield chunk(content="From the")
        freeze("stream")
        yield chunk(content=" sleeper.")
        yield from (piece("{}", name, index=at, id=name) for at, name in enumerate(("first", "second")))
        yield chunk("tool_calls")

    def sleeper():
        tools = {"first": lambda: freeze("tool") or "Late.", "second": lambda: note("second ran")}
        note(turnkeep.run(session, model, tools, lease_seconds=0.5, **CHAT).reason)

    with turnkeep.open(target, sync=False) as store:
        session = opened(store)
        with process(sleeper) as pid:
            until(lambda: log.exists() and not session.running)
            assert turnkeep.run(
                session, script(words("Taken over.")), {"second": lambda: "Here."}, **CHAT
            ).text
            before = [message.text for message in session.messages]
            os.kill(pid, signal.SIGCONT)
            until(lambda: log.read_text().split() == ["frozen", "waiting"])
        assert [message.text for message in session.messages] == before
        outputs = [part.state.output for one in session.messages for part in one.parts if part.type == "tool"]
        assert outputs == (["Late.", "Here."] if frozen_in == "tool" else [])


def test_a_lease_that_lapsed_is_lost_even_if_no_one_took_it():
    store, ran = turnkeep.open("memory:"), []
    session = opened(store)

    def model(**request):
        with session._engine.lock:
            time.sleep(0.15)
        return claude(use("refund"))

    outcome = run_sync(session, model, {"refund": lambda: ran.append(1)}, lease_seconds=0.1)
    assert (outcome.reason, ran, len(session)) == ("cut", [], 1) and "lease" in outcome.error
    assert len(store.sessions(interrupted=True)) == 1
    assert not session.stop() and store.sessions(interrupted=True) == []


def test_an_exception_ends_the_run_but_an_exit_leaves_it_to_be_taken_up(store, run):
    session = opened(store)
    with pytest.raises(ValueError, match="hunter22"):
        run(session, script(ValueError("Bad key hunter22.")))
    assert (session.running, store.sessions(interrupted=True)) == (False, [])
    assert session.redact("hunter22") == 1
    assert list(store.session("s").follow())[-1].error == "ValueError: Bad key [redacted]."
    with pytest.raises(SystemExit):
        run(session, lambda **request: exit())
    assert (session.running, len(store.sessions(interrupted=True))) == (False, 1)


@pytest.mark.parametrize("tidily", [True, False])
def test_a_background_run_whose_event_loop_ends_is_left_to_be_taken_up(tidily):
    session = opened(store := turnkeep.open("memory:"))

    async def begin():
        await turnkeep.start_async(session, lambda **request: asyncio.sleep(60), lease_seconds=0.4, **CLAUDE)
        await asyncio.sleep(0.05)

    if tidily:
        asyncio.run(begin())
    else:
        (loop := asyncio.new_event_loop()).run_until_complete(begin())
        loop.set_exception_handler(lambda loop, context: None)
        loop.close()
    assert types(session.follow())[-1] == "run_failed" and len(store.sessions(interrupted=True)) == 1


def test_deleting_a_session_ends_its_run_and_its_followers(store):
    session, forever = opened(store), threading.Event()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(turnkeep.run, session, stalling(forever), **CHAT)
        until(lambda: session.last_assistant_text)
        following = pool.submit(list, store.session("s").follow())
        store.delete("s")
        assert [type(one.exception(30)) for one in (running, following)] == [turnkeep.NotFound] * 2
    forever.set()
    assert text_in(store.session("s").follow()) == ""
