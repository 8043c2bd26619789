"""A session's current branch. Each record names the one before it, so it is read from its end."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import overload

from turnkeep._engine.records import Records
from turnkeep._model.history import History, Timeline, Wanted, waiting_in
from turnkeep._model.messages import Message, Place, landmarks_after
from turnkeep._model.parts import ToolPart

_NOWHERE = Place(0)


def place_in(message: Message) -> Place:
    """The default is only for the type checker, as `Records` hands out no message without a place."""
    return message.place or _NOWHERE


def landmarks(number: int, peek: Callable[[int], Message]) -> tuple[int, int]:
    """The nearest user's message and summary, from a record back. Format version 1 names neither."""
    user = summary = None
    while number and (user is None or summary is None):
        place = place_in(message := peek(number))
        found = landmarks_after(number, message, place)
        user, summary = found[0] if user is None else user, found[1] if summary is None else summary
        number = place.previous
    return user or 0, summary or 0


class StoredBranch(Timeline):
    """It changes with the session and may read the store, so it must not outlive a call of the engine."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self.head = self.length = 0
        # The records that may have a call that is held or approved.
        self.may_wait: tuple[Sequence[int], Sequence[int]] = (), ()
        # All of it, once someone has asked for that.
        self._numbers: list[int] = []
        self._whole: History | None = None
        self._whole_was_used = False

    def whole(self) -> History:
        if self._whole is None:
            self._numbers = self.numbers_from(0)
            self._whole = History(self._records.messages(self._numbers))
        self._whole_was_used = True
        return self._whole

    def numbers_back(self) -> Iterator[int]:
        records, number = self._records, self.head
        while number:
            previous = place_in(records.peek(number)).previous
            if not records.known[number].current:
                raise records.doubt()
            yield number
            number = previous

    def numbers_from(self, position: int) -> list[int]:
        if self._whole is not None:
            return self._numbers[position:]
        count = max(self.length - position, 0)
        numbers = list(islice(self.numbers_back(), count + (position == 0)))
        if len(numbers) != count:
            raise self._records.doubt()
        return numbers[::-1]

    def length_up_to(self, number: int) -> int:
        if self._whole is not None:
            return bisect.bisect_right(self._numbers, number)
        later = (count for count, one in enumerate(self.numbers_back()) if one <= number)
        return self.length - next(later, self.length) if number else 0

    def patch(self, number: int, current: bool) -> None:
        """Updates the whole branch, if it is loaded, for one record that is new, changed or moved."""
        if self._whole is None:
            return
        numbers = self._numbers
        at = bisect.bisect_left(numbers, number)
        if current and at == len(numbers):
            numbers.append(number)
            self._whole = self._whole.plus(self._records.message(number))
        elif current != (numbers[at : at + 1] == [number]):
            self.forget_whole()
        elif current:
            self._whole = self._whole.replacing(at, self._records.message(number))

    def forget_whole(self) -> None:
        self._numbers, self._whole = [], None

    def is_whole_in_use(self) -> bool:
        """Whether anyone has asked for all of it since the last time."""
        used, self._whole_was_used = self._whole_was_used, False
        return used

    @property
    def has_summary(self) -> bool:
        return bool(landmarks(self.head, self._records.peek)[1])

    @property
    def is_as_seen(self) -> bool:
        return not self.has_summary and self.whole().is_as_seen

    def waiting_calls(self) -> list[ToolPart]:
        records = self._records
        return [
            part
            for numbers in self.may_wait
            for number in numbers
            if waiting_in(records.peek(number)) and records.known[number].current
            for part in waiting_in(records.message(number))
        ]

    def backwards(self, wanted: Callable[[], Wanted]) -> Iterator[Message]:
        records, number = self._records, self.head
        summary: int | None = None
        while number:
            message = records.message(number)
            if not records.known[number].current:
                raise records.doubt()
            yield message
            place = place_in(message)
            # A record of format version 1 has no landmarks, but a later one may have named the summary.
            if place.user is not None:
                summary = place.summary
            elif summary == number:
                summary = None
            number = place.previous
            if (kind := wanted()) == "summaries" and summary is not None:
                number = min(number, summary)
            elif kind == "users" and place.user is not None and summary is not None:
                number = min(number, max(summary, place.user))

    def __reversed__(self) -> Iterator[Message]:
        return self.backwards(lambda: "all")

    def __iter__(self) -> Iterator[Message]:
        return iter(self.whole())

    def __len__(self) -> int:
        return self.length

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, int):
            return self._records.message(self.number_at(range(self.length)[index]))
        positions = range(self.length)[index]
        first = min(positions, default=self.length)
        numbers = self.numbers_from(first)
        return [self._records.message(numbers[position - first]) for position in positions]

    def number_at(self, position: int) -> int:
        if position == self.length - 1:
            return self.head
        return self._numbers[position] if self._whole is not None else self.numbers_from(position)[0]
