"""Chat Completions messages and responses, into the model."""

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.parts import Content, ReasoningPart, Result, TextPart, ToolPart, Wire
from turnkeep._model.values import freeze, to_text
from turnkeep._providers.openai_chat import rules
from turnkeep._wire import fixes, media
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.families.openai import read_file
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_object,
    count_at,
    id_at,
    object_at,
    provider_part,
    respell,
    rest,
    text_at,
    wire,
    without_nulls,
)
from turnkeep._wire.reader import Reader, role_of

FORMAT = "openai-chat"

REASONING_KEYS = ("reasoning_content", "reasoning")
# What responses and the SDK's helpers add, and no request takes.
ECHOED = frozenset({"annotations", "parsed", "index", "parsed_arguments"})

_MESSAGE = frozenset({"role", "content"})
_REPLY = _MESSAGE | {"tool_calls", "function_call", *REASONING_KEYS}
_TOOL = _MESSAGE | {"tool_call_id"}
_KNOWN = _REPLY | _TOOL | {"name", "refusal"}
_CALL = frozenset({"id", "type", "function", "custom"})
_FUNCTION = frozenset({"name", "arguments"})
_TEXT = frozenset({"type", "text"})
_ROLES = ("user", "assistant", "tool", "system", "developer")


def read_item(reader: Reader, item: Json) -> None:
    item = respell(item, _KNOWN)
    if (role := role_of(item, _ROLES)) == "assistant":
        _read_reply(reader, item)
    elif role == "tool":
        _read_result(reader, item)
    else:
        content = item.get("content")
        form = ("string" if isinstance(content, str) else "blocks") + " developer" * (role == "developer")
        draft = reader.begin("user" if role == "user" else "system", FORMAT, form, rest(item, _MESSAGE))
        draft.parts += [TextPart(content)] if type(content) is str else _read_blocks(content)


def _read_blocks(content: object) -> list[Content]:
    blocks = [content] if isinstance(content, str | dict) else as_list(content, '"content"')
    return [
        TextPart(freeze(block))
        if isinstance(block, str)
        else read_content(as_object(block, "a content part"))
        for block in blocks
    ]


def _read_reply(reader: Reader, item: Json) -> None:
    content, calls, refusal = item.get("content"), item.get("tool_calls"), item.get("refusal")
    form = "absent" if "content" not in item else "blocks" if isinstance(content, list) else "string"
    draft = reader.begin("assistant", FORMAT, form, rest(item, _REPLY | {"refusal"} if refusal else _REPLY))
    for key in REASONING_KEYS:
        if key in item and isinstance(item[key], str):
            draft.parts.append(ReasoningPart(item[key], Wire(FORMAT, key)))
    if content:
        draft.parts += [TextPart(content)] if type(content) is str else _read_blocks(content)
    elif content is not None and not isinstance(content, str | list):
        raise InvalidInput('"content" must be a string or a list')
    if refusal:
        draft.parts.append(TextPart(text_at(item, "refusal"), Wire(FORMAT, "refusal")))
    if calls is not None:
        for call in as_list(calls, '"tool_calls"'):
            reader.add_call(draft, read_call(as_object(call, "a tool call")))
        if not calls:
            draft.note(rules.EMPTY_CALLS)
    if item.get("function_call"):
        reader.add_call(draft, read_call({"function": item["function_call"]}))


def read_lone_call(call: Json) -> ToolPart | None:
    return read_call(call) if "function" in call or "custom" in call else None


def read_call(call: Json) -> ToolPart:
    keys = rest(call, _CALL)
    if keys:
        keys = rest(call := respell(call, _CALL), _CALL)
    call_id = id_at(call, "id")
    if call.get("custom") is not None:
        custom = object_at(call, "custom")
        free_text = {"input": text_at(custom, "input")}
        return new_call(call_id, text_at(custom, "name"), free_text, wire=Wire(FORMAT, "custom", keys))
    if call.get("function") is None:
        raise InvalidInput('a tool call has no "function"')
    function = respell(object_at(call, "function"), _FUNCTION)
    return new_call(
        call_id, text_at(function, "name"), function.get("arguments"), "running", wire(FORMAT, keys)
    )


