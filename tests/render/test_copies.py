"""Each request is a fresh copy, however much of it an earlier one has rendered."""

import pytest

import turnkeep
from tests.support import PNG, STOCK, USUAL, call


def rounds(count):
    items = [{"role": "user", "content": "Count."}]
    for number in range(count):
        text = {
            "type": "output_text",
            "text": "Looking.",
            "annotations": [{"type": "url_citation"}] * (number % 3),
        }
        arguments = '{"item": {"names": ["bolts"]}}' if number % 2 else "{}"
        items += [
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [text]},
            {"type": "function_call", "call_id": f"old_{number}", "name": "stock", "arguments": arguments},
            {"type": "function_call_output", "call_id": f"old_{number}", "output": "41"},
        ]
    return items


def wreck(value):
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            wreck(item)
    value.clear()


@pytest.mark.parametrize("format", USUAL)
def test_every_request_of_a_growing_history_is_the_callers_own(format):
    session = turnkeep.Session(tools=[STOCK])
    session.replace(rounds(120))
    compaction = {"type": "compaction", "content": "So far.", "signature": "signed"}
    for step in range(12):
        request = session.request(format, cache=True)
        assert request == turnkeep.Conversation(messages=session.messages, tools=[STOCK]).request(
            format, cache=True
        )
        wreck(request)
        if step == 5:
            session.undo_last()
        session.add_user_message(["Look.", PNG])
        session.add_assistant_message([compaction] if step == 9 else "Seen.", [call(f"call_{step}")])
        session.add_tool_result(f"call_{step}", "stock", "41")
