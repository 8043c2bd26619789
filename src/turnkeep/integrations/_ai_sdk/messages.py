"""Stored messages as UI messages. An answer is one of those, with a step for each of its replies."""

from collections.abc import Iterable, Iterator

from turnkeep._errors import InvalidInput
from turnkeep._model.answer import opens_answer
from turnkeep._model.arguments import describe
from turnkeep._model.messages import Message, is_from_user, is_reply, passages
from turnkeep._model.parts import FilePart, ReasoningPart, TextPart, ToolPart
from turnkeep._transcripts.ai_sdk.ui_parts import calls_by_id, file_parts, source_parts
from turnkeep._wire.fields import Json
from turnkeep.integrations._ai_sdk.tool_parts import stored_tool_part


def ui_messages(messages: Iterable[Message]) -> list[Json]:
    given = list(messages)
    for message in given:
        if not isinstance(message, Message):
            raise InvalidInput(f"ui_messages() takes a session's messages, not {describe(message)}")
    last = next(filter(is_reply, reversed(given)), None)
    shown: list[Json] = []
    answer: Json | None = None
    for position, message in enumerate(given):
        # A message that was never stored has no id.
        name = message.id or f"message-{position}"
        if opens_answer(message):
            answer = None
        if is_from_user(message):
            parts = list(_parts(message, True)) or [{"type": "text", "text": ""}]
            shown.append({"id": name, "role": "user", "parts": parts})
        elif is_reply(message):
            if answer is None:
                shown.append(answer := {"id": name, "role": "assistant", "parts": []})
            answer["parts"] += [{"type": "step-start"}, *step_parts(message, message is last)]
    return shown


def step_parts(reply: Message, is_last: bool) -> list[Json]:
    return [*_parts(reply, is_last), *source_parts(reply)]


def _parts(message: Message, is_last: bool) -> Iterator[Json]:
    state = {"state": "streaming" if message.status == "streaming" else "done"} if is_reply(message) else {}
    call_ids = iter(calls_by_id(message))
    for part in passages(message):
        if type(part) is ToolPart:
            yield stored_tool_part(message.id, next(call_ids), part, is_last)
            yield from file_parts(part.state.attachments or ())
        elif type(part) is FilePart:
            yield from file_parts([part])
        elif (type(part) is ReasoningPart or (type(part) is TextPart and not part.synthetic)) and part.text:
            yield {"type": part.type, "text": part.text, **state}
