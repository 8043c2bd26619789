"""An OpenCode export, into the model."""

from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import codec
from turnkeep._model.calls import result_of, with_open_calls
from turnkeep._model.messages import Message, with_info
from turnkeep._model.origin import NO_ORIGIN, Origin, Spelling
from turnkeep._model.parts import ReasoningPart, TextPart, ToolPart, UnknownPart
from turnkeep._model.setup import Setup, system_messages
from turnkeep._model.values import EMPTY, freeze
from turnkeep._providers import anthropic, openai_chat
from turnkeep._providers.profiles import issuer_of
from turnkeep._providers.registry import PROVIDERS
from turnkeep._providers.tool_definitions import take_tools
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.fields import Json, as_list, as_object, at, object_at, respell, text_at
from turnkeep._wire.unread_keys import beside, expect_nothing_said

FORMAT = "opencode"
# The key in a session's `metadata` that holds what OpenCode has no place for.
OURS = "turnkeep"
_UNSPOKEN = ("step-start", "snapshot", "patch", "agent", "retry", "subtask")


class Export(NamedTuple):
    """The first `standing` messages are in force. `stub` is what a revert leaves of the next, if anything."""

    info: Json
    setup: Setup
    messages: list[Message]
    standing: int
    stub: Message | None

    @property
    def in_force(self) -> list[Message]:
        return self.messages[: self.standing] + ([self.stub] if self.stub else [])


def read_message(data: Json, session: str | None = None) -> Message:
    """`session` is OpenCode's id for the message's session, the only one in which it may keep its ids."""
    try:
        message = codec.from_json(freeze(data))
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    for index, part in enumerate(message.parts):
        # The codec takes any part of a type that it does not know.
        if type(part) is UnknownPart and "id" in (part.extra or EMPTY):
            raise InvalidInput(f'parts[{index}]: "id" must be a string')
    _expect_understood(data, message)
    if message.info.origin is NO_ORIGIN:
        issuer = issuer_of(openai_chat.PROVIDER.name, message.model or None)
        spelling = Spelling(_spoken_format(message), freeze({"sessionID": session}) if session else EMPTY)
        message = with_info(message, origin=Origin(FORMAT, issuer, spelling))
    return with_open_calls(message, "running")


def _expect_understood(data: Json, message: Message) -> None:
    """Unknown keys and parts are carried through, but they must not stand in for what a message says."""
    if message.extra:
        beside(data, {"info", "parts"}, "parts")
    if message.info.extra and not message.parts:
        expect_nothing_said(message.info.extra, set(), "parts")
    for index, part in enumerate(message.parts):
        with at(f"parts[{index}]"):
            if type(part) is TextPart and part.extra:
                beside({**part.extra, "text": part.text}, set(), "text")
            elif type(part) is ToolPart and part.answered and (extra := part.state.extra):
                beside({**extra, "output": result_of(part.state).text}, {"raw"}, "output")
            elif type(part) is UnknownPart and part.kind not in _UNSPOKEN and not message.text:
                expect_nothing_said(part.extra or EMPTY, set(), "text")


def _spoken_format(message: Message) -> str:
    """The wire format that a reply's reasoning came in, and so can go back in."""
    thoughts = [part for part in message.parts if type(part) is ReasoningPart]
    for format, provider in PROVIDERS.items():
        if provider.writer.signs_reasoning and any(seal_of(part, format) for part in thoughts):
            return format
    if not thoughts or not message.model or any(part.metadata for part in thoughts):
        return ""
    if message.info.provider_id == "anthropic":
        return anthropic.PROVIDER.name
    return "" if message.info.provider_id in ("google", "openai") else openai_chat.PROVIDER.name


def _read_info(export: Json) -> Json:
    info = object_at(export, "info")
    with at("info"):
        header: Json = freeze(info)
        for key in ("time", "revert", "metadata"):
            object_at(header, key)
        for key in ("id", "title"):
            text_at(header, key)
    return header


def read_export(export: Json) -> Export:
    export = respell(export, frozenset({"messages"}))
    info = _read_info(export)
    if export.get("messages") is None:
        raise InvalidInput('an export from OpenCode has "info" and "messages", but this has no "messages"')
    expect_nothing_said(export, {"messages"}, "messages")
    messages = []
    for index, item in enumerate(as_list(export["messages"], '"messages"')):
        with at(f"messages[{index}]"):
            messages.append(read_message(as_object(item, "a message"), info.get("id")))
    with at("info.metadata"):
        # A session that began in Turnkeep has a system prompt and tools.
        notes = our_notes(info)
        setup = Setup(system_messages(notes.get("system_prompt")), take_tools(notes.get("tools")))
    return Export(info, setup, messages, *_standing(messages, object_at(info, "revert")))


def _standing(messages: list[Message], revert: Json) -> tuple[int, Message | None]:
    for standing, message in enumerate(messages):
        if message.id == revert.get("messageID"):
            ids = [part.id for part in message.parts]
            kept = ids.index(revert["partID"]) if revert.get("partID") in ids else 0
            return standing, replace(message, parts=message.parts[:kept]) if kept else None
    return len(messages), None


def our_notes(info: Json) -> Json:
    return object_at(object_at(info, "metadata"), OURS)
