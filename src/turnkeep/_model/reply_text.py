"""The text of a reply: as it was streamed, and as the answer that a program parses."""

import re
from collections.abc import Iterable

from turnkeep._model.messages import Message, passages
from turnkeep._model.parts import Part, ReasoningPart, TextPart

# Some servers leave a model's thinking in its text, and some templates supply the opening tag themselves.
_THINKING = re.compile(
    r"\s*<(think|thinking|thought)>.*?(?:</\1>|\Z)\s*|(?:(?!<think>).)*?(?<![`'\"])</think>\s*\n\s*",
    re.DOTALL,
)


def without_thinking(text: str) -> str:
    found = _THINKING.match(text) if "<th" in text or "</think>" in text else None
    return text[found.end() :] if found else text


def answer_in(reply: Message) -> str:
    """A reply's last passage, as a model may comment before it answers."""
    texts = [part.text for part in passages(reply) if type(part) is TextPart and part.text.strip()]
    return without_thinking(texts[-1]) if texts else ""


def said_in(parts: Iterable[Part], kind: str) -> str:
    """All the "text" or all the "reasoning", with nothing between the parts."""
    return "".join(
        one.text for one in parts if isinstance(one, TextPart | ReasoningPart) and one.type == kind
    )
