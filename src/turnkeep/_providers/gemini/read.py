"""Gemini contents and responses, into the model."""

import itertools
import re
from collections.abc import Iterator

from turnkeep._errors import InvalidInput
from turnkeep._model import inline
from turnkeep._model.calls import new_call
from turnkeep._model.origin import Source
from turnkeep._model.parts import (
    Content,
    FilePart,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
    ToolPart,
    Wire,
)
from turnkeep._model.values import freeze
from turnkeep._providers.gemini import rules
from turnkeep._wire import media
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.fields import (
    Json,
    as_list,
    as_object,
    as_text,
    count_at,
    id_at,
    object_at,
    one_kind_each,
    respell,
    rest,
    some_keys,
    text_at,
    wire,
    without_nulls,
)
from turnkeep._wire.provider_parts import untyped_part
from turnkeep._wire.reader import Draft, Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_all_read, expect_nothing_said

FORMAT = "gemini"

SIGNATURE = "thoughtSignature"
# What may stand beside a part's data.
QUALIFIERS = frozenset(
    {SIGNATURE, "mediaResolution", "mediaProcessing", "partMetadata", "videoMetadata", "audioMetadata"}
    | {"imageMetadata", "documentMetadata", "spreadsheetMetadata", "speechMetadata", "thought"}
)
PART = QUALIFIERS | {"text", "inlineData", "fileData", "functionCall", "functionResponse"}
PART |= {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}
RESPONSE = frozenset({"candidates", "usageMetadata", "modelVersion", "promptFeedback"})
CANDIDATE = frozenset({"content", "finishReason", "finishMessage", "index", "groundingMetadata"})

_CONTENT = frozenset({"role", "parts"})
_DATA = PART - QUALIFIERS
_CALL = frozenset({"id", "name", "args"})
BLOB = frozenset({"mimeType", "data", "fileUri", "displayName"})
_GROUNDING = frozenset({"groundingChunks"})
_FEEDBACK = frozenset({"blockReason", "blockReasonMessage"})
_COUNTS = ("promptTokenCount", "toolUsePromptTokenCount", "candidatesTokenCount", "thoughtsTokenCount")
_USAGE = frozenset({*_COUNTS, "cachedContentTokenCount", "totalTokenCount"})


def parts_of(content: Json) -> list[Json]:
    parts = content.get("parts")
    return [
        {"text": part} if isinstance(part, str) else without_nulls(respell(as_object(part, "a part"), PART))
        for part in ([parts] if isinstance(parts, str | dict) else as_list(parts, '"parts"'))
    ]


def read_item(reader: Reader, item: Json) -> None:
    item = respell(item, _CONTENT)
    if "parts" not in item and "role" not in item:
        item = {"parts": [item]}
    role = role_of(item, ("user", "assistant", "system", "tool")) if item.get("role") else "user"
    parts, keys = one_kind_each(parts_of(item), _DATA), beside(item, _CONTENT, "parts")
    if "role" not in item and any(parts) and all(map(PART.isdisjoint, parts)):
        raise InvalidInput(f"not a message or a part of one; its keys are: {some_keys(parts[0])}")
    if role == "assistant":
        draft = reader.open_reply(FORMAT) or reader.begin("assistant", FORMAT)
        for part in parts:
            _read_reply_part(reader, draft, part)
    elif role == "system":
        reader.begin("system", FORMAT).parts += map(read_content, parts)
    else:
        _read_user(reader, parts)
    if keys and reader.drafts:
        reader.drafts[-1].set_aside(keys)
    if reader.drafts and not all(parts):
        reader.drafts[-1].note(rules.NO_DATA)


def read_prompt(reader: Reader, prompt: object) -> None:
    content = prompt if isinstance(prompt, str | list) else as_object(prompt, "it")
    whole = content if isinstance(content, dict) and "parts" in content else {"parts": content}
    read_item(reader, whole | {"role": "system"})


