"""A line of messages as entries, each marked with what the model sees of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Literal

from turnkeep._model import codec
from turnkeep._model.arguments import counted
from turnkeep._model.history import History
from turnkeep._model.messages import Message, compaction_of, is_from_user, is_reply, is_whole_summary
from turnkeep._model.parts import ResultPart, ToolPart
from turnkeep._model.view import uncompacted
from turnkeep._operations.rounds import Round
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._viewer.blocks import Block, Fold, Notice, Side, Typed, all_in, only
from turnkeep._viewer.calls import Recency
from turnkeep._viewer.display import dollars, duration, moment, one_line, short_count
from turnkeep._viewer.messages import message_blocks
from turnkeep._viewer.sight import IN_VIEW, TAKEN_BACK, Sight

Kind = Literal["user", "assistant", "program", "system", "setup", "compaction"]


@dataclass(slots=True)
class Entry:
    shape: ClassVar = "entry"
    kind: Kind
    heading: str
    anchor: str
    blocks: list[Block]
    # What it shows: one message, or a compaction's marker and summary.
    messages: Sequence[Message] = ()
    gist: str = ""
    model: str = ""
    at: datetime | None = None
    facts: list[str] = field(default_factory=list)
    # What the model sees of it, in a word or a few.
    marks: Sequence[str] = ()
    # Set if it is on one side alone. The model's side has a copy of whatever it sees in another place.
    side: Side | None = None
    # Of a reply on the current branch: its round, and what was new in its prompt.
    round: Round | None = None
    news: str = ""

    @property
    def traits(self) -> list[str]:
        """What the page can filter it by."""
        shown = [one for one in all_in(self.blocks) if isinstance(one, Fold | Notice)]
        traits = {
            "tools": any(isinstance(one, Fold) and one.kind == "tool" for one in shown),
            "trouble": any(one.tone in ("waiting", "bad") for one in shown),
            "missed": self.round is not None and self.round.missed > 0,
            "withheld": any(mark != IN_VIEW for mark in self.marks),
        }
        return [self.kind, *filter(traits.get, traits)]

    @property
    def stored(self) -> bytes:
        each = list(map(codec.encode, self.messages))
        return each[0] if len(each) == 1 else b"[%b]" % b",".join(each)


def entries_of(
    messages: Sequence[Message],
    prefix: str,
    sight: Sight | None = None,
    rounds: Sequence[Round] = (),
    may_be_running: bool = False,
) -> Iterator[Entry]:
    """Without a `sight`, they have been taken back."""
    last = max((at for at, one in enumerate(messages) if is_reply(one) or is_from_user(one)), default=0)
    by_reply = {one.reply.id: one for one in rounds}
    for at, message in enumerate(messages):
        anchor = f"{prefix}{at + 1}"
        if compaction_of(message):
            yield _compaction(messages, at, anchor, sight)
        elif message.info.summary and at and compaction_of(messages[at - 1]):
            continue
        elif sight is None:
            yield _marked(_entry(message, anchor, message_blocks(message)), [TAKEN_BACK])
        else:
            is_live = may_be_running and message.info.origin.format not in TRANSCRIPTS
            recency: Recency = "past" if at < last else "live" if is_live else "last"
            blocks = message_blocks(message, sight.sent(message.id), sight.limit, recency)
            entry = _entry(message, anchor, [*blocks, *sight.repairs_of(message.id)])
            if round := by_reply.get(message.id):
                _add_round(entry, round, rounds[round.number - 2] if round.number > 1 else None)
            yield _marked(entry, sight.marks_of(message), is_in_place=sight.is_in_place(message.id))


def copies_for_the_model(messages: Sequence[Message], sight: Sight) -> Iterator[Entry]:
    for message in messages:
        blocks = [*message_blocks(message, message, sight.limit), *sight.repairs_of(message.id)]
        entry = _entry(message, "", blocks)
        if entry.kind == "program":
            entry.heading, entry.blocks = "Added in the user's place", [Typed(message.text)]
        entry.side, entry.gist, entry.marks = "model", "", [IN_VIEW]
        yield entry


def _marked(entry: Entry, marks: Sequence[str], is_in_place: bool = False) -> Entry:
    entry.marks, entry.side = marks, None if is_in_place else "record"
    return entry


def _entry(message: Message, anchor: str, blocks: list[Block]) -> Entry:
    entry = Entry("program", "Program", anchor, blocks, [message], at=moment(message.info.time.created))
    if message.role == "system":
        entry.kind, entry.heading = "system", "System"
    elif message.role == "assistant":
        entry.model, entry.facts = one_line(message.model or ""), _facts(message)
        entry.kind, entry.heading = "assistant", "Assistant"
        if message.info.summary:
            entry.kind, entry.heading, entry.gist = "compaction", "Summary", "Summary"
    elif is_from_user(message):
        said = next((block.text for block in blocks if isinstance(block, Typed)), "(no text)")
        entry.kind, entry.heading, entry.gist = "user", "User", one_line(said, 90)
    return entry


def _facts(reply: Message) -> list[str]:
    usage, time = reply.usage, reply.info.time
    facts = [duration(time.created, time.completed)]
    if usage.total:
        read, written = usage.input + usage.cache_read + usage.cache_write, usage.output + usage.reasoning
        facts.append(f"{short_count(read)} in, {short_count(written)} out")
        facts.append(dollars(cost) if (cost := usage.cost) else "")
    return list(filter(None, facts))


def _add_round(entry: Entry, round: Round, before: Round | None) -> None:
    entry.round, entry.news = round, _news(round, before)
    if round.missed:
        missed = f"Cache miss: {round.missed:,} tokens were not read from the cache. {round.why_missed}"
        entry.blocks[:0] = only("record", [Notice(missed, "miss")])
    elif round.changes:
        entry.blocks[:0] = only("record", [Notice(" ".join(one.sentence for one in round.changes), "change")])


def _news(round: Round, before: Round | None) -> str:
    """Such as "Prompt +1.4k: last reply, 3 results"."""
    parts = [part for message in round.added for part in message.parts]
    others = [one for one in round.added if not is_reply(one)]
    counts = {
        "result": sum(type(part) in (ToolPart, ResultPart) for part in parts),
        "user message": sum(map(is_from_user, others)),
        "other message": sum(not is_from_user(one) and bool(one.text) for one in others),
    }
    added = ["last reply"] if any(map(is_reply, round.added)) else []
    added += [counted(count, noun) for noun, count in counts.items() if count]
    growth = ""
    if before is not None and before.estimated == round.estimated:
        change = round.context - before.context
        about, sign = "about " if round.estimated else "", "\u2212" if change < 0 else "+"
        growth = f" {about}{sign}{short_count(abs(change))}"
    return f"Prompt{growth}: {', '.join(added)}".removesuffix(": ") if added or growth else ""


def _compaction(messages: Sequence[Message], at: int, anchor: str, sight: Sight | None) -> Entry:
    marker, part = messages[at], compaction_of(messages[at])
    summary = [one for one in messages[at + 1 : at + 2] if one.info.summary]
    blocks = message_blocks(marker) if len(marker.parts) > 1 or marker.metadata else []
    marks = [TAKEN_BACK] if sight is None else []
    if not (summary and is_whole_summary(summary[0])):
        heading = "Compaction not finished"
        blocks.append(Notice("There is no whole summary, so the model's view did not change.", "waiting"))
    elif sight is None:
        heading = "Compaction, undone"
        blocks.append(Notice("The model no longer sees this summary."))
    else:
        heading = "Compacted automatically" if part and part.auto else "Compacted"
        ours, marks = (marker.id, summary[0].id), sight.marks_of(summary[0])
        kept = sum(one.id not in ours for one in uncompacted(History(messages[: at + 2])))
        tail = f", except the last {counted(kept, 'message')}" if kept else ""
        sees = (
            "From here on the model sees" if IN_VIEW in marks else "Until the next compaction the model saw"
        )
        blocks.append(Notice(f"{sees} a summary in place of all that is above{tail}."))
        if part and part.notes:
            blocks.append(Notice("The last of the user's messages that it covers is repeated after it."))
    blocks += [Fold("other", "Summary", one_line(one.text), message_blocks(one)) for one in summary]
    entry = Entry("compaction", heading, anchor, blocks, [marker, *summary], heading)
    entry.at, entry.facts = moment(marker.info.time.created), _facts(summary[0]) if summary else []
    return _marked(entry, marks)
