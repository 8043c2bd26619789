"""All that a transcript's package supplies. docs/contributing.md walks through it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

from turnkeep._model.header import Header
from turnkeep._model.history import LeftBranch, Timeline
from turnkeep._model.messages import Message
from turnkeep._model.setup import Setup
from turnkeep._transcripts.common.home import Home
from turnkeep._transcripts.common.saved_tree import SavedTree
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Reader

# A file as it was parsed. JSON Lines are a list.
Document: TypeAlias = Json | Sequence[Any]


class StoredSession(Protocol):
    """What a transcript can ask of a session in a store."""

    id: str
    header: Header

    @property
    def history(self) -> Timeline: ...

    def first_message(self) -> Message | None:
        """The oldest, on any branch."""

    def left_branches(self) -> list[LeftBranch]: ...


class SavedSession(ABC):
    """A file that names its session and its messages, so that a later copy can bring an import up to date."""

    program: "Transcript"
    # The program's id for the session, and the Turnkeep session that it began as, if any.
    id: str
    home: str | None
    # The first `standing` messages are in force, and the program has taken back the others. `stub` is what
    # that has left of the next one, if anything.
    messages: list[Message]
    standing: int
    stub: Message | None

    @abstractmethod
    def fingerprint(self) -> object:
        """Something with a JSON form that changes whenever the file does."""

    @abstractmethod
    def is_copy_of(self, session: StoredSession) -> bool:
        """Whether that session was imported from this one, or exported as this one."""

    @abstractmethod
    def aliases(self, session: StoredSession, now: int) -> dict[str, str | None]:
        """The session's ids by those that it was exported under. None for a message only the export had."""

    @abstractmethod
    def was_imported(self, header: Header) -> bool:
        """Whether the session with this header has taken in an earlier copy of this file."""

    @abstractmethod
    def is_stale(self, header: Header) -> bool:
        """Whether that session has taken in a later copy."""

    @abstractmethod
    def has_rewound(self, header: Header) -> bool:
        """Whether what is taken back differs from the copy that the session last took in."""

    @abstractmethod
    def updated(self, header: Header) -> Header:
        """The header, with what the file says of its session."""


class Contents(NamedTuple):
    # The messages on the current branch.
    messages: list[Message]
    setup: Setup = Setup()
    session: SavedSession | None = None
    # Set for a file that has branches, and only ever grows.
    tree: SavedTree | None = None
    # A sentence for each damaged place that reading went on past.
    problems: Sequence[str] = ()


class Occasion(NamedTuple):
    """What a writer cannot find out for itself."""

    # In milliseconds.
    now: int
    # A new UUID, and the folder that the session is to go on in.
    id: str
    directory: str


class Written(NamedTuple):
    document: Document
    # The program's id for the session, if it has such ids.
    id: str = ""
    # A sentence for each kind of thing that the file has no place for.
    left_out: Sequence[str] = ()


class Transcript(ABC):
    """One program's way of saving a session.

    A message that it reads has its `name` as `origin.format`. If a reply's reasoning can go back to a
    provider, `origin.spelling.form` is the name of that provider's format.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    writes: ClassVar[bool] = False
    # Its files have a title of their own, so their names are not needed for one.
    has_titles: ClassVar[bool] = False
    # The program sends reasoning that a model cannot take as plain text, and so do we with its messages.
    reasoning_as_text: ClassVar[bool] = False
    # Where the program keeps its sessions, if it is one that can resume them.
    home: ClassVar[Home | None] = None
    # Its history is a mere list of messages, among which those of other formats may stand. `read_item` reads
    # each, and it needs no `read`.
    is_listed: ClassVar[bool] = False
    # That list is saved amid the rest of an application's state, which is no part of the conversation.
    is_in_state: ClassVar[bool] = False
    # `is_item` is asked only if an entry has one of these keys, or a block of one of these types.
    marks: ClassVar[frozenset[str]] = frozenset()
    block_types: ClassVar[frozenset[str]] = frozenset()

    def is_document(self, document: Document) -> bool:
        first = document[0] if self.is_listed and isinstance(document, list) and document else None
        return isinstance(first, dict) and self.is_item(first)

    def read(self, document: Document) -> Contents:
        """Needed unless it `is_listed`."""
        raise NotImplementedError

    def as_request(self, document: Json) -> Json:
        """If it `is_listed`: a record that holds its list, as "messages" with any "system" and "tools"."""
        return document

    def write(self, session: StoredSession, occasion: Occasion) -> Written:
        """Needed if it `writes`."""
        raise NotImplementedError

    def is_item(self, item: Json) -> bool:
        """Whether this is one of its messages, where those can stand among others in a list."""
        return False

    def read_item(self, reader: Reader, item: Json) -> None:
        """Needed if `is_item` is ever true."""
        raise NotImplementedError

    def as_item(self, value: object) -> Json | None:
        """One of its library's own objects, as that would be saved. None for any other value."""
        return None

    def is_piece(self, item: Json) -> bool:
        """Whether it is from a stream, and more of the same message may follow."""
        return False

    def joined(self, piece: Json, following: Json) -> Json | None:
        """The two as one, or None if they are of different messages. Needed if `is_piece` is ever true."""
        raise NotImplementedError

    def as_sent(self, message: Message) -> Message | None:
        """One of its messages, as the program would show it to a model. None if it would not."""
        return message
