"""What `useChat` has posted, cut down to what a client has the right to say."""

import re
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._ingest import json_text
from turnkeep._model import inline
from turnkeep._model.arguments import describe, expect_name, expect_text
from turnkeep._model.ids import expect_message_id, optional_message_id
from turnkeep._model.messages import Info, Message
from turnkeep._model.parts import FilePart, TextPart
from turnkeep._model.values import dumps, freeze
from turnkeep._wire import media
from turnkeep._wire.fields import Json, as_object

_TRIGGERS = ("submit-message", "regenerate-message")
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+*-]{1,127}", re.ASCII)


class Decision(NamedTuple):
    approval_id: str
    is_approved: bool
    reason: str | None


class Posted(NamedTuple):
    regenerates: bool
    # The message that is edited, made again or added to.
    named: str | None
    # The last message, if it is the user's.
    question: Message | None
    decisions: list[Decision]
    # If there is no question, how many steps the page has of the answer that it names.
    steps: int = 0


async def received(body: AsyncIterable[bytes], limit: int) -> bytes:
    data = bytearray()
    async for piece in body:
        _extend(data, piece, limit)
    return bytes(data)


def read_body(body: object, limit: int) -> Posted:
    found = as_object(_parsed(body, limit), "the body")
    trigger = expect_text(found.get("trigger") or _TRIGGERS[0], '"trigger"')[:40]
    regenerates = expect_name(trigger, _TRIGGERS, "trigger") == _TRIGGERS[1]
    named = optional_message_id(found.get("messageId"))
    # The SDK's guide has an application send the last message alone, under this key.
    listed = [found["message"]] if found.get("message") is not None else found.get("messages") or []
    messages = [as_object(one, "a message") for one in _list(listed, '"messages"')]
    if not messages and not regenerates:
        raise InvalidInput('the body has no message; useChat posts "messages", "trigger" and "messageId"')
    answers = [one for one in messages if one.get("role") == "assistant"]
    decisions = [decision for answer in answers for decision in _decisions_in(answer)]
    if not messages or messages[-1].get("role") == "assistant":
        answer = next((one for one in answers if one.get("id") == named), answers[-1] if answers else {})
        steps = sum(part.get("type") == "step-start" for part in _parts_of(answer))
        named = named if regenerates else named or optional_message_id(answer.get("id"))
        return Posted(regenerates, named, None, decisions, steps)
    if messages[-1].get("role") != "user":
        raise InvalidInput('the last message must have the role "user" or "assistant"')
    return Posted(regenerates, named, _question(messages[-1]), decisions)


def _parsed(body: Any, limit: int) -> object:
    if isinstance(body, Mapping):
        _expect_size(len(dumps(frozen := freeze(body))), limit)
        return frozen
    if hasattr(body, "read"):
        # To iterate over a file is to read it by lines, and JSON may be all one line.
        read = body.read
        body = iter(lambda: read(1 << 16) or None, None)
    if not isinstance(body, str | bytes | bytearray | Iterable):
        raise InvalidInput(f"the body must be bytes, text or a dict, not {describe(body)}")
    data = bytearray()
    for piece in [body] if isinstance(body, str | bytes | bytearray) else body:
        _extend(data, piece, limit)
    try:
        return json_text.parse(bytes(data), "what useChat posts")
    except InvalidInput as error:
        raise InvalidInput(f"the body: {error}") from None


def _extend(data: bytearray, piece: object, limit: int) -> None:
    if not isinstance(piece, str | bytes | bytearray):
        raise InvalidInput(f"the body must be an object, or its bytes, and this holds {describe(piece)}")
    _expect_size(len(data) + len(piece), limit)
    data += piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else piece
    _expect_size(len(data), limit)


def _expect_size(size: int, limit: int) -> None:
    if size > limit:
        raise InvalidInput(
            f"the body is over the limit of {limit:,} bytes; send smaller files, and only the last message"
        )


def _list(value: object, name: str) -> list[object]:
    if not isinstance(value, list):
        raise InvalidInput(f"{name} must be a list, not {describe(value)}")
    return value


def _parts_of(message: Json) -> list[Json]:
    return [as_object(part, "a part") for part in _list(message.get("parts", []), '"parts"')]


def _decisions_in(answer: Json) -> Iterator[Decision]:
    for part in _parts_of(answer):
        if part.get("state") == "approval-responded":
            approval = as_object(part.get("approval"), '"approval"')
            if not isinstance(approved := approval.get("approved"), bool):
                raise InvalidInput(f'"approved" must be true or false, not {describe(approved)}')
            reason = None if approval.get("reason") is None else expect_text(approval["reason"], '"reason"')
            yield Decision(expect_text(approval.get("id"), "an approval's id"), approved, reason)


def _question(message: Json) -> Message:
    parts: list[TextPart | FilePart] = []
    for part in _parts_of(message):
        kind = expect_text(part.get("type"), "a part's type")
        if kind == "file":
            parts.append(_file(part))
        elif kind == "text":
            parts += [TextPart(text)] if (text := expect_text(part.get("text"), '"text"')) else []
        # As in the SDK, a data part is the page's own, and no model sees it.
        elif not kind.startswith("data-"):
            raise InvalidInput(f"a user's message may have text and files, but no {kind[:40]!r} part")
    if not any(type(part) is not TextPart or part.text.strip() for part in parts):
        raise InvalidInput('the message is empty; it needs text or a file in its "parts"')
    return Message(Info(expect_message_id(message.get("id")), "user"), tuple(parts))


def _file(part: Json) -> FilePart:
    url, mime = expect_text(part.get("url"), "a file's url"), expect_text(part.get("mediaType"), "mediaType")
    name = None if part.get("filename") is None else expect_text(part["filename"], "filename")
    file = FilePart(
        mime.partition(";")[0].strip().lower() or media.guess_type(name, media.UNKNOWN), url, name
    )
    if not _MEDIA_TYPE.fullmatch(file.mime):
        raise InvalidInput(f'{file.mime[:40]!r} is not a media type, such as "image/png"')
    if inline.is_inline(file):
        if not inline.decode(content := inline.payload(file)):
            raise InvalidInput("a file is empty, or its data URL is not valid")
        return media.inline_file(file.mime, content, name)
    # A provider would open any other kind of address with the application's own rights.
    if not (url.startswith("https://") and media.is_on_web(file)):
        raise InvalidInput("a file must be a data URL, or a public https:// address")
    return file
