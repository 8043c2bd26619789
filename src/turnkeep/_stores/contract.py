"""What a store must do: keep records, and commit a batch if the session has not moved on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

# Opening a session reads the records with this many of its last numbers.
NEWEST = 32

# A session's version. Only the store that gave it out can read anything into it.
Cursor: TypeAlias = Hashable

# A record's number, whether it is on the current branch, and its JSON.
Row: TypeAlias = tuple[int, bool, bytes]

# Something appended to a record. Writing the record anew discards its chunks.
Chunk: TypeAlias = tuple[int, bytes]

# An entry in a session's index: a hash of 63 bits, and the number of a record that it may stand for.
Key: TypeAlias = tuple[int, int]


class Options(NamedTuple):
    """Whether a commit is flushed to the disk, and how many seconds to wait for a lock or a server."""

    sync: bool = True
    timeout: float = 30


class Put(NamedTuple):
    number: int
    current: bool
    # Its data, or in a large commit what makes that, so that not all of it is in memory at once.
    source: bytes | Callable[[], bytes]
    # Copies from the data, for plain SQL.
    id: str
    role: str
    new: bool

    @property
    def data(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source()


class Head(NamedTuple):
    data: bytes
    title: str | None
    owner: str | None
    parent: str | None = None


class RunChange(NamedTuple):
    """`held` is whether a run now holds the session, if that is new. `events` are numbered lines to add."""

    held: bool | None
    events: Sequence[tuple[int, bytes]]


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
    # Each under its digest. The session may have it already.
    attachments: Sequence[tuple[str, bytes]] = ()
    keys: Sequence[Key] = ()
    # A line of JSON for each record whose spending is new or has changed.
    spent: Sequence[tuple[int, bytes]] = ()
    # Whether `keys` and `spent` take the place of all earlier ones.
    reindexed: bool = False
    # All the records that have chunks once it is made.
    growing: Sequence[int] = ()
    # The JSON of the session's latest run, if it has had one, whether or not this commit changes it.
    run: bytes = b""
    run_change: RunChange | None = None

    @property
    def counts(self) -> tuple[int, int, int, int]:
        return self.at, self.last_number, self.records, self.length

    @property
    def only_appends(self) -> bool:
        """Whether it is one chunk and no more."""
        more = self.head or self.puts or self.moves or self.attachments or self.keys or self.spent
        return len(self.chunks) == 1 and not (more or self.run_change)


class Changes(NamedTuple):
    """What happened since a cursor, rows in order of number. If `whole`, it replaces all that was known."""

    cursor: Cursor
    whole: bool = False
    at: int = 0
    last_number: int = 0
    records: int = 0
    length: int = 0
    header: bytes | None = None
    rows: Sequence[Row] = ()
    chunks: Sequence[Chunk] = ()
    # False if the records have changed other than by a commit, so that the index may not fit them.
    indexed: bool = True
    # How many keys there are, in a store that can lose some of them alone.
    keys: int | None = None
    run: bytes = b""


class Appended(NamedTuple):
    """The chunks that a session has gained. `run` is None if the run has not changed."""

    cursor: Cursor
    chunks: list[Chunk]
    run: bytes | None


class Entry(NamedTuple):
    """A session in the catalogue."""

    id: str
    header: bytes
    at: int
    length: int
    owner: str | None
    problem: str | None = None
    parent: str | None = None
    run: bytes = b""


class Salvage(NamedTuple):
    """What to set aside: records, their chunks, attachments, and the header if there is a new one."""

    numbers: Sequence[int] = ()
    chunked: Sequence[int] = ()
    attachments: Sequence[str] = ()
    head: Head | None = None


class Log(ABC):
    """One handle's way to one session. Its caller keeps it to one thread at a time."""

    @abstractmethod
    def read(self, since: Cursor | None, everything: bool = False) -> Changes | None:
        """What has changed since the cursor, or None if there is no such session.

        Unless `everything` is asked for, `Changes` that are `whole` may have only the `NEWEST` rows.
        """

    @abstractmethod
    def fetch(self, since: Cursor, first: int, last: int) -> Sequence[Row] | None:
        """The rows in a range of numbers. None if they may have changed since the cursor."""

    @abstractmethod
    def look_up(self, key: int) -> list[int]:
        """The numbers that are entered under a key."""

    @abstractmethod
    def keys(self) -> list[Key]: ...

    @abstractmethod
    def attachment(self, digest: str) -> bytes | None: ...

    @abstractmethod
    def spending(self) -> dict[int, bytes] | None:
        """The last that was `spent` for each record. None where `Changes.indexed` would be false."""

    @abstractmethod
    def events(self, first: int) -> dict[int, bytes]:
        """The events of the session's runs, from a number on."""

    @abstractmethod
    def commit(self, since: Cursor | None, batch: Batch) -> Cursor | None:
        """Stores all of the batch or nothing. None if the session is no longer at `since`.

        With `since` None it creates the session, unless that exists.
        """

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[object]:
        """Keeps other writers out, so that a writer who lost one race cannot lose them all."""

    def steady(self) -> AbstractContextManager[object]:
        """Makes every read see the same version, for a reader that keeps being overtaken by writers."""
        return self.exclusive()

    @abstractmethod
    def place(self, number: int | None, stream: bool = False) -> str:
        """Where a record or its chunks are, or with None the header, for a message to the user."""

    @abstractmethod
    def place_of_attachment(self, digest: str) -> str: ...

    @abstractmethod
    def survey(self) -> tuple[Changes | None, list[str]]:
        """All that can be read in spite of damage, and the damage to the store's own bookkeeping."""

    @abstractmethod
    def salvage(self, damaged: Salvage) -> None:
        """Sets damaged things aside. The session is then not `indexed`."""

    @abstractmethod
    def scrub(self, clean: Callable[[bytes], bytes], attachments: Collection[str]) -> None:
        """Drops what is left of overwritten records and all other attachments, and cleans what was set aside.

        `Backend.erase` finishes the work.
        """

    def forked(self) -> None:  # noqa: B027
        """In a forked child: forgets the lock that another thread of the parent was holding."""


