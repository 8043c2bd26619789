"""Responses items and responses, into the model."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import attachments
from turnkeep._model.calls import new_call
from turnkeep._model.parts import Content, FilePart, Item, ProviderPart, ReasoningPart, Result, TextPart, Wire
from turnkeep._model.values import freeze
from turnkeep._providers.openai_responses import rules
from turnkeep._providers.openai_responses.body import UNSTORED
from turnkeep._wire import fixes, media
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.families.openai import cost_in, read_file
from turnkeep._wire.fields import (
    Json,
    as_blocks,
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
)
from turnkeep._wire.provider_parts import as_returned, provider_part
from turnkeep._wire.reader import Draft, Reader, role_of
from turnkeep._wire.unread_keys import beside, expect_all_read, expect_nothing_said, sole_text

FORMAT = "openai-responses"

# Calls that the client runs, in shapes of their own. Each is answered by `<type>_output`.
CLIENT_CALLS = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")

_MESSAGE = frozenset({"role", "content"})
_CALL = frozenset({"type", "call_id", "name", "arguments"})
_CUSTOM_CALL = frozenset({"type", "call_id", "name", "input"})
_OUTPUT = frozenset({"type", "call_id", "output"})
_KNOWN = _MESSAGE | _CALL | _CUSTOM_CALL | _OUTPUT | {"id", "status", "summary", "encrypted_content", "phase"}
_TEXT = frozenset({"type", "text", "refusal"})
# How `model_dump()` spells a key that is a keyword in Python.
_ALIASES = {"async_": "async"}
_TEXTS = ("input_text", "output_text", "text")


def read_item(reader: Reader, item: Json) -> None:
    item = respell(item, _KNOWN)
    kind = text_at(item, "type") or ("item_reference" if item.keys() == {"id"} else "message")
    if kind == "message":
        _read_message(reader, item)
    elif kind in ("function_call_output", "custom_tool_call_output"):
        _read_output(reader, item)
    elif kind.removesuffix("_output") in CLIENT_CALLS and kind.endswith("_output"):
        call_id = id_at(item, "call_id") or id_at(item, "id")
        reader.stray(FORMAT, reader.result(call_id, "", _read_client_output(item)))
    elif kind.endswith(("_output", "_response")) and kind != "program_output":
        reader.begin("user", FORMAT, "item").parts.append(provider_part(FORMAT, kind, item, True))
    else:
        _read_reply_item(reader, _reply(reader), kind, item)


def read_prompt(reader: Reader, prompt: object) -> None:
    _read_message(reader, {"role": "system", "content": prompt})
    reader.drafts[-1].form = "instructions"


def _reply(reader: Reader) -> Draft:
    return reader.open_reply(FORMAT) or reader.begin("assistant", FORMAT)


def _read_reply_item(reader: Reader, draft: Draft, kind: str, item: Json) -> None:
    call_id, name = id_at(item, "call_id"), text_at(item, "name")
    if kind == "function_call":
        own = beside(item, _CALL, "arguments")
        keys = Wire(FORMAT, item=Item.of(own)) if own else None
        reader.add_call(draft, new_call(call_id, name, item.get("arguments"), wire=keys))
    elif kind == "custom_tool_call":
        keys = Wire(FORMAT, kind, item=Item.of(beside(item, _CUSTOM_CALL, "input")))
        reader.add_call(draft, new_call(call_id, name, {"input": text_at(item, "input")}, wire=keys))
    elif kind in CLIENT_CALLS:
        action = {key: item[key] for key in ("action", "actions", "operation") if item.get(key) is not None}
        keys = Wire(FORMAT, kind, rest(item, {"type", "call_id", *action}))
        reader.add_call(draft, new_call(call_id, kind.removesuffix("_call"), action, wire=keys))
    elif kind == "reasoning":
        blocks = [*as_list(item.get("summary"), '"summary"'), *as_list(item.get("content"), '"content"')]
        text = "\n\n".join(sole_text(as_object(block, "reasoning text")) for block in blocks)
        # Some servers and libraries have the text beside the summary.
        text = text or next((item[key] for key in ("text", "reasoning") if type(item.get(key)) is str), "")
        spelling = Wire(FORMAT, UNSTORED if UNSTORED in reader.modes else "", rest(item, {"type"}))
        draft.parts.append(ReasoningPart(text, spelling))
    elif kind == "program_output":
        draft.parts.append(ProviderPart(kind, Wire(FORMAT, "", freeze(item)), text_at(item, "result")))
    else:
        draft.parts.append(provider_part(FORMAT, kind, item, readable=kind.endswith(("_call", "program"))))


def _read_message(reader: Reader, item: Json) -> None:
    role, content = role_of(item, ("user", "assistant", "system", "developer")), item.get("content")
    keys, simple = beside(item, _MESSAGE, "content"), isinstance(content, str)
    blocks = _blocks(content)
    if role != "assistant":
        form = ("string" if simple else "blocks") + " developer" * (role == "developer")
        draft = reader.begin("user" if role == "user" else "system", FORMAT, form, keys)
        draft.parts += map(read_content, blocks)
    else:
        draft = _reply(reader)
        # The first text of an item carries the item's own keys.
        for index, block in enumerate(blocks):
            part = read_content(block)
            if isinstance(part, TextPart):
                form = "refusal" if block["type"] == "refusal" else "string" if simple else "output_text"
                # An empty list of annotations goes out in any case.
                own = rest(block, _TEXT if block.get("annotations") else _TEXT | {"annotations"})
                part = TextPart(part.text, Wire(FORMAT, form, own, None if index else Item.of(keys)))
            draft.parts.append(part)
        if not blocks or type(draft.parts[-len(blocks)]) is not TextPart:
            draft.set_aside({key: value for key, value in keys.items() if key not in _KNOWN})
    if not simple and any(block.get("type") in _wrong_types(role) for block in blocks):
        draft.note(rules.PART_TYPE)


def _wrong_types(role: str) -> tuple[str, ...]:
    return "text", "input_text" if role == "assistant" else "output_text"


def _blocks(content: object) -> list[Json]:
    return as_blocks(content, "a content part", "input_text")


def _read_output(reader: Reader, item: Json) -> None:
    output, call_id = item.get("output"), id_at(item, "call_id")
    body: str | tuple[Content, ...]
    if isinstance(output, list) and all(isinstance(one, dict) and "type" in one for one in output):
        body = tuple(as_returned(read_content(one)) for one in output)
    else:
        body = output if type(output) is str else as_text(freeze(output))
    result = Result(body, False, wire(FORMAT, beside(item, _OUTPUT, "output")))
    reader.stray(FORMAT, reader.result(call_id, "", result))
    if not isinstance(output, str) and isinstance(body, str):
        reader.drafts[-1].note(fixes.NULL_RESULT, call_id)


def read_lone_output(data: Json) -> Result | None:
    """A tool's data may have any type, but only such an item says which call it answers."""
    kind = str(data.get("type"))
    is_item = kind.endswith("_output") and kind.removesuffix("_output") in CLIENT_CALLS
    return _read_client_output(data) if is_item and (data.get("call_id") or data.get("id")) else None


