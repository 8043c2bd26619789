"""A provider's response, as one assistant message whose calls are safe to act on."""

import hashlib
import re

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect as detection
from turnkeep._model.calls import CUT_OFF, MALFORMED, with_result
from turnkeep._model.messages import ABORTED, Info, Message, with_info
from turnkeep._model.parts import Part, Result, Status, ToolPart
from turnkeep._model.values import dumps
from turnkeep._providers.registry import REGISTRY
from turnkeep._wire.accumulator import Accumulator, Ending
from turnkeep._wire.families.by_name import Profile
from turnkeep._wire.fields import Json, as_object
from turnkeep._wire.names import BEDROCK
from turnkeep._wire.reader import Reader

# Each provider's stop reasons, in OpenCode's words. Those not listed are "other".
_FINISH = {
    **dict.fromkeys(("end_turn", "stop_sequence", "stop", "completed", "tool_use", "tool_calls", ""), "stop"),
    "function_call": "stop",
    **dict.fromkeys(("max_tokens", "length", "max_output_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("model_length", "incomplete"), "length"),
    **dict.fromkeys(
        ("refusal", "content_filter", "content_filtered", "guardrail_intervened"), "content-filter"
    ),
    **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content", "spii"), "content-filter"),
    **dict.fromkeys(("image_safety", "image_prohibited_content", "image_recitation"), "content-filter"),
    **dict.fromkeys(("language", "model_armor"), "content-filter"),
}
# The provider gave up on the reply, so it counts as cut, and asking again may help.
_FAILED = re.compile(
    r"malformed_\w+|(unexpected|too_many)_tool_calls?|(network_)?error|insufficient_\w+", re.IGNORECASE
)


def read_reply(response: object, name: str, status: Status = "pending", stores_items: bool = True) -> Message:
    found = as_object(response, "a response")
    if (format := detection.format_of_response(found)) is None:
        if found.get("error"):
            raise InvalidInput("this is a provider's error, not a reply; pass it to recover()")
        keys = ", ".join(map(str, list(found)[:6])) or "none"
        raise InvalidInput(f"not a response of any known provider; its keys are: {keys}")
    return _reply(found, format, name, status, Reader(stores_items), from_sdk=found is not response)


def read_stream(stream: Accumulator, format: str, stores_items: bool) -> Message:
    return _reply(stream.response(), format, "", "pending", Reader(stores_items), False, stream.finished)


def _reply(
    response: Json,
    format: str,
    name: str,
    status: Status,
    reader: Reader,
    from_sdk: bool,
    finished: bool = True,
) -> Message:
    ending = REGISTRY[format].read_response(reader, response, from_sdk)
    ending = ending if finished and not _FAILED.fullmatch(ending.stop) else ending._replace(cut=True)
    message = reader.messages()[0]
    issuer = Profile.of(format, ending.model or None).issuer or ""
    flaws = tuple(flaw for flaw in message.info.origin.flaws if flaw.kind == "call-copy")
    origin = replace(
        message.info.origin, issuer=issuer, stop=ending.stop or None, context=ending.context, flaws=flaws
    )
    info = Info(name, "assistant", origin, model_id=ending.model or None, tokens=ending.tokens)
    info = replace(info, provider_id=provider_of(format, issuer, ending.model))
    return settle(Message(info, message.parts), status, ending)


def provider_of(format: str, issuer: str, model: str) -> str:
    named = format != BEDROCK and issuer not in ("", model.lower())
    return issuer if named else REGISTRY[format].vendor


def settle(message: Message, status: Status, ending: Ending) -> Message:
    """Gives whole calls their status, and answers at once those that must never run."""
    finish = _FINISH.get(ending.stop.lower(), "other")
    parts: list[Part] = []
    for part in message.parts:
        if type(part) is ToolPart and not part.answered:
            # The SDKs present a call that the token limit cut as if it were whole.
            if ending.cut or (finish in ("length", "content-filter") and part is message.parts[-1]):
                part = with_result(part, Result(CUT_OFF, True))
            elif part.notes.malformed:
                part = with_result(part, Result(MALFORMED, True))
            elif part.state.status != status:
                part = replace(part, state=replace(part.state, status=status))
            finish = "tool-calls" if finish == "stop" else finish
        parts.append(part)
    message = replace(message, parts=tuple(parts))
    return with_info(message, error=ABORTED) if ending.cut else with_info(message, finish=finish)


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
