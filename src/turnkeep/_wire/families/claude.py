"""What is true of Claude, through Anthropic's API and through Bedrock alike."""

from collections.abc import Mapping

from turnkeep._model.messages import Message
from turnkeep._model.parts import ReasoningPart
from turnkeep._wire import fixes
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Rule, enforced_by, refusal
from turnkeep._wire.writer import Target

# Other makers' models are reached through the same two formats.
_BY_CLAUDE = enforced_by("", "anthropic")

RULES = (
    Rule(
        "A3",
        "Tool results must come first in their turn, before any text.",
        refusal("ids were found without tool_result blocks immediately after"),
        (fixes.TEXT_FIRST,),
        enforced=_BY_CLAUDE,
    ),
    Rule(
        "A9",
        "From Claude 4.6 on, a request must end on a user turn.",
        refusal("does not support assistant message prefill"),
        (fixes.ENDS_ON_REPLY,),
        enforced=_BY_CLAUDE,
    ),
    Rule(
        "A10",
        "A reply that ends the request may not end in whitespace.",
        refusal("final assistant content cannot end with trailing whitespace"),
        (fixes.TRAILING_SPACE,),
        enforced=_BY_CLAUDE,
    ),
    Rule(
        "A12",
        "A call's arguments must be a JSON object. Turnkeep sends anything else under the key "
        "`INVALID_JSON`.",
        refusal("Input should be a valid dictionary"),
        (fixes.ARGUMENTS,),
    ),
    Rule(
        "A14",
        "Thinking must be sent back unchanged. Removing a block from between two thinking blocks counts as "
        "a change.",
        refusal("blocks in the latest assistant message cannot be modified"),
        (fixes.REASONING_JOINED,),
    ),
    Rule(
        "A15",
        "On newer models, a thinking block is valid only after the same system prompt, tools and turns as "
        "when it was written.",
        refusal("The block is bound to a different conversation"),
        (fixes.REASONING_BOUND,),
    ),
    Rule(
        "A16",
        "Once thinking has been left out of a request, it must stay out for as long as the reply to that "
        "request is in the history.",
        refusal("block that preceded this one"),
    ),
    Rule(
        "A17",
        "Thinking may be sent to another Claude model. The server drops whatever that model cannot read.",
        "anthropic, `types/beta/beta_thinking_dropped_input_transformation.py`",
    ),
    Rule(
        "A19",
        "A reply may not end with a thinking block.",
        refusal("final block in an assistant message cannot be thinking"),
        (fixes.REASONING_LAST,),
        enforced=_BY_CLAUDE,
    ),
)

# A23, B11: the most cache marks that a request may have.
MAX_MARKS = 4

_THINKING = "thinking"


def modes_of(params: Json) -> frozenset[str]:
    thinking = params.get("thinking")
    return frozenset([_THINKING] * (isinstance(thinking, Mapping) and thinking.get("type") != "disabled"))


def takes_prefill(target: Target, reply: Message) -> bool:
    """A19: a prefill cannot hold thinking, nor be sent while thinking is on."""
    thinks = _THINKING in target.modes or any(type(part) is ReasoningPart for part in reply.parts)
    return target.profile.prefill and not (thinks and target.has_model)


def turns_to_mark(turns: list[Json]) -> list[Json]:
    """The last turn, which writes the cache, and the one that the request before ended on, which reads it."""
    recent = turns[-5:]
    replies = [index for index, turn in enumerate(recent[:-1]) if turn["role"] == "assistant" and index]
    return [recent[index - 1] for index in replies[-1:]] + recent[-1:]
