"""A provider's response, as one assistant message whose calls are safe to act on."""

import hashlib

from msgspec.structs import replace

from turnkeep._model.calls import CUT_OFF, MALFORMED, with_result
from turnkeep._model.messages import ABORTED, Info, Message, with_info
from turnkeep._model.origin import ResponseNotes
from turnkeep._model.parts import Part, Result, ToolPart, ToolStatus
from turnkeep._model.values import dumps
from turnkeep._providers.profiles import issuer_of
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import fixes
from turnkeep._wire.fields import Json
from turnkeep._wire.provider import Provider
from turnkeep._wire.reader import Reader


def read_reply(
    provider: Provider,
    response: Json,
    from_sdk: bool,
    *,
    name: str = "",
    status: ToolStatus = "pending",
    modes: frozenset[str] = frozenset(),
    finished: bool = True,
) -> Message:
    """`modes` are those of its request. A stream that ended early is not `finished`."""
    reader = Reader(modes)
    ending = provider.read.response(reader, response, from_sdk)
    message, issuer = reader.messages()[0], issuer_of(provider.name, ending.model or None)
    origin = replace(
        message.info.origin, issuer=issuer, response=ResponseNotes(ending.stop or None, ending.context)
    )
    if flaws := origin.spelling.flaws:
        # A response need not be spelled as a request must.
        flaws = tuple(flaw for flaw in flaws if flaw.kind == fixes.CALL_COPY.name)
        origin = replace(origin, spelling=replace(origin.spelling, flaws=flaws))
    served_by = provider.models.served_by(issuer, ending.model)
    info = Info(
        name, "assistant", origin, model_id=ending.model or None, provider_id=served_by, tokens=ending.tokens
    )
    finish = _finish(provider, ending.stop) if finished and not ending.cut else "failed"
    return settle(Message(info, message.parts), status, finish)


def _finish(provider: Provider, stop: str) -> str:
    """A gateway may pass on the word of the provider behind it, so the others' words count too."""
    meanings = (one.stops.meaning(stop) for one in (provider, *PROVIDERS.values()))
    return next(filter(None, meanings), "other") if stop else "stop"


def settle(message: Message, status: ToolStatus, finish: str = "stop") -> Message:
    """Gives whole calls their status, and answers at once those that must never run."""
    cut = finish == "failed"
    parts: list[Part] = []
    for part in message.parts:
        if type(part) is ToolPart and not part.answered:
            # The SDKs present a call that the token limit cut as if it were whole.
            if cut or (finish in ("length", "content-filter") and part is message.parts[-1]):
                part = with_result(part, Result(CUT_OFF, True))
            elif part.notes.malformed:
                part = with_result(part, Result(MALFORMED, True))
            elif part.state.status != status:
                part = replace(part, state=replace(part.state, status=status))
            finish = "tool-calls" if finish == "stop" else finish
        parts.append(part)
    message = replace(message, parts=tuple(parts))
    return with_info(message, error=ABORTED) if cut else with_info(message, finish=finish)


def name_calls(message: Message, position: int | str) -> Message:
    """Gives an id to each call that came without one. The same history gets the same ids."""
    for part in message.parts:
        if type(part) is ToolPart and not part.call_id:
            break
    else:
        return message
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if type(part) is ToolPart and not part.call_id:
            digest = hashlib.blake2b(dumps([position, index, part.tool, part.state.input]), digest_size=8)
            parts[index] = replace(part, call_id=f"call_{digest.hexdigest()}")
    return replace(message, parts=tuple(parts))
