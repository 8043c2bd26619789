"""What callers hand in for one message or result: a string, wire blocks, a wire dict or an SDK object."""

from collections.abc import Mapping
from typing import Any, get_args

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect as detection
from turnkeep._ingest.reply import read_reply, settle
from turnkeep._model.calls import is_copy, new_call, with_open_calls
from turnkeep._model.codec import checked, checked_part
from turnkeep._model.messages import Info, Message, Role
from turnkeep._model.parts import Content, Part, Result, TextPart, ToolCall, ToolPart
from turnkeep._model.values import expect_text, freeze, to_text
from turnkeep._providers.openai_chat.read import read_call
from turnkeep._providers.openai_responses.read import CLIENT_CALLS, read_client_output
from turnkeep._providers.registry import REGISTRY
from turnkeep._transcripts.opencode import read as opencode
from turnkeep._wire import media
from turnkeep._wire.accumulator import Ending
from turnkeep._wire.fields import Json, as_list, as_object, id_at, respell, text_at
from turnkeep._wire.names import ANTHROPIC, CHAT, GEMINI, OPENCODE, RESPONSES
from turnkeep._wire.reader import Reader

_PARTS = get_args(Part)
_MESSAGE = frozenset({"role", "content", "parts", "tool_calls"})
_ITEMS = ("message", "reasoning", "function_call", "custom_tool_call", "function_call_output")
# The keys that make a dict a content block, as opposed to a tool's data that happens to have a "type".
_RESULT_BLOCKS = {
    "text": {"text"},
    "input_text": {"text"},
    "image": {"source", "mimeType"},
    "document": {"source"},
    "search_result": {"source"},
    "tool_reference": {"tool_name"},
    "image_url": {"image_url"},
    "input_audio": {"input_audio"},
    "input_image": {"image_url", "file_id"},
    "input_file": {"file_data", "file_id", "file_url"},
}


def user_message(content: object) -> Message:
    if isinstance(content, str):
        return Message(Info("", "user"), (TextPart(freeze(content)),))
    if content is None:
        raise InvalidInput("a user message needs content: a string, or content blocks")
    return _message(content, "user")


def assistant_message(content: object, tool_calls: object = (), stores_items: bool = True) -> Message:
    if content is None or isinstance(content, str):
        message = Message(Info("", "assistant"), (TextPart(freeze(content)),) if content else ())
    elif _is_response(content):
        message = read_reply(content, "", stores_items=stores_items)
    else:
        message = _message(content, "assistant")
    parts = list(message.parts)
    for call in as_list(tool_calls, "tool_calls"):
        part = _call(call)
        if not any(type(other) is ToolPart and other.call_id and is_copy(part, other) for other in parts):
            parts.append(part)
    settled = message.info.finish or message.info.error or isinstance(content, Message)
    if settled and len(parts) == len(message.parts):
        return message
    return settle(replace(message, parts=tuple(parts)), "pending", Ending())


def _is_response(content: object) -> bool:
    first = content[0] if isinstance(content, list | tuple) and content else None
    if not isinstance(first, (str, bytes, type(None), *_PARTS)) and detection.format_of_event(
        as_object(first, "content")
    ):
        raise InvalidInput("these are a stream's events; record() takes them, and run() an iterator of them")
    if isinstance(content, (Message, list, tuple, *_PARTS)):
        return False
    found = as_object(content, "a message")
    return detection.format_of_response(found) is not None or "error" in found


def _message(content: object, role: Role) -> Message:
    if isinstance(content, Message):
        # A call that a session holds may be started there.
        message = checked(content)
        messages = [with_open_calls(message, "running") if message.info.session_id else message]
    else:
        reader = Reader()
        for item in content if isinstance(content, list | tuple) else [content]:
            _read(reader, item, role)
        messages = reader.messages() or [Message(Info("", role), ())]
    if wrong := next((message.role for message in messages if message.role != role), None):
        raise InvalidInput(f"expected a message from the {role}, but its role is {wrong!r}")
    if len(messages) == 1:
        return messages[0]
    # Blocks are read one at a time, and the most telling of them names the format.
    spelled = [message for message in messages if message.info.origin.format]
    telling = next((one for one in spelled if any(type(p) is not TextPart for p in one.parts)), messages[0])
    return replace(telling, parts=tuple(part for message in messages for part in message.parts))


