"""Copying a session from one store to another."""

import shutil

import pytest

import turnkeep
from tests.internals import copy
from tests.stores.support import (
    abandon_a_stream,
    files_under,
    fill,
    fingerprint,
    spoil,
)
from tests.support import DATA
from turnkeep import Conflict, Damaged


@pytest.fixture
def source():
    store = turnkeep.open("memory:")
    fill(store.session("s", title="Parts", owner="ann", system_prompt="Be brief.", metadata={"shop": 1}))
    return store


def everything(store, name="s"):
    session = store.session(name, create=False)
    return (
        list(session.messages),
        session.branches(),
        session.info,
        session.request("anthropic"),
        session.usage,
    )


def test_a_copy_there_and_back_loses_nothing(source, store):
    source.session("s").add_user_message("nul \x00 and half \ud800", message_id="odd")
    source.session("s").undo_last()
    assert copy(source, store, "s") == "copied"
    back = turnkeep.open("memory:")
    assert copy(store, back, "s") == "copied"
    assert everything(source) == everything(store) == everything(back)
    assert (copy(source, store, "s"), copy(store, source, "s"), copy(store, store, "s")) == ("unchanged",) * 3
    assert [message.id for message in store.session("s").redo()] == ["odd"]
    assert store.session("s").add_user_message("next").id == source.session("s").add_user_message("next").id
    assert len(store.scoped("ann").search("washers")) == 1


def test_ruby_folders_and_empty_sessions_are_copied(tmp_path, store):
    ruby = turnkeep.open(shutil.copytree(DATA / "brute", tmp_path / "ruby"))
    ruby.session("empty")
    before = files_under(tmp_path / "ruby")
    for info in ruby.sessions():
        assert (copy(ruby, store, info.id), copy(ruby, store, info.id)) == ("copied", "unchanged")
        assert everything(store, info.id) == everything(ruby, info.id)
    assert files_under(tmp_path / "ruby") == before
    ruby.session("custom-ids-unicode").add_user_message("More?")
    assert copy(ruby, store, "custom-ids-unicode") == "updated"
    assert everything(store, "custom-ids-unicode") == everything(ruby, "custom-ids-unicode")


def test_copying_again_brings_a_copy_up_to_date(source, store):
    session = source.session("s")
    copy(source, store, "s")
    watcher = store.session("s")
    for change in (
        lambda: session.start_tool("call_2"),
        lambda: session.add_tool_result("call_2", "stock", "nine"),
        lambda: session.switch("msg_0004"),
        lambda: session.configure(title="Renamed"),
        lambda: session.replace([{"role": "user", "content": "Afresh " * 99}]),
        lambda: session.add_user_message("And again"),
        lambda: session.compact(lambda prompt: "In short.", keep_tokens=1),
        lambda: session.redact("forty"),
        lambda: (session.add_user_message("Never mind"), session.undo_last()),
    ):
        change()
        assert copy(source, store, "s") == "updated"
        assert everything(store) == everything(source) and fingerprint(watcher) == fingerprint(session)


def test_a_session_can_be_continued_in_either_store_in_turn(source, store):
    copy(source, store, "s")
    for here, there in ((store, source), (source, store), (store, source)):
        here.session("s").add_user_message("More?")
        with pytest.raises(Conflict):
            copy(there, here, "s")
        assert copy(here, there, "s") == "updated"
    assert everything(store) == everything(source)


@pytest.mark.parametrize(
    "change",
    [
        lambda session: session.add_user_message("My own"),
        lambda session: session.start_tool("call_2"),
        lambda session: session.undo_last(),
        lambda session: session.configure(system_prompt="Be thorough."),
        lambda session: session.redact("forty"),
    ],
    ids=["message", "call", "undo", "setting", "redaction"],
)
def test_a_copy_with_a_change_of_its_own_is_never_overwritten(source, change):
    copy(source, other := turnkeep.open("memory:"), "s")
    change(other.session("s"))
    source.session("s").add_user_message("Later")
    before = everything(other), everything(source)
    for stores in ((source, other), (other, source)):
        with pytest.raises(Conflict, match="'s' is in both"):
            copy(*stores, "s")
    assert (everything(other), everything(source)) == before


def test_two_copies_that_went_their_own_ways_do_not_overwrite_each_other(source):
    copy(source, fork := turnkeep.open("memory:"), "s")
    source.session("s").add_user_message("One way")
    copy(source, backup := turnkeep.open("memory:"), "s")
    fork.session("s").add_user_message("Another way")
    with pytest.raises(Conflict):
        copy(fork, backup, "s")


def test_an_unrelated_session_of_the_same_id_is_not_overwritten(source):
    (other := turnkeep.open("memory:")).session("s")
    source.session("s").add_user_message("Later")
    with pytest.raises(Conflict):
        copy(source, other, "s")


def test_a_cut_reply_is_copied_with_its_text(target, durable):
    abandon_a_stream(target, "Hel", "lo")
    other = turnkeep.open("memory:")
    assert (copy(durable, other, "s"), copy(durable, other, "s")) == ("copied", "unchanged")
    assert [(one.text, one.status) for one in other.session("s").messages] == [("Hello", "cut")]


def test_a_damaged_session_is_not_copied_in_part(target, durable):
    fill(durable.session("s"))
    spoil(target, 3, "{")
    with pytest.raises(Damaged):
        copy(durable, other := turnkeep.open("memory:"), "s")
    assert other.sessions() == []
