"""Reading a whole history: a request body, or a list of messages in any format."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect as detection
from turnkeep._ingest.reply import name_calls, read_reply
from turnkeep._model import codec
from turnkeep._model.messages import Info, Message, with_origin
from turnkeep._model.parts import TextPart
from turnkeep._model.setup import Setup
from turnkeep._model.values import describe, freeze
from turnkeep._providers.openai_chat.plain import read_plain
from turnkeep._providers.registry import REGISTRY
from turnkeep._providers.tool_definitions import take_tools
from turnkeep._transcripts.opencode import read as opencode
from turnkeep._wire.families import claude_thinking as binding
from turnkeep._wire.families.by_name import Profile
from turnkeep._wire.fields import Json, as_object, object_at, respell
from turnkeep._wire.names import BEDROCK, CHAT, GEMINI, OPENCODE, RESPONSES
from turnkeep._wire.reader import Reader

_BODY = frozenset(
    {"messages", "input", "contents", "system", "instructions", "systemInstruction", "config", "tools"}
    | {"toolConfig", "model", "modelId", "store", "functions"}
)
_ROLE_KEYS = frozenset({"role", "content"})


class Source(NamedTuple):
    """A history as it was read. `body` is the request that held it, if there was one."""

    messages: list[Message]
    setup: Setup
    format: str
    model: str | None
    body: Json


def read_history(source: object, format: str | None = None) -> Source:
    body = _body(source)
    found = detection.format_of_body(body)
    if (format or found) == OPENCODE:
        messages, setup = opencode.read_export(body)
        return Source(messages, setup, OPENCODE, None, body)
    key = next((key for key in ("messages", "input", "contents") if body.get(key) is not None), None)
    if key is None:
        keys = ", ".join(map(str, list(body)[:6])) or "none"
        raise InvalidInput(
            f'not a history: expected "messages", "input" or "contents", but the keys are: {keys}'
        )
    items = [body[key]] if key != "messages" and not isinstance(body[key], list | tuple) else body[key]
    if not isinstance(items, Sequence) or isinstance(items, str | bytes):
        raise InvalidInput(f'"{key}" must be a list of messages, not {describe(items)}')
    if found is None and (found := _first_format(items, key)) == RESPONSES and format is None:
        _expect_known_item(items)
    if format is not None and found not in (None, format) and {found, format} != {BEDROCK, GEMINI}:
        raise InvalidInput(f"this history is in the {found} format, not in {format}; leave the format out")
    format = format or found or detection.guess_format(body)
    if format == OPENCODE:
        return read_history({"info": {}, "messages": items})
    model = next(
        (name for key in ("model", "modelId") if isinstance(name := body.get(key), str) and name), None
    )
    prompt = read_prompt(_setting(body, REGISTRY[format].system_key), format)
    issuer = Profile.of(format, model).issuer or ""
    if format == CHAT and (plain := read_plain(items, key, issuer)) is not None:
        messages = plain
    else:
        reader = Reader(stores_items=body.get("store") is not False)
        _read_items(reader, items, key, format)
        messages = [name_calls(one, index) for index, one in enumerate(reader.messages(issuer))]
    leading = next((index for index, one in enumerate(messages) if one.role != "system"), len(messages))
    setup = Setup((*prompt, *messages[:leading]), take_tools(_tools(body)))
    messages = messages[leading:]
    if format in binding.BINDING_FORMATS:
        head = binding.head_digest(setup) if isinstance(source, Mapping) and (model or prompt) else ""
        messages = _bound(messages, items, key, head)
    return Source(messages, setup, format, model, body)


def _body(source: object) -> Json:
    if isinstance(source, Sequence) and not isinstance(source, str | bytes):
        return {"messages": source}
    if not isinstance(source, Mapping):
        raise InvalidInput(
            f"not a history: expected a request body or a list of messages, not {describe(source)}"
        )
    body = respell(dict(source), _BODY)
    # A file of JSON Lines with one line holds a single message.
    single = "role" in respell(body, _ROLE_KEYS) or "parts" in body
    return {"messages": [source]} if single else body


def _setting(body: Json, key: str) -> Any:
    """Gemini's SDK takes in `config` what its REST API takes at the top."""
    return body.get(key) or respell(object_at(body, "config"), _BODY).get(key)


