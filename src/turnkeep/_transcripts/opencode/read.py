"""An OpenCode export, into the model."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import codec
from turnkeep._model.calls import with_open_calls
from turnkeep._model.messages import NO_ORIGIN, Message, Origin, with_info
from turnkeep._model.parts import ReasoningPart, UnknownPart
from turnkeep._model.setup import Setup, system_messages
from turnkeep._model.values import EMPTY, freeze
from turnkeep._providers.tool_definitions import take_tools
from turnkeep._wire.families.by_name import Profile
from turnkeep._wire.families.claude_thinking import BINDING_FORMATS, seal_of
from turnkeep._wire.fields import Json, as_list, as_object, object_at, text_at
from turnkeep._wire.names import ANTHROPIC, CHAT, OPENCODE

# The key in a session's `metadata` that holds what OpenCode has no place for.
OURS = "turnkeep"


class Export(NamedTuple):
    """The first `standing` messages are in force. `stub` is what a revert leaves of the next, if anything."""

    messages: list[Message]
    standing: int
    stub: Message | None


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Says where in the file bad input is."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None


def read_message(data: Json, session: str | None = None) -> Message:
    """`session` is OpenCode's id for the session that it is in. In no other may it have the same ids."""
    try:
        message = codec.from_json(freeze(data))
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    for index, part in enumerate(message.parts):
        # The codec takes any part of a type that it does not know.
        if type(part) is UnknownPart and "id" in (part.extra or EMPTY):
            raise InvalidInput(f'parts[{index}]: "id" must be a string')
    if message.info.origin is NO_ORIGIN:
        issuer = Profile.of(CHAT, message.model).issuer if message.model else ""
        keys = freeze({"sessionID": session}) if session else EMPTY
        message = with_info(message, origin=Origin(OPENCODE, issuer or "", _spoken_format(message), keys))
    return with_open_calls(message, "running")


def _spoken_format(message: Message) -> str:
    """The wire format that a reply's reasoning came in, and so can go back in."""
    thoughts = [part for part in message.parts if type(part) is ReasoningPart]
    for format in BINDING_FORMATS:
        if any(seal_of(part, format) for part in thoughts):
            return format
    if not thoughts or not message.model or any(part.metadata for part in thoughts):
        return ""
    provider = message.info.provider_id or ""
    return ANTHROPIC if provider == ANTHROPIC else "" if provider in ("google", "openai") else CHAT


def read_header(export: Json) -> Json:
    info = object_at(export, "info")
    with at("info"):
        header: Json = freeze(info)
        for key in ("time", "revert", "metadata"):
            object_at(header, key)
        for key in ("id", "title"):
            text_at(header, key)
    return header


def read_all(export: Json) -> Export:
    header = read_header(export)
    revert = object_at(header, "revert")
    if export.get("messages") is None:
        raise InvalidInput('an export from OpenCode has "info" and "messages", but this has no "messages"')
    messages = []
    for index, item in enumerate(as_list(export["messages"], '"messages"')):
        with at(f"messages[{index}]"):
            messages.append(read_message(as_object(item, "a message"), header.get("id")))
    for standing, message in enumerate(messages):
        if message.id == revert.get("messageID"):
            ids = [part.id for part in message.parts]
            kept = ids.index(revert["partID"]) if revert.get("partID") in ids else 0
            return Export(messages, standing, replace(message, parts=message.parts[:kept]) if kept else None)
    return Export(messages, len(messages), None)


def our_notes(export: Json) -> Json:
    return object_at(object_at(object_at(export, "info"), "metadata"), OURS)


def read_export(export: Json) -> tuple[list[Message], Setup]:
    """The messages in force, and the system prompt and tools of a session that began in Turnkeep."""
    messages, standing, stub = read_all(export)
    with at("info.metadata"):
        notes = our_notes(export)
        setup = Setup(system_messages(notes.get("system_prompt")), take_tools(notes.get("tools")))
    return messages[:standing] + ([stub] if stub else []), setup
