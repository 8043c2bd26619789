"""A provider's response, as one assistant message whose calls are safe to act on."""

import functools
import hashlib

from msgspec.structs import replace

from turnkeep._model.calls import CUT_OFF, MALFORMED, REFUSED, with_result
from turnkeep._model.messages import ABORTED, Info, Message, failure, with_info
from turnkeep._model.origin import ResponseNotes
from turnkeep._model.parts import Part, Result, TextPart, ToolPart, ToolStatus
from turnkeep._model.values import dumps
from turnkeep._providers.profiles import issuer_of
from turnkeep._providers.registry import PROVIDERS, meaning_of_stop
from turnkeep._wire import fixes
from turnkeep._wire.ending import Ending, failure_in
from turnkeep._wire.fields import Json
from turnkeep._wire.provider import Provider
from turnkeep._wire.reader import Reader

_FINE = ("stop", "other")


def read_reply(
    provider: Provider,
    response: Json,
    from_sdk: bool,
    *,
    name: str = "",
    status: ToolStatus = "pending",
    modes: frozenset[str] = frozenset(),
    finished: bool = True,
    error: str = "",
) -> Message:
    """`modes` are those of its request. `finished` and `error` say how a stream ended."""
    reader = Reader(modes)
    ending = provider.read.response(reader, response, from_sdk)
    ending = ending._replace(
        error=error or ending.error or failure_in(response), cut=ending.cut or not finished
    )
    return with_ending(provider, reader.messages()[0], ending, status, name)


def with_ending(
    provider: Provider, message: Message, ending: Ending, status: ToolStatus, name: str, host: str = ""
) -> Message:
    """Gives a reply its model, its usage and the reason why it stopped."""
    issuer, error = issuer_of(provider.name, ending.model or None), ending.error
    stop, finish = ending.stop, _finish(provider.name, ending.stop)
    if finish in _FINE and (other := _finish(provider.name, ending.other_stop)) not in _FINE:
        stop, finish = ending.other_stop, other
    if ending.refused and not (ending.cut or error):
        finish = "content-filter"
    refused = finish == "content-filter"
    if finish == "failed" and not error:
        error = f"The provider gave up on the reply ({stop}). {ending.detail}".rstrip()
    elif not refused and (error or ending.cut):
        finish = "failed"
    detail = (ending.detail or error) if refused else ""
    notes = ResponseNotes(stop or None, ending.context, detail, ending.hour_writes, sources=ending.sources)
    origin = replace(message.info.origin, issuer=issuer, response=notes)
    if flaws := origin.spelling.flaws:
        # A response need not be spelled as a request must.
        flaws = tuple(flaw for flaw in flaws if flaw.kind == fixes.CALL_COPY.name)
        origin = replace(origin, spelling=replace(origin.spelling, flaws=flaws))
    served_by = provider.models.served_by(issuer, ending.model, host)
    info = Info(name, "assistant", origin, model_id=ending.model or None, provider_id=served_by)
    info = replace(info, tokens=ending.tokens, cost=ending.cost)
    reply = settle(Message(info, message.parts), status, finish)
    return with_info(reply, error=failure(error)) if error and not refused else reply


@functools.lru_cache(256)
def _finish(format: str, stop: str) -> str:
    return (meaning_of_stop(PROVIDERS[format], stop) or "other") if stop else "stop"


def settle(message: Message, status: ToolStatus, finish: str = "stop") -> Message:
    """Gives whole calls their status, and answers at once those that must never run."""
    cut = finish == "failed"
    parts: list[Part] = []
    for part in message.parts:
        if type(part) is ToolPart and not part.answered:
            if finish == "content-filter":
                part = with_result(part, Result(REFUSED, True))
            # The SDKs present a call that the token limit cut as if it were whole.
            elif cut or (finish == "length" and part is _last_said(message)):
                part = with_result(part, Result(CUT_OFF, True))
            elif part.notes.malformed:
                part = with_result(part, Result(MALFORMED, True))
            elif part.state.status not in (status, "awaiting_approval"):
                part = replace(part, state=replace(part.state, status=status))
            finish = "tool-calls" if finish == "stop" else finish
        parts.append(part)
    message = replace(message, parts=tuple(parts))
    return with_info(message, error=ABORTED) if cut else with_info(message, finish=finish)


def _last_said(message: Message) -> Part:
    """A stream may end with an empty text that only carries a signature."""
    return next(part for part in reversed(message.parts) if type(part) is not TextPart or part.text)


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