def _read_user(reader: Reader, parts: list[Json]) -> None:
    responses = [_response_in(part) for part in parts if "functionResponse" in part]
    if responses and reader.drafts and reader.drafts[-1].answers:
        reader.drafts[-1].note(rules.SPLIT_RESULTS)
    names = _answered_names(reader, responses)
    strays = [stray for pair in zip(responses, names, strict=True) if (stray := read_result(reader, *pair))]
    others = [read_content(part) for part in parts if "functionResponse" not in part]
    if others or strays or not parts:
        draft = reader.begin("user", FORMAT)
        draft.parts += [*strays, *others]
        if others and len(responses) > len(strays):
            draft.note(rules.TEXT_BESIDE)
        if others:
            _close_turn(reader)


def _response_in(part: Json) -> Json:
    if len(part) > 1:
        expect_all_read(part, QUALIFIERS, "functionResponse")
    return object_at(part, "functionResponse")


def _answered_names(reader: Reader, responses: list[Json]) -> list[str]:
    """The tools that these answer. G1: if no name is that of a call, their positions say which."""
    names = [text_at(response, "name") for response in responses]
    last = reader.drafts[-1].parts if reader.drafts and responses else ()
    called = [part.tool for part in last if type(part) is ToolPart and not part.answered]
    by_position = len(called) == len(names) and all(names) and set(called).isdisjoint(names)
    return called if by_position and not any(one.get("id") for one in responses) else names


def _close_turn(reader: Reader) -> None:
    """G4 asks for signatures only in the current turn, so earlier unsigned calls can stay as they were."""
    for draft in itertools.islice(reversed(reader.drafts), 1, None):
        if draft.role != "assistant":
            break
        draft.form = "closed" if draft.format == FORMAT else draft.form


def _read_reply_part(reader: Reader, draft: Draft, part: Json) -> None:
    if "functionCall" in part:
        call = object_at(part, "functionCall")
        expect_all_read(call, _CALL, "args")
        call_id = id_at(call, "id")
        keys = Wire(FORMAT, "id" if call_id else "", beside(part, {"functionCall"}, "functionCall"))
        reader.add_call(draft, new_call(call_id, text_at(call, "name"), call.get("args"), wire=keys))
    elif "functionResponse" in part:
        reader.stray(FORMAT, read_result(reader, _response_in(part)))
    elif part.get("thought") and "text" in part:
        keys = Wire(FORMAT, "", beside(part, {"text", "thought"}, "text"))
        draft.parts.append(ReasoningPart(text_at(part, "text"), keys))
    else:
        draft.parts.append(read_content(part))


def read_result(reader: Reader, response: Json, tool: str = "") -> ResultPart | None:
    body, failed, form = freeze(response.get("response")), False, "object"
    if isinstance(body, dict) and len(body) == 1 and isinstance(text := next(iter(body.values())), str):
        # One string under one key is that string. The key is remembered, for Gemini's sake.
        key = next(iter(body))
        if key in ("output", "error", "result", "content"):
            body, failed, form = text, key == "error", key
    if not isinstance(body, dict):
        form = "output" if form == "object" else form
    text = as_text(body)
    failed = failed or (isinstance(body, dict) and body.keys() == {"error"})
    files = [read_content(part) for part in parts_of(response)]
    keys = beside(without_nulls(response), {"id", "name", "response", "parts"}, "response", "parts")
    content = (*[TextPart(text)] * bool(text), *files) if files else text
    result = Result(content, failed, Wire(FORMAT, form, keys))
    name = tool or text_at(response, "name")
    return reader.result(reader.id_by_name(id_at(response, "id"), name), name, result)


