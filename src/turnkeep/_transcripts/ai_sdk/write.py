"""A session as UI messages. Unlike a live page, a file gets all that the format can hold."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from turnkeep._model import calls
from turnkeep._model.history import is_waiting
from turnkeep._model.messages import Message, is_reply, passages
from turnkeep._model.parts import (
    CompactionPart,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
    ToolPart,
    result_files,
)
from turnkeep._model.values import EMPTY, thaw, to_text
from turnkeep._model.view import SUMMARY_QUESTION
from turnkeep._transcripts.ai_sdk import ui_parts
from turnkeep._transcripts.ai_sdk.provider_metadata import FORMAT, OURS, metadata_for
from turnkeep._transcripts.ai_sdk.read_content import DATA, IGNORED
from turnkeep._transcripts.transcript import StoredSession, Written
from turnkeep._wire import media, stand_in_text
from turnkeep._wire.fields import Json, parsed_or
from turnkeep._wire.provider_parts import UNSPOKEN
from turnkeep._wire.writer import CACHE_MARK

_TOOLS = "The tools' definitions are left out, as UI messages have no place for them."
_USAGE = "The names of models and their token counts are left out, as UI messages have no place for them."
_BRANCHES = "Only the current branch is written."
_COMPACTION = "UI messages have no compaction, so a model will see each summary and also what it sums up."
_HELD_FILES = "Files that only their provider can open are replaced by a note."
_BLOCKS = (
    "Blocks that only their provider understands, such as a web search, are written as text or left out."
)
_SIGNATURES = "Reasoning whose signature the AI SDK could not send back is written without it."


def write(session: StoredSession) -> Written:
    setup, history = session.header.setup, list(session.history)
    file = _File(next(filter(is_reply, reversed(history)), None))
    for message in (*setup.system, *history):
        file.add(message)
    has_usage = any(one.model or one.info.tokens for one in history)
    whole = [_TOOLS] * bool(setup.tools) + [_USAGE] * has_usage + [_BRANCHES] * bool(session.left_branches())
    return Written(thaw(file.messages), left_out=[*whole, *file.left_out])


class _File:
    def __init__(self, last_reply: Message | None) -> None:
        self.messages: list[Json] = []
        self.left_out: dict[str, None] = {}
        self._last_reply, self._ids = last_reply, set[str]()

    def add(self, message: Message) -> None:
        """The replies that follow one another are the steps of one message."""
        own = (message.info.origin.integrations or EMPTY).get(FORMAT, EMPTY)
        parts, metadata = list(self._parts(message)), message.metadata or own.get("metadata")
        if message.role != "assistant":
            parts = parts or [{"type": "text", "text": ""}]
        else:
            parts.insert(0, {"type": "step-start"})
            if self.messages and self.messages[-1]["role"] == "assistant" and not (metadata or "id" in own):
                self.messages[-1]["parts"] += parts
                return
        names = (own.get("id"), message.id, f"{message.id or 'message'}-{len(self.messages)}")
        name = next((one for one in names if one and type(one) is str and one not in self._ids), names[-1])
        self._ids.add(name)
        notes = {"metadata": metadata} if metadata else {}
        self.messages.append({"id": name, "role": message.role, **notes, "parts": parts})

    def _parts(self, message: Message) -> Iterator[Json]:
        is_own = message.info.origin.format == FORMAT
        # Joining cited passages would lose their signatures, so a signed reply keeps its parts apart.
        is_signed = any(type(one) is TextPart and metadata_for(message, one) for one in message.parts)
        call_ids = iter(ui_parts.calls_by_id(message))
        for part in message.parts if is_own or is_signed else passages(message):
            if type(part) is ToolPart:
                yield from self._call(message, next(call_ids), part)
            else:
                yield from self._content(message, part)
        if message.role == "assistant" and not is_own:
            yield from ui_parts.source_parts(message)

    def _content(self, message: Message, part: Part) -> Iterator[Json]:
        state = {"state": "done"} if message.role == "assistant" else {}
        if type(part) is TextPart and part.ignored:
            yield {"type": IGNORED, "data": part.text}
        elif type(part) is TextPart:
            metadata = metadata_for(message, part) | ({OURS: {"synthetic": True}} if part.synthetic else {})
            if part.text or metadata:
                yield {**_own_keys(part), "type": "text", "text": part.text, **state, **_noted(metadata)}
        elif type(part) is ReasoningPart:
            if not (metadata := metadata_for(message, part)) and (
                part.metadata or (part.wire and part.wire.keys)
            ):
                self.left_out[_SIGNATURES] = None
            if part.text or metadata:
                yield {"type": "reasoning", "text": part.text, **state, **_noted(metadata)}
        elif type(part) is FilePart:
            yield from self._files([part])
        elif type(part) is ProviderPart:
            yield from self._block(part)
        elif type(part) is ResultPart:
            yield _synthetic(stand_in_text.of_stray_result(part.tool, part.result))
            yield from self._files(result_files(part.result))
        elif type(part) is CompactionPart:
            self.left_out[_COMPACTION] = None
            yield _synthetic(SUMMARY_QUESTION)

    def _block(self, part: ProviderPart) -> Iterator[Json]:
        keys = part.wire.keys
        # What a model message had is no part of a UI message.
        is_ui_part = part.wire.form == UNSPOKEN and part.kind != "source" and "providerOptions" not in keys
        if part.wire.format == FORMAT and (is_ui_part or keys.keys() >= {"type", "toolCallId", "state"}):
            yield keys
        elif part.kind != CACHE_MARK:
            self.left_out[_BLOCKS] = None
            if part.text and part.wire.form != UNSPOKEN:
                yield _synthetic(stand_in_text.of_block(part))

    def _files(self, files: Iterable[FilePart], notes: Json = EMPTY) -> Iterator[Json]:
        for file in files:
            if shown := next(ui_parts.file_parts([file]), None):
                yield {**_own_keys(file), **shown, **_noted(notes)}
            else:
                self.left_out[_HELD_FILES] = None
                yield _synthetic(f"[Left out: {media.label(file)}]")

    def _call(self, reply: Message, call_id: str, part: ToolPart) -> Iterator[Json]:
        """A call is written with the model's own arguments, and the result that the model was told."""
        if not (part.answered or is_waiting(part) or reply is self._last_reply):
            part = calls.with_result(part, calls.interruption(part))
        result = calls.result_of(part.state)
        told = calls.as_told(part, result) if part.answered else result
        text = "\n".join([*(one.text for one in part.notes.interim), told.text])
        call = replace(part.call, input=part.state.input) if part.answered else part.call
        written = ui_parts.tool_part(reply.id, call_id, call, text)
        if "output" in written:
            written["output"] = _output(text, result, reply.info.origin.format == FORMAT)
        if part.notes.malformed:
            written["input"] = part.notes.arguments
        if metadata := metadata_for(reply, part):
            written["callProviderMetadata"] = metadata
        yield _as_it_came(written, part)
        yield from self._files(result_files(result), {OURS: {"returned": True}})


