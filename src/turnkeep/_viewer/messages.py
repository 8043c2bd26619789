"""One message as blocks."""

from collections.abc import Iterator
from typing import Any

from turnkeep._model.messages import Message, is_cited
from turnkeep._model.origin import Source
from turnkeep._model.parts import (
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    TextPart,
    ToolPart,
    UnknownPart,
)
from turnkeep._viewer.blocks import Attachment, Block, Code, Fields, Fold, Notice, Prose, Typed, only
from turnkeep._viewer.calls import Recency, call_block, gist_of, spelled, stray_result_block
from turnkeep._viewer.display import duration, is_web_address, one_line
from turnkeep._viewer.files import file_block
from turnkeep._viewer.results import json_block, provider_block
from turnkeep._wire.sources import sources_of

# Marks that programs leave for themselves, and that say nothing to a reader.
_BOOKKEEPING = frozenset({"step-start", "snapshot", "cachePoint"})
_STOPS = {
    "length": "The reply stopped at the token limit.",
    "content-filter": "The reply was refused, or stopped by a content filter.",
}


def message_blocks(
    message: Message, sent: Message | None = None, limit: int | None = None, recency: Recency = "past"
) -> list[Block]:
    """`sent` is the message as the next request has it, if it does, and `limit` the session's on results."""
    sent_parts = sent.parts if sent else ()
    stored, kept = set(map(id, message.parts)), set(map(id, sent_parts))
    # A program may send another result than it stored, and that makes another part of the same call.
    sent_calls = iter([part for part in sent_parts if type(part) is ToolPart])
    written = (part for part in sent_parts if id(part) not in stored and type(part) is TextPart)
    blocks = only("model", (Typed(part.text) for part in written))
    was_cited = False
    for part in message.parts:
        block: Block | None
        if type(part) is ToolPart:
            block = call_block(part, next(sent_calls, None), limit, recency)
        elif type(part) is ResultPart:
            block = stray_result_block(part, sent is not None, limit)
        else:
            block = _block(part, message.role == "assistant")
        # Claude breaks a sentence into parts wherever a citation starts or ends.
        cited = isinstance(part, TextPart) and is_cited(part)
        if isinstance(block, Prose) and (cited or was_cited) and blocks and isinstance(blocks[-1], Prose):
            blocks[-1] = Prose(blocks[-1].text + block.text)
        elif block is not None and sent is not None and _is_left_out(part, id(part) in kept):
            blocks += only("record", [block])
        elif block is not None:
            blocks.append(block)
        was_cited = cited
    blocks = [block for block in blocks if not isinstance(block, Prose | Typed) or block.text.strip()]
    remarks = [*map(_source_block, sources_of(message)), *_ending(message)]
    if not (blocks or remarks):
        remarks.append(Notice("This message is empty."))
    return [*blocks, *only("record", [*remarks, *notes_blocks(message.metadata)])]


def notes_blocks(notes: dict[str, Any]) -> list[Block]:
    pairs = [(key, spelled(value)) for key, value in notes.items()]
    return [Fold("other", "Notes", gist_of(notes), [Fields(pairs)], "never sent")] if pairs else []


def _is_left_out(part: Part, is_kept: bool) -> bool:
    if type(part) is UnknownPart or (type(part) is TextPart and part.ignored):
        return True
    return not is_kept and type(part) is not ToolPart


def _block(part: Part, is_markdown: bool) -> Block | None:
    match part:
        case TextPart():
            if part.ignored or part.synthetic:
                label = "Not sent to the model" if part.ignored else "Added by the program"
                return Fold("other", label, one_line(part.text), [Code(part.text)])
            return Prose(part.text) if is_markdown else Typed(part.text)
        case ReasoningPart():
            took = duration(part.time.start, part.time.end) if part.time else ""
            withheld = Notice("The provider gave no readable text for this reasoning.")
            body = Prose(part.text) if part.text.strip() else withheld
            gist = one_line(part.text.replace("**", "")) or "not readable"
            return Fold("reasoning", "Reasoning", gist, [body], duration=took)
        case FilePart():
            return file_block(part)
        case ProviderPart():
            return None if part.kind in _BOOKKEEPING else provider_block(part)
        case UnknownPart():
            return None if part.kind in _BOOKKEEPING else _unknown(part)
    # The end of a step repeats its message's usage, and the transcript draws a compaction as a divider.
    return None


def _unknown(part: UnknownPart) -> Fold:
    keys: dict[str, Any] = part.extra or {}
    files = keys.get("files")
    gist = (
        ", ".join(map(str, files)) if isinstance(files, list) else keys.get("description", keys.get("name"))
    )
    return Fold("other", one_line(part.kind), one_line(str(gist or "")), [json_block(keys)])


def _source_block(source: Source) -> Block:
    name = source.title or source.url
    return (
        Attachment(name, "cited", "link", source.url)
        if is_web_address(source.url)
        else Attachment(name, "cited")
    )


def _ending(message: Message) -> Iterator[Notice]:
    error = message.info.error
    if error is not None:
        data = error.get("data")
        said = str((data.get("message") if isinstance(data, dict) else error.get("message")) or "")
        if error.get("name") == "MessageAbortedError":
            yield Notice("Interrupted: the reply was cut off here.", "waiting")
        else:
            yield Notice(f"The reply failed. {error.get('name', 'Error')}: {said}".removesuffix(": "), "bad")
    elif message.status == "streaming":
        yield Notice("Still streaming when this transcript was made.", "waiting")
    elif stop := _STOPS.get(message.info.finish or ""):
        yield Notice(stop, "waiting")
    if message.info.origin.request.unseen:
        yield Notice("The model had not seen the message before this one when it replied.")
