"""The async store and session."""

import asyncio
import inspect
import threading
from datetime import timedelta

import pytest

import turnkeep
from tests import fakes
from tests.conftest import DURABLE, target_of
from tests.stores.support import fingerprint, reopened, reply_events, texts
from tests.support import call
from turnkeep import AsyncSession, AsyncStore, InvalidInput, NotFound, Session, Store, StoreUnavailable
from turnkeep._api import store as store_module
from turnkeep._engine.engine import Engine


@pytest.mark.parametrize(("sync", "awaited"), [(Session, AsyncSession), (Store, AsyncStore)])
def test_the_api_is_the_same(sync, awaited):
    def members(kind):
        found = {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
        return {
            name: [(one.name, one.kind, one.default) for one in inspect.signature(member).parameters.values()]
            if callable(member)
            else None
            for name, member in found.items()
        }

    assert members(awaited) == members(sync)


async def tour(store, done):
    """Nearly every member. `done` awaits a result, or for the sync classes hands it on."""
    session = await done(store.session("s", system_prompt="Be brief.", title="Tour", owner="ann"))
    first = await done(session.add_user_message("How many bolts? " * 50))
    await done(session.add_assistant_message("Looking.", [call("a"), call("b")]))
    for step in (session.ask_approval, session.approve, session.start_tool):
        await done(step("a"))
    await done(session.add_tool_result("a", "stock", "forty"))
    await done(session.deny("b"))
    await done(session.save((await done(session.conversation)).with_user_message("The key is hunter2.")))
    await done(session.add_response({"role": "assistant", "content": "Noted."}))
    seen = [len(await done(step())) for step in (session.undo_last, session.redo, session.branches)]
    seen += [await done(session.redact("hunter2")), await done(session.request("gemini"))]
    seen += [len(await done((await done(session.fork("f", at=first))).messages))]
    seen += [(await done(session.compact(lambda prompt: "In short.", keep_tokens=5))).text]
    seen += [
        await done(getattr(session, name)) for name in ("last_assistant_text", "pending_tool_calls", "usage")
    ]
    seen += [await done(store.scoped("ann").search("forty")), await done(store.scoped("bob").sessions())]
    await done(store.delete("f"))
    seen += [await done(store.expire(timedelta(days=1))), [info.id for info in await done(store.sessions())]]
    return seen


@pytest.mark.parametrize("kind", ["memory", *DURABLE])
def test_it_does_what_the_sync_api_does_and_none_of_it_on_the_loop(kind, request, tmp_path, monkeypatch):
    async def handed_on(result):
        return result

    expected = asyncio.run(tour(turnkeep.open("memory:"), handed_on))
    target, threads = target_of(kind, request, tmp_path), set()

    def watched(function):
        return lambda *args: threads.add(threading.current_thread()) or function(*args)

    monkeypatch.setattr(store_module, "open_catalogue", watched(store_module.open_catalogue))
    monkeypatch.setattr(store_module, "list_sessions", watched(store_module.list_sessions))
    for name in ("read", "write", "create", "exists"):
        monkeypatch.setattr(Engine, name, watched(getattr(Engine, name)))

    async def main():
        async with turnkeep.open_async(target, sync=False) as store:
            seen, session = await tour(store, lambda result: result), await store.session("s")
            assert len([event async for event in session.record(reply_events("Bye", "."))]) == 3
            assert await session.last_assistant_text == "Bye."
            return seen

    assert asyncio.run(main()) == expected
    assert threads and threading.current_thread() not in threads


def test_a_write_that_waits_for_a_lock_leaves_the_loop_free_and_settles_when_cancelled(target):
    async def main(holder):
        async with turnkeep.open_async(target) as store:
            session = await store.session("s")
            entered, log = threading.Event(), session._sync._engine.log
            commit = log.commit
            log.commit = lambda *args: entered.set() or commit(*args)
            with holder._engine.log.exclusive():
                adding = asyncio.create_task(session.add_user_message("waited"))
                await asyncio.to_thread(entered.wait)
                for _ in range(3):
                    adding.cancel()
                    await asyncio.sleep(0)
                assert not adding.done()
            with pytest.raises(asyncio.CancelledError):
                await adding
            assert texts(holder) == ["waited"]
            await session.add_user_message("after")

    with turnkeep.open(target) as store:
        asyncio.run(main(holder := store.session("s")))
        assert texts(holder) == ["waited", "after"]


def test_cancelled_tasks_leave_each_change_whole_or_absent(target):
    async def main():
        async with turnkeep.open_async(target, sync=False) as store:
            session = await store.session("s")
            tasks = [asyncio.create_task(session.add_user_message(str(n))) for n in range(40)]
            for task in tasks[::-3]:
                task.cancel()
                await asyncio.sleep(0)
            await asyncio.wait(tasks)
            return fingerprint(session._sync), {task.result().text for task in tasks if not task.cancelled()}

    in_memory, acknowledged = asyncio.run(main())
    stored = [message[2] for message in in_memory["messages"]]
    assert reopened(target) == in_memory
    assert len(set(stored)) == len(stored) and acknowledged <= set(stored) and 26 <= len(acknowledged) < 40


def test_sessions_that_wait_do_not_hold_up_others(tmp_path):
    async def main(holder):
        store = await turnkeep.open_async(tmp_path)
        busy, free = await store.session("busy"), await store.session("free")
        with holder._engine.log.exclusive():
            waiting = [asyncio.create_task(busy.add_user_message(str(n))) for n in range(100)]
            await asyncio.sleep(0)
            done, _ = await asyncio.wait([asyncio.create_task(free.add_user_message("Hi"))], timeout=10)
        await asyncio.gather(*waiting)
        return len(done)

    holder = turnkeep.open(tmp_path).session("busy")
    assert asyncio.run(main(holder)) == 1
    assert texts(holder) == [str(n) for n in range(100)]


def test_waiting_handles_leave_the_loops_own_threads_free(tmp_path):
    async def main(holder):
        store = await turnkeep.open_async(tmp_path)
        with holder._engine.log.exclusive():
            waiting = [asyncio.create_task(store.session("busy")) for _ in range(40)]
            await asyncio.sleep(0)
            done, _ = await asyncio.wait([asyncio.create_task(asyncio.to_thread(int))], timeout=10)
        await asyncio.gather(*waiting)
        return len(done)

    assert asyncio.run(main(turnkeep.open(tmp_path).session("busy"))) == 1


def test_compact_and_record_take_their_turn_after_earlier_calls():
    async def main():
        session, prompts = turnkeep.AsyncSession(), []

        def many_adds():
            ways = session.add_user_message, session.add_assistant_message
            return [ways[number % 2](f"line {number} " * 40) for number in range(40)]

        async def drain():
            return [event async for event in session.record(fakes.events("anthropic", fakes.Reply("Last.")))]

        async def summarize(prompt):
            prompts.append(prompt)
            # It holds no turn while it waits, or this would never end.
            await session.add_user_message("Meanwhile.")
            return "Summary."

        await asyncio.gather(*many_adds(), session.compact(summarize, keep_tokens=0))
        assert "line 39" in prompts[0] and "Meanwhile." in repr(await session.request("anthropic"))
        await asyncio.gather(*many_adds(), drain())
        assert await session.last_assistant_text == "Last."

    asyncio.run(main())


def test_a_handle_outlives_its_loop():
    async def add(*said):
        await asyncio.gather(*map(session.add_user_message, said))

    session = AsyncSession()
    asyncio.run(add(*"abc"))
    asyncio.run(add(*"def"))
    assert texts(session._sync) == list("abcdef")


def test_errors_are_the_same(tmp_path):
    async def main():
        refused = turnkeep.open_async("agent.db")
        with pytest.raises(InvalidInput, match="sqlite:///"):
            await refused
        await refused.close()
        store = await turnkeep.open_async(f"sqlite:///{tmp_path}/agent.db")
        with pytest.raises(NotFound):
            await store.session("absent", create=False)
        await store.scoped("ann").close()
        with pytest.raises(StoreUnavailable, match="closed"):
            await store.sessions()

    asyncio.run(main())


@pytest.mark.parametrize("waits_in", ["stream", "summary"])
def test_sync_calls_that_wait_on_a_model_leave_the_stores_threads_free(waits_in):
    count, waiting, release = 80, [], threading.Event()

    def stall(value):
        waiting.append(value)
        release.wait(60)
        return value

    async def listen(store):
        session = await store.session()
        await session.add_assistant_message("Hello.")
        if waits_in == "summary":
            await session.compact(lambda prompt: stall("Hello."), keep_tokens=0)
        else:
            async for _ in session.record(map(stall, reply_events("Hello."))):
                pass
        return (await session.messages)[-1].text

    async def main():
        async with turnkeep.open_async("memory:") as store:
            listeners = asyncio.gather(*(listen(store) for _ in range(count)))
            try:
                async with asyncio.timeout(30):
                    while len(waiting) < count:
                        await asyncio.sleep(0.01)
                    assert len(await store.sessions()) == count
            finally:
                release.set()
            assert await listeners == ["Hello."] * count

    asyncio.run(main())
