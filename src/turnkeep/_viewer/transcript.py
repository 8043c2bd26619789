"""A session or conversation, laid out for reading."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import ClassVar, Literal

from turnkeep._api.conversation import Conversation, state_of
from turnkeep._api.session import Session
from turnkeep._errors import InvalidInput
from turnkeep._model.messages import Message, compaction_of, is_from_user, is_reply
from turnkeep._model.parts import ToolPart
from turnkeep._model.usage import Usage
from turnkeep._model.values import describe, expect_text
from turnkeep._operations.branch import Branch
from turnkeep._providers import tool_definitions
from turnkeep._viewer.blocks import Block, Fold, Notice, Prose
from turnkeep._viewer.calls import json_block
from turnkeep._viewer.display import counted, dollars, duration, moment, one_line, short_count
from turnkeep._viewer.messages import message_blocks
from turnkeep._viewer.rounds import Round, rounds_of


@dataclass(slots=True)
class Entry:
    shape: ClassVar = "entry"
    kind: Literal["user", "assistant", "program", "system", "setup", "compaction"]
    heading: str
    anchor: str
    blocks: list[Block]
    gist: str = ""
    model: str = ""
    at: datetime | None = None
    facts: list[str] = field(default_factory=list)
    # Its place among the replies of the current branch, from 1.
    round: int = 0

    @property
    def has_tools(self) -> bool:
        return any(isinstance(block, Fold) and block.kind == "tool" for block in self.blocks)

    @property
    def has_trouble(self) -> bool:
        return any(isinstance(one, Fold | Notice) and one.tone in ("waiting", "bad") for one in self.blocks)


@dataclass(frozen=True, slots=True)
class LeftBranch:
    shape: ClassVar = "branch"
    id: str
    anchor: str
    gist: str
    size: str
    remark: str
    entries: list[Entry]


@dataclass(frozen=True, slots=True)
class Transcript:
    title: str
    session_id: str
    began: datetime | None
    about: list[str]
    figures: list[tuple[str, str]]
    usage_caption: str
    # A row of headings, then one for each model. Empty if no usage was reported.
    usage: list[list[str]]
    rounds: list[Round]
    items: list[Entry | LeftBranch]


def transcript_of(source: Session | Conversation, title: str | None) -> Transcript:
    if not isinstance(source, Session | Conversation):
        raise InvalidInput(f"a transcript is made of a Session or a Conversation, not {describe(source)}")
    title = "" if title is None else expect_text(title, "title")
    conversation, branches, session_id, about = source, [], "", []
    if isinstance(source, Session):
        info, conversation, branches = source.info, source.conversation, source.branches()
        title, session_id = title or info.title or "", info.id
        about = [f"forked from {info.forked_from[0]}"] if info.forked_from else []
    assert isinstance(conversation, Conversation)
    messages = conversation.messages
    asked = next((one.text for one in messages if is_from_user(one) and one.text.strip()), "")
    models = dict.fromkeys(one_line(one.model) for one in messages if one.model)
    usage = source.usage
    return Transcript(
        title=one_line(title, 200) or one_line(asked, 80) or session_id or "Conversation",
        session_id=session_id,
        began=moment(messages[0].info.time.created) if messages else None,
        about=[*models, *about],
        figures=list(_figures(messages, usage)),
        usage_caption="Usage by model" + ", on every branch" * bool(branches),
        usage=_usage_table(usage),
        rounds=rounds_of(conversation),
        items=[*_setup(conversation), *_items(messages, branches)],
    )


def _figures(messages: Sequence[Message], usage: Usage) -> Iterator[tuple[str, str]]:
    yield "Rounds", f"{sum(map(is_reply, messages)):,}"
    yield "Tool calls", f"{sum(type(part) is ToolPart for one in messages for part in one.parts):,}"
    if messages:
        last = messages[-1].info.time
        if took := duration(messages[0].info.time.created, last.completed or last.created):
            yield "Duration", took
    if usage.total:
        yield "Tokens", short_count(usage.total)
        if (rate := usage.cache_hit_rate) is not None:
            yield "Cache hits", f"{rate:.0%}"
        if (cost := usage.cost) is not None:
            yield "Cost", dollars(cost)


def _usage_table(usage: Usage) -> list[list[str]]:
    rows = []
    for model, used in usage.by_model.items():
        counts = (used.input, used.cache_read, used.cache_write, used.output, used.reasoning)
        cost = "unknown" if (price := used.cost) is None else dollars(price)
        rows.append([one_line(model), *(f"{tokens:,}" for tokens in counts), cost])
    headings = ["Model", "Input", "Cache read", "Cache write", "Output", "Reasoning", "Cost"]
    return [headings, *rows] if rows else []


def _setup(conversation: Conversation) -> Iterator[Entry]:
    setup = state_of(conversation).setup
    folds: list[Block] = []
    if setup.system:
        blocks = [block for message in setup.system for block in message_blocks(message)]
        folds.append(Fold("other", "System prompt", one_line(setup.system_prompt or ""), blocks))
    if setup.tools:
        names = [", ".join(tool.name for tool in tool_definitions.parse(one)) for one in setup.tools]
        blocks = [json_block(one, name) for one, name in zip(setup.tools, names, strict=True)]
        folds.append(Fold("other", "Tools", one_line(", ".join(names)), blocks))
    if folds:
        yield Entry("setup", "Setup", "setup", folds)


def _items(messages: Sequence[Message], branches: list[Branch]) -> Iterator[Entry | LeftBranch]:
    """The current branch, with each one that was left at the place where it parts."""
    parting: dict[str | None, list[LeftBranch]] = {}
    for branch, left in zip(branches, _left(branches), strict=True):
        parting.setdefault(branch.after, []).append(left)
    yield from parting.pop(None, ())
    rounds = count(1)
    for entry, covered in _entries(messages, "m"):
        if entry.kind == "assistant":
            entry.round = next(rounds)
        yield entry
        for message in covered:
            yield from parting.pop(message.id, ())
    # Another process may have moved the session between our reading its messages and its branches.
    for rest in parting.values():
        yield from rest


def _left(branches: Iterable[Branch]) -> Iterator[LeftBranch]:
    """Branches that begin alike show what they share once, which keeps the page in line with the record."""
    shown_in: dict[int, str] = {}
    for number, branch in enumerate(branches, 1):
        shared = sum(id(message) in shown_in for message in branch.messages)
        own, remark = branch.messages[shared:], ""
        if shared:
            other = shown_in[id(branch.messages[shared - 1])]
            remark = f"It begins with the first {counted(shared, 'message')} of {other}."
        shown_in.update((id(message), branch.id) for message in own)
        entries = [entry for entry, _ in _entries(own, f"b{number}-")]
        gist = one_line(next((message.text for message in own if message.text.strip()), ""))
        size = counted(len(branch.messages), "message")
        yield LeftBranch(branch.id, f"b{number}", gist, size, remark, entries)


def _entries(messages: Sequence[Message], prefix: str) -> Iterator[tuple[Entry, list[Message]]]:
    """Each entry with the messages that it shows: one, or a compaction's marker and summary."""
    latest = max((at for at, one in enumerate(messages) if is_reply(one) or is_from_user(one)), default=0)
    positions = {message.id: at for at, message in enumerate(messages)}
    for at, message in enumerate(messages):
        anchor = f"{prefix}{at + 1}"
        if marker := compaction_of(message):
            summary = [one for one in messages[at + 1 : at + 2] if one.info.summary]
            kept = at - positions.get(marker.tail_start_id or "", at)
            yield _compaction(message, summary, kept, marker.auto, anchor), [message, *summary]
        elif not (message.info.summary and at and compaction_of(messages[at - 1])):
            yield _entry(message, anchor, at >= latest), [message]


