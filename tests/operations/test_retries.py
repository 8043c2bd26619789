"""A repeated add is harmless if it says the same, and never a silent loss if it does not."""

import copy
import pickle

import pytest

import turnkeep
from tests import fakes
from tests.support import STOCK, said
from turnkeep import Conflict

# Python takes each pair for equal, and JSON does not.
UNLIKE = [
    ({"on": 0}, {"on": False}),
    ({"on": [{"n": True}]}, {"on": [{"n": 1}]}),
    ({"on": [1.0]}, {"on": [True]}),
]


def calling(arguments):
    return [{"id": "a", "name": "set", "input": arguments}]


@pytest.mark.parametrize(("one", "other"), UNLIKE)
def test_a_number_is_not_a_boolean(one, other):
    session = turnkeep.Session()
    first = session.add_assistant_message("", calling(one), message_id="m1")
    assert session.add_assistant_message("", calling(one), message_id="m1") == first
    with pytest.raises(Conflict):
        session.add_assistant_message("", calling(other), message_id="m1")
    assert len(session.add_assistant_message("", calling(one) + calling(other)).tool_calls) == 2
    values = [
        turnkeep.Conversation().with_assistant_message(
            {"role": "assistant", "content": [{"type": "tool_use", **calling(n)[0]}]}
        )
        for n in (one, other)
    ]
    assert values[0] != values[1]
    for value, given in zip(values, (one, other), strict=True):
        session.replace(value)
        assert repr(session.pending_tool_calls[0].input) == repr(given)
        session.configure(
            metadata=given, tools=[{"name": "set", "input_schema": {"type": "object", "default": given}}]
        )
        sent = session.request("anthropic")["tools"][0]["input_schema"]["default"]
        assert repr(session.info.metadata) == repr(sent) == repr(given)


def test_a_whole_number_is_the_same_with_a_point():
    session = turnkeep.Session()
    session.add_assistant_message("", calling({"n": 1}), message_id="m1")
    session.add_assistant_message("", calling({"n": 1.0}), message_id="m1")
    assert len(session) == 1


@pytest.mark.parametrize("take_back", ["undo_last", "clear"])
def test_resending_what_was_taken_back_says_so(store, take_back):
    session, recorder = store.session("s"), turnkeep.MessageStore("s", store=store)
    adds = [
        lambda: session.add_user_message("Hello?", message_id="asked"),
        lambda: recorder.append_user("Hello?", "asked"),
        lambda: session.add_assistant_message("Hello.", message_id="answered"),
        lambda: recorder.append_assistant("begun"),
    ]
    for add in adds:
        add()
    getattr(session, take_back)()
    for add in adds:
        with pytest.raises(Conflict, match="has been taken back"):
            add()
    assert len(session.redo()) == 3
    for add in adds:
        add()
    assert len(session) == 3


def test_a_result_that_was_undone_does_not_pass_for_that_of_a_new_call():
    session = turnkeep.Session()
    session.add_assistant_message("", calling({}))
    session.add_tool_result("a", None, "Set.", message_id="result")
    session.clear()
    session.add_tool_result("a", None, "Set.", message_id="result")
    session.add_assistant_message("", calling({}))
    with pytest.raises(Conflict, match="has been taken back"):
        session.add_tool_result("a", None, "Set.", message_id="result")


def test_a_reply_to_an_undone_question_can_be_retried():
    session = turnkeep.Session()
    session.add_user_message("Hello?")
    request, response = session.request("anthropic"), fakes.reply("anthropic", fakes.Reply("Hello."))
    session.undo_last()
    for _ in range(2):
        session.add_response(response, request=request, message_id="answered")
    assert (len(session), [len(branch.messages) for branch in session.branches()]) == (0, [2])


COPIES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda request: pickle.loads(pickle.dumps(request)),
}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("way", COPIES)
def test_a_copy_of_a_request_says_all_that_the_request_did(store, way, streamed):
    def answered(name, duplicate):
        session = store.session(name, system_prompt="Be brief.", tools=[STOCK | {"name": "in stock"}])
        session.add_user_message("First?")
        request = duplicate(session.request("anthropic", model="claude-opus-5-5"))
        store.session(name).add_user_message("Second?")
        calls = [("toolu_1", request["tools"][0]["name"], {})]
        reply = fakes.Reply("About the first.", calls, reasoning="Hm.", model="claude-opus-5-5")
        session = store.session(name)
        if streamed:
            list(session.record(fakes.events("anthropic", reply), request=request))
        else:
            session.add_response(fakes.reply("anthropic", reply), request=request)
        return session

    original, copied = answered("original", lambda request: request), answered("copied", COPIES[way])
    assert copied.messages[-1].info.origin == original.messages[-1].info.origin
    assert copied.pending_tool_calls[0].name == "in stock"
    sent = said(copied.request("anthropic", model="claude-opus-5-5"))
    assert sent.index("Hm.") < sent.index("About the first.") < sent.index("Second?")
