"""Anthropic's messages and responses, into the model."""

import operator

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.parts import (
    CacheTokens,
    Content,
    FilePart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
    Tokens,
    Wire,
)
from turnkeep._model.values import freeze
from turnkeep._wire import fixes, media
from turnkeep._wire.ending import Ending
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_object,
    as_text,
    count_at,
    id_at,
    object_at,
    respell,
    rest,
    text_at,
    wire,
    without_nulls,
)
from turnkeep._wire.provider_parts import as_returned, provider_part, unspoken_part
from turnkeep._wire.reader import Draft, Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_all_read, expect_nothing_said

FORMAT = "anthropic"
# The kind of the part that keeps a block which a fallback made void.
DECLINED = "declined"

SYSTEM_KEYS = ("clear_at", "output_config")

_MESSAGE = frozenset({"role", "content"})
_TEXT = frozenset({"type", "text"})
_FILE = frozenset({"type", "source"})
_CALL = frozenset({"type", "id", "name", "input"})
_RESULT = frozenset({"type", "tool_use_id", "content"})
_THINKING = frozenset({"type", "thinking", "signature", "data"})
_BLOCK = _TEXT | _FILE | _CALL | _RESULT | _THINKING | {"is_error", "cache_control", "citations"}
# How `model_dump()` spells a key that is a keyword in Python.
_ALIASES = {"from_": "from"}
# A28: these are neither acted on nor sent back, if the model that wrote them gave way to another.
_LOST_IN_FALLBACK = ("thinking", "redacted_thinking", "connector_text", "tool_use")
_READABLE = ("search_result", "compaction", "_tool_use", "_tool_result")


def read_item(reader: Reader, item: Json) -> None:
    item = respell(item, _MESSAGE)
    role, content = role_of(item, ("user", "assistant", "system", "developer")), item.get("content")
    form = "string" if isinstance(content, str) else "blocks"
    if role == "user":
        _read_user(reader, content, form)
    elif role == "assistant":
        draft = reader.open_reply(FORMAT) or reader.begin("assistant", FORMAT, form)
        for block in _blocks(content):
            _read_reply_block(reader, draft, block)
    else:
        own = freeze({key: item[key] for key in SYSTEM_KEYS if key in item})
        reader.begin("system", FORMAT, form, own).parts += map(read_content, _blocks(content))
        item = {key: value for key, value in item.items() if key not in own}
    if item.keys() - _MESSAGE and reader.drafts:
        reader.drafts[-1].set_aside(keys := beside(item, _MESSAGE, "content"))
        reader.drafts[-1].note(fixes.KEYS, ", ".join(keys))


def _blocks(content: object) -> list[Json]:
    if isinstance(content, str | dict):
        content = [content]
    return [
        {"type": "text", "text": block} if isinstance(block, str) else _block(block)
        for block in as_list(content, '"content"')
    ]


def _block(block: object) -> Json:
    found = as_object(block, "a content block")
    if found is not block:
        found = {key: value for key, value in found.items() if key != "parsed_output"}
    return found if "type" in found else respell(found, _BLOCK)


def _read_user(reader: Reader, content: object, form: str) -> None:
    parts: list[Content] = []
    strays, text_first = [], False
    blocks = _blocks(content)
    for block in blocks:
        if block.get("type") != "tool_result":
            parts.append(read_content(block))
        elif stray := read_result(reader, block):
            strays.append(stray)
        elif parts:
            text_first = True
    if parts or strays or not blocks:
        draft = reader.begin("user", FORMAT, form)
        draft.parts += [*strays, *parts]
        if text_first:
            draft.note(fixes.TEXT_FIRST)


def _read_reply_block(reader: Reader, draft: Draft, block: Json) -> None:
    kind = block.get("type")
    if kind == "tool_use":
        keys = wire(FORMAT, beside(block, _CALL, "input"))
        reader.add_call(
            draft, new_call(id_at(block, "id"), text_at(block, "name"), block.get("input"), wire=keys)
        )
        if not isinstance(block.get("input"), dict):
            draft.note(fixes.ARGUMENTS, id_at(block, "id"))
    elif kind in ("thinking", "redacted_thinking"):
        key, field = ("signature", "signature") if kind == "thinking" else ("redactedData", "data")
        seal = freeze({FORMAT: {key: text_at(block, field)}}) if block.get(field) else None
        keys = wire(FORMAT, beside(block, _THINKING, "thinking", "data"))
        draft.parts.append(ReasoningPart(text_at(block, "thinking"), keys, metadata=seal))
    elif kind == "tool_result":
        reader.stray(FORMAT, read_result(reader, block))
        draft.note(fixes.LATE_RESULT, id_at(block, "tool_use_id"))
    else:
        draft.parts.append(read_content(block))


def read_result(reader: Reader, block: Json) -> ResultPart | None:
    content, status = block.get("content"), block.get("status")
    if isinstance(content, list | tuple) and all(_is_block(one) for one in content):
        body: str | tuple[Content, ...] = tuple(as_returned(read_content(one)) for one in _blocks(content))
    else:
        body = as_text(content)
    failed = block.get("is_error") is True or status == "failed"
    keys = beside(block, _RESULT | {"is_error"} if failed else _RESULT, "content")
    result = Result(body, failed, wire(FORMAT, keys, "absent" if content is None else ""))
    return reader.result(id_at(block, "tool_use_id"), "", result, interim=status == "running")


