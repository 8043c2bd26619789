"""Bedrock Converse messages and responses, into the model."""

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.parts import Content, FilePart, ReasoningPart, Result, ResultPart, TextPart, Wire
from turnkeep._model.values import freeze, to_text
from turnkeep._wire import fixes, media
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_object,
    count_at,
    id_at,
    object_at,
    one_kind_each,
    respell,
    rest,
    text_at,
    wire,
    without_nulls,
)
from turnkeep._wire.media import FILE_TYPES
from turnkeep._wire.provider_parts import untyped_part
from turnkeep._wire.reader import Draft, Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_all_read, expect_nothing_said, sole_text

FORMAT = "bedrock"

BLOCKS = frozenset({"text", "json", "toolUse", "toolResult", "reasoningContent", "cachePoint", *FILE_TYPES})

_KINDS = BLOCKS | {"citationsContent", "guardContent", "searchResult"}
_REASONING = frozenset({"reasoningText", "redactedContent"})
_MESSAGE = frozenset({"role", "content"})


def _blocks(content: object) -> list[Json]:
    blocks = [
        {"text": block} if isinstance(block, str) else respell(as_object(block, "a content block"), BLOCKS)
        for block in ([content] if isinstance(content, str | dict) else as_list(content, '"content"'))
    ]
    if sum(map(len, blocks)) == len(blocks) and all(blocks):
        return blocks
    return list(map(_sole, one_kind_each(blocks, _KINDS)))


def _sole(block: Json) -> Json:
    """A block has one key. One of an unknown kind is kept whole."""
    known = [key for key in without_nulls(block) if key in _KINDS]
    if not known or next(iter(block)) == "type":
        return block
    kind = next((key for key in known if block[key]), known[0])
    expect_all_read(block, _KINDS, kind)
    return {kind: block[kind]}


def read_item(reader: Reader, item: Json) -> None:
    item = respell(item, _MESSAGE)
    role, blocks = role_of(item, ("user", "assistant", "system")), _blocks(item.get("content"))
    if role == "assistant":
        draft = reader.open_reply(FORMAT) or reader.begin("assistant", FORMAT)
        for block in blocks:
            _read_reply_block(reader, draft, block)
    else:
        _read_input(reader, role, blocks)
    if (keys := beside(item, _MESSAGE, "content")) and reader.drafts:
        reader.drafts[-1].set_aside(keys)


def _read_input(reader: Reader, role: str, blocks: list[Json]) -> None:
    strays = [
        stray
        for block in blocks
        if "toolResult" in block and (stray := read_result(reader, object_at(block, "toolResult")))
    ]
    others = [read_content(block) for block in blocks if "toolResult" not in block]
    if others or strays or not blocks:
        draft = reader.begin("user" if role == "user" else "system", FORMAT)
        draft.parts += [*strays, *others]
        if others and len(blocks) > len(others) + len(strays) and "toolResult" not in blocks[0]:
            draft.note(fixes.TEXT_FIRST)


def _read_reply_block(reader: Reader, draft: Draft, block: Json) -> None:
    call = object_at(block, "toolUse")
    if call and call.get("type") != "server_tool_use":
        keys = wire(FORMAT, beside(call, {"toolUseId", "name", "input"}, "input"))
        reader.add_call(
            draft, new_call(id_at(call, "toolUseId"), text_at(call, "name"), call.get("input"), wire=keys)
        )
    elif "reasoningContent" in block:
        reasoning = object_at(block, "reasoningContent")
        plain = object_at(reasoning, "reasoningText")
        expect_all_read(reasoning, _REASONING, "reasoningText", "redactedContent")
        seal = {
            "signature": text_at(plain, "signature"),
            "redactedData": text_at(reasoning, "redactedContent"),
        }
        seal = {key: value for key, value in seal.items() if value}
        draft.parts.append(ReasoningPart(sole_text(plain), metadata=freeze({FORMAT: seal}) if seal else None))
    else:
        draft.parts.append(read_content(block))


def read_result(reader: Reader, block: Json) -> ResultPart | None:
    parts = tuple(map(read_content, _blocks(block.get("content"))))
    plain = parts[0].text if len(parts) == 1 and type(parts[0]) is TextPart and not parts[0].wire else parts
    keys = wire(FORMAT, beside(block, {"toolUseId", "content"}, "content"))
    return reader.result(
        id_at(block, "toolUseId"), "", Result(plain or "", block.get("status") == "error", keys)
    )


def read_content(block: Json) -> Content:
    kind = next(iter(without_nulls(block)), "text")
    if kind == "type":
        raise InvalidInput('Bedrock\'s blocks have no "type"; is this another format?')
    if kind == "text":
        return TextPart(text_at(block, "text"))
    if kind == "json":
        return TextPart(to_text(freeze(block[kind])), Wire(FORMAT, "json"))
    if kind == "citationsContent":
        cited = object_at(block, kind)
        texts = [sole_text(as_object(one, "cited text")) for one in as_list(cited.get("content"), "content")]
        return TextPart("".join(texts), Wire(FORMAT, kind, beside(cited, {"content"}, "content")))
    if kind in FILE_TYPES and (file := _read_file(kind, object_at(block, kind))) is not None:
        return file
    return untyped_part(
        FORMAT, kind, block, readable=kind in ("guardContent", "searchResult", "document", "toolResult")
    )


def _read_file(kind: str, file: Json) -> FilePart | None:
    source, name = object_at(file, "source"), text_at(file, "name") or None
    mime = FILE_TYPES[kind].get(text_at(file, "format"))
    if mime is not None and source.get("bytes") is not None:
        keys = wire(FORMAT, rest(file, {"format", "source", "name"}))
        return media.inline_file(mime, text_at(source, "bytes"), name, keys)
    if mime is not None and "s3Location" in source:
        return FilePart(mime, "", name, Wire(FORMAT, "", rest(file, {"format", "name"})))
    return None


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    expect_all_read(holder := object_at(response, "output"), set(), "message")
    read_item(reader, respell(object_at(holder, "message"), _MESSAGE) | {"role": "assistant"})
    if not reader.drafts[-1].parts:
        expect_nothing_said(response, {"output"}, "output")
    usage = object_at(response, "usage")
    fresh, output = count_at(usage, "inputTokens"), count_at(usage, "outputTokens")
    read, write = count_at(usage, "cacheReadInputTokens"), count_at(usage, "cacheWriteInputTokens")
    # The cache is normally extra to the input. For some models it is not, and the total shows that.
    total = count_at(usage, "totalTokens")
    included = total == fresh + output and fresh >= read + write
    tokens = disjoint(fresh if included else fresh + read + write, output, 0, read, write, total)
    writes = [as_object(one, "a cache write") for one in as_list(usage.get("cacheDetails"), '"cacheDetails"')]
    hour = sum(count_at(one, "inputTokens") for one in writes if one.get("ttl") == "1h")
    trace = object_at(response, "trace")
    return Ending(
        text_at(object_at(trace, "promptRouter"), "invokedModelId"),
        text_at(response, "stopReason"),
        tokens if usage else None,
        detail=text_at(object_at(trace, "guardrail"), "actionReason"),
        hour_writes=min(hour, write),
    )