def _noted(metadata: Json) -> Json:
    return {"providerMetadata": metadata} if metadata else {}


def _synthetic(text: str) -> Json:
    return {"type": "text", "text": text, **_noted({OURS: {"synthetic": True}})}


def _own_keys(part: TextPart | FilePart) -> Json:
    return part.wire.keys if part.wire and part.wire.format == FORMAT else EMPTY


def _output(text: str, result: Result, is_own: bool) -> object:
    """Text becomes data only if it was that, or if the SDK will make the same text of it again."""
    if result.wire is not None and (result.wire.format, result.wire.form) == (FORMAT, DATA):
        return parsed_or(text or "null", text)
    data = text if is_own else ui_parts.data_in(text)
    return data if data is text or to_text(data) == text else text


def _as_it_came(written: Json, part: ToolPart) -> Json:
    """Restores the keys that a call had in a UI message, such as its title and the id of its approval."""
    own = dict((part.state.metadata or EMPTY).get(FORMAT, EMPTY))
    theirs, ours = own.pop("approval", None), written.get("approval")
    if ours and isinstance(theirs, dict) and theirs.get("approved") == ours.get("approved"):
        written = written | {"approval": theirs}
    if own.get("type") == "dynamic-tool":
        written = written | {"type": own["type"], "toolName": part.tool}
    return own | written