def read_content(part: Json) -> Content:
    part = without_nulls(respell(part, PART))
    data = [key for key in part if key not in QUALIFIERS]
    if not data or ("text" in part and (part["text"] or _DATA.isdisjoint(part.keys() - {"text"}))):
        return TextPart(
            text_at(part, "text"),
            wire(FORMAT, beside(part, {"text"}, "text") if data else rest(part, {"text"})),
        )
    if "type" in part and _DATA.isdisjoint(part):
        raise InvalidInput('Gemini\'s parts have no "type"; is this another format?')
    kind = next((key for key in data if key in PART and key != "text"), data[0])
    if kind in ("toolCall", "toolResponse"):
        said = freeze(object_at(part, kind).get("args" if kind == "toolCall" else "response"))
        return ProviderPart(kind, Wire(FORMAT, "", freeze(part)), "\n".join(_strings(said)))
    if kind not in ("inlineData", "fileData"):
        return untyped_part(FORMAT, kind, part, readable=kind in ("executableCode", "codeExecutionResult"))
    blob, keys = respell(object_at(part, kind), BLOB), Wire(FORMAT, "", beside(part, {kind}, kind))
    expect_all_read(blob, BLOB, "data" if kind == "inlineData" else "fileUri")
    name, mime = text_at(blob, "displayName") or None, text_at(blob, "mimeType")
    if kind == "inlineData":
        file = media.inline_file(mime or media.UNKNOWN, text_at(blob, "data"))
        return media.inline_file(file.mime, inline.payload(file), name, keys)
    uri = text_at(blob, "fileUri")
    return FilePart(mime or media.guess_type(uri, media.UNKNOWN), uri, name, keys)


def _strings(value: object) -> Iterator[str]:
    """Each server tool has keys of its own. A search also gives a widget, whose markup is of no use."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str) and value.lstrip().startswith("<style>"):
        yield " ".join(re.sub(r"<[^<>]*>", " ", value.rpartition("</style>")[2]).split())
    elif value not in (None, ""):
        yield str(value)


def _as_streamed(parts: list[Json]) -> list[Json]:
    """Joins each run of bare texts into one, as they would have added up in a stream."""
    runs = itertools.groupby(parts, lambda part: part.keys() == {"text"})
    return [
        part
        for bare, run in runs
        for part in ([{"text": "".join(text_at(one, "text") for one in run)}] if bare else run)
    ]


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    response = respell(response, RESPONSE)
    candidates = as_list(response.get("candidates"), '"candidates"')
    candidate = respell(as_object(candidates[0], "a candidate"), CANDIDATE) if candidates else {}
    content = respell(object_at(candidate, "content"), _CONTENT)
    read_item(reader, content | {"role": "model", "parts": (parts := _as_streamed(parts_of(content)))})
    if not parts:
        expect_nothing_said(candidate, CANDIDATE, "content", is_small=True)
        expect_nothing_said(response, RESPONSE, "candidates")
    usage = respell(object_at(response, "usageMetadata"), _USAGE)
    prompt, tool_prompt, output, thoughts = (count_at(usage, key) for key in _COUNTS)
    total, cached = count_at(usage, "totalTokenCount"), count_at(usage, "cachedContentTokenCount")
    # Thoughts and the prompts of server tools are normally extra. Where they are not, the total shows it.
    whole_prompt = prompt if total in (prompt + output, prompt + output + thoughts) else prompt + tool_prompt
    output = output if total == whole_prompt + output else output + thoughts
    tokens = disjoint(whole_prompt, output, thoughts, cached, 0, total)
    feedback = respell(object_at(response, "promptFeedback"), _FEEDBACK)
    blocked = text_at(feedback, "blockReason")
    return Ending(
        text_at(response, "modelVersion"),
        text_at(candidate, "finishReason") or blocked,
        tokens if usage else None,
        prompt if tool_prompt else 0,
        cut=not (candidates or blocked),
        refused=bool(blocked),
        detail=text_at(candidate, "finishMessage") or text_at(feedback, "blockReasonMessage"),
        sources=tuple(_sources(grounding_of(candidate))),
    )


def grounding_of(candidate: Json) -> list[object]:
    grounding = respell(object_at(candidate, "groundingMetadata"), _GROUNDING)
    return list(as_list(grounding.get("groundingChunks"), '"groundingChunks"'))


def _sources(grounding: list[object]) -> Iterator[Source]:
    """Each chunk has its source under the name of its kind, such as "web" or "maps"."""
    for chunk in grounding:
        for source in as_object(chunk, "a grounding chunk").values():
            if isinstance(source, dict) and (source.get("uri") or source.get("title")):
                yield Source(text_at(source, "uri"), text_at(source, "title"))
