"""What `open` takes, and what a closed store refuses."""

import asyncio
from datetime import timedelta

import pytest

import turnkeep
from tests import fakes
from tests.support import call
from turnkeep import InvalidInput, StoreUnavailable


@pytest.mark.parametrize(
    "timeout", [0, -1, None, "30", True, float("nan"), float("inf"), timedelta(seconds=1)]
)
def test_a_timeout_must_be_a_number_of_seconds(timeout, tmp_path):
    async def open_async():
        await turnkeep.open_async("memory:", timeout=timeout)

    with pytest.raises(InvalidInput, match="timeout"):
        turnkeep.open(f"sqlite:///{tmp_path}/store.db", timeout=timeout)
    with pytest.raises(InvalidInput, match="timeout"):
        asyncio.run(open_async())
    assert list(tmp_path.iterdir()) == []


def test_a_closed_store_refuses_every_write(any_store):
    store, scoped = any_store, any_store.scoped("ann")
    session, other = store.session("s", owner="ann"), scoped.session("s")
    session.add_user_message("How many?")
    session.add_assistant_message(None, [call("a")])
    snapshot = session.conversation
    scoped.close()
    store.close()
    for write in (
        lambda: session.add_user_message("Too late."),
        lambda: other.add_tool_result("a", "stock", "forty"),
        lambda: list(session.record(fakes.events("anthropic", fakes.Reply("Hi")))),
        lambda: session.annotate("msg_0001", {"a": 1}),
        lambda: session.start_tool("a"),
        lambda: session.save(snapshot.finish()),
        lambda: session.configure(title="Late"),
        lambda: session.compact(lambda prompt: "In short.", keep_tokens=0),
        lambda: session.redact("How many"),
        session.undo_last,
        session.fork,
        lambda: store.session("new"),
        lambda: store.session("child", parent="s"),
        lambda: store.session("s", title="Late"),
        lambda: store.delete("s"),
        lambda: store.delete("s", scrub=False),
        lambda: store.expire(timedelta(0)),
    ):
        with pytest.raises(StoreUnavailable, match="closed"):
            write()
    assert snapshot.messages[0].text == "How many?"


def test_an_async_store_that_is_closed_before_its_first_use_stays_closed(tmp_path):
    async def main():
        store = turnkeep.open_async(f"sqlite:///{tmp_path}/store.db")
        await store.close()
        await store.session("s")

    with pytest.raises(StoreUnavailable, match="closed"):
        asyncio.run(main())
    assert list(tmp_path.iterdir()) == []