def _read_result(reader: Reader, item: Json) -> None:
    content, call_id = item.get("content"), id_at(item, "tool_call_id")
    body = content if type(content) is str else _result_content(content)
    spelling = wire(FORMAT, rest(item, _TOOL), "" if isinstance(body, str) else "blocks")
    if stray := reader.result(call_id, text_at(item, "name"), Result(body, False, spelling)):
        reader.stray(FORMAT, stray)
    if not isinstance(content, str) and isinstance(body, str):
        reader.drafts[-1].note(fixes.NULL_RESULT, call_id)


def _result_content(content: object) -> str | tuple[Content, ...]:
    if isinstance(content, list) and all(isinstance(one, dict) and "type" in one for one in content):
        return tuple(_read_blocks(content))
    return "" if content is None else text if isinstance(text := freeze(content), str) else to_text(text)


def read_content(block: Json) -> Content:
    block = respell(block, _TEXT)
    kind = text_at(block, "type")
    keys = rest(block, {"type", kind})
    match kind:
        case "text":
            return TextPart(text_at(block, "text"), wire(FORMAT, keys))
        case "refusal":
            return TextPart(text_at(block, "refusal"), Wire(FORMAT, "refusal part"))
        case "image_url":
            image = {"url": block[kind]} if isinstance(block.get(kind), str) else object_at(block, kind)
            keys = freeze(keys | rest(image, {"url"}))
            return media.file_at(text_at(image, "url"), "image/*", wire=wire(FORMAT, keys))
        case "input_audio":
            audio = object_at(block, kind)
            mime = "audio/mpeg" if audio.get("format") == "mp3" else f"audio/{text_at(audio, 'format')}"
            return media.inline_file(mime, text_at(audio, "data"), wire=wire(FORMAT, keys))
        case "file":
            file = object_at(block, kind)
            return read_file(file, Wire(FORMAT, "", freeze(keys | rest(file, {"file_data", "filename"}))))
        case "":
            raise InvalidInput('a content part has no "type"')
    return provider_part(FORMAT, kind, block)


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    choices = as_list(response.get("choices"), '"choices"')
    choice = as_object(choices[0], "a choice") if choices else {"finish_reason": None}
    if "delta" in choice:
        raise InvalidInput("this is one chunk of a stream; pass the whole stream to record()")
    message = _cleaned(object_at(choice, "message"))
    calls = [
        _cleaned(as_object(call, "a tool call"))
        for call in as_list(message.get("tool_calls"), '"tool_calls"')
    ]
    if audio := object_at(message, "audio"):
        message["audio"] = {"id": audio.get("id")}
        message["content"] = message.get("content") or audio.get("transcript")
    _read_reply(reader, {"content": None, **message, "tool_calls": calls or None})
    usage, stop = object_at(response, "usage"), text_at(choice, "finish_reason")
    prompt, output = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
    cache = object_at(usage, "prompt_tokens_details")
    reasoning = count_at(object_at(usage, "completion_tokens_details"), "reasoning_tokens")
    # Gemini's compatible endpoint, among others, counts reasoning in the total alone.
    if (uncounted := count_at(usage, "total_tokens") - prompt - output) > 0:
        output, reasoning = output + uncounted, max(reasoning, uncounted)
    read = count_at(cache, "cached_tokens") or count_at(usage, "prompt_cache_hit_tokens")
    tokens = disjoint(prompt, output, reasoning, read, count_at(cache, "cache_write_tokens"))
    cut = not stop and (from_sdk or "finish_reason" in choice)
    return Ending(text_at(response, "model"), stop, tokens if usage else None, cut=cut)


def _cleaned(item: Json) -> Json:
    return {key: value for key, value in without_nulls(item).items() if key not in ECHOED}
