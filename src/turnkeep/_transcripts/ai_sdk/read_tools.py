"""Tool parts, into the model. A UI message has a call with its result, and model messages have them apart."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import CUT_OFF, new_call, with_result
from turnkeep._model.parts import Result, ToolPart
from turnkeep._model.values import freeze
from turnkeep._transcripts.ai_sdk.provider_metadata import FORMAT, call_wire_of, kept_of
from turnkeep._transcripts.ai_sdk.read_content import denied, model_output, ui_output
from turnkeep._wire.fields import Json, as_text, id_at, object_at, text_at
from turnkeep._wire.unread_keys import beside, expect_all_read, expect_repeated

_INPUT = ("input", "args", "rawInput")
_OUTPUT = ("output", "result", "errorText")
_TAKEN = frozenset({"type", "toolCallId", "toolName", "state", "callProviderMetadata", "providerOptions"})
_TAKEN |= {*_INPUT, *_OUTPUT}
# Version 4 had its own words for three of them.
_STATES = {"partial-call": "input-streaming", "call": "input-available", "result": "output-available"}
_OPEN = ("input-available", "approval-requested", "approval-responded")


def name_of(part: Json) -> str:
    kind = text_at(part, "type")
    return text_at(part, "toolName") or (kind.removeprefix("tool-") if kind.startswith("tool-") else "")


def _read_call(part: Json) -> ToolPart:
    """What the model has no place for goes in the state's `metadata`, for the way back."""
    if part.keys().isdisjoint(_INPUT):
        beside(part, _TAKEN | {"title", "approval"}, "input")
    keys = beside(part | {"input": True}, _TAKEN, "input")
    arguments = next((part[key] for key in _INPUT if part.get(key) is not None), None)
    call = new_call(id_at(part, "toolCallId"), name_of(part), arguments, wire=call_wire_of(part))
    own = keys | ({"type": "dynamic-tool"} if part.get("type") == "dynamic-tool" else {})
    state = replace(call.state, metadata=freeze({FORMAT: own}) if own else None)
    return replace(call, state=state, metadata=kept_of(part))


def read_ui_call(part: Json, order: int) -> ToolPart:
    """`order` is how many of the reply's calls have a result already."""
    call, approval = _read_call(part), object_at(part, "approval")
    state = _STATES.get(spelled := text_at(part, "state"), spelled)
    if approval.get("approved") is True:
        call = replace(call, notes=replace(call.notes, approved=True))
    if state == "output-denied" or approval.get("approved") is False:
        result = denied(text_at(approval, "reason"))
    elif state == "output-error":
        _expect_result(part, "errorText")
        result = Result(as_text(part.get("errorText")), True)
    elif state == "output-available":
        result = ui_output(part.get(_expect_result(part, "result" if "result" in part else "output")))
    elif state == "input-streaming":
        result = Result(CUT_OFF, True)
    elif state not in _OPEN:
        raise InvalidInput(f'a tool part\'s "state" is {state[:40]!r}, which the AI SDK does not have')
    else:
        _expect_result(part, "state")
        is_held = state == "approval-requested"
        return replace(call, state=replace(call.state, status="awaiting_approval")) if is_held else call
    return with_result(call, result, order)


def _expect_result(part: Json, key: str) -> str:
    """Raises if the part has a result anywhere but under this key. Returns the key."""
    for other in _OUTPUT:
        if other != key and part.get(other):
            expect_repeated(other, part[other], part.get(key), key)
    if key not in part:
        beside(part, _TAKEN | {"title", "approval"}, key)
    return key


def read_model_call(part: Json) -> ToolPart:
    _expect_result(part, "toolCallId")
    return _read_call(part)


def read_model_result(part: Json) -> Result:
    if "result" in part:
        expect_all_read(part, {"experimental_content"}, "result")
        return replace(ui_output(part["result"]), is_error=bool(part.get("isError")))
    expect_all_read(part, {"input"}, "output")
    output = part.get("output")
    return model_output(output) if isinstance(output, dict) else ui_output(output)
