"""An AIMessage, which may say the same thing in its content, its own fields and `additional_kwargs`."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.origin import Source
from turnkeep._model.parts import Part, TextPart, Tokens, ToolPart
from turnkeep._providers import openai_chat
from turnkeep._transcripts.common import signed_parts
from turnkeep._transcripts.langchain.blocks import (
    FORMAT,
    THOUGHTS,
    blocks_of,
    read_content,
    read_thoughts,
    with_extras,
)
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.fields import Json, as_list, as_object, count_at, id_at, object_at, rest, text_at
from turnkeep._wire.reader import Draft, Reader
from turnkeep._wire.unread_keys import expect_all_read, expect_nothing_said

_CALLS = (
    "tool_call",
    "tool_call_chunk",
    "invalid_tool_call",
    "tool_use",
    "function_call",
    "custom_tool_call",
)
_SIGNATURES, _ITEM_IDS = "__gemini_function_call_thought_signatures__", "__openai_function_call_ids__"
_EXTRA = frozenset(
    {"reasoning", "reasoning_content", "refusal", "tool_outputs", "audio", _SIGNATURES, _ITEM_IDS}
)


def read_reply(reader: Reader, message: Json) -> Draft:
    facts, extra = object_at(message, "response_metadata"), object_at(message, "additional_kwargs")
    model = _first(facts, "model_name", "model", "model_id")
    vendor = text_at(facts, "model_provider")
    format = signed_parts.format_of(vendor or model.replace("claude", "anthropic"))
    draft = reader.begin("assistant", FORMAT)
    blocks, listed = blocks_of(message.get("content")), _listed_calls(message, extra)
    for block in [*_blocks_before(extra, blocks), *blocks, *_blocks_after(extra, blocks)]:
        if (kind := block.get("type")) in THOUGHTS:
            for thought in read_thoughts(block, format):
                signed_parts.add_thought(draft, thought)
        elif kind in _CALLS:
            reader.add_call(draft, _signed(_as_listed(_call(block), listed), block, extra, format))
        else:
            draft.parts.append(_said(draft, block, format))
    for call, entry in listed:
        reader.add_call(draft, _signed(call, entry, extra, format))
    if not draft.parts:
        expect_nothing_said(extra, _EXTRA, "content")
    draft.set_aside({"additional_kwargs": rest(extra, _EXTRA)})
    signed_parts.close_reply(draft)
    stop = _first(facts, "finish_reason", "stop_reason", "stopReason", "done_reason")
    stop = stop or text_at(object_at(facts, "incomplete_details"), "reason")
    ending = Ending(model, stop, _tokens(message), sources=_sources(blocks))
    draft.ending, draft.host = ending if any(ending) else None, vendor
    return draft


def _first(holder: Json, *keys: str) -> str:
    return next((holder[key] for key in keys if holder.get(key) and isinstance(holder[key], str)), "")


def _blocks_before(extra: Json, blocks: list[Json]) -> list[Json]:
    """Reasoning, unless the content has it too."""
    said = [one.get("reasoning") or one.get("thinking") for one in blocks]
    found = [extra[key] for key in ("reasoning_content", "reasoning") if extra.get(key)]
    new = [one for at, one in enumerate(found) if one not in (*said, *found[:at])]
    return [(one if isinstance(one, dict) else {"reasoning": one}) | {"type": "reasoning"} for one in new]


def _blocks_after(extra: Json, blocks: list[Json]) -> list[Json]:
    audio = object_at(extra, "audio")
    texts = [text_at(extra, "refusal"), text_at(audio, "transcript")]
    said = [one.get("text") or one.get("refusal") for one in blocks]
    sound = [{"type": "audio", "base64": audio["data"]}] if audio.get("data") else []
    return (
        blocks_of([text for text in texts if text not in said]) + blocks_of(extra.get("tool_outputs")) + sound
    )


def _said(draft: Draft, block: Json, format: str) -> Part:
    part, known = read_content(block, format), with_extras(block)
    if type(part) is TextPart:
        item = text_at(known, "id")
        format = signed_parts.RESPONSES if item.startswith("msg_") and not format else format
        if own := signed_parts.text_wire(format, text_at(known, "signature"), item, text_at(known, "phase")):
            draft.set_aside(rest(block, {"type", "text", "refusal", "id", "phase"}))
            return replace(part, wire=own)
    return part


def _listed_calls(message: Json, extra: Json) -> list[tuple[ToolPart, Json]]:
    """The calls outside the content. Chunks come first, as a chunk's `tool_calls` guess at cut arguments."""

    def entries(holder: Json, key: str) -> list[Json]:
        return [as_object(one, "a tool call") for one in as_list(holder.get(key), f'"{key}"')]

    found = entries(message, "tool_call_chunks") or (
        entries(message, "tool_calls") + entries(message, "invalid_tool_calls")
    )
    found = found or entries(extra, "tool_calls")
    if not found and extra.get("function_call"):
        found = [{"function": extra["function_call"]}]
    return [(_call(entry), entry) for entry in found]


def _call(entry: Json) -> ToolPart:
    if (call := openai_chat.PROVIDER.read.call(entry)) is not None:
        return replace(call, notes=replace(call.notes, wire=None))
    key = next((key for key in ("args", "input", "arguments") if key in entry), "args")
    expect_all_read(entry, {"extras", "partial_json"}, key)
    arguments = {key: entry[key]} if entry.get("type") == "custom_tool_call" else entry.get(key)
    if not (name := text_at(entry, "name")) and "name" not in entry:
        raise InvalidInput('a tool call needs a "name"')
    return new_call(id_at(entry, "call_id") or id_at(entry, "id"), name, arguments)


def _as_listed(call: ToolPart, listed: list[tuple[ToolPart, Json]]) -> ToolPart:
    """Takes the same call off the list and returns that one, as a graph may have edited it."""
    for index, (other, _) in enumerate(listed):
        if other.call_id == call.call_id and (call.call_id or other.tool == call.tool):
            return listed.pop(index)[0]
    return call


def _signed(call: ToolPart, entry: Json, extra: Json, format: str) -> ToolPart:
    known = with_extras(entry)
    item = text_at(object_at(extra, _ITEM_IDS), call.call_id) or text_at(known, "item_id")
    item = item or (text_at(entry, "id") if "call_id" in entry else "")
    if signature := text_at(object_at(extra, _SIGNATURES), call.call_id):
        format = signed_parts.GEMINI
    own = signed_parts.call_wire(
        signed_parts.RESPONSES if item else format, signature or text_at(known, "signature"), item
    )
    return replace(call, notes=replace(call.notes, wire=own)) if own else call


def _sources(blocks: list[Json]) -> tuple[Source, ...]:
    notes = [
        one for block in blocks if isinstance(block.get("annotations"), list) for one in block["annotations"]
    ]
    cited = [Source(_first(one, "url"), _first(one, "title")) for one in notes if isinstance(one, dict)]
    return tuple(one for one in cited if one.url or one.title)


def _tokens(message: Json) -> Tokens | None:
    if not (usage := object_at(message, "usage_metadata")):
        return None
    prompt, output = object_at(usage, "input_token_details"), object_at(usage, "output_token_details")
    return disjoint(
        count_at(usage, "input_tokens"),
        count_at(usage, "output_tokens"),
        count_at(output, "reasoning"),
        count_at(prompt, "cache_read"),
        count_at(prompt, "cache_creation")
        or sum(count_at(prompt, f"ephemeral_{time}_input_tokens") for time in ("5m", "1h")),
        count_at(usage, "total_tokens"),
    )
