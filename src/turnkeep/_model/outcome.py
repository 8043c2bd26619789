"""Where a run left its session."""

from dataclasses import dataclass, field
from typing import Any, Literal

from turnkeep._model.parts import ToolCall
from turnkeep._model.usage import Usage

Reason = Literal["finished", "max_rounds", "approval", "waiting", "length", "refused", "cut", "stopped"]


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of a run: why it ended, and what the model said."""

    reason: Reason
    """Why the run ended.

    - "finished": The model has answered every stored message.
    - "approval": A tool call is held. Approve or deny it, and run again.
    - "max_rounds": The model was still calling tools when it reached the limit on rounds.
    - "waiting": Another run has the session and will answer. This is also the reason when a worker outside
      any run is streaming a reply or has just claimed a call.
    - "stopped": Someone called `Session.stop`.
    - "length": The provider stopped the reply at its token limit.
    - "refused": The provider refused to answer.
    - "cut": There is no usable reply, and `error` says why. Run again to go on.
    """
    text: str | None
    """The model's latest text since the user last spoke, or None if there is none."""
    pending: list[ToolCall]
    """The tool calls that have no result, such as those that are held for approval."""
    error: str | None = None
    """Why the reply was cut or refused, in the provider's words if it gave any."""
    output: Any = None
    """The validated answer, if the run had an `output_type` and finished. A follower gets it as JSON."""
    usage: Usage = field(default_factory=Usage, compare=False)
    """The tokens that this run spent on its replies and its summaries."""

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as plain JSON. The usage also has the key `complete`."""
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
