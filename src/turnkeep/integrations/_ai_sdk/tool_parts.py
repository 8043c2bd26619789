"""A call as the AI SDK's tool part, with what a page may see of its result."""

import re
from typing import Any

from turnkeep._model import calls
from turnkeep._model.parts import ToolCall, ToolPart
from turnkeep._model.values import to_text
from turnkeep._transcripts.ai_sdk import ui_parts
from turnkeep._wire.fields import Json

# How the loop and MCP servers begin to report an exception, whose message may hold an address or a key.
_EXCEPTION = re.compile(r"(\w+|Error [^:]*): ")
_FAILED = "The tool failed."


def tool_part(reply_id: str, call_id: str, call: ToolCall, result: str = "") -> Json:
    part = ui_parts.tool_part(reply_id, call_id, call, result)
    if "errorText" in part and _EXCEPTION.match(result):
        part["errorText"] = _FAILED
    for key in ("input", "output"):
        if isinstance(part.get(key), dict | list):
            part[key] = _safe_to_parse(part[key])
    return part


def stored_tool_part(reply_id: str, call_id: str, part: ToolPart, is_last: bool) -> Json:
    """A call that the model has gone on without is shown as the model was told of it."""
    if not is_last and part.state.status == "running":
        part = calls.with_result(part, calls.interruption(part))
    return tool_part(reply_id, call_id, part.call, calls.result_of(part.state).text)


def _safe_to_parse(value: Any) -> Any:
    """The client's JSON parser ends the whole stream at either of these keys, so such data goes as text."""
    text = to_text(value)
    return text if '"__proto__":' in text or ('"constructor":{' in text and '"prototype":' in text) else value
