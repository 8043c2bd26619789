"""What the model sees now of each message on the current branch."""

from collections.abc import Sequence

from turnkeep._model.calls import is_pruned
from turnkeep._model.messages import Message, compaction_of
from turnkeep._model.parts import ResultPart, ToolPart
from turnkeep._operations.next_request import NextRequest
from turnkeep._viewer.blocks import Block, Notice
from turnkeep._viewer.calls import CUT, PRUNED, told_of
from turnkeep._viewer.results import is_cut
from turnkeep._wire.rules import Repair

IN_VIEW, SUMMARISED, NOT_SENT, TAKEN_BACK = "in view", "summarised", "not sent", "taken back"
TRIMMED = "left out by a budget"


class Sight:
    def __init__(self, messages: Sequence[Message], request: NextRequest) -> None:
        self.limit, self._request = request.result_limit, request
        self._sent = {message.id: message for message in request.view}
        self._repairs: dict[str, list[Repair]] = {}
        for repair in request.repairs:
            self._repairs.setdefault(repair.place, []).append(repair)
        # The messages that the model sees elsewhere than the record has them, such as a summary. Each list
        # is under the id of the message that it comes before, or under None if it comes last.
        self.moved: dict[str | None, list[Message]] = {}
        self._in_place: set[str] = set()
        position = {
            one.id: at for at, one in enumerate(messages) if not (one.info.summary or compaction_of(one))
        }
        following: str | None = None
        for message in reversed(request.view):
            at = position.get(message.id)
            if at is None or (following is not None and at > position[following]):
                self.moved.setdefault(following, []).insert(0, message)
            else:
                self._in_place.add(following := message.id)

    def sent(self, message_id: str) -> Message | None:
        return self._sent.get(message_id)

    def is_in_place(self, message_id: str) -> bool:
        return message_id in self._in_place

    def marks_of(self, message: Message) -> list[str]:
        if (sent := self.sent(message.id)) is None:
            unsent, trimmed = message.id in self._request.unsent, message.id in self._request.trimmed
            return [NOT_SENT if unsent else TRIMMED if trimmed else SUMMARISED]
        calls = [part for part in sent.parts if type(part) is ToolPart]
        results = [*map(told_of, calls), *(part.result for part in sent.parts if type(part) is ResultPart)]
        marks = [PRUNED] * any(is_pruned(call.state) for call in calls)
        marks += [CUT] * any(is_cut(result, self.limit) for result in results)
        return marks or [IN_VIEW]

    def repairs_of(self, message_id: str) -> list[Block]:
        return [
            Notice(f"Repair {one.rule}: {one.problem}; {one.action}.", "repair")
            for one in self._repairs.get(message_id, ())
        ]
