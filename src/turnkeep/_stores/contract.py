"""What a store must do: keep records, and commit a batch if the session has not moved on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

# A session's version. Only the store that gave it out can read anything into it.
Cursor: TypeAlias = Hashable

# A record's number, whether it is on the current branch, and its JSON or what `Parse` made of that.
Row: TypeAlias = tuple[int, bool, Any]
Parse: TypeAlias = Callable[[bytes], object]

# Something appended to a record. Writing the record anew discards its chunks.
Chunk: TypeAlias = tuple[int, bytes]


class Put(NamedTuple):
    number: int
    current: bool
    data: bytes
    # Copies from the data, for plain SQL.
    id: str
    role: str
    new: bool


class Head(NamedTuple):
    data: bytes
    title: str | None
    owner: str | None


class Batch(NamedTuple):
    """One commit. The counts are those that hold once it is made."""

    at: int
    last_number: int
    records: int
    length: int
    head: Head | None = None
    puts: Sequence[Put] = ()
    moves: Sequence[tuple[int, bool]] = ()
    chunks: Sequence[Chunk] = ()
    # The records among `puts` that have chunks.
    settled: Sequence[int] = ()


class Changes(NamedTuple):
    """What happened since a cursor, rows in order of number. If `whole`, it replaces all that was known."""

    cursor: Cursor
    whole: bool = False
    at: int = 0
    last_number: int = 0
    header: bytes | None = None
    rows: Sequence[Row] = ()
    chunks: Sequence[Chunk] = ()


class Entry(NamedTuple):
    """A session in the catalogue."""

    id: str
    header: bytes
    at: int
    length: int
    owner: str | None
    problem: str | None = None


class Log(ABC):
    """One handle's way to one session. Its caller keeps it to one thread at a time."""

    @abstractmethod
    def read(self, since: Cursor | None, parse: Parse = bytes) -> Changes | None:
        """None if there is no such session.

        A store may `parse` rows as it goes, so that a long session's bytes are never all in memory at once.
        """

    @abstractmethod
    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        """Stores all of the batch or nothing. None if the session is no longer at `since`.

        With `since` None it creates the session, unless that exists.
        """

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[object]:
        """Keeps other writers out, so that a writer who lost one race cannot lose them all."""

    @abstractmethod
    def place(self, number: int | None, stream: bool = False) -> str:
        """Where a record or its chunks are, or with None the header, for a message to the user."""

    @abstractmethod
    def survey(self) -> tuple[Changes | None, list[str]]:
        """All that can be read in spite of damage, and the damage to the store's own bookkeeping."""

    @abstractmethod
    def salvage(self, numbers: Sequence[int], chunked: Sequence[int], head: Head | None) -> None:
        """Sets aside these records, the chunks of those, and the header if a new one is given."""

    @abstractmethod
    def scrub(self, clean: Callable[[bytes], bytes]) -> None:
        """Removes every trace of overwritten records, and cleans what was set aside."""

    def forked(self) -> None:  # noqa: B027
        """In a forked child: forgets the lock that another thread of the parent was holding."""


class Backend(ABC):
    @abstractmethod
    def log(self, session_id: str) -> Log: ...

    @abstractmethod
    def entries(self, owner: str | None, after: tuple[int, str] | None, limit: int | None) -> list[Entry]:
        """Newest first, from just past the time and id in `after`."""

    @abstractmethod
    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        """The records that have all the words, from the newest session first."""

    @abstractmethod
    def delete(self, session_ids: Sequence[str], wanted: Callable[[Entry], bool]) -> list[str]:
        """Removes, without trace, those that are still `wanted` once no one can write to them."""

    def folder_of(self, session_id: str) -> str | None:
        """Where a session has a folder of its own."""
        return None

    def close(self) -> None:  # noqa: B027
        """Lets go of connections, where there are any."""
