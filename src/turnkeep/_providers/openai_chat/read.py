"""Chat Completions messages, into the model."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.parts import Content, FilePart, ReasoningPart, Result, TextPart, ToolPart, Wire
from turnkeep._model.values import freeze
from turnkeep._providers.openai_chat import reasoning, rules
from turnkeep._wire import fixes, media
from turnkeep._wire.families.openai import read_file
from turnkeep._wire.fields import (
    Json,
    as_blocks,
    as_list,
    as_object,
    as_text,
    id_at,
    object_at,
    respell,
    rest,
    text_at,
    wire,
)
from turnkeep._wire.provider_parts import as_returned, provider_part
from turnkeep._wire.reader import Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_all_read

FORMAT = "openai-chat"

# What the SDK's helpers add, and no request needs.
ECHOED = frozenset({"parsed", "index", "parsed_arguments"})
# The form of an image that a model made, which a gateway lists beside the content.
GENERATED = "images"

_MESSAGE = frozenset({"role", "content"})
_REPLY = _MESSAGE | {"tool_calls", "function_call", "images"}
_TOOL = _MESSAGE | {"tool_call_id"}
_KNOWN = _REPLY | _TOOL | {"name", "refusal", "reasoning_content", "reasoning"}
_CALL = frozenset({"id", "type", "function", "custom"})
_FUNCTION = frozenset({"name", "arguments"})
_TEXT = frozenset({"type", "text"})
_SAID = ("content", "tool_calls", "function_call", "images", "audio", "refusal", *reasoning.PLACES)
_ROLES = ("user", "assistant", "tool", "system", "developer")
# What OpenAI calls a block, for errors.
_PART = "a content part"


def read_item(reader: Reader, item: Json) -> None:
    item = respell(item, _KNOWN)
    if (role := role_of(item, _ROLES)) == "assistant":
        read_reply(reader, item)
    elif role == "tool":
        _read_result(reader, item)
    else:
        content = item.get("content")
        form = ("string" if isinstance(content, str) else "blocks") + " developer" * (role == "developer")
        draft = reader.begin(
            "user" if role == "user" else "system", FORMAT, form, beside(item, _MESSAGE, "content")
        )
        draft.parts += [TextPart(content)] if type(content) is str else _read_blocks(content)


def _read_blocks(content: object) -> list[Content]:
    return list(map(read_content, as_blocks(content, _PART)))


def read_reply(reader: Reader, item: Json) -> None:
    content, calls, refusal = item.get("content"), item.get("tool_calls"), item.get("refusal")
    form = "absent" if "content" not in item else "blocks" if isinstance(content, list) else "string"
    if form == "string" and content is None and not calls:
        form = "null"
    taken, thoughts = _REPLY | {"refusal"} if refusal else _REPLY, []
    if not reasoning.PLACES.isdisjoint(item):
        taken, thoughts = taken | reasoning.text_keys(item), reasoning.parts_in(item, FORMAT)
    draft = reader.begin("assistant", FORMAT, form, beside(item, taken, *_SAID))
    draft.parts += thoughts
    if "audio" in item and not content:
        content = object_at(item, "audio").get("transcript")
    if content not in (None, ""):
        draft.parts += (
            [TextPart(content)] if type(content) is str else map(_read_reply_block, as_blocks(content, _PART))
        )
    if "images" in item:
        images = (read_content(as_object(one, "an image")) for one in as_list(item["images"], '"images"'))
        draft.parts += [
            replace(one, wire=Wire(FORMAT, GENERATED)) if type(one) is FilePart else one for one in images
        ]
    if refusal:
        draft.parts.append(TextPart(text_at(item, "refusal"), Wire(FORMAT, "refusal")))
    if calls is not None:
        for call in as_list(calls, '"tool_calls"'):
            reader.add_call(draft, read_call(as_object(call, "a tool call")))
        if not calls:
            draft.note(rules.EMPTY_CALLS)
    if "function_call" in item and any(object_at(item, "function_call").values()):
        reader.add_call(draft, read_call({"function": item["function_call"]}))


def _read_reply_block(block: Json) -> Content | ReasoningPart:
    return reasoning.read_block(block, FORMAT) if block.get("type") == "thinking" else read_content(block)


def read_lone_call(call: Json) -> ToolPart | None:
    return read_call(call) if "function" in call or "custom" in call else None


def read_call(call: Json) -> ToolPart:
    keys = rest(call, _CALL)
    if keys:
        keys = rest(call := respell(call, _CALL), _CALL)
    call_id = id_at(call, "id")
    if "custom" in call and any((custom := object_at(call, "custom")).values()):
        expect_all_read(custom, {"name", "input"}, "input")
        free_text = {"input": text_at(custom, "input")}
        return new_call(call_id, text_at(custom, "name"), free_text, wire=Wire(FORMAT, "custom", keys))
    if call.get("function") is None:
        raise InvalidInput('a tool call has no "function"')
    function = respell(object_at(call, "function"), _FUNCTION)
    if not _FUNCTION.issuperset(function):
        expect_all_read(function, _FUNCTION | ECHOED, "arguments")
    if keys and not function.get("arguments"):
        beside(keys | {"arguments": None}, _FUNCTION, "arguments")
    return new_call(
        call_id, text_at(function, "name"), function.get("arguments"), "running", wire(FORMAT, keys)
    )


def _read_result(reader: Reader, item: Json) -> None:
    content, call_id = item.get("content"), id_at(item, "tool_call_id")
    body = content if type(content) is str else _result_content(content)
    if keys := rest(item, _TOOL):
        # A log may note a call's arguments on its result.
        beside(item, _TOOL | {"args", "arguments", "input"}, "content")
    spelling = wire(FORMAT, keys, "" if isinstance(body, str) else "blocks")
    if stray := reader.result(call_id, text_at(item, "name"), Result(body, False, spelling)):
        reader.stray(FORMAT, stray)
    if not isinstance(content, str) and isinstance(body, str):
        reader.drafts[-1].note(fixes.NULL_RESULT, call_id)


def _result_content(content: object) -> str | tuple[Content, ...]:
    if isinstance(content, list) and all(isinstance(one, dict) and "type" in one for one in content):
        return tuple(map(as_returned, _read_blocks(content)))
    return as_text(freeze(content))


def read_content(block: Json) -> Content:
    block = respell(block, _TEXT)
    kind = text_at(block, "type")
    keys = rest(block, {"type", kind})
    match kind:
        case "text":
            return TextPart(text_at(block, "text"), wire(FORMAT, keys and beside(block, _TEXT, "text")))
        case "refusal":
            expect_all_read(block, {"type"}, kind)
            return TextPart(text_at(block, "refusal"), Wire(FORMAT, "refusal part"))
        case "image_url":
            image = {"url": block[kind]} if isinstance(block.get(kind), str) else object_at(block, kind)
            keys = freeze(beside(block, {"type", kind}, kind) | beside(image, {"url"}, "url"))
            return media.file_at(text_at(image, "url"), "image/*", wire=wire(FORMAT, keys))
        case "document_url" | "video_url":
            link = {"url": block[kind]} if isinstance(block.get(kind), str) else object_at(block, kind)
            spelling = Wire(
                FORMAT, kind, freeze(beside(block, {"type", kind}, kind) | beside(link, {"url"}, "url"))
            )
            fallback = media.PDF if kind == "document_url" else "video/mp4"
            file = media.file_at(text_at(link, "url"), fallback, wire=spelling)
            return file if kind.startswith(media.kind_of(file)) else provider_part(FORMAT, kind, block)
        case "input_audio" if not isinstance(block.get(kind), str):
            audio, keys = object_at(block, kind), beside(block, {"type", kind}, kind)
            expect_all_read(audio, {"format"}, "data")
            mime = "audio/mpeg" if audio.get("format") == "mp3" else f"audio/{text_at(audio, 'format')}"
            return media.inline_file(mime, text_at(audio, "data"), wire=wire(FORMAT, keys))
        case "file" if kind in block:
            given = object_at(block, kind)
            own = beside(given, {"file_data", "filename"}, "file_data", "file_id", "file_url")
            return read_file(given, Wire(FORMAT, "", freeze(beside(block, {"type", kind}, kind) | own)))
        case "document" if kind in block:
            raise InvalidInput('a content part of the type "document" is not read; send it as text or a file')
        case "":
            raise InvalidInput('a content part has no "type"')
    return provider_part(FORMAT, kind, block)
