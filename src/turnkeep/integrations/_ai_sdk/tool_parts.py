"""A call as the AI SDK's tool part: its ids, its state, and what a page may see of its result."""

import contextlib
import re
from collections import Counter
from typing import Any
from urllib.parse import quote, unquote

from turnkeep._model import calls
from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolCall, ToolPart
from turnkeep._model.values import freeze, loads, to_text
from turnkeep._wire.fields import Json

# As the loop and MCP servers tell of an exception. Its words may hold an address, a query or a key.
_EXCEPTION = re.compile(r"(\w+|Error [^:]*): ")
_FAILED = "The tool failed."


def calls_by_id(reply: Message) -> dict[str, int]:
    """The index of each call. Some servers repeat an id, and a page would take those calls for one."""
    found: dict[str, int] = {}
    repeats: Counter[str] = Counter()
    for at, part in enumerate(reply.parts):
        if type(part) is ToolPart:
            name = part.call_id
            while name in found:
                repeats[part.call_id] += 1
                name = f"{part.call_id}~{repeats[part.call_id] + 1}"
            found[name] = at
    return found


def approval_id(reply_id: str, call_id: str) -> str:
    """It names the reply, so that an old approval cannot pass for that of a later call with the same id."""
    return f"{quote(reply_id, safe='')}/{call_id}"


def named_by(approval: str) -> tuple[str, str]:
    """The reverse of `approval_id`."""
    reply_id, _, call_id = approval.partition("/")
    return unquote(reply_id), call_id


def tool_part(reply_id: str, call_id: str, call: ToolCall, result: str = "") -> Json:
    part: Json = {"type": f"tool-{call.name}", "toolCallId": call_id, "input": _safe_to_parse(call.input)}
    approval: Json = {"id": approval_id(reply_id, call_id)}
    if call.status == "awaiting_approval":
        return part | {"state": "approval-requested", "approval": approval}
    if call.status == "error" and (reason := calls.reason_for_denial(result)) is not None:
        approval |= {"approved": False} | ({"reason": reason} if reason else {})
        return part | {"state": "output-denied", "approval": approval}
    if call.approved:
        part["approval"] = approval | {"approved": True}
    if call.status == "completed":
        return part | {"state": "output-available", "output": _output(result)}
    if call.status == "error":
        return part | {"state": "output-error", "errorText": _FAILED if _EXCEPTION.match(result) else result}
    return part | {"state": "approval-responded" if call.approved else "input-available"}


def stored_tool_part(reply_id: str, call_id: str, part: ToolPart, is_last: bool) -> Json:
    """A call that the model has gone on without is shown as the model was told of it."""
    if not is_last and part.state.status == "running":
        part = calls.with_result(part, calls.interruption(part))
    return tool_part(reply_id, call_id, part.call, calls.result_of(part.state).text)


def _output(text: str) -> Any:
    """A tool's data is stored as JSON text."""
    if text.startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            freeze(value := loads(text))
            return _safe_to_parse(value)
    return text


def _safe_to_parse(value: Any) -> Any:
    """The client's JSON parser ends the whole stream at either of these keys, so such data goes as text."""
    text = to_text(value)
    return text if '"__proto__":' in text or ('"constructor":{' in text and '"prototype":' in text) else value
