"""Recording a reply part by part, as `MessageStore` does."""

import itertools
from collections.abc import Mapping

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._errors import InvalidInput, NotFound
from turnkeep._model.arguments import expect_text
from turnkeep._model.messages import Info, Message, with_info
from turnkeep._model.parts import NO_TOKENS, CacheTokens, Part, Result, Span, StepFinishPart, Tokens, ToolPart
from turnkeep._model.usage import Usage
from turnkeep._model.values import freeze, thaw
from turnkeep._operations.add import expect_current, id_taken
from turnkeep._wire.fields import as_object, count_at, object_at

_COUNTS = ("input", "output", "reasoning", "cache_read", "cache_write")


def begin_reply(change: Change, message_id: str | None, fields: dict[str, str | None]) -> str:
    """`fields` are those of its `Info`."""
    if (begun := change.find(message_id)) is None:
        info = replace(Info("", "assistant", tokens=NO_TOKENS, cost=0.0), **fields)
        added = change.append(Message(info, ()), message_id)
        return change.update(change.last_number, with_info(added, parent_id=info.parent_id)).id
    # A retry finds the reply with whatever parts it has gained since.
    if begun.role != "assistant" or any(getattr(begun.info, key) != value for key, value in fields.items()):
        raise id_taken(begun.id)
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


def read_tokens(given: Mapping[str, object] | Usage | None) -> Tokens:
    counts = as_object({} if given is None else given, "tokens")
    if counts and not any(str(key).removeprefix("total_") in (*_COUNTS, "cache") for key in counts):
        raise InvalidInput(
            f"tokens has none of the keys {', '.join(_COUNTS)}; providers count in different ways, "
            "so convert their usage, or let Session.add_response() read it"
        )
    fresh, output, reasoning, read, write = (
        count_at(counts, key) or count_at(counts, f"total_{key}") for key in _COUNTS
    )
    cache = object_at(counts, "cache")
    return Tokens(
        fresh,
        output,
        reasoning,
        CacheTokens(count_at(cache, "read") or read, count_at(cache, "write") or write),
    )


def _find(change: Change, message_id: str) -> tuple[int, Message]:
    number = change.tree.number_of(expect_text(message_id, "message_id"))
    return number, change.get(number)
