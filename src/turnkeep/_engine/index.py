"""Finding a session's records by the ids in them, and by what they follow.

An entry is a hint, which the caller checks against the record. The store has the entries of the older
records, under hashes of their names, and those of the newer ones are made here as they are needed.
"""

import bisect
import hashlib
from collections.abc import Iterable

from turnkeep._engine.records import Records
from turnkeep._model.messages import Message
from turnkeep._model.parts import Part, ToolPart
from turnkeep._stores.contract import Key, Log

# What a name begins with: the id of a message or a result, of a call, of an unanswered one, or a number.
ID, CALL, OPEN, AFTER = "id:", "call:", "open:", "after:"


def usual_id(number: int) -> str:
    return f"msg_{number:04d}"


def number_in(name: str) -> int:
    """The 7 of "msg_0007" or "prt_0007", or else 0."""
    return int(digits) if (digits := name[4:]).isdecimal() and len(digits) < 10 else 0


def names_in(parts: Iterable[Part]) -> list[str]:
    names = []
    for part in parts:
        if type(part) is ToolPart:
            names.append(CALL + part.call_id)
            if not part.answered:
                names.append(OPEN + part.call_id)
            if part.notes.result_id is not None:
                names.append(ID + part.notes.result_id)
    return names


def names_of(number: int, message: Message) -> list[str]:
    """What its number tells needs no entry: its usual id, and that it follows the number before."""
    names = names_in(message.parts)
    if message.info.id != usual_id(number):
        names.append(ID + message.info.id)
    if message.place is not None and message.place.previous != number - 1:
        names.append(f"{AFTER}{message.place.previous}")
    return names


def keys_of(number: int, names: Iterable[str]) -> list[Key]:
    return [(_hashed(name), number) for name in set(names)]


def _hashed(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode("utf-8", "surrogatepass"), digest_size=8).digest()) >> 1


class Index:
    """It holds the entries of the records past `floor`, which are those in `numbers`."""

    def __init__(self, log: Log, records: Records, floor: int, numbers: Iterable[int]) -> None:
        self._log, self.floor = log, floor
        self._newer: dict[str, list[int]] = {}
        self._older: dict[str, list[int]] = {}
        self.last_part = 0
        for number in numbers:
            self.add(number, records.peek(number))

    def add(self, number: int, message: Message) -> None:
        if number > self.floor:
            self.enter(number, names_of(number, message))
            for part in message.parts:
                self.last_part = max(self.last_part, number_in(part.id))

    def enter(self, number: int, names: Iterable[str]) -> None:
        for name in names:
            if not (numbers := self._newer.get(name)):
                self._newer[name] = [number]
            elif numbers[bisect.bisect_right(numbers, number) - 1] != number:
                bisect.insort(numbers, number)

    def newer(self, name: str) -> list[int]:
        """Oldest first. The caller may take out of it the entries that no longer hold."""
        return self._newer.get(name) or []

    def older(self, name: str) -> list[int]:
        if self.floor and name not in self._older:
            self._older[name] = sorted({one for one in self._log.look_up(_hashed(name)) if one <= self.floor})
        return self._older.get(name) or []

    def forget_older(self) -> None:
        self._older.clear()
