"""A handle's copy of one session: a tree of messages, each under its number, and the branch that is current.

The newest records, its `tail`, are always at hand. The header's outline stands for the others, which are
fetched as they are asked for. Only `whole_record`, `first_message` and `left_branches` need every one.
"""

import bisect
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from turnkeep._engine import amendments, index
from turnkeep._engine.branch import StoredBranch, place_in
from turnkeep._engine.chunks import read_chunks
from turnkeep._engine.index import Index
from turnkeep._engine.progress import grown
from turnkeep._engine.record_places import place_records
from turnkeep._engine.records import Moved, Record, Records
from turnkeep._engine.run_state import NO_RUN
from turnkeep._engine.stored_form import STRICT, StoredForm, Tolerance
from turnkeep._errors import NotFound
from turnkeep._model.header import Header, Outline
from turnkeep._model.history import LeftBranch
from turnkeep._model.messages import Message, Place
from turnkeep._model.parts import ToolPart
from turnkeep._stores.contract import Batch, Changes, Chunk, Cursor, Log

# Beyond this many changes at once, building the branch and the index anew is the quicker way.
_FEW = 16
# Records that no one has asked for are let go after at least so many new ones.
_GENERATION = 64


class Tree:
    """A branch is in order of number, as a message always comes after the one that it follows."""

    def __init__(self, log: Log, session_id: str, tolerance: Tolerance = STRICT) -> None:
        self.id, self._log = session_id, log
        self.form = StoredForm(log, tolerance)
        self.records = Records(log, self.form)
        self.history = StoredBranch(self.records)
        self.peek, self.message = self.records.peek, self.records.message
        self.header, self.at, self.run = Header(), 0, NO_RUN
        # Unless it is indexed, its outline is empty and its tail is all of it, until the next write.
        self.indexed, self.outline = False, Outline()
        self.tail: list[int] = []
        self.streaming: set[int] = set()
        # The records that have chunks, and the size of each of those.
        self.chunked: dict[int, list[int]] = {}
        # Another program's records, which have a place in this copy alone.
        self.unplaced: set[int] = set()
        self._built_index: Index | None = None
        self._taken = 0

    @property
    def _index(self) -> Index:
        """Built at the first write, so that only reading never pays for it."""
        if self._built_index is None:
            self._built_index = Index(self._log, self.records, self.outline.through, self.tail)
        return self._built_index

    @property
    def cursor(self) -> Cursor | None:
        return self.records.cursor

    @property
    def exists(self) -> bool:
        """False while the session is being made."""
        return self.records.cursor is not None

    # Messages by their numbers

    @property
    def last_number(self) -> int:
        return self.records.last_number

    @property
    def record_count(self) -> int:
        return self.records.count

    def holds(self, number: int) -> bool:
        return self.records.find(number) is not None

    def all_numbers(self) -> list[int]:
        return self.records.load_all()

    def whole_record(self) -> Mapping[int, Message]:
        """Every message on every branch."""
        return {number: self.message(number) for number in self.all_numbers()}

    def first_message(self) -> Message | None:
        return next(map(self.message, self.all_numbers()), None)

    def events(self, first: int) -> list[bytes]:
        """The events of its runs, from a number on. One that the store has lost is empty."""
        if first >= self.run.events:
            return []
        if not (found := self._log.events(first)) and self._log.read(self.cursor) is None:
            # The session has just been deleted.
            raise Moved(self._log)
        return [found.get(number, b"") for number in range(first, self.run.events)]

    # Numbers by ids

    def _entered(self, name: str, older: bool = True) -> list[int]:
        """Oldest first."""
        return [*(self._index.older(name) if older else ()), *self._index.newer(name)]

    def _with_id(self, name: str) -> list[int]:
        # Every append asks for an id such as "msg_0007", and the outline knows that no older record has it.
        usual = index.number_in(name)
        numbers = self._entered(index.ID + name, usual <= self.outline.last_id)
        return sorted({usual, *numbers}) if self.holds(usual) else numbers

    def numbers_of(self, message_id: str) -> Sequence[int]:
        """`replace` can put one message in the tree twice."""
        return [number for number in self._with_id(message_id) if self.peek(number).info.id == message_id]

    def number_of(self, message_id: str) -> int:
        """The copy on the current branch, or else the latest."""
        if not (numbers := self.numbers_of(message_id)):
            raise NotFound(f"session {self.id!r} has no message {message_id!r}")
        return next(filter(self.is_current, numbers), numbers[-1])

    def with_result(self, result_id: str) -> int | None:
        """The reply that holds the result which was added under this id."""
        for number in reversed(self._with_id(result_id)):
            if any(
                type(one) is ToolPart and one.notes.result_id == result_id for one in self.peek(number).parts
            ):
                return number
        return None

    def with_call(self, call_id: str) -> Iterator[int]:
        """The replies that have a call with this id, newest first."""
        for entered in (self._index.newer, self._index.older):
            for number in reversed(entered(index.CALL + call_id)):
                if any(type(one) is ToolPart and one.call_id == call_id for one in self.peek(number).parts):
                    yield number

    def with_open_call(self, call_id: str, older: bool = True) -> list[int]:
        """Oldest first. Without `older` it asks the store nothing, and may miss those before the tail."""

        def is_open(number: int) -> bool:
            return bool(self.records.calls(number).open.get(call_id))

        # Some servers use one id for every call, so the answered ones are not gone through again.
        newer = self._index.newer(index.OPEN + call_id)
        newer[:] = filter(is_open, newer)
        return list(filter(is_open, self._entered(index.OPEN + call_id))) if older else list(newer)

    def with_copy_of(self, call: ToolPart) -> list[int]:
        """The replies in which this very call may be unanswered."""
        return self.with_open_call(call.call_id, index.number_in(call.id) <= self.outline.last_part)

    @property
    def last_part_number(self) -> int:
        return max(self._index.last_part, self.outline.last_part)

    # Branches

    @property
    def head(self) -> int:
        return self.history.head

    def is_current(self, number: int) -> bool:
        return bool((record := self.records.find(number)) and record.current)

    def place_of(self, number: int) -> Place:
        return place_in(self.peek(number)) if number else Place(0, self.header.rounds, self.header.finished)

    def previous(self, number: int) -> int:
        return self.place_of(number).previous

    def followers(self, number: int) -> list[int]:
        """The records that come right after one, on any branch, oldest first."""
        numbers = sorted({number + 1, *self._entered(f"{index.AFTER}{number}")})
        return [one for one in numbers if self.holds(one) and self.previous(one) == number]

    def path_to(self, number: int) -> tuple[int, list[int]]:
        """The last record of the current branch that leads to a message, and the numbers from there on."""
        beyond = []
        while number and not self.is_current(number):
            beyond.append(number)
            number = self.previous(number)
        return number, beyond[::-1]

    def left_branches(self) -> list[LeftBranch]:
        """Oldest first."""
        numbers = self.all_numbers()
        current = list(filter(self.is_current, numbers))
        aside = sorted(set(numbers) - set(current))
        followed = set(map(self.previous, aside))
        paths = {tip: self.path_to(tip) for tip in aside if tip not in followed}
        return [
            LeftBranch(tip, bisect.bisect_right(current, shared), list(map(self.message, beyond)))
            for tip, (shared, beyond) in paths.items()
        ]

    # Changing this copy, which only the engine does

    def take(self, cursor: Cursor, counts: Changes | Batch, arrived: Mapping[int, Record]) -> None:
        """Takes in new, changed and moved records, in order of number. The outline is already the new one."""
        records, first = self.records, not self.exists
        records.cursor, records.count, records.last_number = cursor, counts.records, counts.last_number
        self.at, self.history.length = counts.at, counts.length
        records.known.update(arrived)
        newly_in_tail = self._find_tail(arrived)
        if first:
            self.unplaced, misplaced = place_records(
                records, self.tail, self.header, self.outline, self.indexed
            )
            if misplaced and self.indexed:
                raise records.doubt()
            self.form.outdated |= misplaced
        for number in newly_in_tail:
            if self.peek(number).info.origin.recorder is not None:
                self.streaming.add(number)
        self._follow(arrived)
        self._let_go(len(arrived))

    def forget(self, numbers: Iterable[int]) -> None:
        """What is known of these records holds no longer, as they have been written anew."""
        if not (self.streaming or self.chunked or self.unplaced or self.form.outdated):
            return
        for number in numbers:
            self.streaming.discard(number)
            self.chunked.pop(number, None)
            self.unplaced.discard(number)
            self.form.outdated.discard(number)

    def _find_tail(self, arrived: Mapping[int, Record]) -> list[int]:
        """Updates the tail and the branch's head. Returns the records in the tail that are yet to be read."""
        records, through, tail = self.records, self.outline.through, self.tail
        del tail[: bisect.bisect_right(tail, through)]
        fresh = [number for number in arrived if number > through]
        tail += fresh[bisect.bisect_right(fresh, tail[-1]) :] if tail else fresh
        if len(tail) != records.count - self.outline.records:
            records.load(through + 1, records.last_number)
            fresh = tail[:] = sorted(number for number in records.known if number > through)
            if len(tail) != records.count - self.outline.records:
                raise records.doubt()
        branch = self.history
        branch.head = self.outline.head
        for number in reversed(tail):
            if records.known[number].current:
                branch.head = number
                break
        branch.may_wait = self.outline.waiting, tail
        return fresh

    def _follow(self, arrived: Mapping[int, Record]) -> None:
        built = self._built_index
        if len(arrived) > _FEW or (built is not None and built.floor > self.outline.through):
            self.history.forget_whole()
            self._built_index = None
            return
        if built is not None:
            built.forget_older()
        for number, record in arrived.items():
            self.history.patch(number, bool(record.current))
            if built is not None:
                built.add(number, self.peek(number))

    def _let_go(self, taken: int) -> None:
        """A handle that lives long keeps what it goes on using, and no more."""
        self._taken += taken
        if self._taken > max(_GENERATION, len(self.records.known) // 4) and self.indexed:
            self._taken = 0
            if not self.history.is_whole_in_use():
                self.history.forget_whole()
                self.records.forget_unused(self.tail)
                self._built_index = None

    def next_chunk(self, number: int) -> int:
        """Its place among the record's chunks, from 1."""
        return len(self.chunked.get(number, ())) + 1

    def show(self, number: int, edit: Callable[[Message], Message]) -> None:
        """Changes a message of the tail, in this copy alone."""
        self.records.alter(number, edit)
        self.history.patch(number, self.is_current(number))

    def grow(self, chunks: Sequence[Chunk]) -> None:
        grouped: dict[int, list[bytes]] = {}
        for number, data in chunks:
            grouped.setdefault(number, []).append(data)
        for number, all_data in grouped.items():
            if self.holds(number):
                if number <= self.outline.through:
                    raise self.records.doubt()
                sizes = self.chunked.setdefault(number, [])
                try:
                    steps, calls = read_chunks(self.form, number, self.peek(number), all_data, len(sizes) + 1)
                except ValueError as error:
                    raise self.form.damage(number, error, stream=True) from None
                sizes += map(len, all_data)
                if steps:
                    self.streaming.add(number)
                    self.show(number, functools.partial(grown, number=number, steps=steps))
                if calls:
                    self.amend(number, calls)

    def amend(self, number: int, calls: Mapping[int, ToolPart], whole: Message | None = None) -> None:
        """`calls` are as they are stored, and `whole` is the reply with them and its files, if known."""
        adds_files = any(call.state.attachments or call.notes.interim for call in calls.values())
        self.records.alter(number, lambda reply: amendments.amended(reply, calls), adds_files)
        record = self.records.known[number]
        record.message = record.message or whole
        for at, call in calls.items() if record.calls else ():
            self.records.calls(number).note(at, call)
        if self._built_index is not None:
            self._built_index.enter(number, index.names_in(calls.values()))
        self.history.patch(number, bool(record.current))
