"""Recording a reply part by part, as `MessageStore` does."""

import itertools

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._model.messages import Info, Message, with_info
from turnkeep._model.parts import NO_TOKENS, Part, Result, Span, StepFinishPart, Tokens, ToolPart
from turnkeep._model.values import expect_text, freeze, thaw
from turnkeep._operations.add import expect_current


def begin_reply(change: Change, message_id: str | None, fields: dict[str, str | None]) -> str:
    """`fields` are those of its `Info`."""
    if (begun := change.find(message_id)) is None:
        info = replace(Info("", "assistant", tokens=NO_TOKENS, cost=0.0), **fields)
        added = change.append(Message(info, ()), message_id)
        return change.update(change.last_number, with_info(added, parent_id=info.parent_id)).id
    # A retry finds the reply with whatever parts it has gained since.
    if begun.role != "assistant" or any(getattr(begun.info, key) != value for key, value in fields.items()):
        raise Conflict(f"message {message_id!r} already exists with other content; choose another id")
    expect_current(change, begun.id)
    return begun.id


def add_part(change: Change, message_id: str, part: Part) -> str:
    number, message = _find(change, message_id)
    part = change.stamped(part, message.id)
    change.update(number, replace(message, parts=(*message.parts, part)))
    return part.id


def add_running_call(change: Change, message_id: str, call: ToolPart) -> str:
    if (role := _find(change, message_id)[1].role) != "assistant":
        raise InvalidInput(f"message {message_id!r} is the {role}'s, and cannot call a tool")
    return add_part(change, message_id, replace(call, state=replace(call.state, time=Span(change.now))))


def add_step_finish(change: Change, message_id: str, tokens: Tokens) -> str:
    parts = reversed(_find(change, message_id)[1].parts)
    step = itertools.takewhile(lambda part: type(part) is not StepFinishPart, parts)
    reason = "tool-calls" if any(type(part) is ToolPart for part in step) else "stop"
    return add_part(change, message_id, StepFinishPart(reason, freeze(thaw(tokens))))


def answer_call(change: Change, message_id: str, call_id: str, result: Result) -> None:
    number, message = _find(change, message_id)
    found = [
        (not part.answered, at)
        for at, part in enumerate(message.parts)
        if type(part) is ToolPart and part.call_id == call_id
    ]
    if not found:
        raise NotFound(f"message {message_id!r} has no tool call {call_id!r}; add_tool_part comes first")
    change.answer_at(number, max(found)[1], result)


def complete_reply(change: Change, message_id: str, tokens: Tokens | None) -> None:
    number, message = _find(change, message_id)
    time = replace(message.info.time, completed=max(change.now, message.info.time.created))
    change.update(number, with_info(message, time=time, tokens=tokens or message.info.tokens))


def _find(change: Change, message_id: str) -> tuple[int, Message]:
    number = change.tree.number_of(expect_text(message_id, "message_id"))
    return number, change.get(number)
