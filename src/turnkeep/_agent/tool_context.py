"""What the loop hands to a tool, and the model never sees."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from turnkeep._model.parts import ToolCall

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class ToolContext(Generic[T]):
    """Annotate a tool's parameter with this, and the loop fills it. The model can neither see nor set it."""

    value: T
    """What `run` was given as `tool_context`, such as the signed-in user."""
    session: Any
    """The session that is being run. A tool that is not async gets a `Session`, even under `run_async`."""
    call: ToolCall
    """The call that is being answered. Its `id` makes a good idempotency key."""