def _read(reader: Reader, item: object, role: Role) -> None:
    if isinstance(item, (str, bytes, *_PARTS)):
        reader.adopt(Message(Info("", role), (_content(item),)))
        return
    found = respell(as_object(item, "content"), _MESSAGE)
    if found is not item and not isinstance(item, Mapping):
        found = {
            key: value for key, value in freeze(found).items() if key not in ("parsed_output", "annotations")
        }
    kind = found.get("type")
    if "info" in found and detection.format_of_item(found) == OPENCODE:
        reader.adopt(opencode.read_message(found))
    elif "role" in found or kind in _ITEMS or (not kind and not found.keys().isdisjoint(_MESSAGE)):
        whole = found if "role" in found or kind else found | {"role": role}
        REGISTRY[detection.format_of_item(whole) or CHAT].read_item(reader, whole)
    elif role == "assistant" and str(kind).endswith("_call"):
        REGISTRY[RESPONSES].read_item(reader, found)
    else:
        format = detection.format_of_block(found) or (ANTHROPIC if kind else None)
        if format is None:
            keys = ", ".join(map(str, list(found)[:6])) or "none"
            raise InvalidInput(
                f"not a message or a content block; its keys are: {keys}. Send data as JSON text"
            )
        REGISTRY[format].read_item(
            reader, {"role": role, "parts" if format == GEMINI else "content": [found]}
        )


def _image(data: bytes) -> Content:
    seen = media.sniff(data)
    if seen is None and not data.startswith(b"%PDF"):
        raise InvalidInput("these bytes are not a PNG, JPEG, GIF, WebP or PDF file; decode text first")
    return media.inline_file(seen[0] if seen else media.PDF, freeze(data))


def _call(call: object) -> ToolPart:
    if isinstance(call, ToolCall):
        return new_call(expect_text(call.id, "id"), expect_text(call.name, "name"), call.input, "pending")
    if isinstance(call, ToolPart):
        return checked_part(call)
    found = as_object(call, "a tool call")
    if "function" in found or "custom" in found:
        return read_call(found)
    if found.keys() <= _PLAIN_CALL or ("name" in found and "type" not in found):
        arguments = next((found[key] for key in ("input", "arguments", "args") if key in found), None)
        if not (name := text_at(found, "name")):
            raise InvalidInput('a tool call needs a "name"')
        return new_call(id_at(found, "call_id") or id_at(found, "id"), name, arguments, "pending")
    parts = _message(call, "assistant").parts
    if len(parts) != 1 or not isinstance(parts[0], ToolPart):
        raise InvalidInput('not a tool call; give an "id", a "name" and an "input"')
    return parts[0]


_PLAIN_CALL = frozenset({"type", "id", "name", "input"})


def tool_result(output: object, is_error: bool) -> Result:
    """Text stays text, content blocks stay blocks, and any other data becomes JSON text."""
    if type(output) is str:
        return Result(output, bool(is_error))
    if isinstance(output, BaseException):
        return Result(f"{type(output).__name__}: {output}", True)
    items = list(output) if isinstance(output, list | tuple) else [output]
    plain = [item if isinstance(item, (bytes, *get_args(Content))) else freeze(item) for item in items]
    if plain and not all(isinstance(item, str) for item in plain) and all(map(_is_content, plain)):
        return Result(tuple(map(_content, plain)), bool(is_error))
    value = freeze(output)
    if isinstance(value, dict) and str(value.get("type")).removesuffix("_output") in CLIENT_CALLS:
        return read_client_output(value)
    return Result(
        value if isinstance(value, str) else "" if value is None else to_text(value), bool(is_error)
    )


def _is_content(item: Any) -> bool:
    if not isinstance(item, dict):
        return isinstance(item, (str, bytes, *get_args(Content)))
    if isinstance(kind := item.get("type"), str):
        only_text = kind != "text" or item.keys() <= {
            "type",
            "text",
            "cache_control",
            "citations",
            "annotations",
        }
        return only_text and not item.keys().isdisjoint(_RESULT_BLOCKS.get(kind, ()))
    files = ("inlineData", "inline_data", "image", "document")
    data: Json = next((item[key] for key in files if len(item) == 1 and isinstance(item.get(key), dict)), {})
    return "data" in data or {"format", "source"} <= data.keys()


def _content(item: Any) -> Content:
    if isinstance(item, str | bytes):
        return TextPart(freeze(item)) if isinstance(item, str) else _image(item)
    if not isinstance(item, dict):
        part: Content = checked_part(item)
        return part
    if "mimeType" in item:
        # An image as the Model Context Protocol has it.
        return media.inline_file(text_at(item, "mimeType"), text_at(item, "data"))
    return REGISTRY[detection.format_of_block(item) or ANTHROPIC].read_content(item)
