"""Importing a file again, as it grows."""

import pytest

import turnkeep
from tests.internals import import_source
from tests.transcripts.logs.made_up import SESSION, Pi, typed
from turnkeep import Conflict, InvalidInput
from turnkeep._engine import stored_form
from turnkeep._operations.read_sources import read_source
from turnkeep._stores import disk


def take(store, records, *options, **named):
    return import_source(store, read_source(records), *options, **named)[0]


def state_of(store):
    session = store.session(SESSION)
    # A part's id tells when it came.
    messages = [
        {**one.to_dict(), "parts": [str(part.get("text")) for part in one.to_dict()["parts"]]}
        for one in session.messages
    ]
    return (
        messages,
        session.request("anthropic"),
        session.usage,
        len(session.branches()),
        store.sessions()[0].title,
    )


def test_line_by_line_it_ends_as_it_would_at_once(log, store):
    log.compact("They counted.")
    log.user("And nuts?")
    take(whole := turnkeep.open("memory:"), log.records)
    for count in range(1, len(log.records) + 1):
        take(store, log.records[:count])
    assert state_of(store) == state_of(whole)
    assert store.usage() == whole.usage()


def test_the_same_file_or_an_earlier_copy_changes_nothing(log, store):
    take(store, log.records)
    before = store.sessions(), state_of(store)
    for count in reversed(range(3, len(log.records) + 1)):
        take(store, log.records[:count])
    assert (store.sessions(), state_of(store)) == before


def test_what_was_done_here_stays(log):
    session = take(store := turnkeep.open("memory:"), log.records)
    session.redact("bolts")
    session.configure(title="Mine", system_prompt="Be mine.")
    session.annotate(session.messages[-1], {"good": True})
    log.user("And nuts?")
    take(store, log.records)
    assert "bolts" not in repr(session.messages) and typed(session)[-1] == "And nuts?"
    assert (store.sessions()[0].title, session.conversation.system_prompt) == ("Mine", "Be mine.")
    assert session.messages[-2].metadata == {"good": True}


def test_a_session_that_went_on_in_both_places_is_a_conflict(log):
    session = take(store := turnkeep.open("memory:"), log.records)
    session.add_user_message("Here?")
    assert typed(take(store, log.records))[-1] == "Here?"
    log.user("There?")
    with pytest.raises(Conflict, match="both here and in"):
        take(store, log.records)
    assert typed(session)[-1] == "Here?" and typed(take(store, log.records, "other"))[-1] == "There?"


def test_another_session_with_its_id_is_left_alone(log):
    (store := turnkeep.open("memory:")).session(SESSION).add_user_message("Mine.")
    with pytest.raises(Conflict, match="other content"):
        take(store, log.records)
    take(store, log.records, "theirs", owner="ann")
    with pytest.raises(Conflict, match="other content"):
        take(store, log.records, "theirs", owner="bob")


def test_a_long_file_is_flushed_at_once_before_it_counts(log, tmp_path, monkeypatch):
    flushed, flush = [], disk.flush_file_system

    def noted(descriptor):
        flush(descriptor)
        flushed.append(sorted(path.name.startswith("msg_") for path in (tmp_path / SESSION).iterdir()))

    monkeypatch.setattr(disk, "flush_file_system", noted)
    for number in range(500):
        log.user(f"{number}?")
        log.reply(f"{number}.")
    take(turnkeep.open(tmp_path), log.records)
    # All were staged, and none was in its place yet.
    assert len(flushed[0]) > 1000 and not any(flushed[0])
    assert typed(turnkeep.open(tmp_path).session(SESSION))[-1] == "499."


def test_a_long_file_with_a_message_over_the_limit_leaves_nothing_behind(store, monkeypatch):
    monkeypatch.setattr(stored_form, "MAX_MESSAGE_BYTES", 10_000)
    log = Pi()
    for number in range(1001):
        log.user(f"{number}?")
    log.user("x" * 10_000)
    with pytest.raises(InvalidInput, match="over the limit"):
        take(store, log.records)
    assert store.sessions() == []
    assert (
        typed(take(store, log.records[:-1]))
        == typed(store.session(SESSION))
        == [f"{n}?" for n in range(1001)]
    )


def test_an_edit_of_the_context_comes_in_after_a_redaction():
    log = Pi().work()
    question = log.user("Never mind?")
    (session := take(store := turnkeep.open("memory:"), log.records)).redact("bolts")
    log.add("context_edit", targetId=question, replacement=None)
    take(store, log.records)
    assert "Never mind?" not in str(session.request("anthropic"))
