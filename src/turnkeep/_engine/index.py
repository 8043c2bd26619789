"""Finding a session's records by the ids in them."""

import bisect

from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolPart


class Index:
    """Numbers by message id and by call id. `replace` can put one message in the tree twice."""

    def __init__(self) -> None:
        self.messages: dict[str, tuple[int, ...]] = {}
        self.calls: dict[str, list[int]] = {}
        self.open_calls: dict[str, set[int]] = {}
        self.results: dict[str, int] = {}
        self.last_part = 0

    def add(self, number: int, message: Message) -> None:
        if number not in (known := self.messages.get(message.info.id, ())):
            self.messages[message.info.id] = (*known, number)
        for part in message.parts:
            if (digits := part.id[4:]).isdecimal() and len(digits) < 10:
                self.last_part = max(self.last_part, int(digits))
            if type(part) is ToolPart:
                if part.notes.result_id is not None:
                    self.results[part.notes.result_id] = number
                numbers = self.calls.setdefault(part.call_id, [])
                at = bisect.bisect_left(numbers, number)
                if numbers[at : at + 1] != [number]:
                    numbers.insert(at, number)
                if part.answered and (still_open := self.open_calls.get(part.call_id)):
                    still_open.discard(number)
                    if not still_open:
                        del self.open_calls[part.call_id]
        for part in message.parts:
            if type(part) is ToolPart and not part.answered:
                self.open_calls.setdefault(part.call_id, set()).add(number)
