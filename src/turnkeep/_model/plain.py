"""A message as plain JSON for an application: what it says, with no signatures or storage fields."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from turnkeep._model.parts import (
    CompactionPart,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    TextPart,
    ToolPart,
    result_files,
)
from turnkeep._model.values import thaw

if TYPE_CHECKING:
    from turnkeep._model.messages import Message


def plain_message(message: "Message") -> dict[str, Any]:
    info = message.info
    return {
        "id": info.id,
        "role": info.role,
        "text": message.text,
        "parts": [plain for part in message.parts if (plain := _plain_part(part)) is not None],
        "tool_calls": [call.to_dict() for call in message.tool_calls],
        "status": message.status,
        "summary": bool(info.summary),
        "model": message.model,
        "stop_reason": message.stop_reason,
        "error": message.error,
        "usage": None if info.tokens is None else message.usage.to_dict(),
        "created": _iso(info.time.created),
        "metadata": message.metadata,
    }


def _iso(milliseconds: float) -> str | None:
    try:
        when = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)
    except OverflowError:
        # Another program counted its time in other units.
        return None
    return when.isoformat(timespec="milliseconds") if milliseconds else None


def _plain_part(part: Part) -> dict[str, Any] | None:
    if type(part) is TextPart:
        return {"type": "text", "text": part.text, "synthetic": bool(part.synthetic)}
    if type(part) is ReasoningPart:
        return {"type": "reasoning", "text": part.text}
    if type(part) is FilePart:
        return {"type": "file", "mime": part.mime, "url": part.url, "filename": part.filename}
    if type(part) is ToolPart:
        state = part.state
        files = list(map(_plain_part, state.attachments or ()))
        edited = {} if part.notes.input is None else {"model_input": thaw(state.input)}
        said = _outcome(state.output, state.error)
        return {"type": "tool", **part.call.to_dict(), **edited, **said, "files": files}
    if type(part) is ResultPart:
        result = part.result
        said = _outcome(None, result.text) if result.is_error else _outcome(result.text, None)
        files = list(map(_plain_part, result_files(result)))
        return {"type": "result", "id": part.call_id, "name": part.tool, **said, "files": files}
    if type(part) is ProviderPart:
        return {"type": "provider", "kind": part.kind, "text": part.text}
    return {"type": "compaction"} if type(part) is CompactionPart else None


def _outcome(output: str | None, error: str | None) -> dict[str, Any]:
    return {"output": output, "error": error}