def _read_client_output(item: Json) -> Result:
    """The item is kept whole for its own API, beside what other providers can read of it."""
    output = freeze(item.get("output"))
    spelling = Wire(FORMAT, text_at(item, "type"), freeze(item))
    if isinstance(output, dict) and isinstance(output.get("image_url"), str):
        image = media.file_at(output["image_url"], "image/png")
        if image.url == output["image_url"] and attachments.goes_outside(image):
            # A store keeps a large file once, so the item must not hold it too.
            spelling = replace(spelling, keys=freeze(item | {"output": output | {"image_url": ""}}))
        return Result((image,), False, spelling)
    return Result(as_text(output), item.get("status") == "failed", spelling)


def read_content(block: Json) -> Content:
    kind = text_at(block, "type")
    if kind in _TEXTS:
        keys = beside(block, {"type", "text", "annotations", "logprobs"}, "text")
        return TextPart(text_at(block, "text"), wire(FORMAT, keys))
    if kind == "refusal":
        expect_all_read(block, {"type"}, kind)
        return TextPart(text_at(block, "refusal"))
    if kind == "input_image":
        spelling = Wire(FORMAT, "", beside(block, {"type", "image_url"}, "image_url", "file_id"))
        url = text_at(block, "image_url")
        return (
            media.file_at(url, "image/*", wire=spelling) if url else FilePart("image/*", "", None, spelling)
        )
    if kind == "input_file":
        taken = {"type", "file_data", "file_url", "filename"}
        return read_file(block, Wire(FORMAT, "", beside(block, taken, "file_data", "file_url", "file_id")))
    if not kind:
        raise InvalidInput('a content part has no "type"')
    return provider_part(FORMAT, kind, block)


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    if response.get("store") is False:
        reader.modes |= {UNSTORED}
    draft = _reply(reader)
    items = [
        _cleaned(as_object(one, "an output item")) for one in as_list(response.get("output"), '"output"')
    ]
    hosted = {id_at(item, "call_id") for item in items if text_at(item, "type").endswith("_call_output")}
    refusal = ""
    for item in items:
        kind = text_at(item, "type") or "message"
        call_id = id_at(item, "call_id")
        is_x_search = kind == "custom_tool_call" and call_id.startswith("xs_call")
        if is_x_search or (kind.removesuffix("_output") in CLIENT_CALLS and call_id in hosted):
            # The provider has run it, so it is no call of ours.
            draft.parts.append(provider_part(FORMAT, kind, item, readable=True))
        elif kind == "message":
            if item.get("role", "assistant") != "assistant":
                raise InvalidInput("this is a history, not a reply; pass its `output` to replace()")
            content = [_cleaned(block) for block in _blocks(item.get("content"))]
            _read_message(reader, item | {"role": "assistant", "content": content})
            for block in content:
                refusal += text_at(block, "refusal")
        else:
            # llama.cpp calls a reply complete even when its token limit fell before the arguments.
            unfinished = not item.get("arguments") or item.get("status") in ("in_progress", "incomplete")
            if kind == "function_call" and unfinished:
                item["arguments"] = f"{text_at(item, 'arguments')}\u2026"
            _read_reply_item(reader, draft, kind, item)
    if not items:
        # Its `text` and `input` are those of its request.
        expect_nothing_said(response, {"output", "text", "input"}, "output")
    usage, status = object_at(response, "usage"), text_at(response, "status")
    cache = object_at(usage, "input_tokens_details")
    tokens = disjoint(
        count_at(usage, "input_tokens"),
        count_at(usage, "output_tokens"),
        count_at(object_at(usage, "output_tokens_details"), "reasoning_tokens"),
        count_at(cache, "cached_tokens"),
        count_at(cache, "cache_write_tokens"),
        count_at(usage, "total_tokens"),
    )
    stop = text_at(object_at(response, "incomplete_details"), "reason") or status
    cut = status in ("in_progress", "queued", "failed", "cancelled")
    return Ending(
        text_at(response, "model"),
        stop,
        tokens if usage else None,
        cut=cut,
        refused=bool(refusal),
        detail=refusal,
        cost=cost_in(usage),
        # A reply that was steered stopped where it was safe to.
        other_stop="" if stop == "steered" else status,
    )


def _cleaned(item: Json) -> Json:
    """R10: a request takes no key that only responses have, and needs a few even where they are null."""
    echoed = ("parsed", "parsed_arguments", "created_by")
    kept = {
        _ALIASES.get(key, key): value
        for key, value in item.items()
        if value is not None and key not in echoed
    }
    if kept.get("type") == "code_interpreter_call":
        return {"code": None, "outputs": None} | kept
    if kept.get("type") == "shell_call_output":
        kept["output"] = [
            _cleaned(as_object(one, "an output")) for one in as_list(kept.get("output"), '"output"')
        ]
    return kept
