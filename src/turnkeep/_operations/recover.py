"""Recognising the errors that only a server can see, and the way out of each."""

from typing import Literal

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._model.messages import Message, with_origin
from turnkeep._model.parts import ProviderPart, ReasoningPart, TextPart, ToolPart
from turnkeep._model.view import span_of_view
from turnkeep._operations.set_aside_files import set_aside_files
from turnkeep._providers.refusals import classify
from turnkeep._render.sent import Sent
from turnkeep._transcripts.registry import is_relayed


def recover(engine: Engine, error: object, sent: Sent | None) -> Literal["retry", "compact"] | None:
    """`sent` is the request that was refused, if it is known."""
    if (refusal := classify(error)) is None:
        return None
    if refusal.kind == "overflow":
        return "compact"
    if refusal.kind == "opaque":
        format = sent.target.format if sent else None
        return "retry" if engine.write(lambda change: _set_aside(change, format)) else None
    if engine.write(lambda change: set_aside_files(change, refusal, sent)):
        return "retry"
    return "compact" if refusal.kind == "bytes" else None


def is_overflow(error: object) -> bool:
    return (refusal := classify(error)) is not None and refusal.kind in ("overflow", "bytes")


def _set_aside(change: Change, format: str | None) -> bool:
    history = change.tree.history
    for number in history.numbers_from(len(history) - span_of_view(history)):
        if _holds_opaque_data(message := change.get(number), format):
            change.update(number, with_origin(message, set_aside=True))
    return bool(change)


def _holds_opaque_data(message: Message, format: str | None) -> bool:
    origin = message.info.origin
    if message.role != "assistant" or origin.set_aside:
        return False
    if format not in (None, origin.format) and not is_relayed(origin):
        return False
    for part in message.parts:
        if type(part) is ReasoningPart or type(part) is ProviderPart:
            return True
        wire = part.notes.wire if type(part) is ToolPart else part.wire if type(part) is TextPart else None
        if wire is not None and (wire.keys or wire.item):
            return True
    return bool(origin.spelling.keys)