class Backend(ABC):
    # Whether `append_all` is of any use. It and `appended` are for a store that is a round trip away.
    appends_together = False

    @abstractmethod
    def log(self, session_id: str) -> Log: ...

    @abstractmethod
    def entries(
        self, owner: str | None, after: tuple[int, str] | None, limit: int | None, parent: str | None = None
    ) -> list[Entry]:
        """Newest first, from just past the time and id in `after`."""

    @abstractmethod
    def entry(self, session_id: str) -> Entry | None: ...

    def held(self, owner: str | None) -> list[Entry]:
        """Newest first, at least those whose latest run has not been ended."""
        return self.entries(owner, None, None)

    @abstractmethod
    def glance(self, session_ids: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        """For each that exists, its entry's `at` and `run`. One thread asks for these very often."""

    def append_all(self, batches: Sequence[tuple[Cursor, Batch]]) -> list[Cursor | None]:
        """Commits batches of many sessions, each as `Log.commit` would, and waits for no lock.

        It may pass over any of them, and takes only those that `only_appends`.
        """
        return [None] * len(batches)

    def appended(self, cursors: Collection[Cursor]) -> dict[Cursor, Appended]:
        """What has come since each cursor. It leaves out a session whose records or header have changed."""
        return {}

    @abstractmethod
    def find(self, words: list[str], owner: str | None, limit: int) -> Iterator[tuple[str, Row]]:
        """The records that have all the words, from the newest session first."""

    @abstractmethod
    def delete(self, session_id: str, wanted: Callable[[Entry], bool]) -> bool:
        """Removes a session if it is still `wanted` once no one can write to it."""

    def erase(self) -> None:  # noqa: B027
        """Removes what deleting and scrubbing have left in the store's files, even before a crash."""

    def folder_of(self, session_id: str) -> str | None:
        """Where a session has a folder of its own."""
        return None

    def close(self) -> None:  # noqa: B027
        """Lets go of connections, where there are any."""
