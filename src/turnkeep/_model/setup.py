"""What a conversation has besides its messages."""

from turnkeep._model.arguments import expect_text
from turnkeep._model.messages import Info, Message
from turnkeep._model.parts import TextPart, Value
from turnkeep._model.values import FrozenDict


class Setup(Value, frozen=True):
    # The system prompt, as the message or messages that it was written in.
    system: tuple[Message, ...] = ()
    # Tool definitions, each in the shape that it came in.
    tools: tuple[FrozenDict, ...] = ()
    max_rounds: int = 10
    # Results longer than this many tokens are sent as their head and tail.
    result_limit: int | None = None

    @property
    def system_prompt(self) -> str | None:
        texts = [part.text for message in self.system for part in message.parts if type(part) is TextPart]
        return "\n\n".join(texts) if self.system else None


def system_messages(prompt: object) -> tuple[Message, ...]:
    if prompt is None or not (text := expect_text(prompt, "system_prompt")):
        return ()
    return (Message(Info("system", "system"), (TextPart(text),)),)
