"""A change to a session, drawn up against a tree and committed whole."""

import bisect
import itertools
from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._engine.branch import landmarks
from turnkeep._engine.index import number_in, usual_id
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
        self.header, self.run = tree.header, tree.run
        self.events: list[tuple[int, bytes]] = []
        self.puts: dict[int, Message] = {}
        # For each put that changes only calls, the indexes of those calls.
        self.edited: dict[int, set[int]] = {}
        # The new records whose id the caller chose.
        self.named: set[int] = set()
        self.reindexing = False
        self.chunks: list[tuple[int, Progress]] = []
        self.last_number = tree.last_number
        # The branch to be: so many messages of the present one, up to this number, and then these.
        self.kept, self._last_kept = tree.history.length, tree.history.head
        self.added: list[int] = []
        self._last_part: int | None = None
        self._new_ids: set[str] = set()

    def __bool__(self) -> bool:
        return self.alters_the_session or self.run is not self.tree.run

    @property
    def alters_the_session(self) -> bool:
        """False if it changes only the run, which leaves the session's time of last change alone."""
        moved = self.added or self._last_kept != self.tree.head
        return bool(
            self.puts or self.chunks or moved or self.reindexing or self.header is not self.tree.header
        )

    def add_event(self, data: bytes) -> None:
        self.events.append((self.run.events, data))
        self.run = replace(self.run, events=self.run.events + 1)

    @property
    def head(self) -> int:
        return self.added[-1] if self.added else self._last_kept

    def get(self, number: int) -> Message:
        return self.puts.get(number) or self.tree.message(number)

    def peek(self, number: int) -> Message:
        """As `get`, but its large files may be missing."""
        return self.puts.get(number) or self.tree.peek(number)

    def is_current(self, number: int) -> bool:
        return self.tree.is_current(number) if number <= self._last_kept else _holds(self.added, number)

    def moves(self) -> list[tuple[int, bool]]:
        branch, last = self.tree.history, self.tree.last_number
        if self._last_kept == branch.head and (not self.added or self.added[0] > last):
            return []
        back = [(number, True) for number in self.added if self.tree.holds(number)]
        return [(number, False) for number in branch.numbers_from(self.kept)] + back

    def reindex(self) -> None:
        """Has the commit draw up the outline and the index anew, from every record."""
        self.reindexing = True

    def configure(self, **changes: object) -> None:
        if (header := replace(self.header, **changes)) != self.header:
            self.header = header

    def find(self, message_id: str | None) -> Message | None:
        if not message_id or not self.tree.numbers_of(message_id):
            return None
        return self.get(self.tree.number_of(message_id))

    def append(self, message: Message, message_id: str | None = None, after: int | None = None) -> Message:
        """Adds a message to the branch, or with `after`, to a branch that has been left."""
        tree, info = self.tree, message.info
        self.last_number += 1
        if message_id is not None:
            self.named.add(self.last_number)
        while message_id is None:
            # A caller may have chosen the id that is next in line.
            if tree.numbers_of(name := usual_id(self.last_number)) or name in self._new_ids:
                self.last_number += 1
            else:
                message_id = name
        self._new_ids.add(message_id)
        previous = self.head if after is None else after
        before = self.peek(previous) if previous else None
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
            Place(
                previous, *count_round(last.rounds, last.finished, message), *landmarks(previous, self.peek)
            ),
            extra=message.extra,
        )
        if after is None:
            self.added.append(self.last_number)
        return stored

    def stamped(self, part: Part, message_id: str) -> Part:
        last = self.tree.last_part_number if self._last_part is None else self._last_part
        self._last_part = max(last, number_in(part.id)) if part.id else last + 1
        part_id = part.id or f"prt_{self._last_part:04d}"
        return replace(part, id=part_id, session_id=self.tree.id, message_id=message_id)

    def update(self, number: int, message: Message) -> Message:
        if message is not self.get(number):
            self.puts[number] = message
            self.edited.pop(number, None)
        return message

    def locate(self, call_id: str) -> tuple[int, int]:
        """A call's message and its index there. A call on the current branch comes before one that is not."""
        tree = self.tree
        latest = max(filter(self.is_current, tree.with_open_call(call_id, older=False)), default=0)
        if latest and latest not in self.puts:
            return latest, tree.records.calls(latest).open[call_id][0]
        # Some servers use one id for every call, so the answered ones are not gone through.
        still_open = sorted(tree.with_open_call(call_id), key=lambda one: (self.is_current(one), one))
        numbers = itertools.chain(reversed(still_open), itertools.islice(tree.with_call(call_id), 1))
        return calls.locate(((number, self.peek(number)) for number in numbers), call_id)

    def edit_call(self, number: int, index: int, edit: Callable[[Message, int], Message]) -> Message:
        """Applies to every copy of the call, so that no branch can run it a second time."""
        call = calls.call_at(before := self.get(number), index)
        if (edited := edit(before, index)) is not before:
            if number in self.edited or number not in self.puts:
                self.edited.setdefault(number, set()).add(index)
            self.puts[number] = edited
        changed = calls.call_at(edited, index)
        for other in self.tree.with_copy_of(call):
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
        order = None if number in self.puts else self.tree.records.calls(number).answered
        reply = self.edit_call(number, index, lambda old, at: calls.answer(old, at, result, self.now, order))
        late = notify and reply is not before and number != self.head and self.tree.is_current(number)
        if late and (notice := late_notice(self.tree.history, reply, index)):
            self.append(notice)
        return reply

    def put(self, number: int, message: Message) -> None:
        """Stores a message exactly as it is, under a number that the caller chose."""
        self.puts[number] = message
        self.reindex()

    def grow(self, number: int, progress: Progress) -> None:
        """Appends to a reply that is streaming, without writing it anew."""
        # A reply that has left the tail, as it was taken for dead, is stored only once it ends.
        if number > self.tree.outline.through:
            self.chunks.append((number, progress))

    def keep_first(self, count: int) -> None:
        self.kept, self.added = count, []
        self._last_kept = self.tree.history.number_at(count - 1) if count else 0

    def move_to(self, number: int) -> None:
        """Ends the branch on a stored message, or on one that this change has appended to it."""
        if number and not self.tree.holds(number):
            del self.added[self.added.index(number) + 1 :]
        else:
            self._last_kept, self.added = self.tree.path_to(number)
            self.kept = self.tree.history.length_up_to(self._last_kept)

    def follow(self, branch: list[int]) -> None:
        """Makes these numbers the current branch."""
        pairs = zip(self.tree.history.numbers_from(0), branch, strict=False)
        self.keep_first(sum(ours == theirs for ours, theirs in pairs))
        self.added = branch[self.kept :]

    def set_counters(self, rounds: int, finished: bool) -> None:
        if not self.head:
            self.configure(rounds=rounds, finished=finished)
            return
        last = self.get(self.head)
        if last.place and (last.place.rounds, last.place.finished) != (rounds, finished):
            self.update(self.head, replace(last, place=replace(last.place, rounds=rounds, finished=finished)))

    def allow_redo(self) -> None:
        """Notes the step from the branch that stood to the one that this change leaves."""
        before, redo = self.tree.head, self.header.redo
        if self.head != before:
            earlier = redo if redo and redo[-1][1] == before else ()
            self.configure(redo=(*earlier[1 - _REDO_DEPTH :], (before, self.head)))


def _holds(ordered: list[int], number: int) -> bool:
    at = bisect.bisect_left(ordered, number)
    return at < len(ordered) and ordered[at] == number
