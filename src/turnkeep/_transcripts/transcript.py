"""All that a transcript's package supplies. docs/contributing.md walks through it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

from turnkeep._model.header import Header
from turnkeep._model.history import LeftBranch, Timeline
from turnkeep._model.messages import Message
from turnkeep._model.setup import Setup
from turnkeep._wire.fields import Json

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
        """Whether the session with this header has taken in any copy of this file."""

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
    # Those that are in force.
    messages: list[Message]
    setup: Setup = Setup()
    session: SavedSession | None = None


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

    @abstractmethod
    def is_document(self, document: Document) -> bool: ...

    @abstractmethod
    def read(self, document: Document) -> Contents: ...

    def write(self, session: StoredSession, now: int) -> Document:
        """Needed if it `writes`. `now` is in milliseconds."""
        raise NotImplementedError

    def is_item(self, item: Json) -> bool:
        """Whether this is one of its messages, where those can stand among others in a list."""
        return False

    def read_item(self, item: Json) -> Message:
        """Needed if `is_item` is ever true."""
        raise NotImplementedError

    def as_sent(self, message: Message) -> Message | None:
        """One of its messages, as the program would show it to a model. None if it would not."""
        return message
