"""Pydantic AI's responses, into the model."""

from collections.abc import Iterator

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.origin import Source
from turnkeep._model.parts import Content, Part, ProviderPart, ReasoningPart, TextPart, Tokens, Wire
from turnkeep._model.values import freeze
from turnkeep._transcripts.common import signed_parts
from turnkeep._transcripts.common.saved_content import hosted_call, unknown_block
from turnkeep._transcripts.pydantic_ai.content import FORMAT, read_file
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_object,
    at,
    count_at,
    id_at,
    object_at,
    text_at,
    without_nulls,
)
from turnkeep._wire.reader import Draft, Reader
from turnkeep._wire.unread_keys import beside

# What every message or part has, and the record has its own place or no use for.
NOTES = frozenset(
    {"kind", "part_kind", "timestamp", "request_timestamp", "duration", "state", "scope", "usage"}
    | {"model_name", "model_id", "finish_reason", "provider_name", "provider_url"}
    | {"history_digest", "content_file_digests", "failed_attempts"}
)
_TAKEN = NOTES | {"content", "id", "signature", "tool_name", "tool_call_id", "args", "transcript", "audio"}
_TAKEN |= {"encrypted_content", "timestamps"}
_REDACTED = ("redacted_thinking", "redacted_content")


def read_response(reader: Reader, response: Json, parts: list[Json]) -> None:
    draft, vendor = reader.begin("assistant", FORMAT), text_at(response, "provider_name")
    for index, part in enumerate(parts):
        with at(f"parts[{index}]"):
            _read_part(reader, draft, part, signed_parts.format_of(text_at(part, "provider_name") or vendor))
    signed_parts.close_reply(draft)
    usage, stop = object_at(response, "usage"), text_at(response, "finish_reason")
    ending = Ending(
        text_at(response, "model_name"),
        "tool_calls" if stop == "tool_call" else stop,
        _tokens(usage),
        cut=response.get("state") in ("incomplete", "interrupted"),
        hour_writes=count_at(usage, "cache_write_1h_tokens"),
        sources=tuple(_sources(parts)),
    )
    draft.ending, draft.host = ending if any(ending) else None, vendor


def _read_part(reader: Reader, draft: Draft, part: Json, format: str) -> None:
    if not (kind := text_at(part, "part_kind")):
        raise InvalidInput('a part has no "part_kind"')
    details, item = object_at(part, "provider_details"), text_at(part, "id")
    signature = text_at(details, "thought_signature")
    own = {
        "tool-call": ("args",),
        "speech": ("transcript", "audio"),
        "compaction": ("content", "encrypted_content"),
    }
    if kind in ("text", "thinking", "file", *own):
        keys = own.get(kind, ("content",))
        draft.set_aside(beside(part, _TAKEN - {"content", "args"} | set(keys), *keys))
    if kind == "text":
        wire = signed_parts.text_wire(format, signature, item, text_at(details, "phase"))
        draft.parts.append(TextPart(text_at(part, "content"), wire))
    elif kind == "thinking":
        signed_parts.add_thought(draft, _thought(part, details, format))
    elif kind == "tool-call":
        wire = signed_parts.call_wire(format, signature, item)
        call = new_call(id_at(part, "tool_call_id"), text_at(part, "tool_name"), part.get("args"), wire=wire)
        reader.add_call(draft, call)
    else:
        draft.parts += _other(kind, part, format)


def _thought(part: Json, details: Json, format: str) -> ReasoningPart:
    item, signature = text_at(part, "id"), text_at(part, "signature") or text_at(details, "thought_signature")
    # Some servers give the reasoning itself, in place of a summary.
    raw = [one for one in as_list(details.get("raw_content"), '"raw_content"') if isinstance(one, str)]
    text = text_at(part, "content") or "\n\n".join(raw)
    if item in _REDACTED:
        return signed_parts.thought(text, format, signature, redacted=signature)
    return signed_parts.thought(text, format, signature, item=item)


def _other(kind: str, part: Json, format: str) -> list[Part]:
    if kind == "file":
        return [read_file(object_at(part, "content"))]
    if kind == "speech":
        return [*read_speech(part)]
    if kind == "compaction":
        return [_compaction(part, format)]
    if kind.startswith("builtin-tool-"):
        return [hosted_call(FORMAT, kind, part, *map(part.get, ("tool_name", "args", "content")))]
    return [unknown_block(FORMAT, kind, part)]


def read_speech(part: Json) -> list[Content]:
    said: list[Content] = [TextPart(text)] if (text := text_at(part, "transcript")) else []
    return [*said, read_file(audio)] if (audio := object_at(part, "audio")) else said


def _compaction(part: Json, format: str) -> ProviderPart:
    """It goes back as the provider's own block."""
    sealed = part.get("encrypted_content") or object_at(part, "provider_details").get("encrypted_content")
    block = without_nulls({"type": "compaction", "encrypted_content": sealed})
    if format == signed_parts.ANTHROPIC:
        block["content"] = part.get("content")
    elif format == signed_parts.RESPONSES and sealed:
        block |= without_nulls({"id": part.get("id")})
    else:
        format = FORMAT
    return ProviderPart("compaction", Wire(format, "", freeze(block)), text_at(part, "content"))


def _sources(parts: list[Json]) -> Iterator[Source]:
    for part in parts:
        for citation in as_list(part.get("citations"), '"citations"'):
            for one in as_list(as_object(citation, "a citation").get("sources"), '"sources"'):
                source = as_object(one, "a source")
                yield Source(text_at(source, "url"), text_at(source, "title"))


def _tokens(usage: Json) -> Tokens | None:
    """Earlier versions counted a request and a response, and had reasoning among the details."""
    prompt = count_at(usage, "input_tokens") or count_at(usage, "request_tokens")
    output = count_at(usage, "output_tokens") or count_at(usage, "response_tokens")
    details = object_at(usage, "details")
    reasoning = count_at(usage, "output_reasoning_tokens") or count_at(details, "reasoning_tokens")
    reasoning = min(reasoning or count_at(details, "thoughts_tokens"), output)
    read, write = count_at(usage, "cache_read_tokens"), count_at(usage, "cache_write_tokens")
    return disjoint(prompt, output, reasoning, read, write) if prompt or output else None
