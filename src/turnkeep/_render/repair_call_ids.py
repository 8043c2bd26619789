"""The repair pass, call by call: an id and a name that the target takes."""

import hashlib
import itertools

from turnkeep._model.parts import ToolPart
from turnkeep._wire import fixes
from turnkeep._wire.tools import plain_name
from turnkeep._wire.writer import Call, Writer, wrapped_arguments


class CallIds:
    """The ids that a request has used so far."""

    def __init__(self) -> None:
        # Each id, with the last reply that had it.
        self.used: dict[str, str] = {}
        self._attempts: dict[str, int] = {}
        self._names: dict[str, str] = {}

    def fork(self) -> "CallIds":
        twin = CallIds()
        twin.used, twin._attempts = self.used.copy(), self._attempts.copy()
        twin._names = self._names
        return twin

    def call(self, writer: Writer, part: ToolPart) -> Call:
        call_id = part.call_id
        holder = self.used.get(call_id)
        if holder == writer.place or (holder is not None and not writer.keeps_own_ids()):
            writer.report(fixes.ID_REUSED, call_id, refused=holder == writer.place or writer.ids_span_turns)
            call_id = self._rename(writer, call_id)
        elif (fix := writer.refuses_id(call_id)) and not (call_id and writer.keeps_own_ids()):
            writer.report(fix, call_id)
            call_id = self._rename(writer, call_id)
        self.used[call_id] = writer.place
        if (name := self._names.get(part.tool)) is None:
            name = self._names[part.tool] = plain_name(part.tool, writer.tool_name)
        if name != part.tool:
            writer.report(fixes.NAME, part.tool)
        if not part.notes.malformed:
            return Call(call_id, name, part.state.input, part)
        writer.report(fixes.ARGUMENTS, part.call_id)
        return Call(call_id, name, wrapped_arguments(part), part)

    def _rename(self, writer: Writer, call_id: str) -> str:
        """The new id depends only on what came before, so it is the same in every later request."""
        for attempt in itertools.count(self._attempts.get(call_id, 0)):
            digest = hashlib.blake2b(f"{attempt}:{call_id}".encode("utf-8", "surrogatepass")).hexdigest()
            if (renamed := writer.new_id(call_id, digest)) not in self.used:
                self._attempts[call_id] = attempt + 1
                break
        return renamed