def _entry(message: Message, anchor: str, latest: bool) -> Entry:
    blocks, at = message_blocks(message, latest), moment(message.info.time.created)
    if message.role == "system":
        return Entry("system", "System", anchor, blocks, at=at)
    if message.role == "assistant":
        model, facts = one_line(message.model or ""), _facts(message)
        if message.info.summary:
            return Entry("compaction", "Summary", anchor, blocks, "Summary", model, at, facts)
        return Entry("assistant", "Assistant", anchor, blocks, "", model, at, facts)
    if not is_from_user(message):
        return Entry("program", "Program", anchor, blocks, at=at)
    said = next((block.text for block in blocks if isinstance(block, Prose)), "(no text)")
    return Entry("user", "User", anchor, blocks, one_line(said, 90), at=at)


def _facts(reply: Message) -> list[str]:
    usage, time = reply.usage, reply.info.time
    facts = [duration(time.created, time.completed)]
    if usage.total:
        read, written = usage.input + usage.cache_read + usage.cache_write, usage.output + usage.reasoning
        facts.append(f"{short_count(read)} in, {short_count(written)} out")
        facts.append(dollars(cost) if (cost := usage.cost) else "")
    return list(filter(None, facts))


def _compaction(marker: Message, summary: list[Message], kept: int, auto: bool, anchor: str) -> Entry:
    blocks = message_blocks(marker) if len(marker.parts) > 1 else []
    if summary and summary[0].info.finish and summary[0].info.error is None:
        heading = "Compacted automatically" if auto else "Compacted"
        tail = f", except the last {counted(kept, 'message')}" if kept > 0 else ""
        blocks.append(Notice(f"From here on the model sees a summary in place of all that is above{tail}."))
    else:
        heading = "Compaction not finished"
        blocks.append(Notice("There is no whole summary, so the model's view did not change.", "waiting"))
    blocks += [Fold("other", "Summary", one_line(one.text), message_blocks(one)) for one in summary]
    facts = _facts(summary[0]) if summary else []
    return Entry("compaction", heading, anchor, blocks, heading, "", moment(marker.info.time.created), facts)
