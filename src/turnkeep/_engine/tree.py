"""A handle's copy of one session: every message on every branch, by its number."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnkeep._errors import NotFound
from turnkeep._model.header import Header
from turnkeep._model.history import History
from turnkeep._model.messages import Message, Place, Recorder, count_round, with_info, with_origin
from turnkeep._model.parts import ReasoningPart, TextPart, ToolPart
from turnkeep._model.values import loads
from turnkeep._stores.contract import Cursor

# Beyond this many changes at once, building the branch anew is the quicker way.
_FEW = 16


class Progress(Struct):
    """A chunk of a reply that is being streamed: text for parts by their index, and a sign of life."""

    recorder: Recorder
    growth: list[tuple[int, Literal["text", "reasoning"], str]]

    @staticmethod
    def decode(data: bytes) -> "Progress":
        try:
            return msgspec.convert(loads(data), Progress)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None


class _Index:
    """Numbers by message id and by call id. `replace` can put one message in the tree twice."""

    def __init__(self) -> None:
        self.messages: dict[str, tuple[int, ...]] = {}
        self.calls: dict[str, list[int]] = {}
        self.open_calls: dict[str, set[int]] = {}
        self.results: dict[str, int] = {}
        self.last_part = 0

    def add(self, number: int, message: Message) -> None:
        if number not in (known := self.messages.get(message.info.id, ())):
            self.messages[message.info.id] = (*known, number)
        for part in message.parts:
            if (digits := part.id[4:]).isdecimal() and len(digits) < 10:
                self.last_part = max(self.last_part, int(digits))
            if type(part) is ToolPart:
                if part.notes.result_id is not None:
                    self.results[part.notes.result_id] = number
                numbers = self.calls.setdefault(part.call_id, [])
                at = bisect.bisect_left(numbers, number)
                if numbers[at : at + 1] != [number]:
                    numbers.insert(at, number)
                if part.answered and (still_open := self.open_calls.get(part.call_id)):
                    still_open.discard(number)
                    if not still_open:
                        del self.open_calls[part.call_id]
        for part in message.parts:
            if type(part) is ToolPart and not part.answered:
                self.open_calls.setdefault(part.call_id, set()).add(number)


class Ledger:
    """A branch is in order of number, as a message always comes after the one that it follows."""

    def __init__(self, session_id: str) -> None:
        self.id = session_id
        self.cursor: Cursor | None = None
        self.header = Header()
        self.at = self.last_number = 0
        self.records: dict[int, Message] = {}
        self.branch: list[int] = []
        self.history = History()
        self.streaming: set[int] = set()

    @cached_property
    def index(self) -> _Index:
        """Built at the first write, so that only reading never pays for it."""
        index = _Index()
        for number, message in self.records.items():
            index.add(number, message)
        return index

    @property
    def head(self) -> int:
        return self.branch[-1] if self.branch else 0

    def position(self, number: int) -> int | None:
        at = bisect.bisect_left(self.branch, number)
        return at if at < len(self.branch) and self.branch[at] == number else None

    def number_of(self, message_id: str) -> int:
        """The copy on the current branch, or else the latest."""
        if not (numbers := self.index.messages.get(message_id)):
            raise NotFound(f"session {self.id!r} has no message {message_id!r}")
        return next((number for number in numbers if self.position(number) is not None), numbers[-1])

    def place_of(self, number: int) -> Place:
        place = self.records[number].place if number else None
        return place or Place(0, self.header.rounds, self.header.finished)

    def path_to(self, number: int) -> tuple[int, list[int]]:
        """How much of the current branch leads to a message, and the numbers from there on."""
        beyond = []
        while number and self.position(number) is None:
            beyond.append(number)
            number = self.previous(number)
        return bisect.bisect_right(self.branch, number), beyond[::-1]

    def previous(self, number: int) -> int:
        previous = min(self.place_of(number).previous, number - 1)
        # One that was damaged and set aside is passed over.
        while previous > 0 and previous not in self.records:
            previous -= 1
        return max(previous, 0)

    def tips(self) -> Iterator[int]:
        """The last message of each branch that has been left."""
        aside = sorted(self.records.keys() - set(self.branch))
        followed = set(map(self.previous, aside))
        return (number for number in aside if number not in followed)

    def take(self, rows: Sequence[tuple[int, bool, Message]]) -> None:
        """Takes in new, changed and moved messages, in order of number."""
        index = self.__dict__.get("index")
        rebuild = len(rows) > _FEW
        before = 0
        for number, current, message in rows:
            if message.place is None:
                message = self._placed(number, message, before)
            self.records[number], before = message, number
            if message.info.origin.recorder is not None:
                self.streaming.add(number)
            elif self.streaming:
                self.streaming.discard(number)
            if index is not None:
                index.add(number, message)
            rebuild = rebuild or not self._patch(number, current, message)
        if rebuild:
            left = {number for number, current, _ in rows if not current}
            self.branch = sorted({*self.branch, *(row[0] for row in rows)} - left)
            self.history = History(map(self.records.__getitem__, self.branch))

    def _patch(self, number: int, current: bool, message: Message) -> bool:
        if current and number > self.head:
            self.branch.append(number)
            self.history = self.history.plus(message)
            return True
        at = self.position(number)
        if current and at is not None:
            self.history = self.history.replacing(at, message)
        return bool(current) == (at is not None)

    def _placed(self, number: int, message: Message, before: int) -> Message:
        """A message that another program wrote follows the one before it."""
        if number in self.records:
            return replace(message, place=self.records[number].place)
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
            if number in self.records:
                self.show(number, _grown(self.records[number], number, steps))


def _grown(message: Message, number: int, steps: list[Progress]) -> Message:
    pieces: dict[int, tuple[Literal["text", "reasoning"], list[str]]] = {}
    for step in steps:
        for index, kind, text in step.growth:
            pieces.setdefault(index, (kind, []))[1].append(text)
    parts, info = list(message.parts), message.info
    for index, (kind, texts) in sorted(pieces.items()):
        if index < len(parts) and isinstance(part := parts[index], TextPart | ReasoningPart):
            parts[index] = replace(part, text=part.text + "".join(texts))
        else:
            ids = {"id": f"prt_{number}_{index}", "session_id": info.session_id, "message_id": info.id}
            parts.append(replace((TextPart if kind == "text" else ReasoningPart)("".join(texts)), **ids))
    return with_origin(
        with_info(replace(message, parts=tuple(parts)), error=None), recorder=steps[-1].recorder
    )
