"""A quicker reader for the commonest Chat history: strings, and each call's result in its place.

It gives what the full reader gives, or else None. A property test holds the two together.
"""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from turnkeep._model.calls import read_arguments
from turnkeep._model.messages import Info, Message, Origin
from turnkeep._model.parts import NO_NOTES, CallNotes, Part, ResultNotes, TextPart, ToolPart, ToolState
from turnkeep._wire.names import CHAT


class _Function(Struct, gc=False, forbid_unknown_fields=True):
    name: str
    arguments: str


class _Call(Struct, gc=False, forbid_unknown_fields=True):
    id: str
    type: Literal["function"]
    function: _Function


class _Turn(Struct, gc=False, forbid_unknown_fields=True):
    role: Literal["user", "assistant", "tool", "system"]
    content: str | None
    tool_calls: tuple[_Call, ...] | UnsetType = UNSET
    tool_call_id: str | UnsetType = UNSET


def read_plain(items: Sequence[Any], key: str, issuer: str) -> list[Message] | None:
    try:
        turns = msgspec.convert(items, list[_Turn])
    except (msgspec.ValidationError, UnicodeError):
        return None
    theirs, replies = Origin(CHAT, "", "string"), Origin(CHAT, issuer, "string")
    messages = []
    remaining = enumerate(turns)
    for index, turn in remaining:
        role, text, calls = turn.role, turn.content, turn.tool_calls
        if role == "tool" or turn.tool_call_id is not UNSET or calls == ():
            return None
        if type(text) is not str and (text is not None or role != "assistant"):
            return None
        parts: tuple[Part, ...] = (TextPart(text),) if text or (text == "" and role != "assistant") else ()
        for order, call in enumerate(calls or ()):
            _, result = next(remaining, (0, turn))
            if role != "assistant" or (part := _answered(call, result, order)) is None:
                return None
            parts += (part,)
        if calls and len(calls) > 1 and len({call.id for call in calls}) < len(calls):
            return None
        origin = replies if role == "assistant" else theirs
        messages.append(Message(Info(f"{key}[{index}]", role, origin), parts))
    return messages


def _answered(call: _Call, result: _Turn, order: int) -> ToolPart | None:
    call_id, function, output = call.id, call.function, result.content
    if result.role != "tool" or result.tool_call_id != call_id or result.tool_calls is not UNSET:
        return None
    # A subclass of str, such as an enum, needs the full reader's care.
    if not (
        call_id and type(call_id) is type(output) is type(function.name) is type(function.arguments) is str
    ):
        return None
    given, exact = read_arguments(function.arguments)
    if given is None:
        return None
    state = ToolState(
        "completed", given, output, None, None, None, ResultNotes(None, None, order) if order else None
    )
    return ToolPart(call_id, function.name, state, NO_NOTES if exact is None else CallNotes(None, exact))
