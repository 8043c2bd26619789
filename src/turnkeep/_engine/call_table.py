"""Where a reply's unanswered calls are, so that answering one costs the same however many it has."""

from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolPart


class CallTable:
    def __init__(self, message: Message) -> None:
        # The indexes of the parts, by call id.
        self.open: dict[str, list[int]] = {}
        self.answered = self.unanswered = 0
        for index, part in enumerate(message.parts):
            if type(part) is ToolPart:
                if part.answered:
                    self.answered += 1
                else:
                    self.open.setdefault(part.call_id, []).append(index)
                    self.unanswered += 1

    def note(self, index: int, call: ToolPart) -> None:
        """Takes in what has become of one call."""
        if call.answered and index in (indexes := self.open.get(call.call_id, [])):
            indexes.remove(index)
            self.answered, self.unanswered = self.answered + 1, self.unanswered - 1
