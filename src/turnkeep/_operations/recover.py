"""Recognising the errors that only a server can see, and the way out of each."""

import re
from typing import Literal

from turnkeep._model.messages import Message
from turnkeep._model.parts import ProviderPart, ReasoningPart, TextPart, ToolPart

_OPAQUE = re.compile(
    r"invalid signature in thinking|thinking block must contain thinking|bound to a different conversation"
    r"|block that preceded this one|blocks in the latest assistant message cannot be modified"
    r"|invalid data in redacted.thinking|invalid.encrypted.content|encrypted content .{0,200}could not be"
    r"|(corrupted|invalid) thought.signature|thought.signature is not valid"
    r"|item with id .{0,100} not found|items are not persisted|provided without its required"
    r"|reasoning input items can only be provided|input\[\d+\]\.content.{0,80}maximum length 0"
)
_OVERFLOW = re.compile(
    r"prompt is too long|input is too long|exceed.context.size|context.length.exceeded|maximum context length"
    r"|exceeds? (the )?(available |model's )?context|input token count.{0,40}exceeds"
    r"|too many (input )?tokens(?!,)"
    r"|maximum (prompt|model) length|request.too.large(?! for)|too large for model|context window"
    r"|reduce the length of the messages"
)


def classify(error: object) -> Literal["opaque", "overflow"] | None:
    """`error` is an SDK's exception, a response body, or the text of either."""
    details = [getattr(error, name, "") for name in ("body", "code", "details")]
    text = " ".join(map(str, [error, *details]))[:20_000].lower().replace("`", "")
    return "opaque" if _OPAQUE.search(text) else "overflow" if _OVERFLOW.search(text) else None


def holds_opaque_data(message: Message, format: str | None) -> bool:
    origin = message.info.origin
    if message.role != "assistant" or origin.set_aside:
        return False
    if format is not None and origin.format not in (format, "", "opencode"):
        return False
    for part in message.parts:
        if type(part) is ReasoningPart or type(part) is ProviderPart:
            return True
        wire = part.notes.wire if type(part) is ToolPart else part.wire if type(part) is TextPart else None
        if wire is not None and (wire.keys or wire.item):
            return True
    return bool(origin.keys)
