"""One message as blocks."""

from collections.abc import Iterator
from typing import Any, assert_never

from turnkeep._model.messages import Message, is_cited
from turnkeep._model.origin import Source
from turnkeep._model.parts import (
    CompactionPart,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    StepFinishPart,
    TextPart,
    ToolPart,
    UnknownPart,
)
from turnkeep._viewer.blocks import Attachment, Block, Code, Fold, Notice, Prose
from turnkeep._viewer.calls import call_block, json_block, provider_block, result_block
from turnkeep._viewer.display import duration, is_web_address, one_line
from turnkeep._viewer.files import file_block
from turnkeep._wire.sources import sources_of

# Marks that programs leave for themselves, and that say nothing to a reader.
_BOOKKEEPING = frozenset({"step-start", "snapshot", "cachePoint"})
_STOPS = {
    "length": "The reply stopped at the token limit.",
    "content-filter": "The reply was refused, or stopped by a content filter.",
}


def message_blocks(message: Message, latest: bool = False) -> list[Block]:
    blocks: list[Block] = []
    was_cited = False
    for part in message.parts:
        block = _block(part, latest)
        # Claude breaks a sentence into parts wherever a citation starts or ends.
        cited = isinstance(part, TextPart) and is_cited(part)
        if isinstance(block, Prose) and (cited or was_cited) and blocks and isinstance(blocks[-1], Prose):
            blocks[-1] = Prose(blocks[-1].text + block.text)
        elif block is not None:
            blocks.append(block)
        was_cited = cited
    blocks = [block for block in blocks if not isinstance(block, Prose) or block.text.strip()]
    sources = map(_source_block, sources_of(message))
    return [*blocks, *sources, *_ending(message)] or [Notice("This message is empty.")]


def _block(part: Part, latest: bool) -> Block | None:
    match part:
        case TextPart():
            if part.ignored or part.synthetic:
                label = "Not sent to the model" if part.ignored else "Added by the program"
                return Fold("other", label, one_line(part.text), [Code(part.text)])
            return Prose(part.text)
        case ReasoningPart():
            took = duration(part.time.start, part.time.end) if part.time else ""
            withheld = Notice("The provider gave no readable text for this reasoning.")
            body = Prose(part.text) if part.text.strip() else withheld
            gist = one_line(part.text.replace("**", "")) or "not readable"
            return Fold("reasoning", "Reasoning", gist, [body], duration=took)
        case FilePart():
            return file_block(part)
        case ToolPart():
            return call_block(part, latest)
        case ResultPart():
            return result_block(part)
        case ProviderPart():
            return None if part.kind in _BOOKKEEPING else provider_block(part)
        case UnknownPart():
            return None if part.kind in _BOOKKEEPING else _unknown(part)
        case StepFinishPart() | CompactionPart():
            # The first repeats its message's usage, and the transcript draws the second as a divider.
            return None
        case _:
            assert_never(part)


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
