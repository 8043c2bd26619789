"""A change to a session, drawn up against a tree and committed whole."""

import bisect
from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._engine.liveness import now
from turnkeep._engine.progress import Progress
from turnkeep._engine.tree import Tree
from turnkeep._model import calls
from turnkeep._model.messages import Message, Place, Times, count_round, with_part
from turnkeep._model.parts import Part, Result, ToolPart
from turnkeep._model.view import late_notice

_REDO_DEPTH = 100


class Change:
    """It leaves the tree alone, so a change that fails to commit costs nothing."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.now = now()
        # When the session counts as last changed, in microseconds, if not now. A copy keeps its source's.
        self.at: int | None = None
        self.header = tree.header
        self.puts: dict[int, Message] = {}
        self.chunks: list[tuple[int, Progress]] = []
        self.last_number = tree.last_number
        # The branch to be: so many messages of the present one, and then these.
        self.kept = len(tree.history)
        self.added: list[int] = []
        self._last_part = 0
        self._new_ids: set[str] = set()

    def __bool__(self) -> bool:
        moved = self.added or self.kept != len(self.tree.history)
        return bool(self.puts or self.chunks or moved or self.header is not self.tree.header)

    @property
    def head(self) -> int:
        return self.added[-1] if self.added else self.tree.number_at(self.kept - 1) if self.kept else 0

    def get(self, number: int) -> Message:
        return self.puts.get(number) or self.tree.message(number)

    def is_current(self, number: int) -> bool:
        at = self.tree.position(number)
        return (at is not None and at < self.kept) or _holds(self.added, number)

    def moves(self) -> list[tuple[int, bool]]:
        tree = self.tree
        back = [(number, True) for number in self.added if tree.holds(number)]
        return [(number, False) for number in tree.numbers_from(self.kept)] + back

    def configure(self, **changes: object) -> None:
        if (header := replace(self.header, **changes)) != self.header:
            self.header = header

    def find(self, message_id: str | None) -> Message | None:
        known = message_id is not None and self.tree.numbers_of(message_id)
        return self.get(self.tree.number_of(message_id)) if known and message_id else None

    def append(self, message: Message, message_id: str | None = None, after: int | None = None) -> Message:
        """Adds a message to the branch, or with `after`, to a branch that has been left."""
        tree, info = self.tree, message.info
        self.last_number += 1
        while message_id is None:
            # A caller may have chosen the id that is next in line.
            if tree.numbers_of(name := f"msg_{self.last_number:04d}") or name in self._new_ids:
                self.last_number += 1
            else:
                message_id = name
        self._new_ids.add(message_id)
        previous = self.head if after is None else after
        before = self.get(previous) if previous else None
        last = before.place if before and before.place else Place(0, self.header.rounds, self.header.finished)
        time, parent = info.time, info.parent_id
        if not time.created:
            # Other programs order messages by their time, so it never goes back.
            created = max(self.now, before.info.time.created if before else 0)
            time = Times(created, created if info.finish or info.error else None)
        if parent is None and info.role == "assistant" and before is not None:
            parent = before.id if before.role == "user" else before.info.parent_id
        self.puts[self.last_number] = stored = Message(
            replace(info, id=message_id, session_id=tree.id, time=time, parent_id=parent),
            tuple([self.stamped(part, message_id) for part in message.parts]),
            Place(previous, *count_round(last.rounds, last.finished, message)),
            extra=message.extra,
        )
        if after is None:
            self.added.append(self.last_number)
        return stored

    def stamped(self, part: Part, message_id: str) -> Part:
        part_id = part.id
        if not part_id:
            self._last_part = max(self._last_part, self.tree.last_part_number) + 1
            part_id = f"prt_{self._last_part:04d}"
        elif (digits := part_id[4:]).isdecimal() and len(digits) < 10:
            self._last_part = max(self._last_part, int(digits))
        return replace(part, id=part_id, session_id=self.tree.id, message_id=message_id)

    def update(self, number: int, message: Message) -> Message:
        if message is not self.get(number):
            self.puts[number] = message
        return message

    def locate(self, call_id: str) -> tuple[int, int]:
        """A call's message and its index there. A call on the current branch comes before one that is not."""
        # Some servers use one id for every call, so the answered ones are not gone through.
        numbers = sorted(self.tree.with_open_call(call_id), key=lambda one: (self.is_current(one), one))
        numbers = [*self.tree.with_call(call_id)[-1:], *numbers]
        return calls.locate(((number, self.get(number)) for number in reversed(numbers)), call_id)

    def edit_call(self, number: int, index: int, edit: Callable[[Message, int], Message]) -> Message:
        """Applies to every copy of the call, so that no branch can run it a second time."""
        call = calls.call_at(self.get(number), index)
        edited = self.update(number, edit(self.get(number), index))
        changed = calls.call_at(edited, index)
        for other in self.tree.with_open_call(call.call_id):
            message = self.get(other)
            for at, part in enumerate(message.parts if other != number else ()):
                if type(part) is ToolPart and part.id == call.id and not part.answered:
                    twin = replace(part, state=changed.state, notes=changed.notes)
                    self.update(other, with_part(message, at, twin))
        return edited

    def answer(self, call_id: str, result: Result) -> Message:
        return self.answer_at(*self.locate(call_id), result)

    def answer_at(self, number: int, index: int, result: Result, notify: bool = True) -> Message:
        before = self.get(number)
        reply = self.edit_call(number, index, lambda message, at: calls.answer(message, at, result, self.now))
        late = (
            notify and reply is not before and number != self.head and self.tree.position(number) is not None
        )
        if late and (notice := late_notice(self.tree.history, reply, index)):
            self.append(notice)
        return reply

    def put(self, number: int, message: Message) -> None:
        """Stores a message exactly as it is, under a number that the caller chose."""
        self.puts[number] = message

    def grow(self, number: int, progress: Progress) -> None:
        """Appends to a reply that is streaming, without writing it anew."""
        self.chunks.append((number, progress))

    def keep_first(self, count: int) -> None:
        self.kept, self.added = count, []

    def move_to(self, number: int) -> None:
        """Ends the branch on a stored message, or on one that this change has appended to it."""
        if number and not self.tree.holds(number):
            del self.added[self.added.index(number) + 1 :]
        else:
            self.kept, self.added = self.tree.path_to(number)

    def follow(self, branch: list[int]) -> None:
        """Makes these numbers the current branch."""
        self.kept = sum(
            ours == theirs for ours, theirs in zip(self.tree.numbers_from(0), branch, strict=False)
        )
        self.added = branch[self.kept :]

    def set_counters(self, rounds: int, finished: bool) -> None:
        if not self.head:
            self.configure(rounds=rounds, finished=finished)
            return
        last = self.get(self.head)
        if last.place and (last.place.rounds, last.place.finished) != (rounds, finished):
            self.update(self.head, replace(last, place=Place(last.place.previous, rounds, finished)))

    def allow_redo(self) -> None:
        """Notes the step from the branch that stood to the one that this change leaves."""
        before, redo = self.tree.head, self.header.redo
        if self.head != before:
            earlier = redo if redo and redo[-1][1] == before else ()
            self.configure(redo=(*earlier[1 - _REDO_DEPTH :], (before, self.head)))


def _holds(ordered: list[int], number: int) -> bool:
    at = bisect.bisect_left(ordered, number)
    return at < len(ordered) and ordered[at] == number
