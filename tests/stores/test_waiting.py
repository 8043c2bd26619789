"""A lock that is held, or a server that says nothing, ends in `StoreUnavailable` for everyone who waits."""

import asyncio
import contextlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import turnkeep
from tests import fakes
from tests.conftest import target_of
from tests.stores.support import fill, sql, texts
from turnkeep import StoreUnavailable
from turnkeep._stores.files import lock

pytestmark = pytest.mark.slow

TIMEOUT = 0.5
# Were each of the many to wait its own turn, the last would be far beyond this.
MANY, DEADLINE = 40, 10


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path):
    return target_of(request.param, request, tmp_path)


def impatient(target, open=turnkeep.open):
    """On a busy machine, making the tables may itself take longer than this store would wait."""
    turnkeep.open(target, sync=False).close()
    return open(target, sync=False, timeout=TIMEOUT)


@contextlib.contextmanager
def held(target):
    """As a program does that was stopped in the middle of a write to session "s"."""
    if target.startswith("sqlite:"):
        connection = sqlite3.connect(target.removeprefix("sqlite:///"))
    else:
        connection = psycopg.connect(target)
    with contextlib.closing(connection):
        connection.execute("UPDATE turnkeep_sessions SET version = version WHERE id = 's'")
        yield


@contextlib.contextmanager
def ending_soon():
    began = time.monotonic()
    yield
    assert time.monotonic() - began < DEADLINE


def assert_all_refused(calls):
    with ending_soon(), ThreadPoolExecutor(len(calls)) as pool:
        errors = [future.exception() for future in [pool.submit(call) for call in calls]]
    assert all(isinstance(error, StoreUnavailable) for error in errors), errors


def adding(session):
    return lambda: session.add_user_message("Refused.")


def test_a_held_lock_refuses_every_writer_and_no_reader(target):
    with impatient(target) as store:
        session = fill(store.session("s"))
        before, others = texts(session), [store.session("s") for _ in range(MANY)]
        with held(target):
            assert_all_refused(
                [
                    *[adding(session)] * MANY,
                    *map(adding, others),
                    others[0].undo_last,
                    lambda: others[1].redact("forty"),
                    lambda: store.delete("s"),
                ]
            )
            assert texts(session) == texts(store.session("s")) == before
            assert [hit.message_id for hit in store.search("forty")] == ["msg_0002"]
        for handle in (session, others[-1]):
            handle.add_user_message("Taken.")
        assert texts(store.session("s")) == [*before, "Taken.", "Taken."]


def test_a_held_lock_refuses_every_task(target):
    async def main():
        async with impatient(target, turnkeep.open_async) as store:
            session = await store.session("s")
            handles = [session] * MANY + [await store.session("s") for _ in range(MANY)]
            with held(target), ending_soon():
                adds = [handle.add_user_message("Refused.") for handle in handles]
                errors = await asyncio.gather(*adds, return_exceptions=True)
            assert all(isinstance(error, StoreUnavailable) for error in errors), errors
            await session.add_user_message("Taken.")
            assert [message.text for message in await session.messages] == ["Taken."]

    asyncio.run(main())


def test_tasks_that_wait_for_a_thread_are_refused_with_the_first(tmp_path, monkeypatch):
    async def main():
        async with impatient(target := f"sqlite:///{tmp_path}/store.db", turnkeep.open_async) as store:
            handles = [await store.session("s") for _ in range(MANY)]
            with held(target), ending_soon():
                adds = [handle.add_user_message("Refused.") for handle in handles]
                errors = await asyncio.gather(*adds, return_exceptions=True)
            assert all(isinstance(error, StoreUnavailable) for error in errors), errors
            await asyncio.gather(*(handle.add_user_message("Taken.") for handle in handles))
            assert (await handles[0].info).length == MANY

    monkeypatch.setattr("turnkeep._threads._MOST_THREADS", 1)
    asyncio.run(main())


def test_a_write_that_was_refused_is_not_made_once_the_lock_is_free(postgres_url):
    with impatient(postgres_url) as store:
        first, second = store.session("s"), store.session("s")
        with held(postgres_url):
            # The server's own limit begins anew for the second, when the first gives up.
            assert_all_refused([adding(first), lambda: time.sleep(TIMEOUT / 3) or adding(second)()])
        working = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE ?"
        while sql(postgres_url, working, "SELECT turnkeep_commit%"):
            time.sleep(0.01)
        first.add_user_message("Taken.")
        assert texts(second) == ["Taken."]


def test_a_locked_row_keeps_no_other_session_waiting(postgres_url):
    with impatient(postgres_url) as store:
        store.session("s")
        with held(postgres_url):
            assert len(fill(store.session("other"))) == 4


def test_a_stopped_server_refuses_everyone_until_it_goes_on(cluster):
    with impatient(cluster.url()) as store:
        session = store.session("frozen")
        others = [store.session("frozen") for _ in range(MANY)]
        with cluster.frozen():
            reads = [store.sessions, *[session.__len__] * MANY, *(other.__len__ for other in others)]
            assert_all_refused([*reads, lambda: turnkeep.open(cluster.url(), timeout=TIMEOUT)])
        session.add_user_message("Taken.")
        assert texts(others[0]) == ["Taken."]


def test_a_cost_that_is_out_of_reach_is_not_called_unknown(tmp_path):
    store = turnkeep.open(tmp_path, sync=False, timeout=TIMEOUT)
    session = store.session("s")
    for _ in range(MANY):
        session.add_response(fakes.reply("anthropic", fakes.Reply("Hello.")))
    usages = [session.usage for _ in range(MANY)]
    with lock.locked(str(tmp_path / "s"), TIMEOUT), ending_soon():
        assert_all_refused([lambda: usages[0].by_model])
        assert_all_refused([lambda: store.delete("s")])
    assert sum(usages[0].by_model.values()) == usages[0] and "unknown" not in usages[0].by_model
