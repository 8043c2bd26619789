"""recent_messages and siblings, in sessions too long to be loaded whole."""

import pytest

from tests.support import PNG, call
from turnkeep import InvalidInput, NotFound


def texts(messages):
    return [message.text for message in messages]


def long_session(store, count=100):
    store.session("s").replace(
        [{"role": ("user", "assistant")[n % 2], "content": str(n)} for n in range(count)]
    )
    return store.session("s")


def test_pages_go_back_to_the_start_whatever_is_added_meanwhile(any_store):
    seen = page = long_session(any_store).recent_messages()
    assert texts(page) == [str(n) for n in range(50, 100)]
    while page:
        any_store.session("s").add_user_message("Meanwhile.")
        seen = (page := any_store.session("s").recent_messages(17, before=page[0].id)) + seen
    assert seen == list(any_store.session("s").messages)[:100]


def test_a_page_has_its_results_and_files_and_what_a_summary_hides(either_store):
    session, large = either_store.session("s"), PNG + bytes(40_000)
    asked = session.add_user_message(["Look.", large])
    session.add_assistant_message(None, [call("a")])
    answered = session.add_tool_result("a", "stock", [large])
    after = session.add_user_message("Go on.")
    for _ in range(40):
        session.add_assistant_message("On.")
    summary = session.compact(lambda prompt: "In short.", keep_tokens=0)
    assert either_store.session("s").recent_messages(before=after) == [asked, answered]
    assert either_store.session("s").recent_messages(1) == [summary]


def test_a_page_before_a_message_that_was_undone_follows_that_messages_branch(either_store):
    session = long_session(either_store)
    undone = session.rewind("msg_0010")
    session.add_user_message("Another way.")
    assert texts(either_store.session("s").recent_messages(3)) == ["8", "9", "Another way."]
    assert texts(either_store.session("s").recent_messages(3, before=undone[2])) == ["9", "10", "11"]


def test_a_limit_may_be_zero_or_more_than_there_is(either_store):
    assert either_store.session("empty").recent_messages() == []
    session = long_session(either_store, 3)
    assert [len(session.recent_messages(limit)) for limit in (0, 3, 10**30)] == [0, 3, 3]


def test_siblings_are_the_versions_of_a_message_oldest_first(any_store):
    session = long_session(any_store)
    for text in ("Second try.", "Third try."):
        session.rewind("msg_0002")
        edited = session.add_user_message(text)
        session.replace([*session.messages, *["More."] * 40])
    for asked_for in (edited, "msg_0003"):
        assert texts(any_store.session("s").siblings(asked_for)) == ["2", "Second try.", "Third try."]
    assert texts(any_store.session("s").siblings("msg_0004")) == ["3"]


def test_first_messages_are_siblings_and_a_copy_is_not_its_own(either_store):
    session = long_session(either_store, 4)
    messages = session.messages
    session.clear()
    session.add_user_message("Afresh.")
    session.replace(messages)
    assert texts(session.siblings("msg_0001")) == ["0", "Afresh."]


def test_what_names_no_message_or_no_count_is_refused(either_store):
    session = long_session(either_store)
    for limit in (-1, 2.5, "3", None, True):
        with pytest.raises(InvalidInput, match="limit"):
            session.recent_messages(limit)
    for name, error in (
        ("nope", NotFound),
        ("", NotFound),
        ("msg_9999", NotFound),
        ("msg_7", NotFound),
        (7, InvalidInput),
    ):
        with pytest.raises(error):
            session.recent_messages(before=name)
        with pytest.raises(error):
            session.siblings(name)
