"""The messages of one branch, as an immutable sequence that shares structure with its ancestors."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias, overload

from turnkeep._model.messages import Message, compaction_of
from turnkeep._model.parts import ToolPart

_WIDTH = 128

# The messages that a walk back through a branch may not skip. "users" includes the summaries.
Wanted: TypeAlias = Literal["all", "users", "summaries"]


def is_waiting(part: ToolPart) -> bool:
    """Whether a call stays due however far the conversation moves on."""
    return part.state.status == "awaiting_approval" or (
        part.notes.approved and part.state.status == "pending"
    )


def waiting_in(message: Message) -> list[ToolPart]:
    return [part for part in message.parts if type(part) is ToolPart and is_waiting(part)]


class LeftBranch(NamedTuple):
    """A branch that was left: the first `shared` messages of the current one, and then `messages`.

    `tip` is the number of its last message.
    """

    tip: int
    shared: int
    messages: list[Message]


class Timeline(Sequence[Message]):
    """The messages of one branch, which may still be in a store. Read it from its end, and no further back
    than need be: only that much is loaded.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def has_summary(self) -> bool: ...

    @property
    @abstractmethod
    def is_as_seen(self) -> bool:
        """Whether the model's view is simply these messages: none is compacted, reordered or altered."""

    @abstractmethod
    def waiting_calls(self) -> list[ToolPart]: ...

    def backwards(self, wanted: Callable[[], Wanted]) -> Iterator[Message]:
        """Newest first. It calls `wanted` at each step, and may skip the messages that are not wanted."""
        return reversed(self)


class _Chunk:
    """A run of messages. It remembers the rare things in it, so finding them needs no full scan."""

    def __init__(self, messages: tuple[Message, ...]) -> None:
        self.messages = messages

    @cached_property
    def has_summary(self) -> bool:
        return any(message.info.summary for message in self.messages)

    @cached_property
    def is_as_seen(self) -> bool:
        for message in self.messages:
            info = message.info
            if info.summary or info.origin.request.unseen or info.origin.request.left_out:
                return False
            if info.role == "user" and compaction_of(message) is not None:
                return False
        return True

    @cached_property
    def waiting(self) -> list[ToolPart]:
        return [part for message in self.messages for part in waiting_in(message)]


class History(Timeline):
    """A read-only sequence of messages. It equals a list or tuple of the same messages."""

    __slots__ = ("_chunks", "_length")

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        items = tuple(messages)
        self._chunks = tuple(_Chunk(items[at : at + _WIDTH]) for at in range(0, len(items), _WIDTH))
        self._length = len(items)

    @staticmethod
    def _of(chunks: tuple[_Chunk, ...], length: int) -> "History":
        history = History.__new__(History)
        history._chunks, history._length = chunks, length
        return history

    def plus(self, message: Message) -> "History":
        chunks = self._chunks
        if self._length % _WIDTH:
            return self._of((*chunks[:-1], _Chunk((*chunks[-1].messages, message))), self._length + 1)
        return self._of((*chunks, _Chunk((message,))), self._length + 1)

    def replacing(self, index: int, message: Message) -> "History":
        number, offset = divmod(index, _WIDTH)
        chunks, old = list(self._chunks), self._chunks[number].messages
        chunks[number] = _Chunk((*old[:offset], message, *old[offset + 1 :]))
        return self._of(tuple(chunks), self._length)

    @property
    def has_summary(self) -> bool:
        return any(chunk.has_summary for chunk in reversed(self._chunks))

    @property
    def is_as_seen(self) -> bool:
        return all(chunk.is_as_seen for chunk in reversed(self._chunks))

    def waiting_calls(self) -> list[ToolPart]:
        return [part for chunk in self._chunks for part in chunk.waiting]

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [self[position] for position in range(*index.indices(self._length))]
        if not -self._length <= index < self._length:
            raise IndexError(f"no message at index {index}: there are {self._length}")
        number, offset = divmod(index % self._length, _WIDTH)
        return self._chunks[number].messages[offset]

    def __iter__(self) -> Iterator[Message]:
        return chain.from_iterable(chunk.messages for chunk in self._chunks)

    def __reversed__(self) -> Iterator[Message]:
        return chain.from_iterable(reversed(chunk.messages) for chunk in reversed(self._chunks))

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History | list | tuple):
            return NotImplemented
        return len(self) == len(other) and list(self) == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[type["History"], tuple[list[Message]]]:
        return History, (list(self),)

    def __repr__(self) -> str:
        return repr(list(self))
