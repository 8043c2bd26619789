"""A handle's copy of one session: a tree of messages, each under its number, and the branch that is current.

The records are private to this file. All else asks for the messages that it needs, and only
`whole_record`, `first_message` and `left_branches` need every one.
"""

import bisect
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from turnkeep._engine.index import Index
from turnkeep._engine.progress import Progress, grown
from turnkeep._errors import NotFound
from turnkeep._model.header import Header
from turnkeep._model.history import History, LeftBranch
from turnkeep._model.messages import Message, Place, count_round
from turnkeep._stores.contract import Cursor

# Beyond this many changes at once, building the branch anew is the quicker way.
_FEW = 16


class Tree:
    """A branch is in order of number, as a message always comes after the one that it follows."""

    def __init__(self, session_id: str) -> None:
        self.id = session_id
        self.cursor: Cursor | None = None
        self.header = Header()
        self.at = self.last_number = 0
        self._records: dict[int, Message] = {}
        self._branch: list[int] = []
        self.history = History()
        self.streaming: set[int] = set()
        self._built_index: Index | None = None

    @property
    def _index(self) -> Index:
        """Built at the first write, so that only reading never pays for it."""
        if self._built_index is None:
            index = Index()
            for number, message in self._records.items():
                index.add(number, message)
            self._built_index = index
        return self._built_index

    @property
    def exists(self) -> bool:
        """False while the session is being made."""
        return self.cursor is not None

    # Messages by their numbers

    @property
    def record_count(self) -> int:
        return len(self._records)

    def holds(self, number: int) -> bool:
        return number in self._records

    def message(self, number: int) -> Message:
        return self._records[number]

    def whole_record(self) -> Mapping[int, Message]:
        """Every message on every branch."""
        return self._records

    def first_message(self) -> Message | None:
        return self._records[min(self._records)] if self._records else None

    # Numbers by ids

    def numbers_of(self, message_id: str) -> Sequence[int]:
        """`replace` can put one message in the tree twice."""
        return self._index.messages.get(message_id, ())

    def number_of(self, message_id: str) -> int:
        """The copy on the current branch, or else the latest."""
        if not (numbers := self.numbers_of(message_id)):
            raise NotFound(f"session {self.id!r} has no message {message_id!r}")
        return next((number for number in numbers if self.position(number) is not None), numbers[-1])

    def with_call(self, call_id: str) -> Sequence[int]:
        """The replies that have a call with this id, oldest first."""
        return self._index.calls.get(call_id, ())

    def with_open_call(self, call_id: str) -> Collection[int]:
        return self._index.open_calls.get(call_id, ())

    def with_result(self, result_id: str) -> int | None:
        """The reply that holds the result which was added under this id."""
        return self._index.results.get(result_id)

    @property
    def last_part_number(self) -> int:
        return self._index.last_part

    # Branches

    def numbers_from(self, position: int) -> list[int]:
        """Of the current branch, from that position on."""
        return self._branch[position:]

    def number_at(self, position: int) -> int:
        return self._branch[position]

    @property
    def head(self) -> int:
        return self._branch[-1] if self._branch else 0

    def position(self, number: int) -> int | None:
        at = bisect.bisect_left(self._branch, number)
        return at if at < len(self._branch) and self._branch[at] == number else None

    def place_of(self, number: int) -> Place:
        place = self._records[number].place if number else None
        return place or Place(0, self.header.rounds, self.header.finished)

    def path_to(self, number: int) -> tuple[int, list[int]]:
        """How much of the current branch leads to a message, and the numbers from there on."""
        beyond = []
        while number and self.position(number) is None:
            beyond.append(number)
            number = self.previous(number)
        return bisect.bisect_right(self._branch, number), beyond[::-1]

    def previous(self, number: int) -> int:
        previous = min(self.place_of(number).previous, number - 1)
        # One that was damaged and set aside is passed over.
        while previous > 0 and previous not in self._records:
            previous -= 1
        return max(previous, 0)

    def left_branches(self) -> list[LeftBranch]:
        """Oldest first."""
        aside = sorted(self._records.keys() - set(self._branch))
        followed = set(map(self.previous, aside))
        paths = {tip: self.path_to(tip) for tip in aside if tip not in followed}
        return [
            LeftBranch(tip, shared, list(map(self.message, beyond)))
            for tip, (shared, beyond) in paths.items()
        ]

    # Changing this copy, which only the engine does

    def take(self, rows: Sequence[tuple[int, bool, Message]]) -> None:
        """Takes in new, changed and moved messages, in order of number."""
        index = self._built_index
        rebuild = len(rows) > _FEW
        before = 0
        for number, current, message in rows:
            if message.place is None:
                message = self._placed(number, message, before)
            self._records[number], before = message, number
            if message.info.origin.recorder is not None:
                self.streaming.add(number)
            elif self.streaming:
                self.streaming.discard(number)
            if index is not None:
                index.add(number, message)
            rebuild = rebuild or not self._patch(number, current, message)
        if rebuild:
            left = {number for number, current, _ in rows if not current}
            self._branch = sorted({*self._branch, *(row[0] for row in rows)} - left)
            self.history = History(map(self._records.__getitem__, self._branch))

    def _patch(self, number: int, current: bool, message: Message) -> bool:
        if current and number > self.head:
            self._branch.append(number)
            self.history = self.history.plus(message)
            return True
        at = self.position(number)
        if current and at is not None:
            self.history = self.history.replacing(at, message)
        return bool(current) == (at is not None)

    def _placed(self, number: int, message: Message, before: int) -> Message:
        """A message that another program wrote follows the one before it."""
        if number in self._records:
            return replace(message, place=self._records[number].place)
        previous = before or self.head
        last = self.place_of(previous)
        return replace(message, place=Place(previous, *count_round(last.rounds, last.finished, message)))

    def show(self, number: int, message: Message) -> None:
        """Changes a message in this copy alone."""
        self.take([(number, self.position(number) is not None, message)])

    def grow(self, chunks: Iterable[tuple[int, Progress]]) -> None:
        grouped: dict[int, list[Progress]] = {}
        for number, progress in chunks:
            grouped.setdefault(number, []).append(progress)
        for number, steps in grouped.items():
            if number in self._records:
                self.show(number, grown(self._records[number], number, steps))