def _is_block(value: object) -> bool:
    return (
        isinstance(value, str)
        or hasattr(value, "model_dump")
        or (isinstance(value, dict) and "type" in value)
    )


def read_content(block: Json) -> Content:
    kind = text_at(block, "type")
    if kind == "text":
        return TextPart(text_at(block, "text"), wire(FORMAT, beside(block, _TEXT, "text")))
    if not kind:
        raise InvalidInput('a content block has no "type"')
    if kind in ("image", "document") and (file := _read_file(block, kind)) is not None:
        return file
    if kind in ("tool_use", "thinking", "redacted_thinking"):
        raise InvalidInput(f"a {kind} block belongs in an assistant message")
    if kind == "fallback":
        return unspoken_part(FORMAT, kind, block)
    return provider_part(FORMAT, kind, block, readable=kind == "document" or kind.endswith(_READABLE))


def _read_file(block: Json, kind: str) -> FilePart | None:
    source, keys = object_at(block, "source"), rest(block, _FILE)
    fallback, name = "image/*" if kind == "image" else media.PDF, text_at(block, "title") or None
    mime = text_at(source, "media_type") or fallback
    if source.get("type") in ("base64", "text", "url"):
        beside(block, _FILE | {"title", "context"}, "source")
        expect_all_read(source, {"type"}, "url" if source["type"] == "url" else "data")
    match source.get("type"):
        case "base64":
            return media.inline_file(mime, text_at(source, "data"), name, wire(FORMAT, keys))
        case "text":
            data = freeze(text_at(source, "data").encode("utf-8", "replace"))
            return media.inline_file("text/plain", data, name, wire(FORMAT, keys))
        case "url":
            return media.file_at(text_at(source, "url"), fallback, name, wire(FORMAT, keys))
        case "file":
            return FilePart(fallback, "", name, Wire(FORMAT, "", rest(block, {"type"})))
    return None


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    blocks = [_as_input(block) for block in _blocks(response.get("content"))]
    draft = reader.begin("assistant", FORMAT, "blocks")
    hops = [index for index, block in enumerate(blocks) if block.get("type") == "fallback"]
    for index, block in enumerate(blocks):
        if hops and index < hops[-1] and block.get("type") in _LOST_IN_FALLBACK:
            draft.parts.append(unspoken_part(FORMAT, DECLINED, block))
        else:
            _read_reply_block(reader, draft, block)
    if not blocks:
        expect_nothing_said(response, {"content"}, "content")
    # A stream names its model at the start, before any fallback.
    return read_ending(
        response, text_at(object_at(blocks[hops[-1]], "to"), "model") if hops else "", from_sdk
    )


def read_ending(response: Json, fallback: str = "", from_sdk: bool = False) -> Ending:
    """`fallback` is the model that took over, if its content names one."""
    usage = object_at(response, "usage")
    fresh, read, write, output, hour = _counts(usage)
    last: Json = {}
    for entry in as_list(usage.get("iterations"), '"iterations"'):
        if (one := as_object(entry, "an iteration")).get("type") == "compaction":
            # It is billed, but appears only among the iterations.
            fresh, read, write, output, hour = map(
                operator.add, (fresh, read, write, output, hour), _counts(one)
            )
        elif one.get("type") in ("message", "fallback_message"):
            last = one
    thinking = min(count_at(object_at(usage, "output_tokens_details"), "thinking_tokens"), output)
    served = text_at(last, "model") if last.get("type") == "fallback_message" else ""
    stop, details = text_at(response, "stop_reason"), object_at(response, "stop_details")
    return Ending(
        served or fallback or text_at(response, "model"),
        stop,
        Tokens(fresh, output - thinking, thinking, CacheTokens(read, write)) if usage else None,
        sum(_counts(last)[:3]) if last else 0,
        cut=not stop and (from_sdk or "stop_reason" in response),
        detail=(text_at(details, "explanation") or text_at(details, "category")) if details else "",
        hour_writes=min(hour, write),
    )


def _counts(usage: Json) -> tuple[int, int, int, int, int]:
    return (
        count_at(usage, "input_tokens"),
        count_at(usage, "cache_read_input_tokens"),
        count_at(usage, "cache_creation_input_tokens"),
        count_at(usage, "output_tokens"),
        count_at(object_at(usage, "cache_creation"), "ephemeral_1h_input_tokens"),
    )


def _as_input(block: Json) -> Json:
    """A25: a request takes no key that only responses have, and needs a few even where they are null."""
    kept = {_ALIASES.get(key, key): value for key, value in without_nulls(block).items()}
    kept.pop("parsed_output", None)
    if kept.get("type") == "compaction":
        kept.setdefault("content", None)
    if kept.get("type") == "text" and kept.get("citations"):
        kept["citations"] = [
            _citation(as_object(one, "a citation")) for one in as_list(kept["citations"], '"citations"')
        ]
    return kept


def _citation(cited: Json) -> Json:
    titles = {"document_title": None} if "document_index" in cited else {}
    titles |= {"title": None} if str(cited.get("type")).endswith("search_result_location") else {}
    return titles | {key: value for key, value in cited.items() if key != "file_id"}
