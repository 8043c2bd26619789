"""Calls, files and sources as the parts of a UI message, for a saved file and for a live page alike."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from turnkeep._model import calls
from turnkeep._model.messages import Message
from turnkeep._model.parts import FilePart, ToolCall, ToolPart
from turnkeep._model.values import freeze, loads
from turnkeep._wire import media
from turnkeep._wire.fields import Json
from turnkeep._wire.sources import sources_of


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


def tool_part(reply_id: str, call_id: str, call: ToolCall, result: str) -> Json:
    part: Json = {"type": f"tool-{call.name}", "toolCallId": call_id, "input": call.input}
    approval: Json = {"id": approval_id(reply_id, call_id)}
    if call.status == "awaiting_approval":
        return part | {"state": "approval-requested", "approval": approval}
    if call.status == "error" and (reason := calls.reason_for_denial(result)) is not None:
        approval |= {"approved": False} | ({"reason": reason} if reason else {})
        return part | {"state": "output-denied", "approval": approval}
    if call.approved:
        part["approval"] = approval | {"approved": True}
    if call.status == "completed":
        return part | {"state": "output-available", "output": data_in(result)}
    if call.status == "error":
        return part | {"state": "output-error", "errorText": result}
    return part | {"state": "approval-responded" if call.approved else "input-available"}


def data_in(text: str) -> Any:
    """A tool's data is stored as JSON text."""
    if text.startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            freeze(value := loads(text))
            return value
    return text


def file_parts(files: Iterable[FilePart]) -> Iterator[Json]:
    """One that only its provider can open is left out."""
    for file in files:
        if file.url.startswith("data:") or media.is_on_web(file):
            name = {"filename": file.filename} if file.filename else {}
            yield {"type": "file", "mediaType": file.mime, "url": file.url, **name}


def source_parts(reply: Message) -> Iterator[Json]:
    for number, cited in enumerate(sources_of(reply), 1):
        url, title = cited.url, cited.title
        source: Json = {"sourceId": f"{reply.id}-source-{number}"}
        # A page makes a link of an address, so it must not be a script.
        if url.startswith(("https://", "http://")):
            yield {"type": "source-url", **source, "url": url} | ({"title": title} if title else {})
        else:
            kind = media.guess_type(title, "text/plain")
            yield {"type": "source-document", **source, "mediaType": kind, "title": title or url}
