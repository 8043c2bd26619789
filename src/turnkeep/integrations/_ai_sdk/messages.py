"""Stored messages as UI messages. An answer is one of those, with a step for each of its replies."""

from collections.abc import Iterable, Iterator

from turnkeep._errors import InvalidInput
from turnkeep._model.answer import opens_answer
from turnkeep._model.messages import Message, is_from_user, is_reply, passages
from turnkeep._model.parts import FilePart, ReasoningPart, TextPart, ToolPart
from turnkeep._model.values import describe
from turnkeep._wire import media
from turnkeep._wire.fields import Json
from turnkeep._wire.sources import sources_of
from turnkeep.integrations._ai_sdk.tool_parts import calls_by_id, stored_tool_part


def ui_messages(messages: Iterable[Message]) -> list[Json]:
    given = list(messages)
    for message in given:
        if not isinstance(message, Message):
            raise InvalidInput(f"ui_messages() takes a session's messages, not {describe(message)}")
    last = next(filter(is_reply, reversed(given)), None)
    shown: list[Json] = []
    answer: Json | None = None
    for position, message in enumerate(given):
        # No store has held it, if it has no id.
        name = message.id or f"message-{position}"
        if opens_answer(message):
            answer = None
        if is_from_user(message):
            parts = list(_parts(message, True)) or [{"type": "text", "text": ""}]
            shown.append({"id": name, "role": "user", "parts": parts})
        elif is_reply(message):
            if answer is None:
                shown.append(answer := {"id": name, "role": "assistant", "parts": []})
            answer["parts"] += [{"type": "step-start"}, *step_parts(message, message is last)]
    return shown


def step_parts(reply: Message, is_last: bool) -> list[Json]:
    return [*_parts(reply, is_last), *_sources(reply)]


def _parts(message: Message, is_last: bool) -> Iterator[Json]:
    state = {"state": "streaming" if message.status == "streaming" else "done"} if is_reply(message) else {}
    call_ids = iter(calls_by_id(message))
    for part in passages(message):
        if type(part) is ToolPart:
            yield stored_tool_part(message.id, next(call_ids), part, is_last)
            yield from _files(part.state.attachments or ())
        elif type(part) is FilePart:
            yield from _files([part])
        elif (type(part) is ReasoningPart or (type(part) is TextPart and not part.synthetic)) and part.text:
            yield {"type": part.type, "text": part.text, **state}


def _files(files: Iterable[FilePart]) -> Iterator[Json]:
    """One that only its provider can open is left out."""
    for file in files:
        if file.url.startswith("data:") or media.is_on_web(file):
            name = {"filename": file.filename} if file.filename else {}
            yield {"type": "file", "mediaType": file.mime, "url": file.url, **name}


def _sources(reply: Message) -> Iterator[Json]:
    for number, cited in enumerate(sources_of(reply), 1):
        url, title = cited.url, cited.title
        source: Json = {"sourceId": f"{reply.id}-source-{number}"}
        # A page makes a link of an address, so it must not be a script.
        if url.startswith(("https://", "http://")):
            yield {"type": "source-url", **source, "url": url} | ({"title": title} if title else {})
        else:
            kind = media.guess_type(title, "text/plain")
            yield {"type": "source-document", **source, "mediaType": kind, "title": title or url}
