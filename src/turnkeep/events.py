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
    """A short, URL-safe string. Pass it to `Session.follow` to go on from just after this event."""

    def to_dict(self) -> dict[str, Any]:
        """Returns the event's `type`, `cursor` and other fields as plain JSON."""
        values = {name: getattr(self, name) for name in ("type", *self.__struct_fields__) if name[0] != "_"}
        return {name: one.to_dict() if hasattr(one, "to_dict") else one for name, one in values.items()}


class RunStarted(_Event, frozen=True):
    """A run has begun."""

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
    """A reply has more text. A reply that did not stream gives all its text in one event."""

    type: ClassVar[Literal["text_delta"]] = "text_delta"
    message_id: str
    """The id of the reply."""
    text: str
    """The new text, to append to that of the earlier events."""


class ReasoningDelta(_Event, frozen=True):
    """A reply has more reasoning."""

    type: ClassVar[Literal["reasoning_delta"]] = "reasoning_delta"
    message_id: str
    """The id of the reply."""
    text: str
    """The new reasoning, to append to that of the earlier events."""


class MessageFinished(_Event, frozen=True):
    """A reply has ended, whether it is complete or was cut off."""

    type: ClassVar[Literal["message_finished"]] = "message_finished"
    message_id: str
    """The id of the reply."""
    message: Message
    """The reply, with its tool calls as they stood before any was run."""


class ApprovalRequested(_Event, frozen=True):
    """A tool call is being held until `Session.approve` or `Session.deny`."""

    type: ClassVar[Literal["approval_requested"]] = "approval_requested"
    message_id: str
    """The id of the reply that made the call."""
    call: ToolCall
    """The call, with the model's arguments."""


class ToolStarted(_Event, frozen=True):
    """A tool is about to run."""

    type: ClassVar[Literal["tool_started"]] = "tool_started"
    message_id: str
    """The id of the reply that made the call."""
    call: ToolCall
    """The call, with the arguments that it runs with."""


class ToolFinished(_Event, frozen=True):
    """A tool call has its result.

    A call that could not be run, such as one with invalid arguments, has no `ToolStarted` before this.
    """

    type: ClassVar[Literal["tool_finished"]] = "tool_finished"
    message_id: str
    """The id of the reply that made the call."""
    call: ToolCall
    """The call, whose status is "completed" or "error"."""
    text: str
    """The text of the result or the error. Any images or files are in the stored reply."""


class Compacted(_Event, frozen=True):
    """The model now sees a summary in place of the older messages."""

    type: ClassVar[Literal["compacted"]] = "compacted"
    message_id: str
    """The id of the summary."""
    message: Message
    """The summary."""


class RunFailed(_Event, frozen=True):
    """The run has ended with an exception, or its process has died."""

    type: ClassVar[Literal["run_failed"]] = "run_failed"
    error: str
    """The cause. It may quote a provider or your own code, so do not show it to a user as it is."""


class RunFinished(_Event, frozen=True):
    """The run has ended without an exception."""

    type: ClassVar[Literal["run_finished"]] = "run_finished"
    outcome: Outcome
    """The same `Outcome` that `run` returns."""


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
"""Any event of a run.

Test `event.type` or use `isinstance` to tell them apart. Every event has the members below.
"""


def joining_of(event: RunStarted) -> Joining:
    return event._joining
