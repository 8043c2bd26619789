"""A file of JSON Lines that a program appends to, as a reader sees it. Whoever made it does the I/O."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from turnkeep._wire.fields import Json

# A line's number, from 1, and its object.
Record: TypeAlias = tuple[int, Json]


class LogFile(ABC):
    # What errors call it, and its name without folder and suffix. Both are empty if it is not on a disk.
    name = ""
    stem = ""

    @abstractmethod
    def records(self, problems: list[str]) -> Iterator[Record]:
        """Yields the records in order. Each line that is damaged adds a sentence to `problems`."""

    def records_with(self, word: str) -> Iterator[Json]:
        """Yields at least the records that contain this word. A subclass may skip the others unparsed."""
        return (record for _, record in self.records([]))

    def nearby(self, *patterns: str) -> Sequence["LogFile"]:
        """The files that match a glob pattern from this one's folder, each once."""
        return ()


class LogInMemory(LogFile):
    def __init__(self, records: list[Record]) -> None:
        self._records = records

    def records(self, problems: list[str]) -> Iterator[Record]:
        return iter(self._records)
