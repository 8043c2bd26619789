"""A session or conversation, laid out for reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe, expect_text
from turnkeep._model.messages import is_from_user
from turnkeep._operations.list_sessions import SessionInfo
from turnkeep._operations.next_request import Addressee
from turnkeep._operations.rounds import Round
from turnkeep._viewer.asides import Aside, child_sessions, left_branches
from turnkeep._viewer.blocks import Block
from turnkeep._viewer.display import moment, one_line
from turnkeep._viewer.entries import Entry, copies_for_the_model
from turnkeep._viewer.figures import figures_of, usage_table
from turnkeep._viewer.line import Line
from turnkeep._viewer.messages import notes_blocks
from turnkeep._viewer.outlook import Outlook, outlook_of
from turnkeep._viewer.sight import Sight


@dataclass(frozen=True, slots=True)
class Transcript:
    title: str
    session_id: str
    began: datetime | None
    about: list[str]
    # The application's notes on the session.
    notes: list[Block]
    figures: list[tuple[str, str]]
    usage_caption: str
    usage: list[list[str]]
    rounds: list[Round]
    # The entries of the rounds in which the cache missed.
    misses: list[Entry]
    outlook: Outlook
    items: list[Entry | Aside]


def transcript_of(
    source: Session | Conversation, title: str | None, to: Addressee | None = None
) -> Transcript:
    if not isinstance(source, Session | Conversation):
        raise InvalidInput(f"a transcript is made of a Session or a Conversation, not {describe(source)}")
    title = "" if title is None else expect_text(title, "title")
    line, usage = Line.of(source, to or Addressee()), source.usage
    messages, entries = line.messages, list(line.entries("m"))
    asides, info = list(left_branches(messages, line.branches)), None
    if isinstance(source, Session):
        asides += child_sessions(source, messages)
        info = source.info
        title = title or info.title or ""
    session_id = info.id if info else ""
    asked = next((one.text for one in messages if is_from_user(one) and one.text.strip()), "")
    models = dict.fromkeys(one_line(one.model) for one in messages if one.model)
    return Transcript(
        title=one_line(title, 200) or one_line(asked, 80) or session_id or "Conversation",
        session_id=session_id,
        began=moment(messages[0].info.time.created) if messages else None,
        about=[*models, *(_relations(info) if info else ())],
        notes=notes_blocks(info.metadata) if info else [],
        figures=list(figures_of(messages, usage)),
        usage_caption="Usage by model" + ", on every branch" * bool(line.branches),
        usage=usage_table(usage),
        rounds=line.rounds,
        misses=[entry for entry in entries if entry.round and entry.round.missed],
        outlook=outlook_of(line, entries),
        items=[*line.setup_entries(), *_in_order(entries, asides, line.sight)],
    )


def _relations(info: SessionInfo) -> Iterator[str]:
    if info.forked_from:
        yield f"forked from {info.forked_from[0]}"
    if info.parent:
        yield f"child of {info.parent}"
    if info.owner:
        yield f"owned by {one_line(info.owner)}"


def _in_order(entries: Sequence[Entry], asides: Sequence[Aside], sight: Sight) -> Iterator[Entry | Aside]:
    beside: dict[str | None, list[Aside]] = {}
    for aside in asides:
        beside.setdefault(aside.after, []).append(aside)
    yield from beside.get(None, ())
    for entry in entries:
        yield from copies_for_the_model(sight.moved.get(entry.messages[0].id, ()), sight)
        yield entry
        for message in entry.messages:
            yield from beside.get(message.id, ())
    yield from copies_for_the_model(sight.moved.get(None, ()), sight)
