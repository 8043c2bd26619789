"""Undo, redo, rewind, replace, clear and fork, on every store."""

import pytest

import turnkeep
from tests import fakes
from tests.support import STOCK, assert_valid, call, said
from turnkeep import Conflict, NotFound


@pytest.fixture
def session(store):
    session = store.session("s", tools=[STOCK], system_prompt="Be brief.", title="Stock")
    session.add_user_message("Hello")
    session.add_assistant_message("Hi")
    session.add_user_message("How many?")
    session.add_assistant_message("Checking.", [call("a")])
    return session


def texts(messages):
    return [message.text for message in messages]


def test_undo_takes_back_the_users_message_and_all_that_followed(store, session):
    session.add_tool_result("a", "stock", "41")
    session.add_assistant_message("41.")
    before = session.messages
    assert texts(session.undo_last()) == ["How many?", "Checking.", "41."]
    assert texts(store.session("s").messages) == ["Hello", "Hi"]
    assert session.conversation.rounds == 1
    assert texts(store.session("s").redo()) == ["How many?", "Checking.", "41."]
    assert (session.messages, session.conversation.rounds) == (before, 2)


def test_undo_of_an_unanswered_question_leaves_the_answer_before(session):
    session.add_user_message("Wait")
    assert texts(session.undo_last()) == ["Wait"]
    assert len(session) == 4


def test_redo_goes_back_step_by_step_until_the_history_moves_on(session):
    session.undo_last()
    session.undo_last()
    assert [len(session.redo()) for _ in range(3)] == [2, 2, 0]
    session.undo_last()
    session.add_user_message("Other")
    assert (session.redo(), session.messages[-1].id) == ([], "msg_0005")


def test_rewind_to_edit_and_return_to_the_branch(store, session):
    session.rewind("msg_0003", before=True)
    session.add_user_message("How many nuts?")
    (old,) = store.session("s").branches()
    assert (old.after, texts(old.messages)) == ("msg_0002", ["How many?", "Checking."])
    session.switch(old)
    assert [texts(branch.messages) for branch in session.branches()] == [["How many nuts?"]]
    assert texts(session.rewind(session.messages[0])) == ["Hi", "How many?", "Checking."]
    for step in (session.rewind, session.switch):
        with pytest.raises(NotFound, match="'branch_99'"):
            step("branch_99")


@pytest.mark.parametrize("step", ["clear", "replace"])
def test_what_was_taken_out_can_be_restored(store, session, step):
    before = session.messages
    session.clear() if step == "clear" else session.replace(["Summary"])
    reopened = store.session("s")
    assert texts(reopened.messages) == ([] if step == "clear" else ["Summary"])
    assert reopened.request("anthropic")["system"] == "Be brief."
    reopened.redo()
    assert session.messages == before


def test_a_late_result_reaches_an_undone_call(store, session):
    session.start_tool("a")
    session.undo_last()
    store.session("s").add_tool_result("a", "stock", "41")
    session.redo()
    assert (session.pending_tool_calls, session.to_api_format()[-1]["content"][0]["content"]) == ([], "41")


def test_an_undone_call_cannot_start(session):
    session.undo_last()
    with pytest.raises(Conflict, match="has been left"):
        session.start_tool("a")


@pytest.mark.parametrize("wire", [False, True])
def test_a_call_that_replace_copied_runs_only_once(store, session, wire):
    session.replace(["Summary", *(session.to_api_format() if wire else session.messages)[3:]])
    session.start_tool("a")
    session.redo()
    assert [one.status for one in store.session("s").pending_tool_calls] == ["running"]
    session.add_tool_result("a", "stock", "41")
    session.switch(session.branches()[0])
    assert "41" in said(session.to_api_format())


def test_replace_with_stale_messages_loses_no_result(session):
    stale = session.messages
    session.add_tool_result("a", "stock", "41")
    session.replace(stale[2:])
    assert (session.pending_tool_calls, [one.id for one in session.messages]) == (
        [],
        ["msg_0003", "msg_0004"],
    )


def test_replace_keeps_an_orphaned_result(session):
    session.replace([{"role": "tool", "tool_call_id": "gone", "content": "41 bolts"}])
    assert "41 bolts" in said(session.to_api_format())
    assert_valid(session)


def test_a_fork_records_its_origin_and_goes_its_own_way(store, session):
    fork, short = session.fork(), session.fork("short", at="msg_0002")
    assert (fork.info.forked_from, fork.info.title) == (("s", "msg_0004"), "Stock")
    assert [one.status for one in fork.pending_tool_calls] == ["running"]
    assert short.messages == session.messages[:2]
    assert short.add_user_message("Other").parts[0].id == "prt_0003"
    assert (len(session), len(store.session("short"))) == (4, 3)
    with pytest.raises(Conflict, match="'short'"):
        session.fork("short")


@pytest.mark.parametrize("way", ["replace", "save", "add"])
def test_an_older_copy_of_a_call_that_has_run_is_not_pending_again(way):
    session = turnkeep.Session()
    reply = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "pay", "input": {}}]}
    value = session.conversation.with_user_message("Pay.").with_assistant_message(reply)
    stored = session.save(value).messages[-1]
    assert [call.status for call in session.pending_tool_calls] == ["pending"]
    session.add_tool_result("a", "pay", "Paid.")
    session.clear()
    session.add_assistant_message(stored) if way == "add" else getattr(session, way)(value)
    assert [call.status for call in session.pending_tool_calls] == ["running"]


def test_a_reply_that_replace_copied_while_it_streamed_keeps_its_tokens():
    session = turnkeep.Session()
    session.replace(["Hello", "Anyone?"])
    events = session.record(fakes.events("openai-chat", fakes.Reply("Here.")))
    next(events)
    session.replace(session.messages[1:])
    list(events)
    assert (session.usage.total, session.messages[-1].status) == (15, "cut")
