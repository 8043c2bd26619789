"""The transcript as Markdown, which reads well as it is and wherever it is rendered."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import assert_never
from urllib.parse import quote

import msgspec

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session
from turnkeep._model.values import well_formed
from turnkeep._viewer.asides import Aside
from turnkeep._viewer.blocks import (
    Attachment,
    Block,
    Code,
    CutOutput,
    Drawn,
    Fields,
    Fold,
    Notice,
    Only,
    Prose,
    Typed,
)
from turnkeep._viewer.display import harmless
from turnkeep._viewer.entries import Entry
from turnkeep._viewer.safe_markdown import as_typed, fenced, plain, prose, span
from turnkeep._viewer.sight import IN_VIEW
from turnkeep._viewer.transcript import Transcript, transcript_of

_DOT = " \u00b7 "


def render_markdown(source: Session | Conversation, title: str | None = None) -> str:
    """The record, with no HTML and no remote image. Other branches and child sessions come at the end."""
    transcript = transcript_of(source, title)
    pieces = list(_opening(transcript))
    for item in transcript.items:
        if isinstance(item, Aside):
            pieces.append(f"*{item.heading}: {span(item.id)}, shown at the end.*")
        elif item.side != "model":
            pieces += _entry(item, "##")
    for item in transcript.items:
        if isinstance(item, Aside):
            pieces += [
                f"## {item.heading}: {span(item.id)}",
                _DOT.join(filter(None, map(plain, [item.size, item.remark]))),
            ]
            pieces += [piece for entry in item.entries for piece in _entry(entry, "###")]
    return _joined(pieces) + "\n"


def _joined(pieces: Iterable[str]) -> str:
    return "\n\n".join(filter(None, pieces))


def _time(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC" if at else ""


def _opening(transcript: Transcript) -> Iterator[str]:
    yield f"# {plain(transcript.title)}"
    about = [span(transcript.session_id), _time(transcript.began), *map(span, transcript.about)]
    yield _DOT.join(filter(None, about))
    yield _DOT.join(f"{name}: {plain(value)}" for name, value in transcript.figures)
    yield _blocks(transcript.notes)
    if transcript.usage:
        headings, *rows = [f"| {' | '.join(map(plain, row))} |" for row in transcript.usage]
        yield f"{transcript.usage_caption}:"
        yield "\n".join([headings, "|---" + "|--:" * (len(transcript.usage[0]) - 1) + "|", *rows])


def _entry(entry: Entry, level: str) -> Iterator[str]:
    yield f"{level} {entry.heading}" + (f", round {entry.round.number}" if entry.round else "")
    marks = [mark for mark in entry.marks if mark != IN_VIEW]
    if facts := _DOT.join(filter(None, map(plain, [entry.model, _time(entry.at), *entry.facts, *marks]))):
        yield f"*{facts}*"
    yield _blocks(entry.blocks)


def _blocks(blocks: Iterable[Block]) -> str:
    """Pieces of prose are made inert together, as one can change how the next is read."""
    merged: list[Drawn] = []
    for block in _of_the_record(blocks):
        if isinstance(block, Prose) and merged and isinstance(merged[-1], Prose):
            merged[-1] = Prose(f"{merged[-1].text}\n\n{block.text}")
        else:
            merged.append(block)
    return _joined(map(_block, merged))


def _of_the_record(blocks: Iterable[Block]) -> Iterator[Drawn]:
    for block in blocks:
        if isinstance(block, Only):
            yield from _of_the_record(block.blocks if block.side == "record" else ())
        elif not (isinstance(block, Notice) and block.tone == "repair"):
            yield block


def _block(block: Drawn) -> str:
    match block:
        case Prose():
            return prose(block.text)
        case Typed():
            return as_typed(block.text)
        case CutOutput():
            return _block(Code(block.head + block.middle + block.tail, label=block.label))
        case Code(language=Code.JSON):
            # This only adds space, so that numbers and repeated keys stay as the tool wrote them.
            return _block(Code(msgspec.json.format(well_formed(block.text), indent=2), "json", block.label))
        case Code():
            label = f"*{name}:*" if (name := plain(block.label)) else ""
            return _joined([label, fenced(block.text, block.language)])
        case Fields():
            return "  \n".join(f"*{plain(name)}:* {span(value)}" for name, value in block.pairs)
        case Notice():
            return f"*{plain(block.text)}*"
        case Attachment():
            return _attachment(block)
        case Fold():
            return _fold(block)
        case _:
            assert_never(block)


def _attachment(file: Attachment) -> str:
    name, detail = plain(file.name), plain(file.detail)
    if file.use == "image":
        return f"![{name}]({file.url})"
    if file.use == "link":
        return f"[{name}]({quote(harmless(file.url), safe='%/:?#@!$&*+,;=~')}) ({detail})"
    return f"*{name} ({detail})*"


def _fold(fold: Fold) -> str:
    """A quotation, so that it stands apart from what was said."""
    label = f"**Tool** {span(fold.label)}" if fold.kind == "tool" else f"**{plain(fold.label)}**"
    # In a quotation, a tab at the start of a line would be narrower than it was when the prose was judged.
    blocks = [
        replace(one, text=one.text.expandtabs(4)) if isinstance(one, Prose | Typed) else one
        for one in fold.blocks
    ]
    text = _joined([_DOT.join(filter(None, [label, plain(fold.state), fold.duration])), _blocks(blocks)])
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))
