"""Recognising the errors that only a server can see, and the way out of each."""

import re
from typing import Literal

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._model.messages import Message, with_origin
from turnkeep._model.parts import ProviderPart, ReasoningPart, TextPart, ToolPart
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.registry import is_relayed


def recover(engine: Engine, error: object, format: str | None) -> Literal["retry", "compact"] | None:
    """`format` is that of the request that was refused, if it is known."""
    if (kind := classify(error)) != "opaque":
        return "compact" if kind else None
    return "retry" if engine.write(lambda change: _set_aside(change, format)) else None


def classify(error: object) -> Literal["opaque", "overflow"] | None:
    """`error` is an SDK's exception, a response body, or the text of either."""
    details = [getattr(error, name, "") for name in ("body", "code", "details")]
    text = " ".join(map(str, [error, *details]))[:20_000].lower().replace("`", "")
    # A gateway passes on the words of the provider behind it, so every provider's count.
    wordings = [provider.errors for provider in PROVIDERS.values()]
    if any(re.search(pattern, text) for one in wordings for pattern in one.opaque):
        return "opaque"
    return (
        "overflow" if any(re.search(pattern, text) for one in wordings for pattern in one.overflow) else None
    )


def _set_aside(change: Change, format: str | None) -> bool:
    for number in change.tree.numbers_from(0):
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
