"""What callers hand in for one message: a string, wire blocks, a wire dict or an SDK object."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect
from turnkeep._ingest.reply import read_reply, settle
from turnkeep._ingest.result import content_of_value
from turnkeep._ingest.saved_items import ended_messages, read_saved
from turnkeep._model.arguments import expect_text
from turnkeep._model.calls import is_copy, new_call, with_open_calls
from turnkeep._model.codec import checked, checked_part
from turnkeep._model.messages import EPHEMERAL, Info, Message, Role
from turnkeep._model.parts import Part, TextPart, ToolCall, ToolPart
from turnkeep._model.values import freeze
from turnkeep._providers.registry import FOR_PLAIN_BLOCKS, FOR_PLAIN_MESSAGES, PROVIDERS
from turnkeep._transcripts.common.not_read import refuse_by_name
from turnkeep._wire.ending import failure_in
from turnkeep._wire.fields import Json, as_list, as_object, at, id_at, respell, some_keys, text_at
from turnkeep._wire.reader import Reader

_PARTS = get_args(Part)
_MESSAGE = frozenset({"role", "content", "parts", "tool_calls"})
_PLAIN_CALL = frozenset({"type", "id", "name", "input"})


def user_message(content: object) -> Message:
    if isinstance(content, str):
        return Message(Info("", "user"), (TextPart(freeze(content)),))
    if content is None:
        raise InvalidInput("a user message needs content: a string, or content blocks")
    return _message(content, "user")


def ephemeral_message(content: object) -> Message | None:
    """None if there is nothing to send."""
    if content is None or (isinstance(content, str | list | tuple) and not content):
        return None
    with at("ephemeral"):
        message = user_message(content)
    return Message(Info(EPHEMERAL, "user", message.info.origin), message.parts)


def assistant_message(
    content: object, tool_calls: object = (), modes: frozenset[str] = frozenset()
) -> Message:
    """`modes` are those of the request that it answers."""
    if content is None or isinstance(content, str):
        message = Message(Info("", "assistant"), (TextPart(freeze(content)),) if content else ())
    else:
        message = _response(content, modes) or _message(content, "assistant")
    parts = list(message.parts)
    for call in as_list(tool_calls, "tool_calls"):
        part = _call(call)
        if not any(type(other) is ToolPart and other.call_id and is_copy(part, other) for other in parts):
            parts.append(part)
    settled = message.info.finish or message.info.error or isinstance(content, Message)
    if settled and len(parts) == len(message.parts):
        return message
    return settle(replace(message, parts=tuple(parts)), "pending")


def _response(content: object, modes: frozenset[str]) -> Message | None:
    """Reads a provider's whole response. Returns None for a mere message or blocks."""
    first = content[0] if isinstance(content, list | tuple) and content else None
    if not isinstance(first, (str, bytes, type(None), *_PARTS)):
        entry = detect.as_entry(first, "content")
        if not detect.transcript_of(entry) and detect.of_event(entry):
            raise InvalidInput(
                "these are a stream's events; record() takes them, and run() an iterator of them"
            )
    if isinstance(content, (Message, list, tuple, *_PARTS)):
        return None
    found = detect.as_entry(content)
    if detect.transcript_of(found):
        return None
    if provider := detect.of_response(found):
        return read_reply(provider, found, found is not content, modes=modes)
    if cause := failure_in(found):
        raise InvalidInput(f"this is a provider's error, not a reply; pass it to recover(). It says: {cause}")
    refuse_by_name(found)
    if "error" in found:
        raise InvalidInput(f"not a response of any known provider; its keys are: {some_keys(found)}")
    return None


def _message(content: object, role: Role) -> Message:
    if isinstance(content, Message):
        # A call that a session holds may be started there.
        message = checked(content)
        messages = [with_open_calls(message, "running") if message.info.session_id else message]
    else:
        reader = Reader()
        items, index = content if isinstance(content, list | tuple) else [content], 0
        while index < len(items):
            index = _read(reader, items, index, role)
        messages = ended_messages(reader, "pending") or [Message(Info("", role), ())]
    if wrong := next((message.role for message in messages if message.role != role), None):
        raise InvalidInput(f"expected a message from the {role}, but its role is {wrong!r}")
    if len(messages) == 1:
        return messages[0]
    # Blocks are read one at a time, and the most telling of them names the format.
    spelled = [message for message in messages if message.info.origin.format]
    telling = next((one for one in spelled if any(type(p) is not TextPart for p in one.parts)), messages[0])
    return replace(telling, parts=tuple(part for message in messages for part in message.parts))


def _read(reader: Reader, items: Sequence[Any], index: int, role: Role) -> int:
    """Returns the index of the next item to read."""
    if isinstance(item := items[index], (str, bytes, *_PARTS)):
        reader.adopt(Message(Info("", role), (content_of_value(item),)))
        return index + 1
    # A list here is never a message, though a library may take it for one in a history.
    entry = (as_object if isinstance(item, list | tuple) else detect.as_entry)(item, "content")
    is_block = "type" in entry and entry.keys().isdisjoint(("role", "content"))
    for whole in (entry, {"role": role} | ({"content": [entry]} if is_block else entry)):
        if transcript := detect.transcript_of(whole):
            return read_saved(reader, transcript, whole, items, index + 1)
    _read_providers(reader, item, entry, role)
    return index + 1


def _read_providers(reader: Reader, item: object, entry: Json, role: Role) -> None:
    found = respell(entry, _MESSAGE)
    if found is not item and not isinstance(item, Mapping):
        found = {
            key: value for key, value in freeze(found).items() if key not in ("parsed_output", "annotations")
        }
    if not _read_whole(reader, found, role):
        provider = detect.of_block(found) or (FOR_PLAIN_BLOCKS if found.get("type") else None)
        if provider is None:
            raise InvalidInput(
                f"not a message or a content block; its keys are: {some_keys(found)}. Send data as JSON text"
            )
        provider.read.item(reader, {"role": role, provider.body.content_key: [found]})


def _read_whole(reader: Reader, item: Json, role: Role) -> bool:
    """Reads an item that is a whole entry. Returns False, and reads nothing, if it is only a block."""
    if "role" in item or (not item.get("type") and not item.keys().isdisjoint(_MESSAGE)):
        whole = {"role": role} | item
        (detect.provider_of(whole) or FOR_PLAIN_MESSAGES).read.item(reader, whole)
        return True
    for provider in PROVIDERS.values():
        if provider.signs.stands_alone(item, role):
            provider.read.item(reader, item)
            return True
    return False


def _call(call: object) -> ToolPart:
    if isinstance(call, ToolCall):
        return new_call(expect_text(call.id, "id"), expect_text(call.name, "name"), call.input, "pending")
    if isinstance(call, ToolPart):
        return checked_part(call)
    found = as_object(call, "a tool call")
    for provider in PROVIDERS.values():
        if (part := provider.read.call(found)) is not None:
            return part
    if found.keys() <= _PLAIN_CALL or ("name" in found and "type" not in found):
        arguments = next((found[key] for key in ("input", "arguments", "args") if key in found), None)
        if not (name := text_at(found, "name")):
            raise InvalidInput('a tool call needs a "name"')
        return new_call(id_at(found, "call_id") or id_at(found, "id"), name, arguments, "pending")
    parts = _message(call, "assistant").parts
    if len(parts) != 1 or not isinstance(parts[0], ToolPart):
        raise InvalidInput('not a tool call; give an "id", a "name" and an "input"')
    return parts[0]
