"""Where a run left its session."""

from dataclasses import dataclass, field
from typing import Any, Literal

from turnkeep._model.parts import ToolCall
from turnkeep._model.usage import Usage

Reason = Literal["finished", "max_rounds", "approval", "waiting", "length", "refused", "cut", "stopped"]


@dataclass(frozen=True, slots=True)
class Outcome:
    """Where `run` left a session."""

    reason: Reason
    """Why it ended:

    - "finished": the model has answered.
    - "max_rounds": it is still calling tools.
    - "approval": a call is held for `approve` or `deny`.
    - "waiting": another run has the session, or another worker is streaming a reply or has claimed a call.
    - "length", "refused": the provider stopped at the token limit, or refused.
    - "cut": there is no usable reply, and `error` says why. Run again to go on.
    - "stopped": someone called `stop`.
    """
    text: str | None
    """The model's latest text since the user spoke."""
    pending: list[ToolCall]
    """The calls that have no result."""
    error: str | None = None
    """Why the reply was "cut" or "refused", in the provider's words if it gave any."""
    output: Any = None
    """The answer as the `output_type`, if the run had one and "finished". A follower gets it as JSON."""
    usage: Usage = field(default_factory=Usage, compare=False)
    """What this run spent, on its replies and its summaries."""

    def to_dict(self) -> dict[str, Any]:
        """Its fields, as plain JSON."""
        return {
            "reason": self.reason,
            "text": self.text,
            "pending": [call.to_dict() for call in self.pending],
            "error": self.error,
            "output": None if self.output is None else _as_json(self.output),
            "usage": self.usage.to_dict() | {"complete": self.usage.complete},
        }

    def __setstate__(self, state: list[Any]) -> None:
        # A pickle of an earlier version lacks the later fields.
        Outcome.__init__(self, *state)


def _as_json(output: object) -> Any:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(output, by_alias=True)