def _tools(body: Json) -> Any:
    return _setting(body, "tools") or object_at(body, "toolConfig").get("tools") or body.get("functions")


def _first_format(items: Sequence[Any], key: str) -> str | None:
    for index, item in enumerate(items):
        if not isinstance(item, str | Message):
            try:
                found = as_object(item, "a message")
                whole = "role" not in found or "stop_reason" in found
                format = (whole and detection.format_of_response(found)) or detection.format_of_item(found)
            except InvalidInput as error:
                raise InvalidInput(f"{key}[{index}]: {error}") from None
            if format is not None:
                return format
    return None


def _expect_known_item(items: Sequence[Any]) -> None:
    if all(isinstance(item, dict) and not detection.is_known_item(item) for item in items):
        kind = str(respell(items[0], frozenset({"type"}))["type"])[:40]
        raise InvalidInput(f'not a history: nothing in it has a "role", and no format has the type {kind!r}')


def _read_items(reader: Reader, items: Sequence[Any], key: str, format: str) -> None:
    read_item = REGISTRY[format].read_item
    for index, item in enumerate(items):
        reader.place = f"{key}[{index}]"
        try:
            if (
                type(item) is dict
                and format == CHAT
                and type(item.get("content", 0)) is str
                and "role" in item
            ):
                read_item(reader, item)
            elif isinstance(item, Message):
                reader.adopt(codec.checked(item))
            elif isinstance(item, str):
                reader.adopt(Message(Info(reader.place, "user"), (TextPart(freeze(item)),)))
            else:
                _read_any(reader, item, format)
        except InvalidInput as error:
            raise InvalidInput(f"{reader.place}: {error}") from None


def _read_any(reader: Reader, item: object, format: str) -> None:
    """Histories that went through several providers are often in several formats."""
    found = as_object(item, "a message")
    if (len(found) > 2 or "role" not in found) and detection.format_of_response(found) is not None:
        reader.adopt(read_reply(item, reader.place, status="running"))
        return
    own = detection.format_of_item(found) or (CHAT if format == GEMINI and "content" in found else format)
    if own == OPENCODE:
        reader.adopt(opencode.read_message(found))
    else:
        REGISTRY[own].read_item(reader, found if found is item else freeze(found))


def read_prompt(prompt: object, format: str) -> tuple[Message, ...]:
    """A system prompt in a format's own spelling."""
    if not prompt:
        return ()
    reader = Reader()
    reader.place = "system"
    try:
        if format == GEMINI:
            content = prompt if isinstance(prompt, str | list) else as_object(prompt, "it")
            parts = content.get("parts", content) if isinstance(content, dict) else content
            REGISTRY[format].read_item(reader, {"role": "system", "parts": parts})
        else:
            REGISTRY[format].read_item(reader, {"role": "system", "content": prompt})
    except InvalidInput as error:
        raise InvalidInput(f"the system prompt: {error}") from None
    (message,) = reader.messages()
    return (with_origin(message, form="instructions") if format == RESPONSES else message,)


def _bound(messages: list[Message], items: Sequence[Any], key: str, head: str) -> list[Message]:
    """Takes it that signed reasoning followed what stands before it in the source."""
    digest, digested = "", 0
    bound = []
    for message in messages:
        if message.id.startswith(f"{key}[") and not message.info.origin.prefix and binding.is_sealed(message):
            index = int(message.id[len(key) + 1 : -1])
            turns = [freeze(item) for item in items[digested:index] if not isinstance(item, Message | str)]
            spoken = [respell(turn, _ROLE_KEYS) for turn in turns]
            if not digest:
                spoken = list(itertools.dropwhile(lambda turn: turn.get("role") == "system", spoken))
            digest, digested = binding.extend(digest, spoken), index
            message = with_origin(message, head=head, prefix=digest or "empty")
        bound.append(message)
    return bound


def adopted(messages: list[Message], setup: Setup) -> list[Message]:
    """Binds reasoning that came in a bare list to the system prompt and tools that it now has."""
    head = binding.head_digest(setup)
    return [
        with_origin(message, head=head)
        if message.info.origin.prefix and not message.info.origin.head
        else message
        for message in messages
    ]
