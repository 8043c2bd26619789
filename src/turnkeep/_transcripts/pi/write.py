"""A session of any origin, as a file that `pi --session` takes."""

from collections.abc import Iterator, Sequence

from turnkeep._model import inline
from turnkeep._model.parts import FilePart, Part, ReasoningPart, TextPart, ToolPart
from turnkeep._model.values import thaw
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import UNKNOWN, UNUSABLE_REASONING, Step, blocks_in, iso, output_of
from turnkeep._transcripts.pi import signatures
from turnkeep._transcripts.pi.read import FORMAT
from turnkeep._transcripts.transcript import Occasion
from turnkeep._wire.fields import Json

VERSION = 3

# pi goes on with the last model that a session names, if it has a key for it. This leaves it to its default.
_NO_MODEL = {"type": "model_change", "provider": "carried", "modelId": "session"}
_APIS = {format: api for api, format in reversed(signatures.FORMATS.items())}


def write(steps: Sequence[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
    entries = [(step.time, entry) for step in steps for entry in _entries(step, losses)]
    if not any(step.info.origin.format == FORMAT for step in steps[-1:]):
        entries.append((occasion.now, _NO_MODEL))
    entries += [(occasion.now, {"type": "session_info", "name": title})] if title else []
    header = {"type": "session", "version": VERSION, "id": occasion.id, "timestamp": iso(occasion.now)}
    records = [header | {"cwd": occasion.directory}]
    for number, (time, entry) in enumerate(entries, 1):
        link = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number > 1 else None}
        # A compaction that names itself keeps nothing from before.
        kept = {"firstKeptEntryId": link["id"]} if entry["type"] == "compaction" else {}
        records.append({"type": entry["type"], **link, "timestamp": iso(time), **entry, **kept})
    return records


def _entries(step: Step, losses: Losses) -> Iterator[Json]:
    def message(role: str, **keys: object) -> Json:
        return {"type": "message", "message": {"role": role, **keys, "timestamp": step.time}}

    if step.kind == "user":
        yield message("user", content=list(map(_block, step.parts)))
    elif step.kind == "note":
        content = list(map(_block, step.parts))
        yield {"type": "custom_message", "customType": "turnkeep", "content": content, "display": False}
    elif step.kind == "summary":
        yield {"type": "compaction", "summary": step.text, "tokensBefore": 0}
    else:
        yield message("assistant", **(reply := _reply(step, losses)))
        ids = [block["id"] for block in reply["content"] if block["type"] == "toolCall"]
        for name, call in zip(ids, step.calls, strict=True):
            text, files = output_of(call), call.state.attachments
            content = list(map(_block, blocks_in(call, text) if files else [TextPart(text)]))
            failed = call.state.status == "error"
            yield message("toolResult", toolCallId=name, toolName=call.tool, content=content, isError=failed)


def _reply(step: Step, losses: Losses) -> Json:
    """pi sends reasoning and signatures only to the very model that a reply names."""
    info, is_signed, is_own, content = step.info, step.is_signed, step.info.origin.format == FORMAT, []
    for part in step.parts:
        if type(part) is ToolPart:
            keys = signatures.call_keys(part.call_id, part.notes.wire if is_signed else None, is_own)
            content.append(
                {"type": "toolCall", **keys, "name": part.tool, "arguments": thaw(part.state.input)}
            )
        elif type(part) is TextPart:
            content.append(_block(part) | signatures.text_signature(part.wire if is_signed else None))
        elif type(part) is ReasoningPart:
            signature = signatures.thinking_signature(part, step.spoken) if is_signed else {}
            if signature or part.text.strip():
                content.append({"type": "thinking", "thinking": part.text, **signature})
            else:
                losses.add(UNUSABLE_REASONING)
    own = info.origin.spelling.keys.get("api") if is_own else None
    return {
        "content": content,
        "api": (own or _APIS.get(step.spoken, UNKNOWN)) if is_signed else UNKNOWN,
        "provider": info.provider_id or UNKNOWN,
        "model": info.model_id or UNKNOWN,
        "usage": _usage(step),
        "stopReason": "toolUse" if step.calls else "stop",
    }


def _block(part: Part) -> Json:
    if type(part) is FilePart:
        return {"type": "image", "data": inline.payload(part), "mimeType": part.mime}
    assert type(part) is TextPart
    return {"type": "text", "text": part.text}


def _usage(step: Step) -> Json:
    tokens = step.tokens
    counts = {
        "input": tokens.input,
        "output": tokens.output + tokens.reasoning,
        "cacheRead": tokens.cache.read,
        "cacheWrite": tokens.cache.write,
    }
    cost = dict.fromkeys(counts, 0) | {"total": step.info.cost or 0}
    return {**counts, "reasoning": tokens.reasoning, "totalTokens": sum(counts.values()), "cost": cost}
