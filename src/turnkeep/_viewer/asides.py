"""What stands beside the current branch: the branches that were left, and child sessions."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import ClassVar, Literal

from turnkeep._api.session import Session, children_of
from turnkeep._errors import Damaged, NotFound
from turnkeep._model.arguments import counted
from turnkeep._model.messages import Message, compaction_of, is_from_user, is_reply
from turnkeep._operations.branch import Branch, taken_back
from turnkeep._operations.next_request import Addressee
from turnkeep._viewer.display import one_line
from turnkeep._viewer.entries import Entry, entries_of
from turnkeep._viewer.figures import cost_of
from turnkeep._viewer.line import Line


@dataclass(frozen=True, slots=True)
class Aside:
    shape: ClassVar = "aside"
    kind: Literal["branch", "child"]
    heading: str
    id: str
    anchor: str
    # The id of the message on the current branch that it comes after, if any.
    after: str | None
    gist: str
    size: str
    remark: str
    entries: list[Entry]


def left_branches(messages: Sequence[Message], branches: Sequence[Branch]) -> Iterator[Aside]:
    """What a branch shares with an earlier one, or with the current one, is shown once."""
    current = {message.id: message for message in messages}
    shown_in: dict[int, str] = {}
    for number, branch in enumerate(branches, 1):
        gone = taken_back(branch, current)
        shared = [shown_in[id(message)] for message in gone if id(message) in shown_in]
        own, remarks = gone[len(shared) :], []
        if shared:
            remarks.append(f"It begins with the first {counted(len(shared), 'message')} of {shared[-1]}.")
        if kept := len(branch.messages) - len(gone):
            remarks.append(f"The current branch has kept {counted(kept, 'other message')} of it.")
        shown_in.update((id(message), branch.id) for message in own)
        gist = one_line(next((message.text for message in own if message.text.strip()), ""))
        heading = _heading(gone)
        size = "" if heading == _UNDONE else counted(len(gone), "message")
        entries = list(entries_of(own, f"b{number}-"))
        yield Aside(
            "branch", heading, branch.id, f"b{number}", branch.after, gist, size, " ".join(remarks), entries
        )


_UNDONE = "Compaction, undone"


def _heading(gone: Sequence[Message]) -> str:
    if not gone:
        return "Before an edit"
    if all(message.info.summary or compaction_of(message) for message in gone):
        return _UNDONE
    return "Reply taken back" if is_reply(gone[0]) and not any(map(is_from_user, gone)) else "Taken back"


def child_sessions(session: Session, messages: Sequence[Message]) -> Iterator[Aside]:
    """Each stands after the last message that is older than it, and its own children follow it."""
    times, numbers = [message.info.time.created for message in messages], count(1)

    def family(parent: Session, after: str | None) -> Iterator[Aside]:
        for child in children_of(parent):
            anchor = f"c{next(numbers)}"
            try:
                line, info, usage = Line.of(child, Addressee()), child.info, child.usage
            except (Damaged, NotFound) as error:
                yield Aside(
                    "child", "Child session", child.id, anchor, after, "", "unreadable", str(error), []
                )
                continue
            if parent is session:
                began = (
                    line.messages[0].info.time.created if line.messages else info.created.timestamp() * 1000
                )
                after = messages[at - 1].id if (at := bisect_right(times, began)) else None
            asked = next((one.text for one in line.messages if one.text.strip()), "")
            size = ", ".join(
                filter(None, [counted(len(line.messages), "message"), cost_of(usage) if usage.total else ""])
            )
            remark = f"It is a child of {parent.id}, whose model does not see these messages."
            if line.branches:
                remark += " View it by itself to see the branches that it has left."
            entries = [*line.setup_entries(anchor + "-"), *line.entries(anchor + "-")]
            gist = one_line(info.title or asked)
            yield Aside("child", "Child session", child.id, anchor, after, gist, size, remark, entries)
            yield from family(child, after)

    return family(session, None)
