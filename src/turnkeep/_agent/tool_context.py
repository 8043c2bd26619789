"""What the loop hands to a tool, and the model never sees."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from turnkeep._model.parts import ToolCall

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class ToolContext(Generic[T]):
    """What a run hands to a tool besides the model's arguments.

    Annotate one of a tool's parameters with `ToolContext`, or `ToolContext[User]` to type its `value`, and
    the run fills it in. The model can neither see nor set that parameter.
    """

    value: T
    """The `tool_context` that was passed to `run`, such as the signed-in user."""
    session: Any
    """The session that is being run. A tool that is not async gets a `Session`, even under `run_async`."""
    call: ToolCall
    """The call that is being answered. Its `id` makes a good idempotency key."""
