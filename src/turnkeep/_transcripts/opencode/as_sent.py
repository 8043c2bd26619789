"""What OpenCode shows a model of its own messages, so that both programs give it the same view."""

from msgspec.structs import replace

from turnkeep._model.messages import Message
from turnkeep._model.parts import FilePart, Part, TextPart, ToolPart
from turnkeep._model.values import EMPTY

# OpenCode has put the content of these into text parts beside them.
_SENT_AS_TEXT = ("text/plain", "application/x-directory")


def as_sent(message: Message) -> Message | None:
    if message.role == "assistant" and (error := message.info.error) is not None:
        said_nothing = all(part.type in ("step-start", "reasoning") for part in message.parts)
        if said_nothing or error.get("name") != "MessageAbortedError":
            return None
    kept = [part for part in message.parts if not (type(part) is FilePart and part.mime in _SENT_AS_TEXT)]
    return replace(message, parts=tuple(map(_part, kept)))


def _part(part: Part) -> Part:
    if part.type == "subtask":
        return TextPart("The following tool was executed by the user")
    if type(part) is not ToolPart or part.state.status != "error":
        return part
    notes = part.state.metadata or EMPTY
    # An interrupted tool's output so far stands for its result.
    if notes.get("interrupted") and isinstance(output := notes.get("output"), str):
        return replace(part, state=replace(part.state, status="completed", output=output, attachments=None))
    return part
