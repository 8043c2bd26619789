"""The events of a run, from `turnkeep.stream` and `Session.follow`. They are the same for every provider.

Tell them apart by `event.type`, or by their classes.
"""

from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct

from turnkeep._model.answer import Joining
from turnkeep._model.messages import Message
from turnkeep._model.outcome import Outcome
from turnkeep._model.parts import ToolCall

__all__ = [
    "ApprovalRequested",
    "Compacted",
    "Event",
    "MessageFinished",
    "MessageStarted",
    "ReasoningDelta",
    "RunFailed",
    "RunFinished",
    "RunStarted",
    "TextDelta",
    "ToolFinished",
    "ToolStarted",
]


class _Event(Struct, frozen=True):
    cursor: str
    """A short string that is safe in a URL. `follow(after=cursor)` goes on from just after this event."""

    def to_dict(self) -> dict[str, Any]:
        """Its `type` and its fields, as plain JSON."""
        values = {name: getattr(self, name) for name in ("type", *self.__struct_fields__) if name[0] != "_"}
        return {name: one.to_dict() if hasattr(one, "to_dict") else one for name, one in values.items()}


class RunStarted(_Event, frozen=True):
    """A run has taken the session."""

    type: ClassVar[Literal["run_started"]] = "run_started"
    # It differs from listener to listener, and is no part of what the event is.
    _joining: Joining = Joining()

    def __eq__(self, other: object) -> bool:
        return self.cursor == other.cursor if isinstance(other, RunStarted) else NotImplemented

    __ne__ = object.__ne__

    def __hash__(self) -> int:
        return hash(self.cursor)

    def __repr__(self) -> str:
        return f"RunStarted(cursor={self.cursor!r})"


class MessageStarted(_Event, frozen=True):
    """A reply has begun."""

    type: ClassVar[Literal["message_started"]] = "message_started"
    message_id: str
    """The id of the reply."""


class TextDelta(_Event, frozen=True):
    """More of a reply's text. A reply that did not stream has it all in one."""

    type: ClassVar[Literal["text_delta"]] = "text_delta"
    message_id: str
    """The id of the reply."""
    text: str
    """What follows all that earlier events gave."""


class ReasoningDelta(_Event, frozen=True):
    """More of a reply's reasoning."""

    type: ClassVar[Literal["reasoning_delta"]] = "reasoning_delta"
    message_id: str
    """The id of the reply."""
    text: str
    """What follows all that earlier events gave."""


class MessageFinished(_Event, frozen=True):
    """A reply has ended, be it whole or cut."""

    type: ClassVar[Literal["message_finished"]] = "message_finished"
    message_id: str
    """The id of the reply."""
    message: Message
    """The reply, with its calls as they stood before any was run."""


class ApprovalRequested(_Event, frozen=True):
    """A call is held for `approve` or `deny`."""

    type: ClassVar[Literal["approval_requested"]] = "approval_requested"
    message_id: str
    """The id of the reply that made the call."""
    call: ToolCall
    """The call, with the model's arguments."""


class ToolStarted(_Event, frozen=True):
    """A call has been claimed, and its tool is about to run."""

    type: ClassVar[Literal["tool_started"]] = "tool_started"
    message_id: str
    """The id of the reply that made the call."""
    call: ToolCall
    """The call, with the arguments that it runs with."""


class ToolFinished(_Event, frozen=True):
    """A call has its result. One that could not be run, as for bad arguments, has no `tool_started`."""

    type: ClassVar[Literal["tool_finished"]] = "tool_finished"
    message_id: str
    """The id of the reply that made the call."""
    call: ToolCall
    """The call, whose status is "completed" or "error"."""
    text: str
    """The text of its result or its error. Any media are in the stored reply."""


class Compacted(_Event, frozen=True):
    """The model now sees a summary in place of older messages."""

    type: ClassVar[Literal["compacted"]] = "compacted"
    message_id: str
    """The id of the summary."""
    message: Message
    """The summary."""


class RunFailed(_Event, frozen=True):
    """The run has ended on an exception, or its process has died."""

    type: ClassVar[Literal["run_failed"]] = "run_failed"
    error: str
    """The cause. It may quote a provider or your own code, so think before you show it to a user."""


class RunFinished(_Event, frozen=True):
    """The run has ended."""

    type: ClassVar[Literal["run_finished"]] = "run_finished"
    outcome: Outcome
    """What `run` returns."""


Event: TypeAlias = (
    RunStarted
    | MessageStarted
    | TextDelta
    | ReasoningDelta
    | MessageFinished
    | ApprovalRequested
    | ToolStarted
    | ToolFinished
    | Compacted
    | RunFailed
    | RunFinished
)


def joining_of(event: RunStarted) -> Joining:
    return event._joining
