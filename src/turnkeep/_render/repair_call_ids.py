"""The repair pass, call by call: an id and a name that the target takes."""

import hashlib
import itertools

from turnkeep._model.parts import ToolPart
from turnkeep._providers.tool_definitions import plain_name
from turnkeep._wire.names import CHAT
from turnkeep._wire.writer import Call, Writer


class CallIds:
    """The ids that a request has used so far."""

    def __init__(self) -> None:
        self.used: set[str] = set()
        self._attempts: dict[str, int] = {}

    def fork(self) -> "CallIds":
        twin = CallIds()
        twin.used, twin._attempts = self.used.copy(), self._attempts.copy()
        return twin

    def call(self, writer: Writer, part: ToolPart) -> Call:
        call_id = part.call_id
        if call_id in self.used or not writer.fits_id(call_id):
            call_id = self._rename(writer, call_id)
        self.used.add(call_id)
        if (name := plain_name(part.tool, writer.format)) != part.tool:
            writer.report("name", part.tool)
        if part.notes.malformed:
            writer.report("arguments", part.call_id)
        return Call(call_id, name, part)

    def _rename(self, writer: Writer, call_id: str) -> str:
        """The new id depends only on what came before, so it is the same in every later request."""
        if call_id in self.used:
            writer.report("id-reused", call_id)
        else:
            nine = writer.format == CHAT and not writer.profile.free_ids
            writer.report("id-mistral" if nine else "id-invalid", call_id)
        for attempt in itertools.count(self._attempts.get(call_id, 0)):
            digest = hashlib.blake2b(f"{attempt}:{call_id}".encode("utf-8", "surrogatepass")).hexdigest()
            if (renamed := writer.new_id(call_id, digest)) not in self.used:
                self._attempts[call_id] = attempt + 1
                break
        return renamed
