"""The transcript as Markdown, which reads well as it is and wherever it is rendered."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import assert_never
from urllib.parse import quote

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session
from turnkeep._viewer.blocks import Attachment, Block, Code, Fields, Fold, Notice, Prose
from turnkeep._viewer.display import harmless
from turnkeep._viewer.safe_markdown import fenced, plain, prose, span
from turnkeep._viewer.transcript import Entry, LeftBranch, Transcript, transcript_of

_DOT = " \u00b7 "


def render_markdown(source: Session | Conversation, title: str | None = None) -> str:
    """Markdown with no HTML and no remote image. Branches that were left come at the end."""
    transcript = transcript_of(source, title)
    pieces = list(_opening(transcript))
    for item in transcript.items:
        if isinstance(item, Entry):
            pieces += _entry(item, "##")
        else:
            pieces.append(f"*A branch that was left parts here: {span(item.id)}, shown at the end.*")
    for item in transcript.items:
        if isinstance(item, LeftBranch):
            pieces += [f"## Other branch {span(item.id)}", f"{item.size}. {plain(item.remark)}".strip()]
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
    if transcript.usage:
        headings, *rows = [f"| {' | '.join(map(plain, row))} |" for row in transcript.usage]
        yield f"{transcript.usage_caption}:"
        yield "\n".join([headings, "|---" + "|--:" * (len(transcript.usage[0]) - 1) + "|", *rows])


def _entry(entry: Entry, level: str) -> Iterator[str]:
    yield f"{level} {entry.heading}" + (f", round {entry.round}" if entry.round else "")
    if facts := _DOT.join(filter(None, map(plain, [entry.model, _time(entry.at), *entry.facts]))):
        yield f"*{facts}*"
    yield _blocks(entry.blocks)


def _blocks(blocks: Iterable[Block]) -> str:
    """Pieces of prose are made inert together, as one can change how the next is read."""
    merged: list[Block] = []
    for block in blocks:
        if isinstance(block, Prose) and merged and isinstance(merged[-1], Prose):
            merged[-1] = Prose(f"{merged[-1].text}\n\n{block.text}")
        else:
            merged.append(block)
    return _joined(map(_block, merged))


def _block(block: Block) -> str:
    match block:
        case Prose():
            return prose(block.text)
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
    blocks = [Prose(one.text.expandtabs(4)) if isinstance(one, Prose) else one for one in fold.blocks]
    text = _joined([_DOT.join(filter(None, [label, fold.state, fold.duration])), _blocks(blocks)])
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))
