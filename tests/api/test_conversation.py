"""Conversation, the immutable value."""

import copy
import gc
import pickle
import sys

import pytest

from tests.support import STOCK, assert_valid, call, said
from turnkeep import Conversation, InvalidInput, NotFound

CALLS = {
    "role": "assistant",
    "content": None,
    "tool_calls": [
        {"id": name, "type": "function", "function": {"name": "stock", "arguments": '{"item": "bolts"}'}}
        for name in "ab"
    ],
}


def asked():
    return Conversation("Be brief.").with_user_message("How many?")


def test_defaults():
    empty = Conversation()
    assert (empty.messages, empty.rounds, empty.max_rounds, empty.finished) == ([], 0, 10, False)
    assert (empty.runaway, empty.pending_tool_calls, empty.last_assistant_content) == (False, [], None)
    assert empty and len(empty) == 0 and empty.usage.total == 0


def test_rounds_count_replies_and_a_user_message_resets_them():
    value = Conversation(max_rounds=2).with_user_message("Go").with_assistant_message(CALLS)
    value = value.with_tool_result("a", "41")
    assert (value.rounds, value.runaway) == (1, False)
    value = value.with_assistant_message("Done.").finish()
    assert (value.rounds, value.runaway, value.finished) == (2, True, True)
    assert value.with_assistant_message("More.").finished
    value = value.with_user_message("Again")
    assert (value.rounds, value.runaway, value.finished) == (0, False, False)


def test_results_in_a_user_message_do_not_reset_the_rounds():
    value = asked().with_assistant_message([call("a")])
    value = value.with_user_message([{"type": "tool_result", "tool_use_id": "a", "content": "41"}])
    assert (value.rounds, len(value), value.pending_tool_calls) == (1, 2, [])


def test_the_second_call_is_still_pending_after_the_first_result():
    value = asked().with_assistant_message(CALLS).with_tool_result("a", "41")
    assert [(one.id, one.input, one.status) for one in value.pending_tool_calls] == [
        ("b", {"item": "bolts"}, "pending")
    ]
    assert value.with_user_message("Stop").pending_tool_calls == []
    assert_valid(value)


def test_a_result_for_an_unknown_call_is_refused():
    with pytest.raises(NotFound, match="'nope'"):
        asked().with_assistant_message(CALLS).with_tool_result("nope", "41")


def test_last_content_looks_past_a_reply_of_only_calls():
    assert (
        asked().with_assistant_message("Looking.").with_assistant_message(CALLS).last_assistant_content
        == "Looking."
    )


def test_system_prompt_overrides_the_one_in_messages():
    messages = [{"role": "system", "content": "Old."}, {"role": "user", "content": "Hi"}]
    assert Conversation(messages=messages).request("openai-chat")["messages"] == messages
    assert Conversation("New.", messages).request("openai-chat")["messages"][0]["content"] == "New."
    assert len(Conversation("New.", messages)) == 1


def test_messages_may_be_of_any_kind_at_once():
    first = asked().messages[0]
    response = {"candidates": [{"content": {"parts": [{"text": "Some."}]}, "finishReason": "STOP"}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "41"}]}
    value = Conversation(messages=[first, response, "Exactly?", CALLS, result])
    assert [one.role for one in value.messages] == ["user", "assistant", "user", "assistant"]
    assert [(one.id, one.status) for one in value.pending_tool_calls] == [("b", "running")]
    assert "41" in said(value.request("bedrock"))
    assert_valid(value)


def test_nothing_changes_a_value():
    reply, tools = copy.deepcopy(CALLS), [copy.deepcopy(STOCK)]
    base = Conversation(tools=tools).with_user_message("Go").with_assistant_message(reply)
    before = base.request("openai-chat")
    reply["tool_calls"][0]["function"]["name"] = "changed"
    tools[0]["input_schema"].clear()
    base.tools[0].clear()
    base.with_tool_result("a", "41").finish()
    base.request("openai-chat")["messages"][1]["tool_calls"].clear()
    for change in (
        lambda: setattr(base, "rounds", 5),
        lambda: setattr(base, "_state", None),
        lambda: base.messages.append("x"),
        lambda: base.messages[1].parts[0].state.input.update(item="nuts"),
    ):
        with pytest.raises((AttributeError, TypeError)):
            change()
    assert base.request("openai-chat") == before


def test_siblings_share_a_cache_but_never_an_answer():
    base = asked().with_assistant_message(CALLS).with_tool_result("b", "17")
    values = [
        base.with_tool_result("a", text).with_assistant_message("So.").with_user_message("Ok")
        for text in "XY"
    ]
    for value, text in [*zip(values, "XY", strict=True)] * 2:
        assert value.request("openai-chat")["messages"][4]["content"] == text


def test_equality_hashing_and_pickling():
    def build():
        return Conversation(tools=[STOCK]).with_user_message("Go \ud83d").with_assistant_message(CALLS)

    value = build()
    assert value == build() == pickle.loads(pickle.dumps(value)) == copy.deepcopy(value)
    assert len({value, build()}) == 1
    assert value not in (value.finish(), value.with_tool_result("a", "41"), asked(), "text")
    request = value.request("anthropic")
    assert (
        pickle.loads(pickle.dumps(request)).repairs == copy.deepcopy(request).repairs == request.repairs != ()
    )


def test_building_takes_the_same_steps_for_each_round_however_long_it_gets():
    def steps(value):
        count = 0

        def trace(frame, event, argument):
            nonlocal count
            count += 1
            return trace

        previous = sys.gettrace()
        # A collection would add the steps of its callbacks, and of other tests' finalizers.
        gc.disable()
        sys.settrace(trace)
        try:
            value.with_assistant_message([call("next")]).with_tool_result("next", "41")
        finally:
            sys.settrace(previous)
            gc.enable()
        return count

    value, sizes = asked(), {}
    for round in range(1, 3001):
        value = value.with_assistant_message([call(f"c{round}")]).with_tool_result(f"c{round}", "41")
        sizes[round] = value
    assert steps(sizes[3000]) == steps(sizes[100])
    assert sizes[3000].messages[50] is sizes[100].messages[50]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"system_prompt": 5}, "system_prompt must be a string"),
        ({"messages": "Hi"}, "must be a list"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, r"messages\[0\].*'robot'"),
        ({"rounds": -1}, "rounds"),
        ({"max_rounds": "10"}, "max_rounds"),
        ({"tools": [print]}, r"tools\[0\].*not the function"),
        ({"tools": [{"description": "x"}]}, r"tools\[0\].*name"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        Conversation(**arguments)
