"""A session of any origin, as a file that `claude --resume` takes."""

import uuid
from collections.abc import Iterable

from turnkeep._model import inline
from turnkeep._model.parts import FilePart, Part, ReasoningPart, TextPart, ToolPart
from turnkeep._model.values import thaw
from turnkeep._providers import anthropic
from turnkeep._transcripts.claude_code.read import FORMAT, NO_MODEL
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import UNKNOWN, UNUSABLE_REASONING, Step, blocks_in, iso, output_of
from turnkeep._transcripts.transcript import Occasion
from turnkeep._wire import media
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.fields import Json

# The release whose records these follow.
VERSION = "2.1.358"
SUMMARY_LABEL = "This session is being continued from an earlier conversation. This is its summary:\n\n"


def write(steps: Iterable[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
    records: list[Json] = []
    shared = {"userType": "external", "cwd": occasion.directory, "sessionId": occasion.id, "version": VERSION}
    last: str | None = None
    for step in steps:
        for own in _records(step, losses):
            link: Json = {"parentUuid": last}
            if own["type"] == "system":
                link = {"parentUuid": None} | ({"logicalParentUuid": last} if last else {})
            last = str(uuid.uuid4())
            records.append(
                link | {"isSidechain": False, **own, "uuid": last, "timestamp": iso(step.time)} | shared
            )
    if title:
        records.append({"type": "custom-title", "customTitle": title, "sessionId": occasion.id})
    return records


def _records(step: Step, losses: Losses) -> list[Json]:
    if step.kind == "reply":
        return [_reply(step, losses), *(_user([_result(call)]) for call in step.calls)]
    if step.kind == "summary":
        boundary = {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"}
        facts = {"level": "info", "compactMetadata": {"trigger": "manual", "preTokens": 0}}
        text = step.text if step.info.origin.format == FORMAT else SUMMARY_LABEL + step.text
        return [boundary | facts, _user(text) | {"isVisibleInTranscriptOnly": True, "isCompactSummary": True}]
    is_plain = len(step.parts) == 1 and type(step.parts[0]) is TextPart
    record = _user(step.text if is_plain else list(map(_block, step.parts)))
    return [record | {"isMeta": True} if step.kind == "note" else record]


def _user(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def _reply(step: Step, losses: Losses) -> Json:
    is_ours, last_said, blocks = step.is_signed_for(anthropic.PROVIDER, FORMAT), step.last_said, []
    for at, part in enumerate(step.parts):
        if type(part) is not ReasoningPart:
            blocks.append(_block(part))
        elif not (is_ours and at < last_said and (seal := seal_of(part, anthropic.PROVIDER.name))):
            losses.add(UNUSABLE_REASONING)
        elif seal.get("signature"):
            blocks.append({"type": "thinking", "thinking": part.text, "signature": seal["signature"]})
        else:
            blocks.append({"type": "redacted_thinking", "data": seal["redactedData"]})
    tokens, is_note = step.tokens, all(type(part) is TextPart and part.synthetic for part in step.parts)
    usage = {
        "input_tokens": tokens.input,
        "cache_creation_input_tokens": tokens.cache.write,
        "cache_read_input_tokens": tokens.cache.read,
        "output_tokens": tokens.output + tokens.reasoning,
        "output_tokens_details": {"thinking_tokens": tokens.reasoning},
    }
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": step.info.model_id or (NO_MODEL if is_note else UNKNOWN),
        "content": blocks,
        "stop_reason": "tool_use" if step.calls else "end_turn",
        "stop_sequence": None,
        "usage": usage,
    }
    return {"type": "assistant", "message": message}


def _result(call: ToolPart) -> Json:
    text, files = output_of(call), call.state.attachments
    content = list(map(_block, blocks_in(call, text))) if files else text
    failed = {"is_error": True} if call.state.status == "error" else {}
    return {"type": "tool_result", "tool_use_id": call.call_id, "content": content, **failed}


def _block(part: Part) -> Json:
    if type(part) is ToolPart:
        return {"type": "tool_use", "id": part.call_id, "name": part.tool, "input": thaw(part.state.input)}
    if type(part) is FilePart:
        source = {"type": "base64", "media_type": part.mime, "data": inline.payload(part)}
        return {"type": media.kind_of(part), "source": source}
    assert type(part) is TextPart
    return {"type": "text", "text": part.text}
